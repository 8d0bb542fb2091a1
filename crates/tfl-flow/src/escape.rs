//! The ops that no builtin stands for: Select TF ops, custom ops, or a refusal that lists them all.

pub mod blockers;
mod group;
mod lift;
pub(crate) mod options;
mod raise;

pub use group::GROUP_FLEX_OPS;
pub use lift::LIFT_FLEX_OPS;
pub use raise::RAISE_CUSTOM_OPS;

use std::collections::BTreeSet;

use tfmill_ir::{Attrs, Builder, Ir, Op, OpState, Result, Type, Value};
use tfmill_rewrite::{Pass, PassOption, Run};
use tfmill_tf::signature_of;
use tfmill_tfl::ConstBytes;

use crate::composite::DETECTOR;
use blockers::{Hatch, Hatches, refusal};

/// What the code of a custom operator starts with if TensorFlow is to run it.
const FLEX: &str = "Flex";
/// The custom operators that every build of LiteRT has.
const BUNDLED: [&str; 3] = [DETECTOR, "AudioSpectrogram", "Mfcc"];
/// The attribute by which a pass tells the user why it left an op alone.
const REFUSAL: &str = "_tfl_refusal";

pub static LEGALIZE_LEFTOVERS: Pass = Pass::on_module(
    "tfl-legalize-leftovers",
    "Turns the ops without a builtin into Select TF or custom ops, or else lists them all and fails",
    legalize,
)
.options(&[
    PassOption::new("select-tf-ops", "false", "Allow ops that need the Flex delegate"),
    PassOption::new("allow-custom-ops", "false", "Allow ops that the application must supply"),
    PassOption::new("target", "", "The consumer, so that no flag is advised that it cannot take"),
]);

/// Notes on `op` why it does not convert.
pub(crate) fn explain(ir: &mut Ir, op: Op, why: &str) {
    ir.set_attr(op, REFUSAL, why);
}

fn legalize(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    let hatches = Hatches {
        select_tf_ops: run.options.flag("select-tf-ops")?,
        custom_ops: run.options.flag("allow-custom-ops")?,
        lacks_flex: run.options.text("target") == "micro",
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
pub(crate) fn public_attrs(ir: &Ir, op: Op) -> Attrs {
    ir.attrs(op).filtered(|name| name != "device" && !name.starts_with('_'))
}

/// A bundled kernel takes zero for an option that is left out.
fn with_defaults(ir: &Ir, op: Op) -> Attrs {
    let names = signature_of(ir, op).into_iter().flat_map(|it| &it.attrs).map(|attr| attr.name);
    names.filter_map(|name| Some((name, ir.attr(op, name)?.clone()))).collect()
}

pub(crate) fn custom_op(
    b: &mut Builder,
    code: &str,
    options: Vec<u8>,
    operands: &[Value],
    types: &[Type],
) -> Vec<Value> {
    let state = OpState::of("tfl.custom", operands).results(types).attr("custom_code", code);
    let op = b.build(state.attr("custom_option", ConstBytes(options.into())));
    b.results(op).to_vec()
}

/// What a runtime needs besides its own kernels to run the module: the TensorFlow ops, then the
/// custom ones. Each list is sorted.
pub fn foreign_ops(ir: &Ir) -> [Vec<String>; 2] {
    let customs = ir.find_all(ir.module(), "tfl.custom").into_iter();
    let codes: BTreeSet<&str> = customs.filter_map(|op| ir.str_attr(op, "custom_code")).collect();
    let select = codes.iter().filter_map(|code| code.strip_prefix(FLEX));
    let custom =
        codes.iter().copied().filter(|&code| !code.starts_with(FLEX) && !BUNDLED.contains(&code));
    [select.map(String::from).collect(), custom.map(String::from).collect()]
}
