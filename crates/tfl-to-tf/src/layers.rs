//! Convolutions, matrix products and pools.

use crate::formulas::activated;
use tfmill_ir::{Keyword, Name, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Draft, Expr, Site, Size};
use tfmill_tf::formulas;
use tfmill_tf_quantize::Method;
use tfmill_tfl::{Dequantize, Layer, PADDING, Padding, WeightsFormat, build, is_per_axis};

pub static RULES: &[Rule] = formulas![
    "tfl.average_pool_2d" => |site| raise_pool(site, "tf.AvgPool"),
    "tfl.batch_matmul" => raise_batch_matmul,
    "tfl.conv_2d" => raise_convolution,
    "tfl.conv_3d" | "tfl.conv_3d_transpose" => raise_volume,
    "tfl.depthwise_conv_2d" => raise_depthwise,
    "tfl.fully_connected" => raise_dense,
    "tfl.max_pool_2d" => |site| raise_pool(site, "tf.MaxPool"),
    "tfl.transpose_conv" => raise_transposed,
];

const STRIDES: [Name; 3] = ["stride_d", "stride_h", "stride_w"];
const DILATIONS: [Name; 3] = ["dilation_d_factor", "dilation_h_factor", "dilation_w_factor"];

/// An entry for each axis of an image, from the attributes for the last spatial ones.
fn per_axis(site: Site, names: &[Name], spatial: usize) -> Vec<i64> {
    let own = names[names.len() - spatial..].iter().map(|name| site.get(name).unwrap_or(1));
    [1].into_iter().chain(own).chain([1]).collect()
}

fn windowed<'g>(site: Site<'g>, op: Draft<'g>, spatial: usize) -> Option<Draft<'g>> {
    let padding = site.get::<Padding>(PADDING)?.keyword();
    Some(op.attr("padding", padding).attr("strides", per_axis(site, &STRIDES, spatial)))
}

fn convolved<'g>(site: Site<'g>, op: Draft<'g>, spatial: usize) -> Option<Expr<'g>> {
    let op = windowed(site, op, spatial)?.attr("dilations", per_axis(site, &DILATIONS, spatial));
    finished(site, op.emit_as(site.ty()))
}

/// Hands the layer's method on to `product`, and adds the bias and the activation.
fn finished<'g>(site: Site<'g>, product: Expr<'g>) -> Option<Expr<'g>> {
    if let Some(method) = site.read(Method::planned_for) {
        let op = product.producer()?.op;
        site.graph.edit(|b| method.plan_for(b, op));
    }
    let bias = site.read(Layer::of).and_then(|layer| site.operand(layer.bias));
    let bias = bias.filter(|it| it.ty().is_tensor() && it.as_splat() != Some(0.0));
    let biased = match bias {
        Some(bias) if bias.rank() == Some(1) => product.apply("tf.BiasAdd", &[bias]),
        Some(bias) => product + bias,
        None => product,
    };
    activated(site, biased)
}

/// By a `tfl` op, which can be folded into quantized weights.
fn transposed<'g>(weights: Expr<'g>, order: &[usize]) -> Option<Expr<'g>> {
    Some(weights.graph.expr(weights.graph.edit(|b| build::transpose(b, weights.value, order))?))
}

fn raise_convolution(site: Site) -> Option<Expr> {
    let filter = transposed(site.operand(1)?, &[1, 2, 3, 0])?;
    convolved(site, site.operand(0)?.op("tf.Conv2D", &[filter]), 2)
}

/// With several outputs for each input, the channels would lie along two axes of the filter, where
/// they can have no scales. It is then a convolution with a group for each input.
fn raise_depthwise(site: Site) -> Option<Expr> {
    let (input, filter, graph) = (site.operand(0)?, site.operand(1)?, site.graph);
    let &[_, height, width, outputs] = filter.static_shape()? else { return None };
    let by_input = input.ty().dim(3).and_then(|inputs| outputs.checked_div(inputs));
    let each = by_input.or(site.get("depth_multiplier")).filter(|&it| it > 0)?;
    let stored = graph.ir().def_as::<Dequantize>(filter.value).map(|it| graph.expr(it.input));
    let (name, inputs) = match each > 1 && stored.is_some_and(|it| is_per_axis(it.ty())) {
        true => ("tf.Conv2D", 1),
        false => ("tf.DepthwiseConv2dNative", outputs / each),
    };
    let sizes = [height, width, inputs, outputs.checked_div(inputs)?];
    let filter = graph.expr(graph.edit(|b| build::reshape(b, filter.value, &sizes))?);
    convolved(site, input.op(name, &[filter]), 2)
}

fn raise_transposed(site: Site) -> Option<Expr> {
    let operands = [transposed(site.operand(1)?, &[1, 2, 0, 3])?, site.operand(2)?];
    convolved(site, site.operand(0)?.op("tf.Conv2DBackpropInput", &operands), 2)
}

fn raise_volume(site: Site) -> Option<Expr> {
    let (name, count) = if site.name() == "tfl.conv_3d" {
        ("tf.Conv3D", 2)
    } else {
        ("tf.Conv3DBackpropInputV2", 3)
    };
    convolved(site, site.graph.op(name, site.operands().get(..count)?), 3)
}

/// The weights keep their layout, in which a table that is also a layer is stored once.
fn raise_dense(site: Site) -> Option<Expr> {
    let (input, weights) = (site.operand(0)?, site.operand(1)?);
    require!(
        site.get("weights_format") == Some(WeightsFormat::Default) && site.results().len() == 1
    );
    let (outputs, depth) = (weights.size(0), weights.size(1));
    let is_matrix = input.rank() == Some(2) && input.ty().dim(1) == weights.ty().dim(1);
    let rows = if is_matrix { input } else { input.reshape_to(&[Size::Known(-1), depth]) };
    let result = finished(site, rows.op("tf.MatMul", &[weights]).attr("transpose_b", true).emit())?;
    if is_matrix || !site.flag("keep_num_dims") {
        return Some(result);
    }
    let mut sizes = input.sizes()?;
    *sizes.last_mut()? = outputs;
    Some(result.reshape_to(&sizes))
}

fn raise_batch_matmul(site: Site) -> Option<Expr> {
    let operands: [Expr; 2] = site.inputs()?;
    let operands = operands.map(|it| it.cast(site.ty().element()));
    finished(site, site.redo("tf.BatchMatMulV2", &operands).emit_as(site.ty()))
}

fn raise_pool<'g>(site: Site<'g>, name: Name) -> Option<Expr<'g>> {
    let pool = windowed(site, site.operand(0)?.op(name, &[]), 2)?;
    let sizes = per_axis(site, &["filter_height", "filter_width"], 2);
    activated(site, pool.attr("ksize", sizes).emit_as(site.ty()))
}
