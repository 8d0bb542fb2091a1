//! What rules keep asking about values, and how they rebuild ops.

use tfmill_ir::{Attr, Ir, Op, OpState, Tensor, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rewriter;
use tfmill_tfl::{ACTIVATION, Activation, BroadcastTo, Const, Family, Fill, Transpose, family};

pub fn activation(ir: &Ir, op: Op) -> Activation {
    ir.get(op, ACTIVATION).unwrap_or(Activation::None)
}

/// Whether `op` has no fused activation.
pub fn is_linear(ir: &Ir, op: Op) -> bool {
    activation(ir, op) == Activation::None
}

/// The op that defines `value`, if nothing else needs that.
pub fn fusable(ir: &Ir, value: Value) -> Option<Op> {
    ir.defining_op(value).filter(|&op| ir.has_one_use(value) && ir.results(op).len() == 1)
}

/// The operands of the op called `name` that defines `value` without an activation.
pub fn operands_of<const N: usize>(ir: &Ir, value: Value, name: &str) -> Option<[Value; N]> {
    ir.inputs(ir.defined_by(value, name).filter(|&op| is_linear(ir, op))?)
}

/// As [`operands_of`], if nothing else needs `value`.
pub fn fusable_operands<const N: usize>(ir: &Ir, value: Value, name: &str) -> Option<[Value; N]> {
    operands_of(ir, value, name).filter(|_| ir.has_one_use(value))
}

/// The input of the op that makes `value` by changing only a shape.
pub fn reshaped(ir: &Ir, value: Value) -> Option<Value> {
    ir.operand(ir.defining_op(value).filter(|&op| family(ir, op) == Family::Reshape)?, 0)
}

/// What `value` repeats, if a broadcast or a fill makes it.
pub fn unbroadcast(ir: &Ir, value: Value) -> Option<Value> {
    let filled = ir.def_as(value).map(|fill: Fill| fill.input);
    filled.or(ir.def_as(value).map(|broadcast: BroadcastTo| broadcast.input))
}

/// The input and the order of the transpose that makes `value`.
pub fn transposed(ir: &Ir, value: Value) -> Option<(Value, Vec<usize>)> {
    let Transpose { input, perm } = ir.def_as(value)?;
    let order = ir.const_ints(perm)?;
    Some((input, shape::permutation(&order, ir.rank(input).unwrap_or(order.len())).ok()?))
}

/// The order that swaps the last two of `rank` axes.
pub fn matrix_transposition(rank: usize) -> Option<Vec<usize>> {
    Some((0..rank.checked_sub(2)?).chain([rank - 1, rank - 2]).collect())
}

pub fn float_constant(ir: &Ir, value: Value) -> Option<Tensor> {
    ir.const_tensor(value).filter(|_| ir.ty(value).is_float())
}

/// Whether `value` has the root's type, so that no constant on the way can have broadcast it.
pub fn has_root_type(rw: &Rewriter, value: Value) -> bool {
    rw.ty(value) == rw.root_type() && rw.rank(value).is_some()
}

/// Whether `axes` is a constant that names just the last axis of `value`.
pub fn is_last_axis(ir: &Ir, axes: Value, value: Value) -> bool {
    let axis = ir.const_int(axes);
    axis == Some(-1) || axis.zip(ir.rank(value)).is_some_and(|(axis, rank)| axis + 1 == rank as i64)
}

/// An op like `op`, with some of its operands replaced.
pub fn with_operands(ir: &Ir, op: Op, changes: &[(usize, Value)]) -> OpState {
    let mut state = OpState::of(ir.name(op), ir.operands(op)).attrs(ir.attrs(op).clone());
    for &(position, value) in changes {
        match state.operands.get_mut(position) {
            Some(operand) => *operand = value,
            None => state.operands.push(value),
        }
    }
    state
}

/// `value`, unless the kernel of the op that defines it cannot take its shapes.
pub fn if_runnable(ir: &Ir, value: Value) -> Option<Value> {
    require!(tfmill_tfl::is_within_limits(ir, ir.defining_op(value)?));
    Some(value)
}

/// A `tfl.pseudo_const`, which `canonicalize` later makes an `arith.constant`.
pub fn pseudo_constant(rw: &mut Rewriter, tensor: Tensor) -> Value {
    rw.emit_as(Type::of(&tensor), Const { value: Attr::from(tensor) })
}
