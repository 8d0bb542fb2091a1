//! Element-wise functions.

use std::f64::consts::{PI, TAU};

use tfmill_ir::{Type, intern, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

use crate::formula::{binary, unary};

pub static RULES: &[Rule] = formulas![
    "tf.Add" => add,
    "tf.AddN" => add_in_pairs,
    "tf.Square" => |op| unary(op, |x| x * x),
    "tf.SquaredDifference" => |op| binary(op, |a, b| squared_magnitude(a - b)),
    "tf.Reciprocal" | "tf.Inv" => |op| unary(op, |x| 1.0 / x),
    "tf.Expm1" => |op| unary(op, |x| x.exp() - 1.0),
    "tf.Lgamma" => |op| unary(op, log_gamma),
    "tf.Round" | "tf.Rint" => |op| unary(op, round),
    "tf.TruncateDiv" => |op| binary(op, |a, b| truncate(a / b)),
    "tf.DivNoNan" => |op| binary(op, |a, b| b.equal(0.0).select(b.scalar(0.0), a / b)),
    "tf.MulNoNan" => |op| binary(op, |a, b| b.equal(0.0).select(b.scalar(0.0), a * b)),
    "tf.Xdivy" => |op| binary(op, |x, y| x.equal(0.0).select(x, x / y)),
    "tf.Xlogy" => |op| binary(op, |x, y| x.equal(0.0).select(x, x * y.log())),
    "tf.Xlog1py" => |op| binary(op, |x, y| x.equal(0.0).select(x, x * y.log1p())),
    "tf.IsNan" => |op| unary(op, |x| x.not_equal(x)),
    "tf.IsInf" => |op| unary(op, |x| x.abs().equal(f64::INFINITY)),
    "tf.IsFinite" => |op| unary(op, |x| x.apply("tf.Sub", &[x]).equal(0.0)),
    "tf.RsqrtGrad" => |op| binary(op, |y, dy| y * y * y * (dy / -2.0)),
    "tf.SqrtGrad" => |op| binary(op, |y, dy| dy * 0.5 / y),
    "tf.TanhGrad" => |op| binary(op, |y, dy| dy * (1.0 - y * y)),
    "tf._UnaryOpsComposition" => compose,
];

/// Only the old op also joins strings.
fn add(sum: Site) -> Option<Expr> {
    binary(sum, |a, b| a + b).filter(|_| sum.ty().element() != Type::string())
}

fn add_in_pairs(sum: Site) -> Option<Expr> {
    require!(sum.ty().dialect_name().is_none());
    let mut terms = sum.operands();
    while terms.len() > 1 {
        terms = terms
            .chunks(2)
            .map(|pair| pair.get(1).map_or(pair[0], |&second| pair[0] + second))
            .collect();
    }
    terms.pop()
}

fn squared_magnitude(x: Expr) -> Expr {
    x * if x.ty().is_complex() { x.apply("tf.Conj", &[]) } else { x }
}

fn truncate(x: Expr) -> Expr {
    if x.ty().is_float() { x.less(0.0).select(x.ceil(), x.floor()) } else { x }
}

/// Halves go to the even neighbour, and zero loses its sign.
fn round(x: Expr) -> Expr {
    if !x.ty().is_float() {
        return x.apply("tf.Identity", &[]);
    }
    let below = x.floor();
    let fraction = x - below;
    let (past_half, at_half) = (fraction.greater(0.5), fraction.equal(0.5));
    let is_odd = (below - (x * 0.5).floor() * 2.0).equal(1.0);
    let rounded = (past_half | (at_half & is_odd)).select(below + 1.0, below);
    rounded.equal(0.0).select(x.scalar(0.0), rounded)
}

/// Lanczos' series for g = 7, after its constant term of one.
const LANCZOS: [f64; 8] = [
    676.520_368_121_885_1,
    -1_259.139_216_722_402_8,
    771.323_428_777_653_1,
    -176.615_029_162_140_6,
    12.507_343_278_686_905,
    -0.138_571_095_265_720_12,
    9.984_369_578_019_572e-6,
    1.505_632_735_149_311_6e-7,
];

fn log_gamma(x: Expr) -> Expr {
    if x.ty().dtype().is_some_and(|dtype| dtype.size() < 4) {
        return log_gamma(x.cast(Type::F32)).cast(x.element());
    }
    // Below one half, gamma(x) = pi / (sin(pi x) gamma(1 - x)).
    let is_reflected = x.less(0.5);
    let z = is_reflected.select(-x, x - 1.0);
    let series = (1..)
        .zip(LANCZOS)
        .fold(x.scalar(1.0), |sum, (k, weight)| sum + weight / (z + f64::from(k)));
    let t = z + 7.5;
    let direct = (z + 0.5) * t.log() - t + series.log() + TAU.ln() / 2.0;
    let magnitude = x.abs();
    let fraction = magnitude - magnitude.floor();
    let reflected = PI.ln() - (fraction.min(1.0 - fraction) * PI).sin().log() - direct;
    magnitude.equal(f64::INFINITY).select(magnitude, is_reflected.select(reflected, direct))
}

fn compose(op: Site) -> Option<Expr> {
    let names: Vec<String> = op.get("op_names")?;
    let takes_one =
        |name: &String| tfmill_tf::signature::lookup(name).is_some_and(|it| it.inputs.len() == 1);
    require!(names.iter().all(takes_one));
    Some(
        names
            .iter()
            .fold(op.inputs::<1>()?[0], |x, name| x.apply(intern(&format!("tf.{name}")), &[])),
    )
}
