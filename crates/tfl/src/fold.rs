//! Ops that give one of their operands back.

use tfmill_ir::{DYNAMIC, Folded, Ir, Op, Query, Traits, Value, require};
use tfmill_kernels::shape;

use crate::{ACTIVATION, Activation, Pack, Slice, Unpack, build, infer};

type Fold = Option<Vec<Folded>>;

/// `value`, if it can stand for the result.
fn give(ir: &Ir, op: Op, value: Value) -> Fold {
    (ir.result_type(op)? == ir.ty(value)).then(|| vec![Folded::Value(value)])
}

fn is_linear(ir: &Ir, op: Op) -> bool {
    ir.get(op, ACTIVATION).is_none_or(|it: Activation| it == Activation::None)
}

/// Whether broadcasting `other` against `value` leaves its shape as it is.
fn absorbs(ir: &Ir, value: Value, other: Value) -> bool {
    let fits = |(shape, other)| shape::absorbs(shape, other);
    ir.rank(other) == Some(0) || ir.shape(value).zip(ir.shape(other)).is_some_and(fits)
}

/// The operand beside a constant that is all `number`, and that constant.
fn beside(ir: &Ir, op: Op, number: f64, either_side: bool) -> Option<(Value, Value)> {
    let [lhs, rhs] = ir.inputs(op)?;
    require!(is_linear(ir, op) && ir.ty(lhs).quant().is_none());
    let sides = [(lhs, rhs), (rhs, lhs)].into_iter().take(if either_side { 2 } else { 1 });
    let is_number = |constant| Some(ir.const_tensor(constant)?.as_splat()?.is(number));
    sides.into_iter().find(|&(_, constant)| is_number(constant) == Some(true))
}

pub fn same_type(ir: &Ir, op: Op) -> Fold {
    give(ir, op, ir.operand(op, 0)?)
}

pub fn same_ranked_type(ir: &Ir, op: Op) -> Fold {
    ir.result_type(op)?.rank().and_then(|_| same_type(ir, op))
}

pub fn same_static_type(ir: &Ir, op: Op) -> Fold {
    same_type(ir, op).filter(|_| ir.result_type(op).is_some_and(|ty| ty.is_static()))
}

/// With one open size, the number of elements settles that too.
pub fn reshape(ir: &Ir, op: Op) -> Fold {
    require!(build::is_spellable(ir.result_type(op)?.shape()?));
    same_type(ir, op)
}

/// `x + 0`, `x / 1` and their like.
pub fn neutral(ir: &Ir, op: Op, element: f64) -> Fold {
    let (value, constant) = beside(ir, op, element, ir.has(op, Traits::COMMUTATIVE))?;
    give(ir, op, value).filter(|_| absorbs(ir, value, constant))
}

/// A float times zero may be NaN, so only an integer product is known to be zero.
pub fn mul(ir: &Ir, op: Op) -> Fold {
    neutral(ir, op, 1.0).or_else(|| {
        let (value, zero) = beside(ir, op, 0.0, true)?;
        give(ir, op, zero).filter(|_| ir.ty(zero).is_int() && absorbs(ir, zero, value))
    })
}

/// `neutral` is the value that leaves the other operand as it is. Its opposite decides the result.
pub fn logical(ir: &Ir, op: Op, neutral: bool) -> Fold {
    let kept = |kept, dropped| give(ir, op, kept).filter(|_| absorbs(ir, kept, dropped));
    let with = |constant: bool| beside(ir, op, u8::from(constant).into(), true);
    let unchanged = with(neutral).and_then(|(value, constant)| kept(value, constant));
    unchanged.or_else(|| with(!neutral).and_then(|(value, constant)| kept(constant, value)))
}

/// The op does nothing if its second operand is all `number`.
pub fn when_all(ir: &Ir, op: Op, number: i64) -> Fold {
    require!(ir.const_ints(ir.operand(op, 1)?)?.iter().all(|&it| it == number));
    same_type(ir, op)
}

pub fn transpose(ir: &Ir, op: Op) -> Fold {
    require!(ir.const_ints(ir.operand(op, 1)?)?.into_iter().zip(0..).all(|(axis, at)| axis == at));
    same_type(ir, op)
}

pub fn slice(ir: &Ir, op: Op) -> Fold {
    let slice: Slice = ir.view(op)?;
    same_static_type(ir, op).or_else(|| {
        let sizes = ir.const_ints(slice.size)?.into_iter().zip(ir.shape(slice.input)?);
        require!(sizes.into_iter().all(|(size, &whole)| size == DYNAMIC || size == whole));
        when_all(ir, op, 0)
    })
}

pub fn strided_slice(ir: &Ir, op: Op) -> Fold {
    let q = Query::new(ir, op);
    let slice = infer::strided_slice_of(&q)?.resolve(q.shape(0)?).ok()?;
    require!(slice.axes.iter().all(|axis| axis.whole && !axis.shrunk));
    same_type(ir, op)
}

/// The starts are clamped so that the update fits, so one of the full size replaces everything.
pub fn whole_update(ir: &Ir, op: Op) -> Fold {
    give(ir, op, ir.operand(op, 1).filter(|&update| ir.ty(update).is_static())?)
}

/// Only one part has any elements.
pub fn concatenation(ir: &Ir, op: Op) -> Fold {
    let axis = ir.get(op, "axis").filter(|_| is_linear(ir, op))?;
    let mut parts = ir.operands(op).iter().filter(|&&part| ir.ty(part).dim(axis) != Some(0));
    give(ir, op, *parts.next()?).filter(|_| parts.next().is_none())
}

/// Stacks again what was unpacked.
pub fn pack(ir: &Ir, op: Op) -> Fold {
    let pack: Pack = ir.view(op)?;
    let source = ir.defining_op(*pack.values.first()?)?;
    let unpack: Unpack = ir.view(source)?;
    require!(unpack.axis == pack.axis && ir.results(source) == pack.values);
    give(ir, op, unpack.input)
}
