//! Convolutions, matrix products and resizes, as simpler ones.

use crate::quantized::centred;
use tfmill_ir::{QuantType, Query, Tensor, Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::*;

pub static RULES: &[Rule] = formulas![
    Conv2d => ungroup,
    Conv2d | DepthwiseConv2d => even_dilation,
    Conv2d | DepthwiseConv2d => pad_beforehand,
    FullyConnected => dense_as_convolution,
    TransposeConv => add_bias_afterwards,
    ResizeNearestNeighbor => resize_without_centres,
];

/// The quantizer makes integers of a product of two activations only while that is one op.
pub static LATE: &[Rule] = formulas![
    BatchMatMul => unfold,
    FullyConnected => on_a_matrix,
    Conv2d | FullyConnected | TransposeConv => with_wide_zero_bias,
    FullyConnected => row_by_row,
    TransposeConv => widen_weights_when_run,
];

/// More products for one op would swamp the graph.
const MOST_PRODUCTS: i64 = 256;

pub fn dense(input: Expr, filter: Expr) -> FullyConnected {
    FullyConnected {
        input: input.value,
        filter: filter.value,
        bias: None,
        fused_activation_function: Activation::None,
        weights_format: WeightsFormat::Default,
        keep_num_dims: false,
        asymmetric_quantize_inputs: None,
    }
}

fn ungroup(site: Site, conv: Conv2d) -> Option<Expr> {
    let (input, filter) = (site.expr(conv.input), site.expr(conv.filter));
    let &[outputs, _, _, depth] = filter.as_tensor()?.dims().as_slice() else { return None };
    let groups = input.ty().dim(3)?.checked_div(depth)?;
    require!((2..=MOST_PRODUCTS).contains(&groups));
    let (bias, each) = (site.expr(conv.bias?), outputs / groups);
    let group = |at: i64| {
        Some(site.graph.emit(Conv2d {
            input: input.slice(3, at * depth, depth)?.value,
            filter: filter.slice(0, at * each, each)?.value,
            bias: bias.slice(0, at * each, each).map(|part| part.value),
            ..conv
        }))
    };
    site.graph.concat(&(0..groups).map(group).collect::<Option<Vec<_>>>()?, 3)
}

/// Along an axis where the filter has one tap, the dilation means nothing.
fn even_dilation(site: Site) -> Option<Expr> {
    let (down, across) = (field!(Conv2d.dilation_h_factor), field!(Conv2d.dilation_w_factor));
    let (idle, other) = match site.operand(site.read(Layer::of)?.weights)?.shape()? {
        [_, 1, _, _] => (down, across),
        [_, _, 1, _] => (across, down),
        _ => return None,
    };
    Some(site.copy(&site.operands()).attr(idle, site.get::<i32>(other)?).emit_as(site.ty()))
}

/// conv(x, SAME)  =>  conv(pad(x), VALID)
fn pad_beforehand(site: Site) -> Option<Expr> {
    const PADDING: &str = field!(Conv2d.padding);
    require!(site.get(PADDING) == Some(Padding::Same));
    let mut operands = site.operands();
    let input = operands.get_mut(site.read(Layer::of)?.input)?;
    let (sizes, mut margins) = (input.shape()?, [0; 8]);
    for (axis, window) in (1..).zip(site.read(|ir, op| conv_windows(&Query::new(ir, op)))?) {
        (margins[2 * axis], margins[2 * axis + 1]) = window.margins(*sizes.get(axis)?)?;
    }
    if margins != [0; 8] {
        let padded = input.ty().with_shape(&shape::pad(sizes, &margins).ok()?);
        let margins = Tensor::from_vec(&[4, 2], margins.map(|it| it as i32).to_vec());
        let padding = site.graph.constant(margins).value;
        *input = site.graph.emit_as(padded, Pad { input: input.value, padding });
    }
    Some(site.copy(&operands).attr(PADDING, Padding::Valid).emit_as(site.ty()))
}

fn add_bias_afterwards(site: Site, conv: TransposeConv) -> Option<Expr> {
    let TransposeConv { bias, fused_activation_function, .. } = conv;
    let (rhs, ty) = (bias.filter(|_| site.ty().is_float())?, site.ty());
    let bare = TransposeConv { bias: None, fused_activation_function: Activation::None, ..conv };
    let lhs = site.graph.emit_as(ty, bare).value;
    Some(site.graph.emit_as(ty, Add { lhs, rhs, fused_activation_function }))
}

/// Enlarging by a power of two picks the same pixels wherever their centres are taken to be.
fn resize_without_centres(site: Site, resize: ResizeNearestNeighbor) -> Option<Expr> {
    let is_doubled = |axis| {
        let (from, to) = (site.expr(resize.input).ty().dim(axis)?, site.ty().dim(axis)?);
        Some(to.checked_rem(from)? == 0 && ((to / from) as u64).is_power_of_two())
    };
    require!(!resize.align_corners && is_doubled(1)? && is_doubled(2)?);
    let plain = ResizeNearestNeighbor { half_pixel_centers: false, ..resize };
    Some(site.graph.emit_as(site.ty(), plain))
}

/// A dense layer takes `rows` rows of `depth` numbers, and gives `units` for each.
struct Extents {
    rows: i64,
    depth: i64,
    units: i64,
}

fn extents(site: Site, layer: &FullyConnected) -> Option<Extents> {
    let &[units, depth] = site.expr(layer.filter).sizes()? else { return None };
    require!(layer.weights_format == WeightsFormat::Default);
    Some(Extents { rows: shape::product(site.expr(layer.input).sizes()?) / depth, depth, units })
}

fn dense_as_convolution(site: Site, layer: FullyConnected) -> Option<Expr> {
    let Extents { rows, depth, units } = extents(site, &layer)?;
    let filter = site.expr(layer.filter);
    require!(filter.as_tensor().is_some() && filter.element() == Type::F32);
    let zeros = || site.graph.constant(Tensor::vector(vec![0f32; units as usize])).value;
    let conv = Conv2d {
        bias: Some(layer.bias.unwrap_or_else(zeros)),
        input: site.expr(layer.input).reshape(&[1, 1, rows, depth])?.value,
        filter: filter.reshape(&[units, 1, 1, depth])?.value,
        padding: Padding::Valid,
        stride_w: 1,
        stride_h: 1,
        fused_activation_function: layer.fused_activation_function,
        dilation_w_factor: 1,
        dilation_h_factor: 1,
    };
    site.graph.emit(conv).reshape_like(site)
}

fn on_a_matrix(site: Site, layer: FullyConnected) -> Option<Expr> {
    require!(layer.keep_num_dims);
    let &[units, depth] = site.expr(layer.filter).sizes()? else { return None };
    let rows = shape::product(site.ty().shape()?.split_last()?.1);
    let input = site.expr(layer.input).reshape(&[rows, depth])?.value;
    let flat = FullyConnected { input, keep_num_dims: false, ..layer };
    site.graph.emit_as(site.ty().with_shape(&[rows, units]), flat).reshape_like(site)
}

/// Without a bias, a layer on 16 bits must say how wide its sums are, which older ones cannot read.
fn with_wide_zero_bias(site: Site) -> Option<Expr> {
    let layer = site.read(Layer::of)?;
    require!(site.operand(layer.bias).is_none_or(|bias| bias.ty() == Type::NONE));
    let (input, weights) = (site.operand(layer.input)?.ty(), site.operand(layer.weights)?.ty());
    let [(step, _)] = input.quant().filter(|it| it.bits == 16)?.grids()[..] else { return None };
    let grids = weights.quant()?.grids().into_iter().map(|(scale, _)| (scale * step, 0));
    let (axis, grids) = (weights.quant()?.axis().map(|_| 0), grids.collect::<Vec<_>>());
    let wide = QuantType::storage(true, 64, false).with_grids(axis, &grids);
    let zeros = Tensor::vector(vec![0i64; weights.dim(layer.axis as i64)? as usize]);
    let mut operands = site.operands();
    operands.truncate(layer.bias);
    operands.push(site.graph.quantized(zeros, wide.ty()));
    Some(site.copy(&operands).emit_as(site.ty()))
}

/// The file keeps its narrow weights, and the layer computes in float.
fn widen_weights_when_run(site: Site, conv: TransposeConv) -> Option<Expr> {
    let narrow = site.expr(conv.weights);
    require!(site.expr(conv.input).element() == Type::F32 && narrow.ty().quant().is_some());
    let weights = narrow.dequantize().value;
    Some(site.graph.emit_as(site.ty(), TransposeConv { weights, ..conv }))
}

fn row_by_row(site: Site, layer: FullyConnected) -> Option<Expr> {
    let Extents { rows, depth, units } = extents(site, &layer)?;
    require!(rows <= MOST_PRODUCTS);
    let ty = site.ty().with_shape(&[1, units]);
    let all = site.expr(layer.input).reshape(&[1, rows * depth])?;
    let product = |row: i64| {
        let input = all.slice(1, row * depth, depth)?.value;
        Some(site.graph.emit_as(ty, FullyConnected { input, keep_num_dims: false, ..layer }))
    };
    let products = (0..rows).map(product).collect::<Option<Vec<_>>>()?;
    site.graph.concat(&products, 1)?.reshape_like(site)
}

/// One dense layer for each matrix of the batch.
fn unfold(site: Site, product: BatchMatMul) -> Option<Expr> {
    let (batch, &[rows, columns]) = site.result()?.sizes()?.split_last_chunk()?;
    let [x, y] = site.inputs()?;
    require!(shape::product(batch) <= MOST_PRODUCTS);
    require!(element::classify(x.ty()) == element::classify(y.ty()));
    let weights = centred(y)?;
    let inputs = matrices(x, batch, product.adj_x)?;
    let filters = matrices(weights, batch, !product.adj_y)?;
    let ty = site.ty().with_shape(&[rows, columns]);
    let multiply = |(input, filter)| site.graph.emit_as(ty, dense(input, filter));
    let products: Vec<_> = inputs.into_iter().zip(filters).map(multiply).collect();
    site.graph.concat(&products, 0)?.reshape_like(site)
}

/// The matrices of `x`, in the order that they have once it is broadcast to `batch`.
fn matrices<'g>(x: Expr<'g>, batch: &[i64], flips: bool) -> Option<Vec<Expr<'g>>> {
    let (own, &[rows, columns]) = x.sizes()?.split_last_chunk()?;
    let count = shape::product(own);
    let mut stack = x.reshape(&[1, count, rows, columns])?;
    if flips {
        stack = stack.transpose(&[0, 1, 3, 2])?;
    }
    let matrix = |at| stack.slice(1, at, 1)?.reshape(&stack.shape()?[2..]);
    let matrices = (0..count).map(matrix).collect::<Option<Vec<_>>>()?;
    let order = Tensor::from_vec(&shape::sizes(own).ok()?, (0..count).collect());
    let order = order.broadcast_to(&shape::sizes(batch).ok()?).ok()?;
    order.to_vec::<i64>().into_iter().map(|at| matrices.get(at as usize).copied()).collect()
}
