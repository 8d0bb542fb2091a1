//! Algebraic identities.

use tfmill_ir::{Tensor, require};
use tfmill_kernels::elementwise::{Unary, unary};
use tfmill_kernels::{generate, shape};
use tfmill_rewrite::Rule;

use crate::expr::{Expr, Site};
use crate::fold::{MOST_FILLED, is_neutral};
use crate::formulas;

pub static RULES: &[Rule] = formulas![
    "tf.AddV2" => add_negation,
    "tf.Sub" => subtract_negation,
    "tf.Square" => square_difference,
    "tf.Log" => log_softmax,
    "tf.Log" => log_one_plus,
    "tf.Div" | "tf.RealDiv" | "tf.Xdivy" => divide_by_root,
    "tf.RealDiv" => divide_by_constant,
    "tf.DivNoNan" | "tf.MulNoNan" => drop_zero_check,
    "tf.Maximum" => maximum_of_zero,
    "tf.Relu" => relu_of_minimum,
    "tf.LogicalNot" => invert_comparison,
    "tf.Equal" | "tf.NotEqual" => compare_broadcastable,
    "tf.ToBool" => scalar_to_bool,
];

fn add_negation(add: Site) -> Option<Expr> {
    let [a, b] = add.inputs()?;
    let mut orders = [(a, b), (b, a)].into_iter();
    orders.find_map(|(negation, other)| negation.made_by("tf.Neg").map(|[x]| other - x))
}

fn subtract_negation(sub: Site) -> Option<Expr> {
    let [a, b] = sub.inputs()?;
    let [b] = b.made_by("tf.Neg")?;
    Some(a + b)
}

/// For complex numbers, `SquaredDifference` multiplies by the conjugate instead.
fn square_difference(square: Site) -> Option<Expr> {
    let [difference] = square.inputs()?;
    let [a, b] = difference.made_by("tf.Sub")?;
    let supported =
        a.ty().is_float() || [tfmill_ir::Type::I32, tfmill_ir::Type::I64].contains(&a.element());
    supported.then(|| a.apply("tf.SquaredDifference", &[b]))
}

fn log_softmax(log: Site) -> Option<Expr> {
    let [logits] = log.inputs::<1>()?[0].made_by("tf.Softmax")?;
    Some(logits.apply("tf.LogSoftmax", &[]))
}

/// Whether `constant` is `number` and has one element, and broadcasting with it changes nothing.
fn is_scalar(x: Expr, constant: Expr, number: f64) -> bool {
    constant.ty().num_elements() == Some(1)
        && is_neutral(&x.graph.ir(), x.value, constant.value, number)
}

fn log_one_plus(log: Site) -> Option<Expr> {
    let [x, one] = log.inputs::<1>()?[0].made_by("tf.AddV2")?;
    is_scalar(x, one, 1.0).then(|| x.log1p())
}

fn divide_by_root(div: Site) -> Option<Expr> {
    let [x, root] = div.inputs()?;
    let [y] = root.made_by("tf.Sqrt")?;
    Some(if div.name() == "tf.Xdivy" {
        y.rsqrt().apply("tf.MulNoNan", &[x])
    } else {
        x * y.rsqrt()
    })
}

/// TensorFlow's runtime multiplies too. Reciprocals that leave the normal range would not do.
fn divide_by_constant(div: Site) -> Option<Expr> {
    let [x, divisor] = div.inputs()?;
    let reciprocal = unary(
        Unary::Reciprocal,
        &divisor
            .as_tensor()
            .filter(|it| it.dtype() == tfmill_ir::DType::F32 && it.len() <= 1 << 20)?,
    )
    .ok()?;
    require!(reciprocal.iter().all(|it| (it.parts().0 as f32).is_normal()));
    Some(x * div.graph.constant(reciprocal))
}

fn drop_zero_check(op: Site) -> Option<Expr> {
    let [x, y] = op.inputs()?;
    let constant: Tensor = y.as_tensor().filter(|it| it.len() <= 1 << 20)?;
    if constant.iter().all(|it| it.is_true()) {
        return Some(if op.name() == "tf.DivNoNan" { x / y } else { x * y });
    }
    require!(constant.iter().all(|it| !it.is_true()));
    let shape = op.ty().static_shape().filter(|_| op.ty().num_elements() <= Some(MOST_FILLED))?;
    Some(if y.ty() == op.ty() {
        y
    } else {
        op.graph.constant(generate::zeros(constant.dtype(), &shape).ok()?)
    })
}

/// GPUs have no `Relu` for 32-bit integers.
fn maximum_of_zero(maximum: Site) -> Option<Expr> {
    let [x, zero] = maximum.inputs()?;
    let on_gpu = maximum.get::<String>("device").is_some_and(|device| device.contains("GPU"));
    (is_scalar(x, zero, 0.0) && !(on_gpu && x.element() == tfmill_ir::Type::I32))
        .then(|| x.apply("tf.Relu", &[]))
}

fn relu_of_minimum(relu: Site) -> Option<Expr> {
    let [x, six] = relu.inputs::<1>()?[0].made_by("tf.Minimum")?;
    is_scalar(x, six, 6.0).then(|| x.apply("tf.Relu6", &[]))
}

/// NaN is neither less than anything nor greater or equal, so only integers have inverse orders.
fn invert_comparison(not: Site) -> Option<Expr> {
    let comparison = not.inputs::<1>()?[0].producer()?;
    let [a, b] = comparison.inputs()?;
    let inverse = match comparison.name() {
        "tf.Equal" => "tf.NotEqual",
        "tf.NotEqual" => "tf.Equal",
        _ if !a.ty().is_int() => return None,
        "tf.Less" => "tf.GreaterEqual",
        "tf.LessEqual" => "tf.Greater",
        "tf.Greater" => "tf.LessEqual",
        "tf.GreaterEqual" => "tf.Less",
        _ => return None,
    };
    Some(comparison.redo(inverse, &[a, b]).emit_as(not.ty()))
}

/// Operands that are sure to broadcast need no answer for when they do not.
fn compare_broadcastable(comparison: Site) -> Option<Expr> {
    let [a, b] = comparison.inputs()?;
    require!(!comparison.flag("incompatible_shape_error"));
    let mut pairs = a.shape()?.iter().rev().zip(b.shape()?.iter().rev());
    require!(pairs.all(|(&a, &b)| a == 1 || b == 1 || (a == b && a != shape::OPEN)));
    Some(a.apply(comparison.name(), &[b]))
}

fn scalar_to_bool(to_bool: Site) -> Option<Expr> {
    let [x] = to_bool.inputs()?;
    (x.rank()? == 0 && x.ty().dtype().is_some()).then(|| x.not_equal(0.0))
}
