//! Normalizations with fewer passes over their input.
//!
//! `tf.nn.moments` corrects its variance by the square of `mean(x - mean(x))`, which is the rounding
//! error of the mean. That error stays in `x - mean(x)` itself, where it outweighs its square, so a
//! normalization gains nothing by the correction. A variance that anything else reads keeps it.

use tfmill_ir::{Ir, Op, Type, Value, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, either_order, rules};
use tfmill_tfl::*;

use crate::matching::*;

pub static RULES: &[Rule] =
    rules![Add => center_first, Mul => center_once, Softmax | LogSoftmax => drop_nudge];

/// Adding more to every score may round away the differences between them, as masks do on purpose.
const LARGEST_NUDGE: f64 = 1.0;

/// The factor `rsqrt(variance(x) + epsilon) * gamma`.
struct Scale {
    x: Value,
    mean: Value,
    epsilon: Value,
    gamma: Option<Value>,
    /// Whether it has as many elements as `x`, as in a layer norm.
    is_large: bool,
}

impl Scale {
    fn of(ir: &Ir, value: Value) -> Option<Scale> {
        let (inverse, gamma) = match operands_of(ir, value, Mul::NAME) {
            Some([a, b]) => either_order(a, b, |inverse, gamma| {
                float_constant(ir, gamma).filter(|_| ir.has_one_use(inverse))?;
                Some((inverse, Some(gamma)))
            })?,
            None => (value, None),
        };
        let [guarded] = operands_of(ir, inverse, Rsqrt::NAME)?;
        let [variance, epsilon] = fusable_operands(ir, guarded, Add::NAME)?;
        require!(ir.const_splat(epsilon)? > 0.0 && ir.ty(guarded) == ir.ty(variance));
        let (x, mean) = corrected_variance(ir, variance).or(plain_variance(ir, variance))?;
        require!(ir.element(x) == Type::F32);
        Some(Scale { x, mean, epsilon, gamma, is_large: ir.ty(value) == ir.ty(x) })
    }

    /// Scales `centered`, and then adds `beta`. XNNPACK takes a mean of squares in one pass.
    fn apply(&self, rw: &mut Rewriter, centered: Value, beta: Option<Value>) -> Option<Value> {
        let (whole, reduced) = (rw.ty(self.x), rw.ty(self.mean));
        let linear = Activation::None;
        let product = |lhs, rhs| Mul { lhs, rhs, fused_activation_function: linear };
        let sum = |lhs, rhs| Add { lhs, rhs, fused_activation_function: linear };
        let mean: Mean = rw.def_as(self.mean)?;
        let input = rw.emit_as(whole, Square { x: centered });
        let variance = rw.emit_as(reduced, Mean { input, ..mean });
        let guarded = rw.emit_as(reduced, sum(variance, self.epsilon));
        let inverse = rw.emit_as(reduced, Rsqrt { x: guarded });
        let (lhs, rhs) = match self.gamma {
            Some(gamma) if self.is_large => (rw.emit_as(whole, product(centered, inverse)), gamma),
            Some(gamma) => (centered, rw.emit(product(inverse, gamma))),
            None => (centered, inverse),
        };
        let scaled = rw.emit_as(whole, product(lhs, rhs));
        let result = beta.map_or(scaled, |beta| rw.emit_as(whole, sum(scaled, beta)));
        let (last, fused) = (rw.defining_op(result)?, activation(rw, rw.root()));
        rw.set_attr(last, ACTIVATION, fused);
        if_runnable(rw, result)
    }
}

/// The input and the axes of the mean that makes `value`, if it keeps those axes.
fn averaged(ir: &Ir, value: Value) -> Option<(Value, Vec<usize>)> {
    let Mean { input, axis, keep_dims: true } = ir.def_as(value)? else { return None };
    let mut axes = shape::axes(&ir.const_ints(axis)?, ir.rank(input)?).ok()?;
    axes.sort_unstable();
    Some((input, axes))
}

/// The `x` and the `m = mean(x)` of `mean(squared_difference(x, m))`.
fn plain_variance(ir: &Ir, value: Value) -> Option<(Value, Value)> {
    let (squares, axes) = averaged(ir, value).filter(|_| ir.has_one_use(value))?;
    let [a, b] = fusable_operands(ir, squares, SquaredDifference::NAME)?;
    either_order(a, b, |x, mean| (averaged(ir, mean)? == (x, axes.clone())).then_some((x, mean)))
}

/// The same of `relu(mean(squared_difference(x, m)) - square(mean(x - m)))`.
fn corrected_variance(ir: &Ir, value: Value) -> Option<(Value, Value)> {
    let difference: Sub = ir.single_use_def(value)?;
    require!(difference.fused_activation_function == Activation::Relu);
    let (x, mean) = plain_variance(ir, difference.lhs)?;
    let [error] = fusable_operands(ir, difference.rhs, Square::NAME)?;
    let (centered, axes) = averaged(ir, error)?;
    require!(operands_of(ir, centered, Sub::NAME)? == [x, mean] && axes == averaged(ir, mean)?.1);
    Some((x, mean))
}

/// x * s + (beta - mean * s)  =>  (x - mean) * s + beta, which also cancels before it rounds.
fn center_first(rw: &mut Rewriter, add: Add) -> Option<Value> {
    let (scale, beta) = either_order(add.lhs, add.rhs, |scaled, offset| {
        let [a, b] = fusable_operands(rw, scaled, Mul::NAME)?;
        either_order(a, b, |x, factor| {
            let scale = Scale::of(rw, factor).filter(|it| it.x == x && has_root_type(rw, x))?;
            require!(rw.uses(factor).len() == 2);
            let (shift, beta) = match fusable_operands(rw, offset, Sub::NAME) {
                Some([beta, shift]) => (shift, Some(beta)),
                None => (offset, None),
            };
            let [a, b] = fusable_operands(rw, shift, Mul::NAME)?;
            let shifted = either_order(a, b, |it, other| (other == factor).then_some(it))?;
            let [mean] = beta.map_or(operands_of(rw, shifted, Neg::NAME), |_| Some([shifted]))?;
            (mean == scale.mean).then_some((scale, beta))
        })
    })?;
    let difference =
        Sub { lhs: scale.x, rhs: scale.mean, fused_activation_function: Activation::None };
    let centered = rw.emit_as(rw.root_type(), difference);
    scale.apply(rw, centered, beta)
}

/// (x - mean) * s  =>  the same, with the variance in `s` taken from that very difference.
fn center_once(rw: &mut Rewriter, mul: Mul) -> Option<Value> {
    let (scale, centered) = either_order(mul.lhs, mul.rhs, |centered, factor| {
        let [x, mean] = operands_of(rw, centered, Sub::NAME)?;
        let scale = Scale::of(rw, factor).filter(|_| rw.has_one_use(factor))?;
        (scale.x == x && scale.mean == mean && has_root_type(rw, x)).then_some((scale, centered))
    })?;
    scale.apply(rw, centered, None)
}

/// softmax(x + 1e-9)  =>  softmax(x). Transformers add that to get around a fault of XLA.
fn drop_nudge(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [x, nudge] = operands_of(rw, rw.operand(op, 0)?, Add::NAME)?;
    require!(rw.rank(nudge)? == 0 && rw.element(x) == Type::F32);
    require!(rw.const_splat(nudge)?.abs() <= LARGEST_NUDGE);
    Some(rw.emit(with_operands(rw, op, &[(0, x)])))
}
