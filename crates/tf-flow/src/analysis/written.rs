//! Which variables a module may write to.

use crate::calls::{CallSite, Flow};
use crate::support::resources;
use rustc_hash::FxHashSet;
use tfmill_ir::{Effect, Ir, Op, Traits, Value};

/// Each `tf.VarHandleOp` of a module, and whether anything but an initializer may write to it.
pub fn variables_written(ir: &Ir, module: Op) -> Vec<(Op, bool)> {
    let initializers = tfmill_tf::saved_model::initializers(ir, module);
    let handles = ir.find_all(module, "tf.VarHandleOp");
    let is_written = |&&handle: &&Op| {
        ir.enclosing_function(handle).is_none_or(|function| !initializers.contains(&function))
            && ir.result(handle).is_some_and(|handle| may_be_written(ir, handle))
    };
    let identity = |op: Op| super::variable_name(ir, op).ok_or(op);
    let written: FxHashSet<_> = handles.iter().filter(is_written).map(|&op| identity(op)).collect();
    handles.into_iter().map(|op| (op, written.contains(&identity(op)))).collect()
}

/// Whether `handle`, followed into the functions that it is passed to, does more than get read.
pub fn may_be_written(ir: &Ir, handle: Value) -> bool {
    let mut seen = FxHashSet::from_iter([handle]);
    let mut pending = vec![handle];
    while let Some(handle) = pending.pop() {
        for used in ir.uses(handle) {
            let Some(copies) = copies(ir, used.op, used.index()) else { return true };
            pending.extend(copies.into_iter().filter(|&copy| seen.insert(copy)));
        }
    }
    false
}

/// The values that may become the handle at `operand`, if `user` does nothing else but read it.
fn copies(ir: &Ir, user: Op, operand: usize) -> Option<Vec<Value>> {
    let outputs = resources(ir, ir.results(user));
    let (functions, index) = match CallSite::of(ir, user) {
        Some(site) => (site.functions.clone(), operand.checked_sub(site.first_input())?),
        None if ir.is(user, "tf.BatchFunction") => (vec![ir.resolve(user, "f")?], operand),
        None if ir.has(user, Traits::TERMINATOR) => return returned_unchanged(ir, user, operand),
        None => {
            return (ir.effect(user) < Effect::Write && ir.regions(user).is_empty())
                .then_some(outputs);
        }
    };
    let args = functions.iter().map(|&function| ir.function_args(function).get(index).copied());
    let is_loop = CallSite::of(ir, user).is_some_and(|site| site.flow == Flow::Loop);
    let outputs = if is_loop { vec![ir.results(user)[index]] } else { outputs };
    args.chain(outputs.into_iter().map(Some)).collect()
}

/// A function may return a handle where it took it: its callers' results are followed already.
fn returned_unchanged(ir: &Ir, exit: Op, operand: usize) -> Option<Vec<Value>> {
    let function = ir.parent(exit).filter(|&parent| ir.has(parent, Traits::FUNCTION))?;
    (ir.function_args(function).get(operand) == ir.operands(exit).get(operand)).then(Vec::new)
}
