//! Passes over the functions that initialize a model.

use tfmill_ir::{Ir, Op, Result, Traits};
use tfmill_rewrite::Pass;
use tfmill_tf::saved_model::initializers;

pub(super) static REMOVE_VARIABLES: Pass = Pass::on_module(
    "tf-saved-model-remove-vars-in-session-initializer",
    "Removes the variables of initializers, with all that uses them or only serves that",
    |ir, module, _| {
        initializers(ir, module).into_iter().try_for_each(|function| remove_variables(ir, function))
    },
);

fn remove_variables(ir: &mut Ir, function: Op) -> Result {
    if ir.blocks(ir.regions(function)[0]).len() != 1 {
        return Err(ir.error(function, "initializes the model, so it must have exactly one block"));
    }
    let mut doomed = ir.find_all(function, "tf.VarHandleOp");
    let mut sources = Vec::new();
    while let Some(op) = doomed.pop().or_else(|| next_unused(ir, &mut sources)) {
        if ir.has(op, Traits::TERMINATOR) {
            return Err(
                ir.error(op, "hands on a variable of an initializer, which cannot be removed")
            );
        }
        doomed.extend(ir.results(op).iter().flat_map(|&result| ir.users(result)));
        sources.extend(ir.operands(op).iter().filter_map(|&operand| ir.defining_op(operand)));
        ir.erase(op);
    }
    Ok(())
}

fn next_unused(ir: &Ir, candidates: &mut Vec<Op>) -> Option<Op> {
    std::iter::from_fn(|| candidates.pop()).find(|&op| !ir.is_erased(op) && ir.is_unused(op))
}
