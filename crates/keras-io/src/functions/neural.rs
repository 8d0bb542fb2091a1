//! Activations, products, norms and pictures, as functions.

use tfmill_ir::{Name, Type};
use tfmill_tf::einsum::Equation;
use tfmill_tf::expr::{Expr, Size};

use super::elementwise::real;
use crate::Result;
use crate::call::Call;
use crate::layers::activations::{self, above, elu, gelu, leaky_relu, softmax};
use crate::layers::convolution::Window;
use crate::layers::images::{self, on_pictures};
use crate::layers::pooling::{AVERAGE, MAX, pool};
use crate::row::{Row, row};
use crate::words::{self, Words, all_axes, along, channels_last, rank};

/// A function that is an activation of this name.
macro_rules! activation {
    ($($name:literal)|+ => $activation:literal) => {
        row!($($name)|+ => |call| Ok(activations::named($activation).ok_or($activation)?(real(&call)?)))
    };
}

pub const ROWS: &[Row] = &[
    activation!("Relu" | "nn.relu" => "relu"),
    activation!("Relu6" | "nn.relu6" => "relu6"),
    activation!("Selu" | "nn.selu" => "selu"),
    activation!("Sigmoid" | "math.sigmoid" => "sigmoid"),
    activation!("HardSigmoid" => "hard_sigmoid"),
    activation!("LogSigmoid" | "math.log_sigmoid" => "log_sigmoid"),
    activation!("SparseSigmoid" => "sparse_sigmoid"),
    activation!("HardSilu" => "hard_silu"),
    activation!("HardTanh" => "hard_tanh"),
    activation!("TanhShrink" => "tanh_shrink"),
    activation!("Softplus" | "math.softplus" => "softplus"),
    activation!("SparsePlus" => "sparse_plus"),
    activation!("Softsign" | "nn.softsign" | "math.softsign" => "softsign"),
    activation!("Mish" => "mish"),
    row!("ReLU" => |call| activations::relu(&call, real(&call)?)),
    row!("Silu" | "nn.silu" => silu),
    row!("Elu" | "nn.elu" => |call| Ok(elu(real(&call)?, call.number("alpha", 1.0)?))),
    row!("Celu" => |call| call.number("alpha", 1.0).and_then(|it| Ok(elu(real(&call)? / it, 1.0) * it))),
    row!("LeakyRelu" | "nn.leaky_relu" =>
        |call| Ok(leaky_relu(real(&call)?, call.number("negative_slope", call.number("alpha", 0.2)?)?))),
    row!("Gelu" | "nn.gelu" =>
        |call| Ok(gelu(real(&call)?, call.flag("approximate", !call.is_keras_2())?))),
    row!("Threshold" => |call| {
        Ok(above(real(&call)?, call.number("threshold", 0.0)?, call.number("default_value", 0.0)?))
    }),
    row!("Softmax" | "nn.softmax" | "compat.v1.nn.softmax" => softmax_function),
    row!("LogSoftmax" | "nn.log_softmax" | "compat.v1.nn.log_softmax" =>
        |call| on_axis(&call, |x| x.then("tf.LogSoftmax"))),
    row!("Sparsemax" => |call| on_axis(&call, activations::sparsemax)),
    row!("Glu" => |call| on_axis(&call, activations::glu)),
    row!("Normalize" => normalize),
    row!("math.l2_normalize" | "compat.v1.math.l2_normalize" => l2_normalize),
    row!("nn.bias_add" => bias_add),
    row!("Matmul" | "linalg.matmul" => matmul).takes("x|x1 y|x2|b").ignores("grad_a grad_b a_is_sparse b_is_sparse"),
    row!("Dot" => dot).takes("x|x1 y|x2"),
    row!("Tensordot" | "tensordot" => tensordot).takes("x|x1 y|x2|b"),
    row!("Einsum" => |call| einsum(&call, call.text("subscripts", "")?)).takes("*operands"),
    row!("OneHot" | "one_hot" => one_hot).takes("x num_classes|depth"),
    row!("nn.embedding_lookup" | "compat.v1.nn.embedding_lookup" =>
        |call| Ok(call.tensor("x")?.gather(call.tensor("ids")?, 0))),
    row!("MaxPool" => |call| pool(&call, real(&call)?, MAX)).takes("x|inputs"),
    row!("AveragePool" => |call| pool(&call, real(&call)?, AVERAGE)).takes("x|inputs"),
    row!("Conv" => |call| convolve(&call, Window::convolve)).takes("x|inputs kernel"),
    row!("DepthwiseConv" => |call| convolve(&call, Window::convolve_depthwise)).takes("x|inputs kernel"),
    row!("DepthToSpace" | "nn.depth_to_space" | "compat.v1.nn.depth_to_space" =>
        |call| blocks(&call, "tf.DepthToSpace")),
    row!("SpaceToDepth" | "nn.space_to_depth" | "compat.v1.nn.space_to_depth" =>
        |call| blocks(&call, "tf.SpaceToDepth")),
    row!("Resize" => |call| on_pictures(&call, call.tensor("x")?, |x| images::fit(&call, x, size(&call)?)))
        .takes("x|images"),
    row!("image.resize" => resize),
    row!("RGBToGrayscale" | "image.rgb_to_grayscale" => grayscale).takes("x|images"),
];

fn silu(call: Call) -> Result<Expr> {
    let (x, beta) = (real(&call)?, call.number("beta", 1.0)?);
    Ok(x * if beta == 1.0 { x } else { x * beta }.then("tf.Sigmoid"))
}

fn on_axis<'g>(call: &Call<'g>, formula: fn(Expr<'g>) -> Expr<'g>) -> Result<Expr<'g>> {
    let x = real(call)?;
    if call.option("axis").is_none() && !call.is_keras_2() {
        return Err(call.unfit("axis"));
    }
    along(x, call.axis("axis", x, -1)?, formula)
}

/// Without an axis, Keras 3 takes all.
fn softmax_function(call: Call) -> Result<Expr> {
    let x = real(&call)?;
    let is_over_all = !call.is_keras_2() && call.layer.config.contains_key("axis");
    softmax(x, &call.axes("axis", x, &if is_over_all { all_axes(x)? } else { vec![-1] })?)
}

fn normalize(call: Call) -> Result<Expr> {
    let x = real(&call)?;
    let (axes, least) = (call.axes("axis", x, &all_axes(x)?)?, call.number("epsilon", 1e-7)?);
    match call.int("order", 2)? {
        2 => Ok(x.unit_length(&axes, least * least)),
        1 if axes.len() == 1 => Ok(x / x.abs().over("tf.Sum", &axes, true).max(least)),
        _ => Err(call.unfit("order")),
    }
}

fn l2_normalize(call: Call) -> Result<Expr> {
    let x = real(&call)?;
    Ok(x.unit_length(&call.axes("axis", x, &all_axes(x)?)?, call.number("epsilon", 1e-12)?))
}

fn bias_add(call: Call) -> Result<Expr> {
    let [x, bias] = call.operands(["x", "bias"])?;
    Ok(x + if call.is_channels_first()? { bias.widened(rank(x)?.saturating_sub(1)) } else { bias })
}

fn matmul(call: Call) -> Result<Expr> {
    let [a, b] = call.operands(["x", "y"])?;
    let is_turned =
        |keys: [_; 2]| Ok::<_, String>(call.flag(keys[0], false)? | call.flag(keys[1], false)?);
    let turned =
        [is_turned(["transpose_a", "adjoint_a"])?, is_turned(["transpose_b", "adjoint_b"])?];
    Ok(match (rank(a)?, rank(b)?) {
        (_, 1) => (a * b).sum(-1),
        (1, _) => a.expand_dims(0).dot(b).without_axes(&[-2]),
        _ => {
            a.op("tf.BatchMatMulV2", &[b]).attr("adj_x", turned[0]).attr("adj_y", turned[1]).emit()
        }
    })
}

fn dot(call: Call) -> Result<Expr> {
    let [a, b] = call.operands(["x", "y"])?;
    match (rank(a)?, rank(b)?) {
        (0, _) | (_, 0) => Ok(a * b),
        (_, rank) => contract(a, b, &[-1], &[if rank == 1 { 0 } else { -2 }]),
    }
}

fn tensordot(call: Call) -> Result<Expr> {
    let ([a, b], axes) = (call.operands(["x", "y"])?, call.ints("axes")?);
    match axes[..] {
        [count @ 0..=8] => contract(a, b, &Vec::from_iter(-count..0), &Vec::from_iter(0..count)),
        _ => contract(a, b, &axes[..axes.len() / 2], &axes[axes.len() / 2..]),
    }
}

/// Sums products over pairs of axes. The other axes of `a` come first.
fn contract<'g>(a: Expr<'g>, b: Expr<'g>, of_a: &[i64], of_b: &[i64]) -> Result<Expr<'g>> {
    let left: Vec<_> = ('a'..='z').take(rank(a)?).collect();
    let mut right: Vec<_> = ('A'..='Z').take(rank(b)?).collect();
    for (&from, &to) in of_a.iter().zip(of_b) {
        let at = words::axis(to, right.len())? as usize;
        right[at] = left[words::axis(from, left.len())? as usize];
    }
    let kept = left.iter().chain(&right).filter(|it| left.contains(it) != right.contains(it));
    let [left, right, kept] = [String::from_iter(&left), String::from_iter(&right), kept.collect()];
    Ok(a.contract(&format!("{left},{right}->{kept}"), b))
}

fn einsum<'g>(call: &Call<'g>, equation: &str) -> Result<Expr<'g>> {
    let (operands, equation) = (call.operand_list("operands")?, equation.replace(' ', ""));
    let ranks = operands.iter().map(|&operand| rank(operand)).collect::<Result<Vec<_>>>()?;
    if operands.len() > 2 || Equation::parse(&equation, &ranks).is_none() {
        return Err(call.unfit("subscripts"));
    }
    Ok(call.graph.op("tf.Einsum", &operands).attr("equation", equation).emit())
}

fn one_hot(call: Call) -> Result<Expr> {
    call.forbid("sparse")?;
    let element = call.dtype("dtype")?.unwrap_or(Type::F32);
    Ok(call.tensor("x")?.one_hot_of(call.count("num_classes")?, call.int("axis", -1)?, element))
}

fn convolve<'g>(
    call: &Call<'g>,
    slide: fn(&Window, Expr<'g>, Expr<'g>) -> Expr<'g>,
) -> Result<Expr<'g>> {
    let [x, kernel] = call.operands(["x", "kernel"])?;
    let window = Window::of(call, rank(x)?.clamp(3, 5) - 2, &[1])?;
    channels_last(x, call.is_channels_first()?, |x| Ok(slide(&window, x, kernel)))
}

fn blocks<'g>(call: &Call<'g>, op: Name) -> Result<Expr<'g>> {
    let size = call.count("block_size")?;
    // With the channels first, Keras 3 orders the blocks otherwise than TensorFlow.
    if call.is_channels_first()? && !call.is_keras_2() {
        return Err(call.unfit("data_format"));
    }
    on_pictures(call, call.tensor("x")?, |x| Ok(x.op(op, &[]).attr("block_size", size).emit()))
}

fn size<'g>(call: &Call<'g>) -> Result<[Size<'g>; 2]> {
    let size = words::of_rank(call.tensor_of("size", Type::I32)?, 1)?;
    Ok(match size.as_ints().as_deref() {
        Some(&[height, width]) if height > 0 && width > 0 => [height, width].map(Size::Known),
        Some(_) => return Err(call.unfit("size")),
        None => [0, 1].map(|at| Size::Computed(size.at(0, at))),
    })
}

fn resize(call: Call) -> Result<Expr> {
    call.forbid("preserve_aspect_ratio")?;
    let (method, antialias) = (call.text("method", "bilinear")?, call.flag("antialias", false)?);
    on_pictures(&call, call.tensor("x")?, |x| images::resize(x, size(&call)?, method, antialias))
}

fn grayscale(call: Call) -> Result<Expr> {
    let x = Some(call.tensor("x")?).filter(|x| x.ty().is_float()).ok_or_else(|| call.unfit("x"))?;
    let weights = call.graph.constant(tfmill_ir::Tensor::vector(vec![0.2989f32, 0.587, 0.114]));
    on_pictures(&call, x, |x| Ok((x * weights.cast(x.element())).over("tf.Sum", &[-1], true)))
}
