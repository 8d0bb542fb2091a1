//! Activations, by name and as layers.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tfmill_ir::Type;
use tfmill_keras_files::{Layer, Value};
use tfmill_tf::expr::Expr;

use crate::Result;
use crate::call::{ANY, Call};
use crate::row::{self, Row, row};
use crate::words::{Words, along, rank};

pub const ROWS: &[Row] = &[
    row!("Activation" => activation_layer).keeps_mask(),
    row!("ELU" => |call| Ok(elu(call.input()?, call.number("alpha", 1.0)?))).keeps_mask(),
    row!("LeakyReLU" => leaky_relu_layer).keeps_mask(),
    row!("PReLU" => prelu).keeps_mask().ignores("shared_axes"),
    row!("ReLU" => |call| relu(&call, call.input()?)).keeps_mask(),
    row!("Softmax" => softmax_layer).keeps_mask(),
    row!("ThresholdedReLU" => |call| Ok(above(call.input()?, call.number("theta", 1.0)?, 0.0)))
        .keeps_mask(),
];

type Formula = for<'g> fn(Expr<'g>) -> Expr<'g>;

const NAMED: &[(&[&str], Formula)] = &[
    (&["linear"], |x| x),
    (&["relu"], |x| x.then("tf.Relu")),
    (&["relu6"], |x| x.then("tf.Relu6")),
    (&["leaky_relu"], |x| leaky_relu(x, 0.2)),
    (&["elu"], |x| elu(x, 1.0)),
    (&["celu"], |x| elu(x, 1.0)),
    (&["selu"], |x| x.then("tf.Selu")),
    (&["gelu"], |x| gelu(x, false)),
    (&["silu", "swish"], |x| x * x.then("tf.Sigmoid")),
    (&["hard_silu", "hard_swish"], |x| x * hard_sigmoid(x)),
    (&["mish"], |x| x * x.then("tf.Softplus").tanh()),
    (&["sigmoid"], |x| x.then("tf.Sigmoid")),
    (&["hard_sigmoid"], hard_sigmoid),
    (&["log_sigmoid"], |x| -(-x).then("tf.Softplus")),
    (&["sparse_sigmoid"], |x| ((x + 1.0) * 0.5).clamped(0.0, 1.0)),
    (&["tanh"], |x| x.tanh()),
    (&["hard_tanh"], |x| x.clamped(-1.0, 1.0)),
    (&["tanh_shrink"], |x| x - x.tanh()),
    (&["soft_shrink"], |x| x - x.clamped(-0.5, 0.5)),
    (&["hard_shrink"], |x| x.only_where(x.abs().greater(0.5), 0.0)),
    (&["softplus"], |x| x.then("tf.Softplus")),
    (&["sparse_plus"], |x| x.less(1.0).select((x + 1.0).max(0.0).then("tf.Square") * 0.25, x)),
    (&["squareplus"], |x| (x + (x * x + 4.0).sqrt()) * 0.5),
    (&["softsign"], |x| x.then("tf.Softsign")),
    (&["exponential"], |x| x.exp()),
    (&["softmax", "softmax_v2"], |x| x.then("tf.Softmax")),
    (&["log_softmax", "log_softmax_v2"], |x| x.then("tf.LogSoftmax")),
    (&["sparsemax"], sparsemax),
    (&["glu"], glu),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    NAMED.iter().flat_map(|row| row.0).copied()
}

pub fn named(name: &str) -> Option<Formula> {
    NAMED.iter().find(|row| row.0.contains(&name)).map(|row| row.1)
}

/// The name in a string, or in an object that stands for a function of Keras' or TensorFlow's.
fn function_name<T>(activation: &Value<T>) -> Option<&str> {
    let package =
        activation.get("module").and_then(Value::text).and_then(|it| it.split('.').next());
    let is_trusted = package.is_some_and(|it| ["keras", "tf_keras", "tensorflow"].contains(&it));
    // Some releases name no package for `tf.nn.softmax`, but its own name is telling.
    let name = activation.get("config").and_then(Value::text);
    activation.text().or(name.filter(|name| is_trusted || name.ends_with("softmax_v2")))
}

/// The row of a layer that is given as an activation.
fn layer_row<T>(activation: &Value<T>) -> Option<&'static Row> {
    let module = activation.get("module").and_then(Value::text).unwrap_or("keras");
    let is_built_in = ["keras", "tf_keras"].contains(&module.split('.').next()?);
    row::of_class(activation.get("class_name")?.text()?).filter(|_| is_built_in)
}

/// The name of an activation in `layer` that is the user's own.
pub fn foreign_activation(layer: &Layer) -> Option<&str> {
    let given = ["activation", "recurrent_activation"].map(|key| layer.config.get(key));
    let is_known = |it: &Value<_>| {
        it.is_none() || function_name(it).and_then(named).is_some() || layer_row(it).is_some()
    };
    let foreign = given.into_iter().flatten().find(|it| !is_known(it))?;
    let keys = ["config", "class_name"];
    foreign.text().or(keys.iter().find_map(|key| foreign.get(key)?.text())).or(Some("?"))
}

/// Applies the activation that the option `key` gives.
pub fn activate_by<'g>(call: &Call<'g>, key: &str, x: Expr<'g>) -> Result<Expr<'g>> {
    let activation = call.option(key);
    match (function_name(activation), layer_row(activation), activation.get("config")) {
        _ if activation.is_none() => Ok(x),
        (Some("hard_sigmoid"), ..) if call.is_keras_2() => Ok((x * 0.2 + 0.5).clamped(0.0, 1.0)),
        (Some(name), ..) => Ok(named(name).ok_or_else(|| call.unfit(key))?(x)),
        (None, Some(row), Some(Value::Dict(config))) if row.keeps_mask => {
            let mut options = config.clone();
            options.insert("inputs".into(), Value::Tensor(x.into()));
            let results = call.with_options(options).run(row)?;
            results.first().map(|flow| flow.value).ok_or_else(|| call.unfit(key))
        }
        _ => Err(call.unfit(key)),
    }
}

pub fn activate<'g>(call: &Call<'g>, x: Expr<'g>) -> Result<Expr<'g>> {
    activate_by(call, "activation", x)
}

fn activation_layer(call: Call) -> Result<Expr> {
    let is_linear = call.option("activation").text() == Some("linear");
    if is_linear { call.elements() } else { activate(&call, call.input()?) }
}

fn leaky_relu_layer(call: Call) -> Result<Expr> {
    Ok(leaky_relu(call.input()?, call.number("negative_slope", call.number("alpha", 0.3)?)?))
}

pub fn leaky_relu(x: Expr, slope: f64) -> Expr {
    x.op("tf.LeakyRelu", &[]).attr("alpha", slope as f32).emit()
}

pub fn elu(x: Expr, alpha: f64) -> Expr {
    let plain = x.then("tf.Elu");
    if alpha == 1.0 { plain } else { x.greater(0.0).select(plain, plain * alpha) }
}

pub fn gelu(x: Expr, is_approximate: bool) -> Expr {
    let gate = match is_approximate {
        true => ((x + x.pow(3.0) * 0.044715) * FRAC_2_PI.sqrt()).tanh(),
        false => (x * FRAC_1_SQRT_2).then("tf.Erf"),
    };
    x * 0.5 * (gate + 1.0)
}

fn hard_sigmoid(x: Expr) -> Expr {
    (x + 3.0).then("tf.Relu6") / 6.0
}

pub fn glu(x: Expr) -> Expr {
    let halves = x.split(-1, 2);
    halves[0] * halves[1].then("tf.Sigmoid")
}

/// The projection onto the simplex. Its threshold is the largest of `(sum of the top k - 1) / k`.
pub fn sparsemax(x: Expr) -> Expr {
    let (graph, width) = (x.graph, x.size(-1));
    let types = [x.ty(), x.ty().with_element(Type::I32)];
    let sorted = x.op("tf.TopKV2", &[graph.size(width)]).emit_all(&types)[0];
    let counts = graph.iota(width).cast(x.element()) + 1.0;
    let thresholds = (sorted.apply("tf.Cumsum", &[graph.int(-1)]) - 1.0) / counts;
    (x - thresholds.over("tf.Max", &[-1], true)).then("tf.Relu")
}

pub fn above(x: Expr, threshold: f64, otherwise: f64) -> Expr {
    x.only_where(x.greater(threshold), otherwise)
}

pub fn relu<'g>(call: &Call<'g>, x: Expr<'g>) -> Result<Expr<'g>> {
    let (slope, threshold) = (call.number("negative_slope", 0.0)?, call.number("threshold", 0.0)?);
    let most = call.number("max_value", f64::INFINITY)?;
    let positive = match (threshold, most) {
        (0.0, f64::INFINITY) if slope != 0.0 => return Ok(leaky_relu(x, slope)),
        (0.0, 6.0) => x.then("tf.Relu6"),
        (0.0, f64::INFINITY) => x.then("tf.Relu"),
        (0.0, _) => x.clamped(0.0, most),
        (_, f64::INFINITY) => above(x, threshold, 0.0),
        _ => above(x, threshold, 0.0).clamped(0.0, most),
    };
    Ok(if slope == 0.0 { positive } else { positive - (threshold - x).then("tf.Relu") * slope })
}

fn prelu(call: Call) -> Result<Expr> {
    let x = call.input()?;
    let alpha = call.weight(&vec![ANY; rank(x)?.saturating_sub(1)])?;
    Ok(x.then("tf.Relu") + -alpha * (-x).then("tf.Relu"))
}

fn softmax_layer(call: Call) -> Result<Expr> {
    let x = call.input()?;
    let masking = Masking::of_softmax(&call, call.flag("robust_masking", false)?);
    masked_softmax(x, &call.axes("axis", x, &[-1])?, call.mask()?, masking)
}

/// How a softmax keeps masked places out. The ways differ where a whole row is masked.
#[derive(Clone, Copy)]
pub struct Masking {
    /// A large negative number is added to them, and does not replace them.
    pub adds: bool,
    /// Their results are set to zero.
    pub zeroes: bool,
}

impl Masking {
    pub fn of_softmax(call: &Call, is_robust: bool) -> Masking {
        Masking { adds: call.version < (3, 13) && !is_robust, zeroes: call.version >= (3, 10) }
    }
}

pub fn masked_softmax<'g>(
    x: Expr<'g>,
    axes: &[i64],
    mask: Option<Expr<'g>>,
    masking: Masking,
) -> Result<Expr<'g>> {
    const FAR_BELOW: f64 = -1e9;
    let Some(mask) = mask else { return softmax(x, axes) };
    if masking.adds {
        let weights = mask.cast(x.element());
        let y = softmax(x + (1.0 - weights) * FAR_BELOW, axes)?;
        return Ok(y.times(masking.zeroes.then_some(weights)));
    }
    let mask = if mask.ty().is_float() { mask.greater(0.5) } else { mask };
    let y = softmax(x.only_where(mask, FAR_BELOW), axes)?;
    Ok(if masking.zeroes { y.only_where(mask, 0.0) } else { y })
}

pub fn softmax<'g>(x: Expr<'g>, axes: &[i64]) -> Result<Expr<'g>> {
    if let [axis] = *axes {
        return along(x, axis, |x| x.then("tf.Softmax"));
    }
    let powers = (x - x.over("tf.Max", axes, true)).exp();
    Ok(powers / powers.over("tf.Sum", axes, true))
}
