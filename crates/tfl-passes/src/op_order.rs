//! Dequantizing as few elements as possible.

use tfmill_ir::{Op, Type, Value, require};
use tfmill_rewrite::{Pass, Rewriter, Rule, rules};
use tfmill_tfl::{Constraint, Dequantize, Spec, check_runtime, is_per_axis};

use crate::matching::with_operands;

pub static OPTIMIZE_OP_ORDER: Pass = Pass::rules(
    "tfl-optimize-op-order",
    "Moves a dequantization behind an op that picks some of its elements",
    &[RULES],
);

static RULES: &[Rule] = rules![_ => pick_before_dequantizing];

/// The number of elements, with every open size taken as 1.
fn known_count(ty: Type) -> Option<i64> {
    ty.shape()?.iter().try_fold(1i64, |count, size| count.checked_mul(size.abs()))
}

fn pick_before_dequantizing(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let only_moves = Spec::of(rw, op)?.limits.iter().any(|it| matches!(it, Constraint::SameScale));
    let (&data, others) = rw.operands(op).split_first()?;
    let stored = rw.single_use_def::<Dequantize>(data)?.input;
    require!(only_moves && rw.results(op).len() == 1 && !is_per_axis(rw.ty(stored)));
    require!(others.iter().all(|&other| rw.ty(other).is_int()));
    require!(known_count(rw.root_type())? < known_count(rw.ty(data))?);
    let ty = rw.root_type().with_element(rw.element(stored));
    let input = rw.emit_as(ty, with_operands(rw, op, &[(0, stored)]));
    check_runtime(rw, rw.defining_op(input)?).ok()?;
    Some(rw.emit(Dequantize { input }))
}
