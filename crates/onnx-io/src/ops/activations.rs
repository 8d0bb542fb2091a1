//! Activations. Those that have a builtin are spelled as the optimizer knows them.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::arithmetic::unary;
use super::prelude::*;

pub static OPS: &[Op] = rows![
    "Celu" => celu,
    "Dropout" => dropout,
    "Elu" => |node| Ok(elu(node.input(0)?, node.or("alpha", 1.0)?)),
    "Gelu" => gelu,
    "HardSigmoid" => hard_sigmoid,
    "HardSwish" => |node| node.input(0).map(|x| x * (x + 3.0).apply("tf.Relu6", &[]) * (1.0 / 6.0)),
    "Hardmax" => |node| along_rows(node, hardmax),
    "LeakyRelu" => |node| Ok(leaky_relu(node.input(0)?, node.or("alpha", 0.01)?)),
    "LogSoftmax" => |node| along_rows(node, |x| x.apply("tf.LogSoftmax", &[])),
    "Mish" => |node| node.input(0).map(|x| x * x.apply("tf.Softplus", &[]).tanh()),
    "PRelu" => prelu,
    "Relu" => unary("tf.Relu"),
    "Selu" => selu,
    "Shrink" => shrink,
    "Sigmoid" => unary("tf.Sigmoid"),
    "Softmax" => |node| along_rows(node, |x| x.apply("tf.Softmax", &[])),
    "Softplus" => unary("tf.Softplus"),
    "Softsign" => unary("tf.Softsign"),
    "Swish" => |node| Ok(swish(node.input(0)?, node.or("alpha", 1.0)?)),
    "Tanh" => unary("tf.Tanh"),
    "ThresholdedRelu" => thresholded_relu,
    "com.microsoft.BiasGelu" => |node| node.first().map(|[x, bias]| exact_gelu(x + bias)),
    "com.microsoft.FastGelu" => |node| Ok(tanh_gelu(node.input(0)?.plus(node.optional(1)?))),
    "com.microsoft.Gelu" => gelu,
    "com.microsoft.QuickGelu" => |node| Ok(swish(node.input(0)?, node.or("alpha", 1.702)?)),
];

pub(super) fn elu(x: Expr, alpha: f64) -> Expr {
    let plain = x.apply("tf.Elu", &[]);
    if alpha == 1.0 { plain } else { x.greater(0.0).select(x, plain * alpha) }
}

pub(super) fn leaky_relu(x: Expr, alpha: f64) -> Expr {
    x.op("tf.LeakyRelu", &[]).attr("alpha", alpha as f32).emit()
}

fn swish(x: Expr, alpha: f64) -> Expr {
    x * x.times(alpha).sigmoid()
}

fn celu<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, alpha) = (node.input(0)?, node.or("alpha", 1.0)?);
    Ok(x.relu() + (((x / alpha).exp() - 1.0) * alpha).min(0.0))
}

fn selu<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let alpha = node.or("alpha", 1.673_263_192_176_818_8)?;
    Ok(elu(node.input(0)?, alpha) * node.or("gamma", 1.050_701_022_148_132_3)?)
}

fn gelu<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let is_exact = node.choice("approximate", &["none", "tanh"])? == "none";
    node.input(0).map(if is_exact { exact_gelu } else { tanh_gelu })
}

fn exact_gelu(x: Expr) -> Expr {
    x * 0.5 * ((x * FRAC_1_SQRT_2).apply("tf.Erf", &[]) + 1.0)
}

fn tanh_gelu(x: Expr) -> Expr {
    x * 0.5 * (((x + x.pow(3.0) * 0.044715) * FRAC_2_PI.sqrt()).tanh() + 1.0)
}

/// Through a `Relu6`, which a layer before it takes in along with the slope.
fn hard_sigmoid<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (alpha, beta) = (node.or("alpha", 0.2)?, node.or("beta", 0.5)?);
    let slope = f64::from(6.0 * alpha as f32);
    Ok((node.input(0)?.times(slope) + 6.0 * beta).apply("tf.Relu6", &[]) * (1.0 / 6.0))
}

fn prelu<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, mut slope] = node.first()?;
    if node.opset < 7 && slope.rank() == Some(1) {
        slope = slope.trailed(x.ranked()? - 2);
    }
    let is_plain = x.ty().is_float() && slope.ty().num_elements() == Some(1);
    Ok(match slope.as_splat().filter(|_| is_plain) {
        Some(alpha) => leaky_relu(x, alpha),
        None => x.relu() - slope * (-x).relu(),
    })
}

fn thresholded_relu<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    Ok(x.only_if(x.greater(node.or("alpha", 1.0)?), 0.0))
}

fn shrink<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (input, bias, limit) = (node.input(0)?, node.or("bias", 0.0)?, node.or("lambd", 0.5)?);
    let x = if input.ty().is_float() { input } else { input.floats() };
    let upper = (x - bias).only_if(x.greater(limit), 0.0);
    Ok(x.less(-limit).select(x + bias, upper).cast(input.element()))
}

fn dropout<'g>(node: &Node<'g>) -> Result<Vec<Expr<'g>>> {
    let x = node.input(0)?;
    let drops_nothing = node.optional(1)?.and_then(|ratio| ratio.as_splat()) == Some(0.0);
    let trains = !drops_nothing && node.int("training mode", 2)?.is_some_and(|mode| mode != 0);
    ensure!(!trains, "it is in training mode; export the model for inference");
    if !node.gives(1) {
        return Ok(vec![x]);
    }
    let kept = node.graph.scalar(if node.opset < 10 { x.element() } else { Type::BOOL }, 1.0);
    Ok(vec![x, kept.broadcast_to(&x.dims()?)])
}

fn hardmax(x: Expr) -> Expr {
    x.arg_max(-1).expand_dims(-1).equal(x.graph.iota(x.size(-1))).cast(x.element())
}

/// Applies a function of the last axis. Before opset 13, a row is all the axes from `axis` on.
fn along_rows<'g>(node: &Node<'g>, function: fn(Expr<'g>) -> Expr<'g>) -> Result<Expr<'g>> {
    let (x, default) = (node.input(0)?, if node.opset < 13 { 1 } else { -1 });
    if node.or("axis", default)? == -1 {
        return Ok(function(x));
    }
    let (axis, last) = (node.axis(x, default)?, x.ranked()? - 1);
    if node.opset >= 13 || axis == last {
        return Ok(function(x.moved(axis, last)).moved(last, axis));
    }
    Ok(function(super::shaping::as_matrix(x, axis)?).reshape_to(&x.dims()?))
}
