//! Convolutions, matrix products and resizes, as simpler ones.

use crate::emit::{Emit, like, sizes};
use tfmill_ir::{Op, QuantType, Query, Tensor, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

pub static RULES: &[Rule] = rules![
    Conv2d => ungroup,
    "tfl.conv_2d" | "tfl.depthwise_conv_2d" => even_dilation,
    "tfl.conv_2d" | "tfl.depthwise_conv_2d" => pad_beforehand,
    FullyConnected => dense_as_convolution,
    TransposeConv => add_bias_afterwards,
    ResizeNearestNeighbor => resize_without_centres,
];

/// The quantizer makes integers of a product of two activations only while that is one op.
pub static LATE: &[Rule] = rules![
    BatchMatMul => unfold,
    FullyConnected => on_a_matrix,
    "tfl.conv_2d" | "tfl.fully_connected" | "tfl.transpose_conv" => with_wide_zero_bias,
    FullyConnected => row_by_row,
    TransposeConv => widen_weights_when_run,
];

/// More products for one op would swamp the graph.
const MOST_PRODUCTS: i64 = 256;

pub fn dense(input: Value, filter: Value, bias: Option<Value>) -> FullyConnected {
    FullyConnected {
        input,
        filter,
        bias,
        fused_activation_function: Activation::None,
        weights_format: WeightsFormat::Default,
        keep_num_dims: false,
        asymmetric_quantize_inputs: None,
    }
}

fn ungroup(rw: &mut Rewriter, conv: Conv2d) -> Option<Value> {
    let &[outputs, _, _, depth] = rw.const_tensor(conv.filter)?.dims().as_slice() else {
        return None;
    };
    let groups = rw.ty(conv.input).dim(3)?.checked_div(depth)?;
    require!((2..=MOST_PRODUCTS).contains(&groups));
    let each = outputs / groups;
    let group = |at: i64| {
        let input = rw.slice(conv.input, 3, at * depth, depth)?;
        let [filter, bias] = [conv.filter, conv.bias?].map(|it| rw.slice(it, 0, at * each, each));
        Some(rw.emit(Conv2d { input, filter: filter?, bias, ..conv }))
    };
    let parts = (0..groups).map(group).collect::<Option<Vec<_>>>()?;
    rw.concat(&parts, 3)
}

/// Along an axis where the filter has one tap, the dilation means nothing.
fn even_dilation(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (idle, other) = match rw.shape(rw.operand(op, 1)?)? {
        [_, 1, _, _] => ("dilation_h_factor", "dilation_w_factor"),
        [_, _, 1, _] => ("dilation_w_factor", "dilation_h_factor"),
        _ => return None,
    };
    let even = like(rw, op, rw.operands(op)).attr(idle, rw.get::<i32>(op, other)?);
    Some(rw.emit_as(rw.root_type(), even))
}

/// conv(x, SAME)  =>  conv(pad(x), VALID)
fn pad_beforehand(rw: &mut Rewriter, op: Op) -> Option<Value> {
    require!(rw.get(op, "padding") == Some(Padding::Same));
    let mut operands = rw.operands(op).to_vec();
    let (ty, mut margins) = (rw.ty(operands[0]), [0; 8]);
    for (axis, window) in (1..).zip(conv_windows(&Query::new(rw, op))?) {
        (margins[2 * axis], margins[2 * axis + 1]) = window.margins(*ty.shape()?.get(axis)?)?;
    }
    if margins != [0; 8] {
        let padded = ty.with_shape(&shape::pad(ty.shape()?, &margins).ok()?);
        let padding = rw.constant(Tensor::from_vec(&[4, 2], margins.map(|it| it as i32).to_vec()));
        operands[0] = rw.emit_as(padded, Pad { input: operands[0], padding });
    }
    Some(rw.emit_as(rw.root_type(), like(rw, op, &operands).attr("padding", Padding::Valid)))
}

fn add_bias_afterwards(rw: &mut Rewriter, conv: TransposeConv) -> Option<Value> {
    let (rhs, ty) = (conv.bias.filter(|_| rw.root_type().is_float())?, rw.root_type());
    let bare = TransposeConv { bias: None, fused_activation_function: Activation::None, ..conv };
    let lhs = rw.emit_as(ty, bare);
    Some(
        rw.emit_as(ty, Add { lhs, rhs, fused_activation_function: conv.fused_activation_function }),
    )
}

/// Enlarging by a power of two picks the same pixels wherever their centres are taken to be.
fn resize_without_centres(rw: &mut Rewriter, resize: ResizeNearestNeighbor) -> Option<Value> {
    let is_doubled = |axis| {
        let (from, to) = (rw.ty(resize.input).dim(axis)?, rw.root_type().dim(axis)?);
        Some(to.checked_rem(from)? == 0 && ((to / from) as u64).is_power_of_two())
    };
    require!(!resize.align_corners && is_doubled(1)? && is_doubled(2)?);
    Some(rw.emit_as(rw.root_type(), ResizeNearestNeighbor { half_pixel_centers: false, ..resize }))
}

/// The rows that a dense layer takes, and its outputs and inputs for each.
fn extents(rw: &Rewriter, layer: &FullyConnected) -> Option<[i64; 3]> {
    let &[units, depth] = sizes(rw, layer.filter)? else { return None };
    require!(layer.weights_format == WeightsFormat::Default);
    Some([shape::product(sizes(rw, layer.input)?) / depth, units, depth])
}

fn dense_as_convolution(rw: &mut Rewriter, layer: FullyConnected) -> Option<Value> {
    let [rows, units, depth] = extents(rw, &layer)?;
    require!(rw.const_tensor(layer.filter).is_some() && rw.element(layer.filter) == Type::F32);
    let bias =
        layer.bias.unwrap_or_else(|| rw.constant(Tensor::vector(vec![0f32; units as usize])));
    let conv = Conv2d {
        input: rw.reshape(layer.input, &[1, 1, rows, depth])?,
        filter: rw.reshape(layer.filter, &[units, 1, 1, depth])?,
        bias: Some(bias),
        padding: Padding::Valid,
        stride_w: 1,
        stride_h: 1,
        fused_activation_function: layer.fused_activation_function,
        dilation_w_factor: 1,
        dilation_h_factor: 1,
    };
    let convolved = rw.emit(conv);
    rw.as_root(convolved)
}

fn on_a_matrix(rw: &mut Rewriter, layer: FullyConnected) -> Option<Value> {
    let &[units, depth] = sizes(rw, layer.filter).filter(|_| layer.keep_num_dims)? else {
        return None;
    };
    let ty = rw.root_type();
    let rows = shape::product(ty.shape()?.split_last()?.1);
    let input = rw.reshape(layer.input, &[rows, depth])?;
    let flat = FullyConnected { input, keep_num_dims: false, ..layer };
    let product = rw.emit_as(ty.with_shape(&[rows, units]), flat);
    rw.as_root(product)
}

/// Without a bias, a layer on 16 bits must say how wide its sums are, which older ones cannot read.
fn with_wide_zero_bias(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let Some(Role::Layer(layer)) = Spec::of(rw, op)?.quant else { return None };
    let mut operands = rw.operands(op).to_vec();
    require!(operands.get(layer.bias).is_none_or(|&bias| rw.ty(bias) == Type::NONE));
    let (input, weights) =
        (rw.ty(*operands.get(layer.input)?), rw.ty(*operands.get(layer.weights)?));
    let [(step, _)] = input.quant().filter(|it| it.bits == 16)?.grids()[..] else { return None };
    let grids: Vec<_> = weights.quant()?.grids().into_iter().map(|it| (it.0 * step, 0)).collect();
    let wide =
        QuantType::storage(true, 64, false).with_grids(weights.quant()?.axis().map(|_| 0), &grids);
    let zeros = Tensor::vector(vec![0i64; weights.dim(0)? as usize]);
    operands.truncate(layer.bias);
    operands.push(build::quantized(rw, zeros, wide.ty()));
    Some(rw.emit_as(rw.root_type(), like(rw, op, &operands)))
}

/// The file keeps its narrow weights, and the layer computes in float.
fn widen_weights_when_run(rw: &mut Rewriter, conv: TransposeConv) -> Option<Value> {
    let narrow = rw.ty(conv.weights);
    require!(rw.element(conv.input) == Type::F32 && narrow.quant().is_some());
    let weights = rw.emit_as(narrow.with_element(Type::F32), Dequantize { input: conv.weights });
    Some(rw.emit_as(rw.root_type(), TransposeConv { weights, ..conv }))
}

fn row_by_row(rw: &mut Rewriter, layer: FullyConnected) -> Option<Value> {
    let [rows, units, depth] = extents(rw, &layer)?;
    require!(rows <= MOST_PRODUCTS);
    let ty = rw.root_type().with_shape(&[1, units]);
    let all = rw.reshape(layer.input, &[1, rows * depth])?;
    let product = |row: i64| {
        let input = rw.slice(all, 1, row * depth, depth)?;
        Some(rw.emit_as(ty, FullyConnected { input, keep_num_dims: false, ..layer }))
    };
    let products = (0..rows).map(product).collect::<Option<Vec<_>>>()?;
    let joined = rw.concat(&products, 1)?;
    rw.as_root(joined)
}

/// One dense layer for each matrix of the batch.
fn unfold(rw: &mut Rewriter, product: BatchMatMul) -> Option<Value> {
    let (batch, &[rows, columns]) = sizes(rw, rw.result(rw.root())?)?.split_last_chunk()?;
    require!(shape::product(batch) <= MOST_PRODUCTS);
    require!(element::classify(rw.ty(product.x)) == element::classify(rw.ty(product.y)));
    let weights = super::quantized::centred(rw, product.y)?;
    let inputs = matrices(rw, product.x, batch, product.adj_x)?;
    let filters = matrices(rw, weights, batch, !product.adj_y)?;
    let ty = rw.root_type().with_shape(&[rows, columns]);
    let multiply = |(input, filter)| rw.emit_as(ty, dense(input, filter, None));
    let products: Vec<_> = inputs.into_iter().zip(filters).map(multiply).collect();
    let joined = rw.concat(&products, 0)?;
    rw.as_root(joined)
}

/// The matrices of `value`, in the order that they have once it is broadcast to `batch`.
fn matrices(rw: &mut Rewriter, value: Value, batch: &[i64], flips: bool) -> Option<Vec<Value>> {
    let (own, &[rows, columns]) = sizes(rw, value)?.split_last_chunk()?;
    let count = shape::product(own);
    let mut stack = rw.reshape(value, &[1, count, rows, columns])?;
    if flips {
        stack = build::transpose(rw, stack, &[0, 1, 3, 2])?;
    }
    let matrix = |at| {
        let slice = rw.slice(stack, 1, at, 1)?;
        rw.reshape(slice, &rw.shape(stack)?[2..])
    };
    let matrices = (0..count).map(matrix).collect::<Option<Vec<_>>>()?;
    let order = Tensor::from_vec(&shape::sizes(own).ok()?, (0..count).collect());
    let order = order.broadcast_to(&shape::sizes(batch).ok()?).ok()?;
    order.to_vec::<i64>().into_iter().map(|at| matrices.get(at as usize).copied()).collect()
}
