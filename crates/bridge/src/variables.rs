//! Variables that a TPU program reads and updates.

pub(crate) mod merge;
pub(crate) mod placement;
pub(crate) mod reformat;

use tfmill_ir::{Ir, Op, Value};
use tfmill_rewrite::AnyPass;

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &merge::MERGE_WITH_EXECUTE,
    &merge::READ_FOR_WRITE,
    &placement::COLOCATE_PACKED,
    &placement::SINK_WRITES,
    &reformat::REFORMAT_IN_LOOPS,
];

/// The variable that `value` was read from.
pub(crate) fn variable_read(ir: &Ir, value: Value) -> Option<Value> {
    ir.operand(ir.defined_by(value, "tf.ReadVariableOp")?, 0)
}

/// The op that assigns `value` to a variable, if that is its only use.
pub(crate) fn assignment(ir: &Ir, value: Value) -> Option<Op> {
    let is_assigned =
        |&op: &Op| ir.is(op, "tf.AssignVariableOp") && ir.operand(op, 1) == Some(value);
    ir.single_user(value).filter(is_assigned)
}
