//! Ops that belong to a cluster but run on its host.

pub(crate) mod extract;
pub(crate) mod head_tail;
pub(crate) mod launches;
pub(crate) mod mark;
pub(crate) mod merge_branches;
mod transfer;

use crate::marks::OUTSIDE;
use tfmill_ir::{Ir, Op, Type, Value};
use tfmill_rewrite::AnyPass;

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &extract::EXTRACT,
    &head_tail::EXTRACT_HEAD_AND_TAIL,
    &launches::FROM_LAUNCHES,
    &launches::TO_LAUNCHES,
    &mark::EXPAND_HEAD,
    &mark::MARK,
    &merge_branches::MERGE_CONTROL_FLOW,
];

pub(crate) fn is_marked(ir: &Ir, op: Op) -> bool {
    ir.attr(op, OUTSIDE).is_some()
}

/// Whether `op` is marked, or is part of an op that is.
fn is_on_host(ir: &Ir, op: Op) -> bool {
    ir.ancestors(op).any(|op| is_marked(ir, op))
}

fn unmark_within(ir: &mut Ir, root: Op) {
    ir.descendants(root).into_iter().for_each(|op| _ = ir.remove_attr(op, OUTSIDE));
}

/// What the regions of `op` capture, and then its operands.
fn inputs(ir: &Ir, op: Op) -> Vec<Value> {
    [&ir.captures(ir.regions(op)), ir.operands(op)].concat()
}

/// Whether a value of this type can pass between a host and a device.
fn is_transferable(ty: Type) -> bool {
    !matches!(ty.dialect_name(), Some("tf_type.string" | "tf_type.resource"))
}

/// Whether `ty` is a string, or a list or a variable of strings.
pub(crate) fn has_strings(ty: Type) -> bool {
    [&[ty], ty.params()].concat().iter().any(|ty| ty.element() == Type::string())
}
