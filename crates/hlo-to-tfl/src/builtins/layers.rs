//! Convolutions and products on bytes.
//!
//! A layer gives bytes by itself, or 32-bit sums to which a bias is added before they are quantized
//! again. Either is one builtin. A layer on floats has only its weights dequantized.

use crate::codes::Codes;
use crate::grids::{
    agree, dequantize, fills_storage, is_activation, native, product_scales, scales,
};
use crate::window;
use tfmill_hlo::attrs::ints;
use tfmill_hlo::dimensions::{Convolution, Dot, inverse, pick};
use tfmill_hlo::window::{Axis, of_convolution};
use tfmill_ir::{DType, Ir, Op, QuantType, Scalar, Tensor, Type, Value, require};
use tfmill_rewrite::{Rewriter, Rule, either_order, rules};
use tfmill_tfl::{
    Activation, BatchMatMul, Const, Conv2d, DepthwiseConv2d, FullyConnected, Padding, WeightsFormat,
};

pub(super) static RULES: &[Rule] = rules![
    "stablehlo.uniform_quantize" => requantized_layer,
    "stablehlo.convolution" | "stablehlo.dot_general" => layer_on_bytes,
    "stablehlo.convolution" | "stablehlo.dot_general" => layer_on_floats,
];

const CONVOLUTION: &str = "stablehlo.convolution";
const PRODUCT: &str = "stablehlo.dot_general";
const NHWC: [i64; 4] = [0, 1, 2, 3];
/// The orders in which builtins take an HWIO kernel.
const OHWI: [i64; 4] = [3, 0, 1, 2];
const IHWO: [i64; 4] = [2, 0, 1, 3];

/// A layer, and what is added to its sums.
#[derive(Clone, Copy)]
struct Layer {
    op: Op,
    bias: Option<Value>,
}

fn layer_on_bytes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    builtin(rw, Layer { op, bias: None })
}

fn requantized_layer(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [total] = rw.inputs(op)?;
    let layer = |sums: Value, bias| {
        let op = rw.defined_by(sums, CONVOLUTION).or(rw.defined_by(sums, PRODUCT))?;
        rw.has_one_use(sums).then_some(Layer { op, bias })
    };
    let layer = match rw.defined_by(total, "stablehlo.add").and_then(|add| rw.inputs(add)) {
        Some([a, b]) => either_order(a, b, |sums, bias| layer(sums, Some(bias))),
        None => layer(total, None),
    }?;
    let [input, weights] = rw.inputs(layer.op)?;
    let products = product_scales(rw.ty(input).quant()?, rw.ty(weights).quant()?)?;
    let [step] = scales(rw.root_type().quant()?)[..] else { return None };
    let is_kept = |ty: Type| ty.quant().is_some_and(|sums| holds_sums(sums, &products, step));
    require!(rw.has_one_use(total) && is_kept(rw.ty(total)) && is_kept(rw.result_type(layer.op)?));
    builtin(rw, layer)
}

/// Whether a type holds a layer's sums exactly, or at least in finer steps than its result has,
/// without cutting off any of that result's range.
fn holds_sums(sums: &QuantType, products: &[f64], step: f64) -> bool {
    const FINEST: f64 = (1 << 20) as f64;
    let is_fine = |scale: &f64| (step / FINEST..=step).contains(scale);
    let is_centered = sums.grids().iter().all(|grid| grid.1.unsigned_abs() < 1 << 16);
    let is_wide = sums.signed && sums.bits == 32 && fills_storage(sums);
    is_wide && is_centered && (agree(&scales(sums), products) || scales(sums).iter().all(is_fine))
}

fn builtin(rw: &mut Rewriter, layer: Layer) -> Option<Value> {
    let ([input, weights], ty) = (rw.inputs(layer.op)?, rw.root_type());
    require!(is_activation(rw.ty(input)) && is_activation(ty) && fills_storage(ty.quant()?));
    require!(native(rw.ty(weights)).is_some_and(|it| it.signed && it.bits == 8));
    match rw.is(layer.op, CONVOLUTION) {
        true => convolution(rw, layer),
        false => dense(rw, layer).or_else(|| batched(rw, layer)),
    }
}

/// The weights in this order of axes and the bias, if the channels of both lie where kernels want.
fn parameters(rw: &mut Rewriter, layer: Layer, order: &[i64], axis: usize) -> Option<[Value; 2]> {
    let [input, weights] = rw.inputs(layer.op)?;
    let weights = Codes::arranged(rw, weights, order)?;
    require!(weights.quant.is_symmetric() && weights.quant.axis().is_none_or(|own| own == axis));
    let products = product_scales(rw.ty(input).quant()?, &weights.quant)?;
    let channels = weights.integers.shape()[axis];
    let integers = match layer.bias {
        Some(bias) => bias_codes(rw, bias, &products, channels)?,
        None => Tensor::splat(DType::I32, &[channels], Scalar::Int(0)).ok()?,
    };
    let grids: Vec<_> = products.iter().map(|&scale| (scale, 0)).collect();
    let quant =
        QuantType::storage(true, 32, false).with_grids(weights.quant.axis().and(Some(0)), &grids);
    Some([weights.emit(rw), Codes { integers, quant }.emit(rw)])
}

/// One integer for each channel, if `bias` is a constant in steps of the products that varies only
/// along the last axis.
fn bias_codes(ir: &Ir, bias: Value, products: &[f64], channels: usize) -> Option<Tensor> {
    let spread = ir.defined_by(bias, "stablehlo.broadcast_in_dim");
    let codes = Codes::of(ir, spread.map_or(Some(bias), |op| ir.operand(op, 0))?)?;
    if let Some(op) = spread {
        require!(*ints(ir, op, "broadcast_dimensions")?.last()? == ir.rank(bias)? as i64 - 1);
    }
    let Codes { integers, quant } = codes;
    require!(integers.len() == channels && integers.shape().last() == Some(&channels));
    require!(quant.signed && quant.bits == 32 && quant.is_symmetric());
    require!(agree(&scales(&quant), products));
    integers.reshape(&[channels]).ok()?.cast(DType::I32).ok()
}

/// The order in which a builtin takes the kernel of a convolution over two axes, from HWIO.
fn kernel_order(ir: &Ir, op: Op) -> Option<[i64; 4]> {
    let layout = Convolution::of(ir, op).filter(|layout| layout.kernel.len() == 4)?;
    let is_single = ir.ty(ir.operand(op, 1)?).dim(layout.kernel[2])? == 1;
    Some(if is_single && ir.get::<i64>(op, "feature_group_count")? > 1 { IHWO } else { OHWI })
}

fn convolution(rw: &mut Rewriter, layer: Layer) -> Option<Value> {
    let (op, ty) = (layer.op, rw.root_type());
    let (layout, order) = (Convolution::of(rw, op)?, kernel_order(rw, op)?);
    let axes: [Axis; 2] = of_convolution(rw, op)?.try_into().ok()?;
    let groups: i64 = rw.get(op, "feature_group_count")?;
    require!(layout.input == NHWC && layout.output == NHWC && (groups == 1 || order == IHWO));
    require!(
        rw.get(op, "batch_group_count") == Some(1) && axes.iter().all(|it| it.base_dilation == 1)
    );
    require!(!ints(rw, op, "window_reversal").unwrap_or_default().contains(&1));
    let channel_axis = if order == IHWO { 3 } else { 0 };
    let [filter, bias] = parameters(rw, layer, &pick(&layout.kernel, &order)?, channel_axis)?;
    let (image, bias) = (rw.operand(op, 0)?, Some(bias));
    let (input, padding) = match window::keyword(&axes, rw.shape(image)?.get(1..)?) {
        Some(padding) => (image, padding),
        None => {
            let constant =
                |b: &mut Rewriter, amounts: Tensor| b.emit(Const { value: amounts.into() });
            (window::padded(rw, image, &axes, constant)?, Padding::Valid)
        }
    };
    let [stride_h, stride_w] = axes.map(|axis| axis.stride as i32);
    let [dilation_h_factor, dilation_w_factor] = axes.map(|axis| axis.dilation as i32);
    let fused_activation_function = Activation::None;
    macro_rules! conv {
        ($view:ident { $($rest:tt)* }) => {
            $view {
                input, filter, bias, padding, stride_h, stride_w, dilation_h_factor,
                dilation_w_factor, fused_activation_function, $($rest)*
            }
        };
    }
    if order == OHWI {
        return Some(rw.emit_as(ty, conv!(Conv2d {})));
    }
    let depth_multiplier = i32::try_from(rw.ty(filter).dim(3)? / groups).ok()?;
    Some(rw.emit_as(ty, conv!(DepthwiseConv2d { depth_multiplier })))
}

/// A product of the last axis with a constant matrix.
fn dense(rw: &mut Rewriter, layer: Layer) -> Option<Value> {
    let (dot, input) = (Dot::of(rw, layer.op)?, rw.operand(layer.op, 0)?);
    let (rank, &[summed]) = (rw.rank(input)?, &dot.rhs_contracting_dimensions[..]) else {
        return None;
    };
    require!(dot.lhs_batching_dimensions.is_empty());
    require!(rank >= 2 && dot.lhs_contracting_dimensions == [rank as i64 - 1]);
    let [filter, bias] = parameters(rw, layer, &[1 - summed, summed], 0)?;
    let dense = FullyConnected {
        input,
        filter,
        bias: Some(bias),
        fused_activation_function: Activation::None,
        weights_format: WeightsFormat::Default,
        keep_num_dims: rank > 2,
        asymmetric_quantize_inputs: None,
    };
    Some(rw.emit_as(rw.root_type(), dense))
}

/// A product of two stacks of matrices, either of which may be transposed.
fn batched(rw: &mut Rewriter, layer: Layer) -> Option<Value> {
    const MOST_AXES: usize = 5;
    let (dot, [x, y]) = (Dot::of(rw, layer.op)?, rw.inputs(layer.op)?);
    let rank = rw.rank(x).filter(|rank| (3..=MOST_AXES).contains(rank))?;
    let rows = rank as i64 - 2;
    let is_stacked = |batch: &[i64]| batch.iter().copied().eq(0..rows);
    require!(is_stacked(&dot.lhs_batching_dimensions) && is_stacked(&dot.rhs_batching_dimensions));
    require!(layer.bias.is_none() && is_activation(rw.ty(y)) && rw.rank(y)? == rank);
    let (&[left], &[right]) =
        (&dot.lhs_contracting_dimensions[..], &dot.rhs_contracting_dimensions[..])
    else {
        return None;
    };
    let (adj_x, adj_y) = (left == rows, right != rows);
    Some(rw.emit_as(
        rw.root_type(),
        BatchMatMul { x, y, adj_x, adj_y, asymmetric_quantize_inputs: None },
    ))
}

/// A constant kernel is stored as the builtin will want it, since no transpose folds into floats
/// that are made as the model runs.
fn layer_on_floats(rw: &mut Rewriter, op: Op) -> Option<()> {
    let [input, mut weights] = rw.inputs(op)?;
    require!(rw.element(input) == Type::F32 && rw.root_type().element() == Type::F32);
    native(rw.ty(weights))?;
    if let Some((layout, order)) = Convolution::of(rw, op).zip(kernel_order(rw, op))
        && let Some(kernel) = Codes::arranged(rw, weights, &pick(&layout.kernel, &order)?)
    {
        weights = kernel.stored_as(kernel.quant.clone())?.emit(rw);
        let layout = Convolution { kernel: inverse(&order), ..layout };
        rw.set_attr(op, Convolution::ATTR, layout.attr("stablehlo"));
    }
    let real = dequantize(rw, weights);
    rw.set_operand(op, 1, real);
    Some(())
}
