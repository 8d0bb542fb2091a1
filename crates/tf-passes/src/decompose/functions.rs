//! Element-wise functions.

use std::f64::consts::LN_2;

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

use crate::formula::{binary, unary};

pub static RULES: &[Rule] = formulas![
    "tf.Tan" => |op| real(op, |x| x.sin() / x.cos()),
    "tf.Atan" => |op| real(op, |x| angle(x, x.scalar(1.0))),
    "tf.Asin" => |op| real(op, |x| angle(x, other_leg(x))),
    "tf.Acos" => |op| real(op, |x| angle(other_leg(x), x)),
    "tf.Cosh" => |op| real(op, cosh),
    "tf.Sinh" => |op| real(op, |x| x.tanh() * cosh(x)),
    "tf.Asinh" => |op| real(op, asinh),
    "tf.Acosh" => |op| real(op, acosh),
    "tf.Atanh" => |op| real(op, atanh),
    // Not as a sum, which canonicalization would turn back.
    "tf.Log1p" => |op| real(op, |x| (x - -1.0).log()),
    "tf.Erf" => |op| single(op, erf),
    "tf.Erfc" => |op| single(op, erfc),
    "tf.Softsign" => |op| unary(op, |x| x / (x.abs() + 1.0)),
    "tf.ApproximateEqual" => approximately_equal,
    "tf.ClipByValue" => clip,
    "tf.Mod" | "tf.TruncateMod" => |op| binary(op, remainder),
    "tf.LeftShift" => shift_left,
    "tf.BitwiseAnd" => |op| binary(op, and),
    "tf.BitwiseOr" => |op| binary(op, |a, b| xor(xor(a, b), a.apply("tf.BitwiseAnd", &[b]))),
    "tf.Invert" => |op| unary(op, |x| xor(x, x.scalar(-1.0))),
    "tf.ReluGrad" => |op| binary(op, |dy, x| x.greater(0.0).select(dy, dy.scalar(0.0))),
    "tf.Relu6Grad" => |op| binary(op, |dy, x| (x.greater(0.0) & x.less(6.0)).select(dy, dy.scalar(0.0))),
    "tf.LeakyReluGrad" => leaky_relu_gradient,
    "tf.EluGrad" => |op| binary(op, |dy, y| y.less(0.0).select(dy * (y + 1.0), dy)),
    "tf.SoftplusGrad" => |op| binary(op, |dy, x| dy * x.apply("tf.Sigmoid", &[])),
    "tf.SigmoidGrad" => |op| binary(op, |y, dy| dy * y * (1.0 - y)),
];

fn real<'g>(op: Site<'g>, formula: fn(Expr<'g>) -> Expr<'g>) -> Option<Expr<'g>> {
    require!(op.ty().is_float());
    unary(op, formula)
}

/// For approximations that are fitted to single precision.
fn single<'g>(op: Site<'g>, formula: fn(Expr<'g>) -> Expr<'g>) -> Option<Expr<'g>> {
    let [x] = op.inputs().filter(|_| op.ty().element() != Type::F64)?;
    Some(formula(x.cast(Type::F32)).cast(x.element()))
}

/// Back ends' `Atan2` does not broadcast.
fn angle<'g>(y: Expr<'g>, x: Expr<'g>) -> Expr<'g> {
    y.apply("tf.Atan2", &[if x.ty() == y.ty() { x } else { y.apply("tf.ZerosLike", &[]) + x }])
}

/// `sqrt(1 - x^2)`, without cancellation near one.
fn other_leg(x: Expr) -> Expr {
    ((1.0 - x) * (x + 1.0)).sqrt()
}

/// Halving inside the exponentials keeps them from overflowing early.
fn cosh(x: Expr) -> Expr {
    (x - LN_2).exp() + (-LN_2 - x).exp()
}

/// Below this, odd functions take two terms of their series, since `log(1 + x)` loses digits.
const NEAR_ZERO: f64 = 0.03;

fn unless_near_zero<'g>(x: Expr<'g>, cubic: f64, elsewhere: Expr<'g>) -> Expr<'g> {
    let bound = if x.element() == Type::F64 { NEAR_ZERO / 100.0 } else { NEAR_ZERO };
    x.abs().less(bound).select(x * (x * x * cubic + 1.0), elsewhere)
}

/// By the roots of `(x ± 1) / 2`, whose sum cannot overflow.
fn acosh(x: Expr) -> Expr {
    (((x - 1.0) * 0.5).sqrt() + ((x + 1.0) * 0.5).sqrt()).log() * 2.0
}

fn asinh(x: Expr) -> Expr {
    let magnitude = x.abs();
    // Far out, the sum grows in proportion to the magnitude, whose square could overflow.
    let bounded =
        magnitude.min(if x.ty().dtype().is_some_and(|it| it.size() < 4) { 200.0 } else { 1e9 });
    let logarithm =
        (bounded + (bounded * bounded + 1.0).sqrt()).log() + (magnitude / bounded).log();
    unless_near_zero(x, -1.0 / 6.0, logarithm * x.sign())
}

/// Two logarithms, since at 1 a quotient is infinite, for which XNNPACK's logarithm may give 88.
fn atanh(x: Expr) -> Expr {
    unless_near_zero(x, 1.0 / 3.0, ((x + 1.0).log() - (1.0 - x).log()) * 0.5)
}

/// A minimax fit of `atanh(erf(x)) / x` in `x^2` up to `x = 4`. Relative error of `erf`: 1e-7.
const ERF: [f64; 7] = [
    1.41851838e-7,
    -5.66846854e-6,
    8.76372816e-5,
    -6.1978453e-4,
    -1.91830962e-4,
    0.102769056,
    1.12837927,
];

/// A minimax fit of `log(erfc(x) / t) + x^2` in `t = 2 / (2 + x)` up to `x = 10`. Error: 2.3e-7.
const ERFC: [f64; 9] = [
    0.0742629744,
    -0.535405737,
    1.43750097,
    -1.74286073,
    0.828327808,
    -0.227098217,
    0.437260806,
    0.993215923,
    -1.26520402,
];

fn erf(x: Expr) -> Expr {
    (x * (x * x).min(16.0).polynomial(&ERF)).tanh()
}

fn erfc(x: Expr) -> Expr {
    let t = 2.0 / (x.abs() + 2.0);
    let tail = t * (t.polynomial(&ERFC) - x * x).exp();
    x.less(0.0).select(2.0 - tail, tail)
}

fn approximately_equal(op: Site) -> Option<Expr> {
    let [a, b] = op.inputs()?;
    require!(a.ty().is_float());
    Some((a - b).abs().less(op.get::<f64>("tolerance")?))
}

fn clip(op: Site) -> Option<Expr> {
    let [x, low, high] = op.inputs()?;
    Some(x.min(high).max(low))
}

/// With the sign of the dividend.
fn remainder<'g>(a: Expr<'g>, b: Expr<'g>) -> Expr<'g> {
    if a.ty().is_float() { a.abs().floor_mod(b.abs()) * a.sign() } else { a - a / b * b }
}

/// A product with a power of two. Like the op, it clamps the shift to the width of the type.
fn shift_left(op: Site) -> Option<Expr> {
    let [x, shift] = op.inputs()?;
    let dtype = x.ty().dtype()?;
    let bits = dtype.size() * 8;
    let powers =
        tfmill_ir::Tensor::vector((0..bits).map(|bit| 1u64 << bit).collect()).cast(dtype).ok()?;
    Some(
        x * op
            .graph
            .constant(powers)
            .gather(shift.min(bits as f64 - 1.0).max(0.0).cast(Type::I32), 0),
    )
}

fn xor<'g>(a: Expr<'g>, b: Expr<'g>) -> Expr<'g> {
    a.apply("tf.BitwiseXor", &[b])
}

/// `a + b = (a ^ b) + 2 (a & b)`, which is used without the lowest bit, lest the highest be lost.
fn and<'g>(a: Expr<'g>, b: Expr<'g>) -> Expr<'g> {
    let bits = a.ty().dtype().map_or(0, |dtype| dtype.size() * 8).min(52) as i32;
    let mask = b
        .as_int()
        .filter(|&mask| b.rank() == Some(0) && (1..bits - 1).any(|low| mask == (1 << low) - 1));
    if let Some(mask) = mask {
        return a.floor_mod(mask as f64 + 1.0);
    }
    let [high_a, high_b] = [a, b].map(|x| x.apply("tf.RightShift", &[x.scalar(1.0)]));
    high_a + high_b - xor(high_a, high_b) + (a - high_a - high_a) * (b - high_b - high_b)
}

fn leaky_relu_gradient(op: Site) -> Option<Expr> {
    let [dy, x] = op.inputs()?;
    Some(x.greater(0.0).select(dy, dy * op.get::<f64>("alpha")?))
}
