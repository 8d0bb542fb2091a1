//! Internal to tfmill: the ops that no builtin stands for: Select TF ops, custom ops, or a refusal that lists them all.

pub mod blockers;
mod fallback;
mod group;
mod lift;
pub mod options;
mod raise;

pub use group::GROUP_FLEX_OPS;
pub use lift::LIFT_FLEX_OPS;
pub use raise::RAISE_CUSTOM_OPS;

use std::collections::BTreeSet;

use tfmill_ir::{Attrs, Builder, Ir, Op, OpState, Result, Type, Value, View};
use tfmill_rewrite::{AnyPass, Pass, Run, options};
use tfmill_tf::signature_of;
use tfmill_tfl::{self as tfl, ConstBytes};

use blockers::{Hatch, Hatches, refusal};

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &fallback::FLEX_FALLBACK,
    &GROUP_FLEX_OPS,
    &LEGALIZE_LEFTOVERS,
    &LIFT_FLEX_OPS,
    &RAISE_CUSTOM_OPS,
];

/// What the code of a custom operator starts with if TensorFlow is to run it.
const FLEX: &str = "Flex";
pub const DETECTOR: &str = "TFLite_Detection_PostProcess";
/// The custom operators that every build of LiteRT has.
const BUNDLED: [&str; 3] = [DETECTOR, "AudioSpectrogram", "Mfcc"];
/// The attribute by which a pass tells the user why it left an op alone.
const REFUSAL: &str = "_tfl_refusal";

options! {
    pub struct LegalizeLeftoversOptions {
        /// Allow ops that need the Flex delegate
        select_tf_ops: bool = false,
        /// Allow ops that the application must supply
        allow_custom_ops: bool = false,
        /// The consumer, so that no flag is advised that it cannot take
        target: Option<String> = None,
    }
}

pub static LEGALIZE_LEFTOVERS: Pass<LegalizeLeftoversOptions> = Pass::on_module(
    "tfl-legalize-leftovers",
    "Turns the ops without a builtin into Select TF or custom ops, or else lists them all and fails",
    legalize,
);

/// Notes on `op` why it does not convert.
pub fn explain(ir: &mut Ir, op: Op, why: &str) {
    ir.set_attr(op, REFUSAL, why);
}

fn legalize(ir: &mut Ir, module: Op, run: &mut Run<LegalizeLeftoversOptions>) -> Result {
    let hatches = Hatches {
        select_tf_ops: run.options.select_tf_ops,
        custom_ops: run.options.allow_custom_ops,
        lacks_flex: run.options.target.as_deref() == Some("micro"),
    };
    if let Some(refusal) = refusal(ir, module, hatches) {
        run.report(refusal.into());
        return Ok(());
    }
    for op in ir.descendants(module) {
        let Some(hatch) = hatches.for_op(ir, op) else { continue };
        ir.remove_attr(op, REFUSAL);
        let name = ir.name(op).trim_start_matches("tf.");
        let (code, options) = match hatch {
            Hatch::SelectTf => (format!("{FLEX}{name}"), options::of_node(ir, op)?),
            Hatch::Custom => (name.into(), options::of_attrs(&public_attrs(ir, op))),
            Hatch::Bundled => (name.into(), options::of_attrs(&with_defaults(ir, op))),
        };
        let (operands, types) = (ir.operands(op).to_vec(), ir.result_types(op));
        let results = custom_op(&mut Builder::before(ir, op), &code, options, &operands, &types);
        ir.replace(op, &results);
    }
    Ok(())
}

/// The attributes that are no notes to TensorFlow itself.
pub fn public_attrs(ir: &Ir, op: Op) -> Attrs {
    ir.attrs(op).filtered(|name| name != "device" && !name.starts_with('_'))
}

/// A bundled kernel takes zero for an option that is left out.
fn with_defaults(ir: &Ir, op: Op) -> Attrs {
    let names = signature_of(ir, op).into_iter().flat_map(|it| &it.attrs).map(|attr| attr.name);
    names.filter_map(|name| Some((name, ir.attr(op, name)?.clone()))).collect()
}

pub fn custom_op(
    b: &mut Builder,
    code: &str,
    options: Vec<u8>,
    operands: &[Value],
    types: &[Type],
) -> Vec<Value> {
    let state = OpState::of(tfl::Custom::NAME, operands).results(types).attr("custom_code", code);
    let op = b.build(state.attr("custom_option", ConstBytes(options.into())));
    b.results(op).to_vec()
}

/// What a runtime needs besides its own kernels to run the module: the TensorFlow ops, then the
/// custom ones. Each list is sorted.
pub fn foreign_ops(ir: &Ir) -> [Vec<String>; 2] {
    let customs = ir.find_all(ir.module(), tfl::Custom::NAME).into_iter();
    let codes: BTreeSet<&str> = customs.filter_map(|op| ir.str_attr(op, "custom_code")).collect();
    let select = codes.iter().filter_map(|code| code.strip_prefix(FLEX));
    let custom =
        codes.iter().copied().filter(|&code| !code.starts_with(FLEX) && !BUNDLED.contains(&code));
    [select.map(String::from).collect(), custom.map(String::from).collect()]
}
