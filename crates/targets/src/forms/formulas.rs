//! Functions of real numbers, spelled out in simpler ones.

use crate::emit::{ACTIVATION, Emit, around, like, sizes};
use tfmill_ir::{Name, Op, OpState, Tensor, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::*;

pub static RULES: &[Rule] = rules![
    _ => unfuse_activation,
    Gelu => gelu,
    Relu0To1 => |rw, Relu0To1 { x }| clamp(rw, x, 0.0, 1.0),
    ReluN1To1 => |rw, ReluN1To1 { x }| clamp(rw, x, -1.0, 1.0),
    HardSwish => hard_swish,
    LeakyRelu => leaky_relu,
    Prelu => prelu,
    Neg => |rw, Neg { x }| rw.with_number("tfl.mul", x, -1.0),
    Abs => abs,
    Sign => sign,
    Ceil => ceil,
    Square => |rw, Square { x }| plain(rw, x).map(|x| rw.binary("tfl.mul", x, x)),
    SquaredDifference => squared_difference,
    AddN => |rw, AddN { inputs }| inputs.into_iter().reduce(|a, b| rw.binary("tfl.add", a, b)),
    Div => divide_by_constant,
    Pow => constant_exponent,
    Pow => constant_base,
    LogSoftmax => log_softmax,
    L2Normalization => l2_normalization,
    LocalResponseNormalization => local_response_normalization,
    "tfl.sum" | "tfl.reduce_prod" | "tfl.reduce_max" | "tfl.reduce_min" => reduce_by_halves,
];

/// `value`, unless it is quantized: the steps of a formula would have no ranges.
fn plain(rw: &Rewriter, value: Value) -> Option<Value> {
    rw.ty(value).quant().is_none().then_some(value)
}

fn unfuse_activation(rw: &mut Rewriter, op: Op) -> Option<Value> {
    require!(Spec::of(rw, op)?.state.is_empty() && rw.results(op).len() == 1);
    let activation: Activation = rw.get(op, ACTIVATION)?;
    let name = match activation {
        Activation::Relu => "tfl.relu",
        Activation::Relu6 => "tfl.relu6",
        Activation::ReluN1To1 => "tfl.relu_n1_to_1",
        _ => return None,
    };
    let linear = like(rw, op, rw.operands(op)).attr(ACTIVATION, Activation::None);
    let (ty, (low, high)) = (rw.root_type(), activation.bounds()?);
    let linear = rw.emit_as(ty, linear);
    match ty.quant() {
        Some(quant) if super::quantized::lies_within(quant, low, high) => Some(linear),
        None if ty.is_int() => clamp(rw, linear, low, high),
        _ => Some(rw.emit_as(ty, OpState::of(name, &[linear]))),
    }
}

fn clamp(rw: &mut Rewriter, x: Value, low: f64, high: f64) -> Option<Value> {
    let raised = rw.with_number("tfl.maximum", x, low)?;
    if high.is_finite() { rw.with_number("tfl.minimum", raised, high) } else { Some(raised) }
}

/// `x * sigmoid(x * p(x²))`. That is the approximate form exactly, with `p` of the first degree.
fn gelu(rw: &mut Rewriter, Gelu { input: x, approximate }: Gelu) -> Option<Value> {
    const APPROXIMATE: &[f64] = &[0.071_354_816_27, 1.595_769_121_6];
    /// A minimax fit, within 3.1e-6 of the exact form.
    const EXACT: &[f64] =
        &[2.225_263e-6, -6.093_439e-5, -2.509_524_5e-4, 0.072_939_862, 1.595_655_2];
    let (&highest, rest) = if approximate { APPROXIMATE } else { EXACT }.split_first()?;
    let square = rw.binary("tfl.mul", x, x);
    // Further out the sigmoid is flat, and the polynomial would only widen the ranges.
    let square = rw.with_number("tfl.minimum", square, 25.0)?;
    let mut sum = rw.number(x, highest)?;
    for &coefficient in rest {
        let product = rw.binary("tfl.mul", square, sum);
        sum = rw.with_number("tfl.add", product, coefficient)?;
    }
    let logit = rw.binary("tfl.mul", x, sum);
    let gate = rw.apply("tfl.logistic", &[logit]);
    Some(rw.binary("tfl.mul", x, gate))
}

fn hard_swish(rw: &mut Rewriter, HardSwish { input: x }: HardSwish) -> Option<Value> {
    let three = rw.number(x, 3.0)?;
    let gate = rw.emit(Add { lhs: x, rhs: three, fused_activation_function: Activation::Relu6 });
    let gate = rw.with_number("tfl.mul", gate, 1.0 / 6.0)?;
    Some(rw.binary("tfl.mul", x, gate))
}

fn leaky_relu(rw: &mut Rewriter, LeakyRelu { input: x, alpha }: LeakyRelu) -> Option<Value> {
    let scaled = rw.with_number("tfl.mul", x, alpha.into())?;
    Some(rw.binary(if alpha <= 1.0 { "tfl.maximum" } else { "tfl.minimum" }, x, scaled))
}

fn prelu(rw: &mut Rewriter, Prelu { input: x, alpha }: Prelu) -> Option<Value> {
    let below = rw.with_number("tfl.minimum", x, 0.0)?;
    let (above, scaled) = (rw.apply("tfl.relu", &[x]), rw.binary("tfl.mul", below, alpha));
    Some(rw.binary("tfl.add", above, scaled))
}

fn abs(rw: &mut Rewriter, Abs { x }: Abs) -> Option<Value> {
    let negated = rw.with_number("tfl.mul", x, -1.0)?;
    Some(rw.binary("tfl.maximum", x, negated))
}

fn sign(rw: &mut Rewriter, Sign { x }: Sign) -> Option<Value> {
    let [above, below] = ["tfl.greater", "tfl.less"].map(|comparison| {
        let holds = rw.with_number(comparison, x, 0.0)?;
        Some(rw.cast(holds, rw.element(x)))
    });
    Some(rw.binary("tfl.sub", above?, below?))
}

fn ceil(rw: &mut Rewriter, Ceil { x }: Ceil) -> Option<Value> {
    Some(["tfl.neg", "tfl.floor", "tfl.neg"].into_iter().fold(x, |x, name| rw.apply(name, &[x])))
}

fn squared_difference(rw: &mut Rewriter, op: SquaredDifference) -> Option<Value> {
    let difference = rw.binary("tfl.sub", plain(rw, op.lhs)?, op.rhs);
    Some(rw.binary("tfl.mul", difference, difference))
}

fn divide_by_constant(rw: &mut Rewriter, div: Div) -> Option<Value> {
    let divisor = rw.const_tensor(div.rhs).filter(|_| rw.element(div.rhs) == Type::F32)?;
    let inverse = Tensor::scalar(1f32).zip(BinaryOp::Div, &divisor).ok()?;
    require!(inverse.to_vec::<f32>().iter().all(|number| number.is_normal()));
    let (lhs, rhs) = (div.lhs, rw.constant(inverse));
    Some(rw.emit(Mul { lhs, rhs, fused_activation_function: div.fused_activation_function }))
}

/// Whole and half powers are products and a root. Other powers of a float are NaN below zero, as
/// the logarithm is.
fn constant_exponent(rw: &mut Rewriter, Pow { lhs: x, rhs }: Pow) -> Option<Value> {
    let exponent = rw.const_splat(rhs).filter(|it| it.abs() <= 16.0 && *it != 0.0)?;
    if (2.0 * exponent).fract() != 0.0 {
        let logarithm = rw.apply("tfl.log", &[x]);
        let scaled = rw.with_number("tfl.mul", logarithm, exponent)?;
        return Some(rw.apply("tfl.exp", &[scaled]));
    }
    let mut factors = vec![x; exponent.abs() as usize];
    factors.extend((exponent.fract() != 0.0).then(|| rw.apply("tfl.sqrt", &[x])));
    let power = factors.into_iter().reduce(|a, b| rw.binary("tfl.mul", a, b))?;
    if exponent > 0.0 {
        return Some(power);
    }
    let one = rw.number(x, 1.0).filter(|_| rw.ty(x).is_float())?;
    Some(rw.binary("tfl.div", one, power))
}

fn constant_base(rw: &mut Rewriter, Pow { lhs, rhs }: Pow) -> Option<Value> {
    let base = rw.const_tensor(lhs).filter(|_| rw.element(lhs) == Type::F32)?;
    require!(base.to_vec::<f32>().iter().all(|&number| number > 0.0 && number.is_finite()));
    let logarithm = rw.apply("tfl.log", &[lhs]);
    let scaled = rw.binary("tfl.mul", rhs, logarithm);
    Some(rw.apply("tfl.exp", &[scaled]))
}

fn along_last_axis(rw: &mut Rewriter, reduction: Name, x: Value) -> Option<Value> {
    let last = rw.rank(x)? as i64 - 1;
    let axes = build::ints(rw, &[last])?;
    Some(rw.emit(OpState::of(reduction, &[x, axes]).attr("keep_dims", true)))
}

fn log_softmax(rw: &mut Rewriter, LogSoftmax { input: x }: LogSoftmax) -> Option<Value> {
    let peak = along_last_axis(rw, "tfl.reduce_max", plain(rw, x)?)?;
    let shifted = rw.binary("tfl.sub", x, peak);
    let powers = rw.apply("tfl.exp", &[shifted]);
    let total = along_last_axis(rw, "tfl.sum", powers)?;
    let logarithm = rw.apply("tfl.log", &[total]);
    Some(rw.binary("tfl.sub", shifted, logarithm))
}

fn l2_normalization(rw: &mut Rewriter, op: L2Normalization) -> Option<Value> {
    require!(op.fused_activation_function == Activation::None);
    let squares = rw.binary("tfl.mul", op.input, op.input);
    let total = along_last_axis(rw, "tfl.sum", squares)?;
    let total = rw.with_number("tfl.maximum", total, 1e-12)?;
    let factor = rw.apply("tfl.rsqrt", &[total]);
    Some(rw.binary("tfl.mul", op.input, factor))
}

/// The sums over neighbouring channels are a product with a band matrix.
fn local_response_normalization(
    rw: &mut Rewriter,
    op: LocalResponseNormalization,
) -> Option<Value> {
    let channels = rw.ty(op.input).dim(3).filter(|&channels| channels <= 512)? as usize;
    let is_near = |at: usize| (at / channels).abs_diff(at % channels) as i64 <= op.radius.into();
    let band = (0..channels * channels).map(|at| if is_near(at) { op.alpha } else { 0.0 });
    let filter = rw.constant(Tensor::from_vec(&[channels, channels], band.collect()));
    let bias = rw.constant(Tensor::vector(vec![op.bias; channels]));
    let squares = rw.binary("tfl.mul", op.input, op.input);
    let sums = rw.emit(FullyConnected {
        keep_num_dims: true,
        ..super::layers::dense(squares, filter, Some(bias))
    });
    let factor = rw.with_number("tfl.pow", sums, (-op.beta).into())?;
    Some(rw.binary("tfl.mul", op.input, factor))
}

/// Combines the two halves of an axis until one element is left.
fn reduce_by_halves(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let combine = match rw.name(op) {
        "tfl.sum" => "tfl.add",
        "tfl.reduce_prod" => "tfl.mul",
        "tfl.reduce_max" => "tfl.maximum",
        _ => "tfl.minimum",
    };
    let [mut value, axes] = rw.inputs(op)?;
    let mut sizes = sizes(rw, plain(rw, value)?)?.to_vec();
    for axis in shape::axes(&rw.const_ints(axes)?, sizes.len()).ok()? {
        value = rw.reshape(value, &around(&sizes, axis))?;
        let mut odd_ones = Vec::new();
        while sizes[axis] > 1 {
            let half = sizes[axis] / 2;
            odd_ones.extend(rw.slice(value, 2, 2 * half, 1));
            let (low, high) = (rw.slice(value, 2, 0, half)?, rw.slice(value, 2, half, half)?);
            (value, sizes[axis]) = (rw.binary(combine, low, high), half);
        }
        value = odd_ones.into_iter().fold(value, |all, odd| rw.binary(combine, all, odd));
    }
    rw.as_root(value)
}
