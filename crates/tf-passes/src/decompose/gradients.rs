//! The gradients that a training step needs, and the assignment to a slice that is akin to one.

use tfmill_ir::{DType, Scalar, Tensor, Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use super::MOST_ENTRIES;
use crate::formula::binary;

pub static RULES: &[Rule] = formulas![
    "tf.SoftsignGrad" => |op| binary(op, |dy, x| dy / (x.abs() + 1.0).apply("tf.Square", &[])),
    "tf.ReciprocalGrad" | "tf.InvGrad" => |op| binary(op, |y, dy| -dy * y * y),
    "tf.BroadcastGradientArgs" => broadcast_axes,
    "tf.StridedSliceGrad" => slice_gradient,
    "tf.TensorStridedSliceUpdate" => slice_update,
    "tf.Conv2DBackpropFilter" => filter_gradient,
    "tf.DepthwiseConv2dNativeBackpropFilter" => depthwise_filter_gradient,
    "tf.DepthwiseConv2dNativeBackpropInput" => depthwise_input_gradient,
    "tf.MaxPoolGrad" => max_pool_gradient,
    "tf.AvgPoolGrad" => average_pool_gradient,
];

/// The axes along which each of two shapes is broadcast. Equal shapes have none.
fn broadcast_axes(op: Site) -> Option<[Expr; 2]> {
    let (shapes, graph) = (op.inputs::<2>()?, op.graph);
    let ranks = [shapes[0].ty().dim(0)?, shapes[1].ty().dim(0)?];
    let [a, b] = [0, 1].map(|it| shapes[it].pad(&[(ranks[0].max(ranks[1]) - ranks[it], 0)], 1.0));
    let differ = a.not_equal(b).reduce("tf.Any", graph.ints(&[0]), true);
    Some([a, b].map(|sizes| {
        let is_one = sizes.equal(1.0);
        let is_broadcast = if ranks[0] == ranks[1] { is_one & differ } else { is_one };
        is_broadcast.op("tf.Where", &[]).emit_to(Type::I64).reshape(&[-1]).cast(sizes.element())
    }))
}

fn element_count(shape: Expr) -> Expr {
    shape.cast(Type::I32).reduce("tf.Prod", shape.graph.ints(&[0]), false)
}

/// The flat positions, in a tensor of `shape`, of the slice that `op` describes.
fn positions<'g>(op: Site<'g>, shape: Expr<'g>, bounds: &[Expr<'g>]) -> Expr<'g> {
    let all = op.graph.iota(Size::Computed(element_count(shape))).apply("tf.Reshape", &[shape]);
    op.redo("tf.StridedSlice", &[&[all], bounds].concat()).emit()
}

/// Zeros of `shape`, to which `values` are added at their flat `positions`.
fn spread<'g>(values: Expr<'g>, positions: Expr<'g>, shape: Expr<'g>) -> Expr<'g> {
    let count = element_count(shape).expand_dims(0);
    let flat = positions.reshape(&[-1, 1]).apply("tf.ScatterNd", &[values.reshape(&[-1]), count]);
    flat.apply("tf.Reshape", &[shape])
}

fn slice_gradient(op: Site) -> Option<Expr> {
    let [shape, begin, end, strides, dy] = op.inputs()?;
    Some(spread(dy, positions(op, shape, &[begin, end, strides]), shape))
}

fn slice_update(op: Site) -> Option<Expr> {
    let [x, begin, end, strides, value] = op.inputs()?;
    let shape = x.measure(Type::I32);
    let places = positions(op, shape, &[begin, end, strides]);
    let values = value.apply("tf.BroadcastTo", &[places.measure(Type::I32)]).reshape(&[-1]);
    let flat =
        x.reshape(&[-1]).apply("tf.TensorScatterUpdate", &[places.reshape(&[-1, 1]), values]);
    Some(flat.apply("tf.Reshape", &[shape]))
}

fn is_plain_window(op: Site) -> bool {
    op.says("data_format", "NHWC") && !op.says("padding", "EXPLICIT")
}

/// What each window of a convolution sees, and the sizes of its filter.
fn patches<'g>(op: Site<'g>, x: Expr<'g>, filter: Expr<'g>) -> Option<(Expr<'g>, [i64; 4])> {
    let sizes @ [height, width, channels, _] = filter.as_ints()?.try_into().ok()?;
    require!(is_plain_window(op) && x.ty().dim(3)? == channels && shape::product(&sizes) > 0);
    let patches = op.redo("tf.ExtractImagePatches", &[x]).attr("ksizes", vec![1, height, width, 1]);
    Some((patches.attr("rates", op.get::<Vec<i64>>("dilations")?).emit(), sizes))
}

fn filter_gradient(op: Site) -> Option<Expr> {
    let [x, filter, dy] = op.inputs()?;
    let (patches, sizes @ [height, width, inputs, outputs]) = patches(op, x, filter)?;
    let seen = patches.reshape(&[-1, height * width * inputs]);
    let sums = seen.op("tf.MatMul", &[dy.reshape(&[-1, outputs])]).attr("transpose_a", true);
    Some(sums.emit().reshape(&sizes))
}

fn depthwise_filter_gradient(op: Site) -> Option<Expr> {
    let [x, filter, dy] = op.inputs()?;
    let (patches, sizes @ [height, width, channels, copies]) = patches(op, x, filter)?;
    let seen = patches.reshape(&[-1, height * width, channels, 1]);
    Some((seen * dy.reshape(&[-1, 1, channels, copies])).sum(0).reshape(&sizes))
}

fn depthwise_input_gradient(op: Site) -> Option<Expr> {
    let [shape, filter, dy] = op.inputs()?;
    require!(is_plain_window(op));
    Some(op.redo("tf.Conv2DBackpropInput", &[shape, dense_filter(filter)?, dy]).emit_as(op.ty()))
}

/// The ordinary filter that does what a depthwise one does.
fn dense_filter(filter: Expr) -> Option<Expr> {
    let &[height, width, channels, copies] = filter.static_shape()? else { return None };
    let sizes = [height, width, channels, channels.checked_mul(copies)?];
    require!((1..=MOST_ENTRIES).contains(&shape::product(&sizes)));
    let (side, graph) = (channels as usize, filter.graph);
    let mut one = |at: usize| Ok(Scalar::Bool(at / side == at % side));
    let diagonal = graph.constant(Tensor::from_fn(DType::Bool, &[side, side, 1], &mut one).ok()?);
    let taps = filter.reshape(&[height * width, channels, 1, copies]);
    Some((taps * diagonal.cast(filter.element())).reshape(&sizes))
}

fn max_pool_gradient(op: Site) -> Option<Expr> {
    let [x, y, dy] = op.inputs()?;
    require!(is_plain_window(op));
    let window = op.graph.ir().attrs(op.op).filtered(|name| name != "data_format");
    let pooled =
        x.op("tf.MaxPoolWithArgmax", &[]).attrs(window).attr("include_batch_in_index", true);
    let winners = pooled.emit_all(&[y.ty(), y.ty().with_element(Type::I32)])[1];
    Some(spread(dy, winners, x.measure(Type::I32)))
}

/// Each output hands equal shares to the inputs in its window, padding aside.
fn average_pool_gradient(op: Site) -> Option<Expr> {
    let ([shape, dy], graph) = (op.inputs()?, op.graph);
    let [1, height, width, 1] = op.get::<Vec<i64>>("ksize")?[..] else { return None };
    require!(is_plain_window(op));
    let ones = |sizes| graph.op("tf.Fill", &[sizes, dy.scalar(1.0)]).emit();
    let plane = graph
        .concat(&[graph.ints(&[1]), shape.slice(0, 1, Some(3), 1), graph.ints(&[1])], graph.int(0));
    let window = ones(graph.ints(&[height, width, 1, 1]));
    let counts = op.redo("tf.Conv2D", &[ones(plane), window]).emit();
    let filter = dense_filter(ones(graph.ints(&[height, width, dy.ty().dim(3)?, 1])))?;
    Some(op.redo("tf.Conv2DBackpropInput", &[shape, filter, dy / counts]).emit_as(op.ty()))
}
