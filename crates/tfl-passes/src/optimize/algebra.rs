//! Identities of element-wise ops and reductions.

use tfmill_ir::{Effect, Op, Scalar, Tensor, Type, Value, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::*;

use super::bounds;
use crate::broadcast_like::absorb_tile;
use crate::matching::*;

pub static RULES: &[Rule] = rules![
    Pow => simple_power,
    Div => divide_by_power_of_two,
    Add | Mul => merge_constants,
    Select | SelectV2 => decided_select,
    Select | SelectV2 => mask_rows_once,
    Select | SelectV2 => swap_instead_of_negating,
    Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => compare_truth,
    Mul | Div => mean_of_sum,
    Quantize => quantize_again,
    Cast => cast_of_shape_only,
    ArgMax | ArgMin => rank_without_softmax,
    Cumsum => sum_of_one,
    ReadVariable | "tf.ReadVariableOp" => read_once,
    _ => reduce_nothing,
    _ => absorb_tile,
];

/// Broadcasts of more axes take slower kernels.
const MAX_MERGED_RANK: usize = 4;
/// How many ops back an earlier read is looked for, which keeps the search linear.
const MAX_READ_DISTANCE: usize = 32;

fn simple_power(rw: &mut Rewriter, pow: Pow) -> Option<Value> {
    let x = Some(pow.lhs).filter(|&x| has_root_type(rw, x))?;
    match rw.const_splat(pow.rhs)? {
        1.0 => Some(x),
        2.0 => Some(rw.emit(Mul { lhs: x, rhs: x, fused_activation_function: Activation::None })),
        0.5 => Some(rw.emit(Sqrt { x })),
        -0.5 => Some(rw.emit(Rsqrt { x })),
        _ => None,
    }
}

/// x / 8  =>  x * 0.125. Other reciprocals are not exact, which a later `floor` would show.
fn divide_by_power_of_two(rw: &mut Rewriter, div: Div) -> Option<Value> {
    let (divisor, number) = (float_constant(rw, div.rhs)?, rw.const_splat(div.rhs)?);
    require!((-14..=14).any(|exponent| number.abs() == 2f64.powi(exponent)));
    let reciprocal = Tensor::splat(divisor.dtype(), divisor.shape(), Scalar::Float(number.recip()));
    let Div { lhs, fused_activation_function, .. } = div;
    let rhs = rw.constant(reciprocal.ok()?);
    Some(rw.emit(Mul { lhs, rhs, fused_activation_function }))
}

/// (x + a) + b  =>  x + (a + b), and likewise for products.
fn merge_constants(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [inner, b] = rw.inputs(op)?;
    let [x, a] = fusable_operands(rw, inner, rw.name(op))?;
    let (a, b) = (rw.const_tensor(a)?, rw.const_tensor(b)?);
    require!(rw.root_type().rank()? <= MAX_MERGED_RANK && rw.root_type().quant().is_none());
    let combine = if rw.is(op, Add::NAME) { BinaryOp::Add } else { BinaryOp::Mul };
    let merged = a.zip(combine, &b).ok().filter(|it| it.len() <= a.len().max(b.len()))?;
    let merges =
        if combine == BinaryOp::Add { bounds::offsets_merge } else { bounds::factors_merge };
    require!(rw.root_type().is_int() || merges(&a, &b));
    let merged = rw.constant(merged);
    Some(rw.emit(with_operands(rw, op, &[(0, x), (1, merged)])))
}

/// A select with a constant condition, or one between true and false.
fn decided_select(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [condition, x, y] = rw.inputs(op)?;
    let truth = |value| Some(rw.const_tensor(value)?.as_splat()?.is_true());
    let is_whole = |kept: Value, other: Value| {
        let absorbs =
            rw.shape(kept).zip(rw.shape(other)).is_some_and(|(a, b)| shape::absorbs(a, b));
        has_root_type(rw, kept) && (absorbs || rw.is(op, Select::NAME))
    };
    match (truth(condition), truth(x), truth(y)) {
        (Some(true), ..) => is_whole(x, y).then_some(x),
        (Some(false), ..) => is_whole(y, x).then_some(y),
        _ if !has_root_type(rw, condition) => None,
        (_, Some(true), Some(false)) => Some(condition),
        (_, Some(false), Some(true)) => Some(rw.emit(LogicalNot { lhs: condition })),
        _ => None,
    }
}

/// select(!c, x, y)  =>  select(c, y, x)
fn swap_instead_of_negating(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [negated, x, y] = rw.inputs(op)?;
    let condition = rw.def_as::<LogicalNot>(negated)?.lhs;
    Some(rw.emit_as(rw.root_type(), with_operands(rw, op, &[(0, condition), (1, y), (2, x)])))
}

/// cast(b) > 0  =>  b, and likewise for any comparison that tells true from false.
fn compare_truth(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let operands: [Value; 2] = rw.inputs(op)?;
    let (side, truth, number) = [0, 1].into_iter().find_map(|side| {
        let truth = rw.def_as::<Cast>(operands[side])?.input;
        let other = Some(operands[1 - side]).filter(|&it| rw.ty(it).quant().is_none())?;
        require!(
            rw.ty(truth) == rw.root_type() && (rw.rank(other)? == 0 || rw.ty(truth).is_static())
        );
        Some((side, truth, rw.const_splat(other)?))
    })?;
    let holds = |own: f64| {
        let (lhs, rhs) = if side == 0 { (own, number) } else { (number, own) };
        match rw.name(op) {
            Equal::NAME => lhs == rhs,
            NotEqual::NAME => lhs != rhs,
            Less::NAME => lhs < rhs,
            LessEqual::NAME => lhs <= rhs,
            Greater::NAME => lhs > rhs,
            _ => lhs >= rhs,
        }
    };
    match [0.0, 1.0].map(holds) {
        [false, true] => Some(truth),
        [true, false] => Some(rw.emit(LogicalNot { lhs: truth })),
        _ => None,
    }
}

/// sum(x) / n  =>  mean(x), if it has n terms.
fn mean_of_sum(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [total, constant] = rw.inputs(op).filter(|_| is_linear(rw, op))?;
    let Sum { input, axes, keep_dims } = rw.single_use_def(total)?;
    require!(has_root_type(rw, total) && rw.element(total) == Type::F32);
    let (sizes, number) = (rw.shape(input)?, rw.const_splat(constant)?);
    let summed = shape::axes(&rw.const_ints(axes)?, sizes.len()).ok()?;
    let terms = (0..sizes.len()).filter(|axis| summed.contains(axis)).map(|axis| sizes[axis]);
    let count = Some(shape::product(&terms.collect::<Vec<_>>())).filter(|&count| count > 1)? as f32;
    require!(number as f32 == if rw.is(op, Div::NAME) { count } else { count.recip() });
    let mean = rw.emit_as(rw.root_type(), Mean { input, axis: axes, keep_dims });
    if_runnable(rw, mean)
}

/// quantize(dequantize(x))  =>  x, on the same grid.
fn quantize_again(rw: &mut Rewriter, quantize: Quantize) -> Option<Value> {
    let x = rw.def_as::<Dequantize>(quantize.input)?.input;
    (rw.ty(x) == rw.root_type() && rw.element(quantize.input) == Type::F32).then_some(x)
}

/// A cast that only forgets sizes does nothing for the builtins that take its result.
fn cast_of_shape_only(rw: &mut Rewriter, cast: Cast) -> Option<Value> {
    let (ty, result) = (rw.ty(cast.input), rw.result(rw.root())?);
    let takes_any_shape = |user| {
        Spec::of(rw, user).is_some_and(|it| it.builtin.is_some()) && rw.regions(user).is_empty()
    };
    (ty.refine(rw.root_type()) == Some(ty) && rw.users(result).all(takes_any_shape))
        .then_some(cast.input)
}

/// select(c, dense(select(c, x, 0)), 0)  =>  select(c, dense(x), 0), if c picks whole rows.
fn mask_rows_once(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let condition = rw.operand(op, 0).filter(|&condition| rw.ty(condition).dim(-1) == Some(1))?;
    let (side, layer, x) = [1, 2].into_iter().find_map(|side| {
        let layer = fusable(rw, rw.operand(op, side)?)?;
        let masked = rw.view::<FullyConnected>(layer).filter(|layer| layer.keep_num_dims)?.input;
        let inner = rw.defined_by(masked, rw.name(op))?;
        let x = rw
            .operand(inner, side)
            .filter(|&x| rw.ty(x) == rw.ty(masked) && rw.ty(x).is_static())?;
        (rw.operand(inner, 0)? == condition).then_some((side, layer, x))
    })?;
    let unmasked = rw.emit_as(rw.result_type(layer)?, with_operands(rw, layer, &[(0, x)]));
    Some(rw.emit(with_operands(rw, op, &[(side, unmasked)])))
}

/// arg_max(softmax(x))  =>  arg_max(x). The smallest probabilities tie at zero, so not arg_min.
fn rank_without_softmax(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [scores, axis] = rw.inputs(op)?;
    let softmax =
        rw.single_use_def::<Softmax>(scores).filter(|it| it.beta > 0.0 && rw.is(op, ArgMax::NAME));
    let x =
        softmax.map(|it| it.input).or(rw.single_use_def(scores).map(|it: LogSoftmax| it.input))?;
    require!(is_last_axis(rw, axis, x));
    Some(rw.emit_as(rw.root_type(), with_operands(rw, op, &[(0, x)])))
}

fn sum_of_one(rw: &mut Rewriter, sum: Cumsum) -> Option<Value> {
    let size = rw.ty(sum.input).dim(rw.const_int(sum.axis)?)?;
    (size == 1 && !sum.exclusive && has_root_type(rw, sum.input)).then_some(sum.input)
}

/// A variable that was just read holds the same until something is written.
fn read_once(rw: &mut Rewriter, read: Op) -> Option<Value> {
    let before = std::iter::successors(rw.previous(read), |&op| rw.previous(op));
    let calm = before.take(MAX_READ_DISTANCE).take_while(|&op| rw.effect(op) < Effect::Write);
    let is_same = |&op: &Op| rw.is(op, rw.name(read)) && rw.operands(op) == rw.operands(read);
    calm.filter(is_same).filter_map(|op| rw.result(op)).find(|&value| has_root_type(rw, value))
}

/// A reduction of a scalar, or along axes of size 1 that it keeps.
fn reduce_nothing(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [x, axes] = rw.inputs(op).filter(|_| family(rw, op) == Family::Reduction)?;
    let ty: Type = rw.ty(x);
    let are_unit = |axes: Vec<i64>| axes.into_iter().all(|axis| ty.dim(axis) == Some(1));
    (has_root_type(rw, x) && (ty.is_static() || rw.const_ints(axes).is_some_and(are_unit)))
        .then_some(x)
}
