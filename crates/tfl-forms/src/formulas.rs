//! Functions of real numbers, spelled out in simpler ones.

use crate::axes::around;
use crate::layers::dense;
use crate::quantized::lies_within;
use tfmill_ir::{Name, Tensor, Type, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tensor::BinaryOp;
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::*;

pub static RULES: &[Rule] = formulas![
    _ => unfuse_activation,
    Gelu => gelu,
    Relu0To1 | ReluN1To1 => bounded_relu,
    HardSwish => hard_swish,
    LeakyRelu => leaky_relu,
    Prelu => prelu,
    Neg => negate,
    Abs => abs,
    Sign => sign,
    Ceil => ceil,
    Square => square,
    SquaredDifference => squared_difference,
    AddN => add_in_turn,
    Div => divide_by_constant,
    Pow => constant_exponent,
    Pow => constant_base,
    LogSoftmax => log_softmax,
    L2Normalization => l2_normalization,
    LocalResponseNormalization => local_response_normalization,
    Sum | ReduceProd | ReduceMax | ReduceMin => reduce_by_halves,
];

fn unfuse_activation(site: Site) -> Option<Expr> {
    require!(site.read(Spec::of)?.state.is_empty() && site.results().len() == 1);
    let activation: Activation = site.get(ACTIVATION)?;
    let name = match activation {
        Activation::Relu => Relu::NAME,
        Activation::Relu6 => Relu6::NAME,
        Activation::ReluN1To1 => ReluN1To1::NAME,
        _ => return None,
    };
    let (ty, (low, high)) = (site.ty(), activation.bounds()?);
    let linear = site.copy(&site.operands()).attr(ACTIVATION, Activation::None).emit_as(ty);
    Some(match ty.quant() {
        Some(quant) if lies_within(quant, low, high) => linear,
        None if ty.is_int() => clamp(linear, low, high),
        _ => linear.op(name, &[]).emit_as(ty),
    })
}

fn clamp(x: Expr, low: f64, high: f64) -> Expr {
    if high.is_finite() { x.max(low).min(high) } else { x.max(low) }
}

fn bounded_relu(site: Site) -> Option<Expr> {
    let (low, high) = site.read(Spec::of)?.clamps?;
    Some(clamp(site.operand(0)?.plain()?, low, high))
}

/// `x * sigmoid(x * p(x²))`. That is the approximate form exactly, with `p` of the first degree.
fn gelu(site: Site, Gelu { input, approximate }: Gelu) -> Option<Expr> {
    const APPROXIMATE: &[f64] = &[0.071_354_816_27, 1.595_769_121_6];
    /// A minimax fit, within 3.1e-6 of the exact form.
    const EXACT: &[f64] =
        &[2.225_263e-6, -6.093_439e-5, -2.509_524_5e-4, 0.072_939_862, 1.595_655_2];
    let (&highest, rest) = if approximate { APPROXIMATE } else { EXACT }.split_first()?;
    let x = site.expr(input).plain()?;
    // Further out the sigmoid is flat, and the polynomial would only widen the ranges.
    let square = (x * x).min(25.0);
    let sum = rest.iter().fold(x.scalar(highest), |sum, &coefficient| square * sum + coefficient);
    Some(x * (x * sum).logistic())
}

fn hard_swish(site: Site, HardSwish { input }: HardSwish) -> Option<Expr> {
    let x = site.expr(input).plain()?;
    let gate = x.op(Add::NAME, &[x.scalar(3.0)]).attr(ACTIVATION, Activation::Relu6).emit();
    Some(x * (gate * (1.0 / 6.0)))
}

fn leaky_relu(site: Site, LeakyRelu { input, alpha }: LeakyRelu) -> Option<Expr> {
    let x = site.expr(input).plain()?;
    let scaled = x * f64::from(alpha);
    Some(if alpha <= 1.0 { x.max(scaled) } else { x.min(scaled) })
}

fn prelu(site: Site, Prelu { input, alpha }: Prelu) -> Option<Expr> {
    let x = site.expr(input).plain()?;
    let below = x.min(0.0);
    Some(x.relu() + below * site.expr(alpha))
}

fn negate(site: Site, Neg { x }: Neg) -> Option<Expr> {
    Some(site.expr(x).plain()? * -1.0)
}

fn abs(site: Site, Abs { x }: Abs) -> Option<Expr> {
    let x = site.expr(x).plain()?;
    Some(x.max(x * -1.0))
}

fn sign(site: Site, Sign { x }: Sign) -> Option<Expr> {
    let x = site.expr(x).plain()?;
    Some(x.greater(0.0).cast(x.element()) - x.less(0.0).cast(x.element()))
}

fn ceil(site: Site, Ceil { x }: Ceil) -> Option<Expr> {
    Some(-(-site.expr(x)).floor())
}

fn square(site: Site, Square { x }: Square) -> Option<Expr> {
    let x = site.expr(x).plain()?;
    Some(x * x)
}

fn squared_difference(site: Site, op: SquaredDifference) -> Option<Expr> {
    let difference = site.expr(op.lhs).plain()? - site.expr(op.rhs);
    Some(difference * difference)
}

fn add_in_turn(site: Site, _: AddN) -> Option<Expr> {
    site.operands().into_iter().reduce(|sum, term| sum + term)
}

fn divide_by_constant(site: Site, div: Div) -> Option<Expr> {
    let Div { lhs, rhs, fused_activation_function } = div;
    let divisor = site.expr(rhs);
    require!(divisor.element() == Type::F32);
    let inverse = Tensor::scalar(1f32).zip(BinaryOp::Div, &divisor.as_tensor()?).ok()?;
    require!(inverse.to_vec::<f32>().iter().all(|number| number.is_normal()));
    let rhs = site.graph.constant(inverse).value;
    Some(site.graph.emit(Mul { lhs, rhs, fused_activation_function }))
}

/// Whole and half powers are products and a root. Other powers of a float are NaN below zero, as
/// the logarithm is.
fn constant_exponent(site: Site, Pow { lhs, rhs }: Pow) -> Option<Expr> {
    let x = site.expr(lhs);
    let exponent = site.expr(rhs).as_splat().filter(|it| it.abs() <= 16.0 && *it != 0.0)?;
    if (2.0 * exponent).fract() != 0.0 {
        return Some((x.plain()?.log() * exponent).exp());
    }
    let mut factors = vec![x; exponent.abs() as usize];
    factors.extend((exponent.fract() != 0.0).then(|| x.sqrt()));
    let power = factors.into_iter().reduce(|product, factor| product * factor)?;
    if exponent > 0.0 { Some(power) } else { x.ty().is_float().then(|| 1.0 / power) }
}

fn constant_base(site: Site, Pow { lhs, rhs }: Pow) -> Option<Expr> {
    let (base, exponent) = (site.expr(lhs), site.expr(rhs));
    require!(base.element() == Type::F32);
    require!(base.as_tensor()?.to_vec::<f32>().iter().all(|&it| it > 0.0 && it.is_finite()));
    Some((exponent * base.log()).exp())
}

fn along_last_axis<'g>(reduction: Name, x: Expr<'g>) -> Option<Expr<'g>> {
    let axes = x.graph.ints(&[x.rank()? as i64 - 1])?;
    Some(x.op(reduction, &[axes]).attr(field!(Sum.keep_dims), true).emit())
}

fn log_softmax(site: Site, LogSoftmax { input }: LogSoftmax) -> Option<Expr> {
    let x = site.expr(input).plain()?;
    let shifted = x - along_last_axis(ReduceMax::NAME, x)?;
    Some(shifted - along_last_axis(Sum::NAME, shifted.exp())?.log())
}

fn l2_normalization(site: Site, op: L2Normalization) -> Option<Expr> {
    require!(op.fused_activation_function == Activation::None);
    let x = site.expr(op.input).plain()?;
    Some(x * along_last_axis(Sum::NAME, x * x)?.max(1e-12).rsqrt())
}

/// The sums over neighbouring channels are a product with a band matrix.
fn local_response_normalization(site: Site, op: LocalResponseNormalization) -> Option<Expr> {
    let (graph, x) = (site.graph, site.expr(op.input).plain()?);
    let channels = x.ty().dim(3).filter(|&channels| channels <= 512)? as usize;
    let is_near = |at: usize| (at / channels).abs_diff(at % channels) as i64 <= op.radius.into();
    let band = (0..channels * channels).map(|at| if is_near(at) { op.alpha } else { 0.0 });
    let filter = graph.constant(Tensor::from_vec(&[channels, channels], band.collect()));
    let bias = Some(graph.constant(Tensor::vector(vec![op.bias; channels])).value);
    let sums = graph.emit(FullyConnected { keep_num_dims: true, bias, ..dense(x * x, filter) });
    Some(x * sums.pow(f64::from(-op.beta)))
}

/// Combines the two halves of an axis until one element is left.
fn reduce_by_halves(site: Site) -> Option<Expr> {
    let combine = match site.name() {
        Sum::NAME => Add::NAME,
        ReduceProd::NAME => Mul::NAME,
        ReduceMax::NAME => Maximum::NAME,
        _ => Minimum::NAME,
    };
    let [mut x, axes] = site.inputs()?;
    let mut sizes = x.plain()?.sizes()?.to_vec();
    for axis in shape::axes(&axes.as_ints()?, sizes.len()).ok()? {
        x = x.reshape(&around(&sizes, axis))?;
        let mut odd_ones = Vec::new();
        while sizes[axis] > 1 {
            let half = sizes[axis] / 2;
            odd_ones.extend(x.slice(2, 2 * half, 1));
            x = x.slice(2, 0, half)?.apply(combine, &[x.slice(2, half, half)?]);
            sizes[axis] = half;
        }
        x = odd_ones.into_iter().fold(x, |all, odd| all.apply(combine, &[odd]));
    }
    x.reshape_like(site)
}
