//! Fusing what follows a layer into it.

use tfmill_ir::{Grid, Op, OpState, Tensor, Traits, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, either_order, rules};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::*;

use super::bounds;
use super::clamps::{clamp_before_moving, fuse_activation};
use super::layer::{Layer, along};
use crate::matching::*;

pub static RULES: &[Rule] = rules![
    Add | Sub => fuse_offset,
    Mul | Div => fuse_scale,
    Relu | Relu6 | ReluN1To1 | Minimum => fuse_activation,
    Relu | Relu6 | ReluN1To1 => clamp_before_moving,
    Add | Sub | Mul | Div => compute_before_reshaping,
];

/// Finds the operands of `op` in an order that `matcher` takes, swapping them only if it may.
fn operands<T>(
    rw: &Rewriter,
    op: Op,
    mut matcher: impl FnMut(Value, Value) -> Option<T>,
) -> Option<T> {
    let [lhs, rhs] = rw.inputs(op)?;
    if rw.has(op, Traits::COMMUTATIVE) {
        either_order(lhs, rhs, matcher)
    } else {
        matcher(lhs, rhs)
    }
}

fn layer_and_vector(rw: &Rewriter, op: Op) -> Option<(Layer, Tensor)> {
    operands(rw, op, |result, constant| {
        let layer = Layer::open_to_fusion(rw, result)?;
        require!(is_linear(rw, op) || Property::Activates.holds(rw, layer.op));
        Some((layer, layer.per_channel(rw, constant)?))
    })
}

/// The layer with other operands, and with the activation of the op that it absorbs.
fn absorb(rw: &mut Rewriter, layer: Layer, changes: &[(usize, Value)]) -> Value {
    let state: OpState =
        with_operands(rw, layer.op, changes).attr(ACTIVATION, activation(rw, rw.root()));
    rw.emit_as(rw.root_type(), state)
}

/// layer(x, w, b) + k  =>  layer(x, w, b + k)
fn fuse_offset(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (layer, offset) = layer_and_vector(rw, op)?;
    let combine = if rw.is(op, Add::NAME) { BinaryOp::Add } else { BinaryOp::Sub };
    let bias = rw.constant(
        layer.constant_bias(rw).filter(bounds::takes_offset)?.zip(combine, &offset).ok()?,
    );
    Some(absorb(rw, layer, &[(layer.at.bias, bias)]))
}

/// layer(x, w, b) * k  =>  layer(x, w * k, b * k). The product is lazy: no weight is read.
fn fuse_scale(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (layer, scale) = layer_and_vector(rw, op)?;
    let combine = if rw.is(op, Mul::NAME) { BinaryOp::Mul } else { BinaryOp::Div };
    require!(bounds::scales_output(combine, &scale));
    let bias = layer.constant_bias(rw)?;
    let filter = match layer.changeable_filter(rw) {
        Some(filter) => {
            rw.constant(filter.zip(combine, &along(&scale, &filter, layer.at.axis)?).ok()?)
        }
        None if combine == BinaryOp::Mul => scale_trained_filter(rw, layer, &scale)?,
        None => return None,
    };
    let mut changes = vec![(layer.at.weights, filter)];
    if let Some(own) = layer.bias_operand(rw) {
        let scaled = bias.zip(combine, &scale).ok()?;
        let kept = rw.ty(own).static_shape().and_then(|sizes| scaled.broadcast_to(&sizes).ok());
        changes.push((layer.at.bias, rw.constant(kept.unwrap_or(scaled))));
    }
    Some(absorb(rw, layer, &changes))
}

/// dequantize(quantize(w)) * k  =>  dequantize(quantize(w * k)), on scales that are k times as large.
fn scale_trained_filter(rw: &mut Rewriter, layer: Layer, factors: &Tensor) -> Option<Value> {
    let dequantize: Dequantize = rw.single_use_def(rw.operand(layer.op, layer.at.weights)?)?;
    let (source, ty) = (fusable(rw, dequantize.input)?, rw.ty(dequantize.input));
    let (trained, axis) = (ty.quant()?, layer.at.axis);
    require!(trained.axis().is_none_or(|own| own == axis));
    // A negative factor mirrors the grid, and a factor of zero leaves zeros on any.
    let scaled = |((scale, zero_point), factor): (Grid, f64)| match factor {
        ..0.0 => (-scale * factor, trained.range.0 + trained.range.1 - zero_point),
        0.0 => (scale, zero_point),
        _ => (scale * factor, zero_point),
    };
    let grids: Vec<_> =
        trained.grids().into_iter().cycle().zip(factors.to_f64s()?).map(scaled).collect();
    require!(!grids.is_empty() && grids.iter().all(|grid| (grid.0 as f32).is_normal()));
    let is_uniform = trained.axis().is_none() && grids.iter().all(|grid| *grid == grids[0]);
    let quant = trained.with_grids(Some(axis).filter(|_| !is_uniform), &grids);
    let qtype = ty.with_element(quant.clone().ty());
    let times = |filter: Tensor| filter.zip(BinaryOp::Mul, &along(factors, &filter, axis)?).ok();
    let input = if let Some(Quantize { input, .. }) = rw.view(source) {
        let input = rw.constant(times(float_constant(rw, input)?)?);
        rw.emit_as(qtype, Quantize { input, qtype })
    } else {
        let filter = trained.dequantize(rw.view::<QConst>(source)?.value.as_tensor()?)?;
        build::quantized(rw, quant.quantize(&times(filter)?)?, qtype.element())
    };
    Some(rw.emit(Dequantize { input }))
}

/// reshape(layer(x)) + k  =>  reshape(layer(x) + k), if k then has one number for each channel.
fn compute_before_reshaping(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (reshape, result, vector) = operands(rw, op, |value, constant| {
        require!(has_root_type(rw, value));
        let (result, constant) = (reshaped(rw, value)?, float_constant(rw, constant)?);
        let (layer, sizes) = (Layer::open_to_fusion(rw, result)?, rw.ty(value).shape()?);
        // The trailing axes that the channels were spread over.
        let spread = |count: &usize| {
            tfmill_kernels::shape::product(&sizes[sizes.len() - count..]) == layer.channels as i64
        };
        let vector = match (1..=sizes.len()).find(spread) {
            Some(count) => {
                let trailing = sizes[sizes.len() - count..].iter().map(|&size| size as usize);
                let leading = std::iter::repeat_n(1, constant.rank().saturating_sub(count));
                let spread =
                    constant.broadcast_to(&leading.chain(trailing).collect::<Vec<_>>()).ok()?;
                spread.reshape(&[layer.channels]).ok()?
            }
            None => constant.reshape(&[]).ok()?,
        };
        Some((fusable(rw, value)?, result, vector))
    })?;
    let vector = rw.constant(vector);
    let computed = rw.emit_as(rw.ty(result), with_operands(rw, op, &[(0, result), (1, vector)]));
    Some(rw.emit_as(rw.root_type(), with_operands(rw, reshape, &[(0, computed)])))
}
