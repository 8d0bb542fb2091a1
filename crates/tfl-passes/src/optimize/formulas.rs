//! Functions that models spell out and that have a builtin.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tfmill_ir::{Ir, Op, Scalar, Tensor, Type, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, either_order, rules};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::*;

use super::clamps::as_clamp;
use crate::matching::*;
use crate::polynomial::{Polynomial, Product, is_near};

pub static RULES: &[Rule] = rules![
    Mul | Div => gelu,
    Mul | Div => hard_swish,
    Mul | Div => l2_normalization,
    Div => logistic,
    Div => softmax,
    Sub => log_softmax,
    Softmax | LogSoftmax => drop_stabilizing_shift,
    Maximum => leaky_relu_by_maximum,
    Select | SelectV2 => leaky_relu_by_select,
    Select | SelectV2 => elu,
    Add | Sub => prelu,
];

/// The kernel divides by no norm below 1e-6, as `tf.math.l2_normalize` does by default. With any
/// other guard, or none, short vectors come out differently.
const L2_EPSILON: f64 = 1e-12;

/// The `x` of a root that is `scale * x * gate`, where `is_gate(gate, x, scale)`.
fn gated<T>(rw: &Rewriter, is_gate: impl Fn(Value, Value, f64) -> Option<T>) -> Option<(Value, T)> {
    let Product { scale, factors } = Product::of(rw, rw.root())?;
    let [a, b] = factors[..] else { return None };
    either_order(a, b, |x, gate| {
        Some((x, is_gate(gate, x, scale).filter(|_| has_root_type(rw, x))?))
    })
}

/// x * (1 + erf(x / √2)) / 2, or its approximation by tanh  =>  gelu(x)
fn gelu(rw: &mut Rewriter, _: Op) -> Option<Value> {
    require!(rw.root_type().element() == Type::F32);
    let (input, approximate) = gated(rw, |gate, x, scale| {
        let gate = Polynomial::of(rw, gate)?;
        let function = fusable(rw, gate.variable?)?;
        let slope = FRAC_2_PI.sqrt();
        let (outer, inner, approximate): (&[f64], &[f64], _) = match rw.name(function) {
            "tf.Erf" => (&[0.5, 0.5], &[0.0, FRAC_1_SQRT_2], false),
            "tf.Erfc" => (&[0.0, 0.5], &[0.0, -FRAC_1_SQRT_2], false),
            Tanh::NAME => (&[0.5, 0.5], &[0.0, slope, 0.0, slope * 0.044715], true),
            _ => return None,
        };
        let argument = Polynomial::of(rw, rw.operand(function, 0)?)?;
        (gate.is(scale, outer) && argument.variable == Some(x) && argument.is(1.0, inner))
            .then_some(approximate)
    })?;
    Some(rw.emit(Gelu { input, approximate }))
}

/// x * relu6(x + 3) / 6  =>  hard_swish(x)
fn hard_swish(rw: &mut Rewriter, _: Op) -> Option<Value> {
    let (input, ()) = gated(rw, |gate, x, scale| {
        let op = fusable(rw, gate)?;
        let (argument, (low, high)) = match as_clamp(rw, op) {
            Some((argument, range)) => (Polynomial::of(rw, argument)?, range),
            None => (Polynomial::before_activation(rw, op)?, activation(rw, op).bounds()?),
        };
        require!(low == 0.0 && is_near(scale * high, 1.0) && argument.variable == Some(x));
        argument.is(scale, &[0.5, 1.0 / 6.0]).then_some(())
    })?;
    Some(rw.emit(HardSwish { input }))
}

/// 1 / (1 + exp(-x))  =>  logistic(x)
fn logistic(rw: &mut Rewriter, div: Div) -> Option<Value> {
    require!(is_linear(rw, rw.root()) && rw.const_splat(div.lhs)? == 1.0);
    let sum = Polynomial::of(rw, div.rhs).filter(|sum| sum.is(1.0, &[1.0, 1.0]))?;
    let [exponent] = fusable_operands(rw, sum.variable?, Exp::NAME)?;
    let [x] = operands_of(rw, exponent, Neg::NAME)?;
    (has_root_type(rw, x) && rw.ty(x).is_float()).then(|| rw.emit(Logistic { x }))
}

/// The input of the reduction called `name` that makes `value` along the last axis, such that it
/// broadcasts back along that axis.
fn reduced_rows(ir: &Ir, value: Value, name: &str) -> Option<Value> {
    let [x, axes] = operands_of(ir, value, name)?;
    let is_one_row =
        ir.shape(x).is_some_and(|shape| shape.iter().rev().skip(1).all(|&size| size == 1));
    let keeps_axis = ir.flag(ir.defining_op(value)?, KEEP_DIMS) || is_one_row;
    (keeps_axis && is_last_axis(ir, axes, x) && ir.ty(x).is_float()).then_some(x)
}

/// exp(x) / sum(exp(x))  =>  softmax(x)
fn softmax(rw: &mut Rewriter, div: Div) -> Option<Value> {
    require!(is_linear(rw, rw.root()) && reduced_rows(rw, div.rhs, Sum::NAME)? == div.lhs);
    let [input] = operands_of(rw, div.lhs, Exp::NAME)?;
    let softmax = rw.emit(Softmax { input, beta: 1.0 });
    if_runnable(rw, softmax)
}

/// x - log(sum(exp(x)))  =>  log_softmax(x)
fn log_softmax(rw: &mut Rewriter, sub: Sub) -> Option<Value> {
    let [sum] = fusable_operands(rw, sub.rhs, Log::NAME).filter(|_| is_linear(rw, rw.root()))?;
    let [input] = operands_of(rw, reduced_rows(rw, sum, Sum::NAME)?, Exp::NAME)?;
    (input == sub.lhs).then(|| rw.emit(LogSoftmax { input }))
}

/// Whether `shift` is the maximum of each row of `x` as JAX writes it: no less than the lowest
/// float, and given its last axis afterwards.
fn is_floored_maximum(ir: &Ir, shift: Value, x: Value) -> Option<()> {
    let column = [ir.shape(x)?.split_last()?.1, &[1]].concat();
    require!(ir.shape(shift)? == column && build::is_spellable(&column));
    let floored = reshaped(ir, shift).unwrap_or(shift);
    let (maximum, (low, high)) = as_clamp(ir, ir.defining_op(floored)?)?;
    let [reduced, axes] = operands_of(ir, maximum, ReduceMax::NAME)?;
    (low <= f32::MIN.into() && high == f64::INFINITY && reduced == x && is_last_axis(ir, axes, x))
        .then_some(())
}

/// softmax(x - max(x))  =>  softmax(x), since the kernel does that itself.
fn drop_stabilizing_shift(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [x, shift] = operands_of(rw, rw.operand(op, 0)?, Sub::NAME)?;
    require!(
        reduced_rows(rw, shift, ReduceMax::NAME) == Some(x)
            || is_floored_maximum(rw, shift, x).is_some()
    );
    Some(rw.emit(with_operands(rw, op, &[(0, x)])))
}

/// x * rsqrt(max(sum(x * x), epsilon))  =>  l2_normalization(x)
fn l2_normalization(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [lhs, rhs] = rw.inputs(op).filter(|_| is_linear(rw, op))?;
    let normalized = |x: Value, norm, root| {
        let [squares] = fusable_operands(rw, norm, root)?;
        let [sum, epsilon] = operands_of(rw, squares, Maximum::NAME)?;
        require!(is_near(rw.const_splat(epsilon)?, L2_EPSILON));
        let squared = reduced_rows(rw, sum, Sum::NAME)?;
        let is_square = operands_of(rw, squared, Square::NAME) == Some([x])
            || operands_of(rw, squared, Mul::NAME) == Some([x, x]);
        (is_square && has_root_type(rw, x)).then_some(x)
    };
    let input = match rw.is(op, Div::NAME) {
        true => normalized(lhs, rhs, Sqrt::NAME)?,
        false => either_order(lhs, rhs, |x, norm| normalized(x, norm, Rsqrt::NAME))?,
    };
    let normalized =
        rw.emit(L2Normalization { input, fused_activation_function: Activation::None });
    if_runnable(rw, normalized)
}

/// The `alpha` of a `value` that is `alpha * x`.
fn slope(rw: &Rewriter, value: Value, x: Value) -> Option<f32> {
    let [a, b] = fusable_operands(rw, value, Mul::NAME)?;
    require!(has_root_type(rw, x) && rw.ty(x).is_float());
    either_order(a, b, |scaled, alpha| Some(rw.const_splat(alpha).filter(|_| scaled == x)? as f32))
}

/// max(x, alpha * x)  =>  leaky_relu(x), unless alpha is above 1.
fn leaky_relu_by_maximum(rw: &mut Rewriter, max: Maximum) -> Option<Value> {
    let (input, alpha) =
        either_order(max.lhs, max.rhs, |x, other| Some((x, slope(rw, other, x)?)))?;
    (alpha <= 1.0).then(|| rw.emit(LeakyRelu { input, alpha }))
}

/// x > 0 ? x : alpha * x  =>  leaky_relu(x)
fn leaky_relu_by_select(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [condition, input, otherwise] = rw.inputs(op)?;
    require!(tested_for_sign(rw, condition)? == input);
    let alpha = slope(rw, otherwise, input)?;
    Some(rw.emit(LeakyRelu { input, alpha }))
}

/// The `x` of a `condition` that is `x > 0` or `x >= 0`.
fn tested_for_sign(ir: &Ir, condition: Value) -> Option<Value> {
    let mut comparisons = [Greater::NAME, GreaterEqual::NAME].into_iter();
    let [tested, zero] = comparisons.find_map(|name| operands_of(ir, condition, name))?;
    (ir.const_splat(zero)? == 0.0).then_some(tested)
}

/// x > 0 ? x : exp(x) - 1  =>  elu(x). The exponent may be kept from overflowing where it is unused.
fn elu(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [condition, x, otherwise] = rw.inputs(op)?;
    require!(
        tested_for_sign(rw, condition)? == x && has_root_type(rw, x) && rw.element(x) == Type::F32
    );
    let curve = Polynomial::of(rw, otherwise).filter(|it| it.is(1.0, &[-1.0, 1.0]))?;
    let [exponent] = fusable_operands(rw, curve.variable?, Exp::NAME)?;
    let is_guarded = |guard: Op| match rw.operands(guard) {
        &[same, _, negative] if rw.is(guard, rw.name(op)) => same == condition && negative == x,
        _ => as_clamp(rw, guard) == Some((x, (f64::NEG_INFINITY, 0.0))),
    };
    (exponent == x || rw.defining_op(exponent).is_some_and(is_guarded)).then(|| rw.emit(Elu { x }))
}

/// relu(x) - alpha * relu(-x)  =>  prelu(x, alpha)
fn prelu(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [lhs, rhs] = rw.inputs(op).filter(|_| is_linear(rw, op))?;
    let halves = |positive, negative| {
        let [x] = fusable_operands(rw, positive, Relu::NAME)?;
        let [a, b] = fusable_operands(rw, negative, Mul::NAME)?;
        either_order(a, b, |rectified, alpha| {
            let [negated] = fusable_operands(rw, rectified, Relu::NAME)?;
            require!(operands_of(rw, negated, Neg::NAME) == Some([x]) && has_root_type(rw, x));
            Some((x, float_constant(rw, alpha)?))
        })
    };
    let ((input, alpha), sign) = match rw.is(op, Sub::NAME) {
        true => (halves(lhs, rhs)?, 1),
        false => (either_order(lhs, rhs, halves)?, -1),
    };
    // The kernel's alpha has no batch axis.
    let rank = rw.rank(input)?.checked_sub(1)?;
    let mut sizes: Vec<usize> =
        alpha.shape().iter().rev().chain(&[1; 4]).take(rank).copied().collect();
    sizes.reverse();
    let sign = Tensor::splat(alpha.dtype(), &[], Scalar::Int(sign)).ok()?;
    let alpha = rw.constant(alpha.reshape(&sizes).ok()?.zip(BinaryOp::Mul, &sign).ok()?);
    let result = rw.emit(Prelu { input, alpha });
    if_runnable(rw, result)
}
