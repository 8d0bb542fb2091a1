//! Global tensors: finding those that never change, and making constants of them.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{Pass, options};
use tfmill_tf::saved_model::{bound_input, is_exported};

use crate::variables::handles;

pub static OPTIMIZE_GLOBAL_TENSORS: Pass = Pass::on_module(
    "tf-saved-model-optimize-global-tensors",
    "Marks global tensors that nothing writes as immutable, and removes unused ones",
    |ir, module, _| {
        optimize(ir, module);
        Ok(())
    },
);

options! {
    pub struct FreezeGlobalTensorsOptions {
        /// Leave what cannot be frozen instead of failing
        allow_mutable_tensors: bool = false,
    }
}

pub static FREEZE_GLOBAL_TENSORS: Pass<FreezeGlobalTensorsOptions> = Pass::on_module(
    "tf-saved-model-freeze-global-tensors",
    "Replaces immutable global tensors by constants",
    |ir, module, run| freeze(ir, module, run.options.allow_mutable_tensors),
);

pub(super) static DEDUPLICATE_BOUND_INPUTS: Pass = Pass::on_functions(
    "tf-saved-model-dedup-bound-input-binding-pass",
    "Merges the arguments of a function that are bound to the same symbol",
    |ir, function, _| {
        let args = ir.function_args(function).to_vec();
        let (mut firsts, mut keep) = (FxHashMap::default(), Vec::new());
        for (index, &arg) in args.iter().enumerate() {
            let first = bound_input(ir, function, index)
                .map_or(arg, |bound| *firsts.entry(bound).or_insert(arg));
            keep.push(first == arg);
            ir.replace_uses(arg, first);
        }
        ir.retain_function_args(function, |index| keep[index]);
        Ok(())
    },
);

pub(super) fn global_tensors(ir: &Ir, module: Op) -> Vec<Op> {
    ir.children(module).filter(|&op| ir.is(op, "tf_saved_model.global_tensor")).collect()
}

fn optimize(ir: &mut Ir, module: Op) {
    if global_tensors(ir, module).is_empty() {
        return;
    }
    let mut bound = FxHashSet::default();
    for function in ir.functions(module) {
        let args = ir.function_args(function).iter().enumerate();
        let keep: Vec<bool> = args
            .map(|(index, &arg)| ir.is_used(arg) || bound_input(ir, function, index).is_none())
            .collect();
        ir.retain_function_args(function, |index| keep[index]);
        bound.extend((0..keep.len()).filter_map(|index| bound_input(ir, function, index)));
    }
    let classes = handles::classes(ir, module).into_iter();
    let written: FxHashSet<Op> =
        classes.filter(|class| !class.writers.is_empty()).flat_map(|class| class.sources).collect();
    for global in global_tensors(ir, module) {
        let is_static = ir.get(global, "type").is_some_and(tfmill_ir::Type::is_static);
        if is_exported(ir, global) {
            // Whoever loads the model may write it.
        } else if !bound.contains(&global) {
            ir.erase(global);
        } else if !written.contains(&global) && is_static {
            ir.remove_attr(global, "is_mutable");
        }
    }
}

fn freeze(ir: &mut Ir, module: Op, may_leave_some: bool) -> Result {
    let globals = global_tensors(ir, module);
    if globals.is_empty() {
        return Ok(());
    }
    if let Some(&global) =
        globals.iter().find(|&&global| ir.flag(global, "is_mutable") && !may_leave_some)
    {
        return Err(ir.error(
            global,
            "is mutable: tf-saved-model-optimize-global-tensors marks those that are not",
        ));
    }
    let mut frozen = Vec::new();
    for class in handles::classes(ir, module) {
        let Some(global) = class.source().filter(|&op| ir.is(op, "tf_saved_model.global_tensor"))
        else {
            continue;
        };
        let Some(value) =
            ir.attr(global, "value").cloned().filter(|_| !ir.flag(global, "is_mutable"))
        else {
            continue;
        };
        if let Some(&writer) = class.writers.first() {
            return Err(ir.error(writer, "may write a global tensor that is immutable"));
        }
        handles::freeze(ir, &class, &value, None);
        frozen.extend(class.values);
        ir.erase(global);
    }
    handles::remove(ir, &frozen)?;
    match globals.iter().find_map(|&global| ir.symbol_name(global)).filter(|_| !may_leave_some) {
        Some(left) => {
            Err(format!("cannot freeze @{left}: it is unused, or mixed with another").into())
        }
        None => Ok(()),
    }
}
