//! Making plain functions of a SavedModel's signatures and initializers.

use tfmill_ir::{Ir, Name, Op, Result, intern};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf::saved_model::{self, BOUND_INPUT, SEMANTICS};
use tfmill_tf_flow::calls::copy_function;

options! {
    pub(crate) struct HoistOptions {
        /// Compute once what is the same for every request
        hoists as "hoist-invariant-ops": bool = false,
        /// Fetch all of a function's hoisted values with one op
        fuses as "fuse-get-resource-ops": bool = true,
    }
}

pub(crate) static LOWER: Pass<HoistOptions> = Pass::on_module(
    "tfrt-lower-tf-savedmodel",
    "Names each function as it is exported, and can move invariant ops into an initializer",
    lower,
);

fn lower(ir: &mut Ir, module: Op, run: &mut Run<HoistOptions>) -> Result {
    let HoistOptions { hoists, fuses } = run.options;
    if !saved_model::has_semantics(ir, module) {
        return Ok(());
    }
    let functions = ir.functions(module);
    for &function in &functions {
        if (0..ir.signature(function).0.len())
            .any(|index| ir.arg_attrs(function, index).contains(BOUND_INPUT))
        {
            return Err(ir.error(
                function,
                "has a bound input; freeze it, or lower it to a variable, first",
            ));
        }
    }
    if hoists {
        crate::hoist::hoist_invariant_ops(ir, module, fuses);
    }
    for initializer in saved_model::initializers(ir, module) {
        // It runs once and may wait for files, so each of its ops is worth a thread.
        ir.set_attr(initializer, "tfrt.cost_threshold", 1i64);
    }
    saved_model::session_initializer(ir, module).into_iter().for_each(|op| ir.erase(op));
    ir.remove_attr(module, SEMANTICS);
    for function in functions {
        let names: Vec<Name> =
            saved_model::exported_names(ir, function).into_iter().map(intern).collect();
        strip(ir, function);
        for (index, name) in names.into_iter().enumerate() {
            if let Some(other) = ir.lookup(module, name).filter(|&other| other != function) {
                ir.rename_symbol(other, ir.unique_symbol_name(module, name));
            }
            let exported = if index == 0 { function } else { copy_function(ir, function, name) };
            ir.rename_symbol(exported, name);
            ir.set_public(exported, true);
        }
    }
    Ok(())
}

fn strip(ir: &mut Ir, function: Op) {
    let keep = |name: Name| !name.starts_with("tf_saved_model.");
    let (inputs, outputs) = ir.signature(function);
    ir.edit_attrs(function, |attrs| *attrs = attrs.filtered(keep));
    (0..inputs.len())
        .for_each(|at| ir.set_arg_attrs(function, at, ir.arg_attrs(function, at).filtered(keep)));
    (0..outputs.len()).for_each(|at| {
        ir.set_result_attrs(function, at, ir.result_attrs(function, at).filtered(keep))
    });
}
