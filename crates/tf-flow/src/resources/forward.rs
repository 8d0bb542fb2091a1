//! Replacing the reads of a variable, within one block, by the values assigned to it.

use crate::support::{cast, substitute};
use tfmill_ir::{Block, Builder, Ir, Op, OpState, Type, Value};

pub(super) const READ: &str = "tf.ReadVariableOp";
pub(super) const ASSIGN: &str = "tf.AssignVariableOp";

/// The reads and assignments of one handle that stand directly in one block, in order.
pub(super) struct Timeline(Vec<Op>);

impl Timeline {
    pub(super) fn of(ir: &Ir, handle: Value, block: Block) -> Timeline {
        let is_access = |&op: &Op| is_plain_access(ir, op, handle) && ir.block(op) == Some(block);
        let mut ops: Vec<Op> = ir.users(handle).filter(is_access).collect();
        ops.sort_by(|&a, &b| ir.is_before(b, a).cmp(&ir.is_before(a, b)));
        Timeline(ops)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the value that the variable had before the block is read.
    pub(super) fn reads_initial(&self, ir: &Ir) -> bool {
        self.0.first().is_some_and(|&op| ir.is(op, READ))
    }

    pub(super) fn writes(&self, ir: &Ir) -> bool {
        self.0.iter().any(|&op| ir.is(op, ASSIGN))
    }

    /// Erases the accesses, and returns the variable's last value.
    pub(super) fn forward(self, ir: &mut Ir, initial: Option<Value>) -> Option<Value> {
        let mut current = initial;
        for op in self.0 {
            match ir.result(op).zip(current) {
                Some((read, value)) => {
                    let (wanted, given) = (ir.ty(read), ir.ty(value));
                    let ty = given.refine(wanted).unwrap_or(wanted);
                    let value = cast(&mut Builder::before(ir, op), value, ty);
                    substitute(ir, read, value, "tf.Cast");
                }
                None if ir.is(op, READ) => continue,
                None => current = ir.operand(op, 1),
            }
            ir.erase(op);
        }
        current
    }
}

pub(super) fn is_plain_access(ir: &Ir, op: Op, handle: Value) -> bool {
    ir.is(op, READ) || (ir.is(op, ASSIGN) && ir.operand(op, 1) != Some(handle))
}

/// What a variable holds, by its handle and by `timelines`. XLA lets no variable change its shape.
pub(super) fn content_type(ir: &Ir, handle: Value, timelines: &[Timeline]) -> Option<Type> {
    let accesses = timelines.iter().flat_map(|timeline| &timeline.0);
    let values = accesses.filter_map(|&op| ir.result(op).or(ir.operand(op, 1)));
    let mut types = ir.ty(handle).params().iter().copied().chain(values.map(|value| ir.ty(value)));
    let first = types.next()?;
    Some(types.try_fold(first, Type::refine).unwrap_or(Type::unranked(first.element())))
}

pub(super) fn read_before(ir: &mut Ir, op: Op, handle: Value, ty: Type) -> Value {
    Builder::before(ir, op).emit_as(ty, OpState::of(READ, &[handle]))
}

pub(super) fn assign_after(ir: &mut Ir, op: Op, assignments: &[[Value; 2]]) {
    let b = &mut Builder::after(ir, op);
    for operands in assignments {
        b.build(OpState::of(ASSIGN, operands).results(&[]));
    }
}
