//! Variables that a TPU program reads and updates.

pub(crate) mod merge;
pub(crate) mod placement;
pub(crate) mod reformat;

use crate::wrappers::{is_identity, skip_identities};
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

/// The ops that use a variable, by `handle` or by any copy of it.
pub(crate) fn users_of_copies(ir: &Ir, handle: Value) -> Vec<Op> {
    let (mut pending, mut users) = (vec![skip_identities(ir, handle)], Vec::new());
    while let Some(value) = pending.pop() {
        for used in ir.uses(value) {
            match ir.results(used.op).get(used.index()) {
                Some(&copy) if is_identity(ir, used.op) => pending.push(copy),
                _ => users.push(used.op),
            }
        }
    }
    users
}

/// The op that assigns `value` to a variable, if that is its only use.
pub(crate) fn assignment(ir: &Ir, value: Value) -> Option<Op> {
    let is_assigned =
        |&op: &Op| ir.is(op, "tf.AssignVariableOp") && ir.operand(op, 1) == Some(value);
    ir.single_user(value).filter(is_assigned)
}
