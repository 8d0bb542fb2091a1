//! `quant-add-dump-tensor-op`: has a model write out the result of each spot, so that the quantized
//! ones can be held against those in float.

use super::{Unit, marked_calls, spot_name};
use crate::spot::QUANT_TRAIT;
use tfmill_ir::{Builder, Ir, Mapping, Op, OpState, Result};
use tfmill_rewrite::{Pass, Run, choices, options};
use tfmill_tf_flow::calls::{copy_function, symbol};

#[derive(Clone, Copy, PartialEq)]
pub enum Debugger {
    /// The model runs twice, once in float and once quantized.
    WholeModel,
    /// Each spot runs in both ways, and the quantized result goes on.
    IntPerLayer,
    /// The same, but the float one goes on, so that no error adds up.
    FloatPerLayer,
}

choices!(Debugger {
    "whole_model" => WholeModel, "int_per_layer" => IntPerLayer, "float_per_layer" => FloatPerLayer,
});

options! {
    pub struct DumpOptions {
        /// whole_model, int_per_layer or float_per_layer
        debugger as "debugger_type": Debugger = Debugger::WholeModel,
        /// Where the running model is to make a folder for each spot
        folder as "log_dir_path": String = "/tmp/dumps".into(),
    }
}

pub static INSERT_DUMPS: Pass<DumpOptions> = Pass::on_module(
    "quant-add-dump-tensor-op",
    "Has each composite function that is to be quantized write its result to a file",
    insert_all,
);

const QUANTIZED: &str = "quantized_tensor_data.pb";
const UNQUANTIZED: &str = "unquantized_tensor_data.pb";

fn insert_all(ir: &mut Ir, module: Op, run: &mut Run<DumpOptions>) -> Result {
    for (call, attr) in marked_calls(ir, module) {
        if !ir.users(ir.results(call)[0]).any(|user| ir.is(user, "tf.DumpTensor")) {
            insert(&mut Builder::after(ir, call), call, attr, &run.options);
        }
    }
    Ok(())
}

fn insert(b: &mut Builder, call: Op, attr: &'static str, options: &DumpOptions) -> Option<()> {
    let name = spot_name(b, call, attr);
    let nameless =
        || Unit { node: "_empty_node".into(), function: name.clone(), ..Unit::default() };
    let unit = Unit::of(b.loc(call)).unwrap_or_else(nameless);
    let dump = |b: &mut Builder, call: Op, file: &str| {
        let state =
            OpState::of("tf.DumpTensor", b.results(call)).results(&[]).attr("enabled", true);
        let state = state
            .attr("log_dir_path", format!("{}/{name}", options.folder))
            .attr("file_name", file);
        b.build(
            state.attr("func_name", unit.function.as_str()).attr("node_name", unit.node.as_str()),
        );
    };
    if options.debugger == Debugger::WholeModel {
        dump(b, call, UNQUANTIZED);
        return Some(());
    }
    let twin = in_float(b, call, attr)?;
    if options.debugger == Debugger::FloatPerLayer {
        let (quantized, exact) = (b.result(call)?, b.result(twin)?);
        b.replace_uses(quantized, exact);
    }
    dump(b, call, QUANTIZED);
    dump(b, twin, UNQUANTIZED);
    Some(())
}

/// The call anew, of a copy of its function, which quantizing will leave alone.
fn in_float(b: &mut Builder, call: Op, attr: &'static str) -> Option<Op> {
    let composite = b.resolve(call, attr)?;
    let name = b.symbol_name(composite)?.to_string();
    let (copy, twin) =
        (copy_function(b, composite, &name), b.insert_copy(call, &mut Mapping::default()));
    let (reference, name) = (symbol(b, copy), b.symbol_name(copy)?.to_string());
    b.set_attr(twin, attr, reference);
    if b.attrs(twin).contains("_original_entry_function") {
        b.set_attr(twin, "_original_entry_function", name);
    }
    for mark in [QUANT_TRAIT, "_quantization_method"] {
        b.remove_attr(twin, mark);
    }
    Some(twin)
}
