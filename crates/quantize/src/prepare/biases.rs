//! Biases, whose scale is that of the input times that of the weights.

use crate::constants::real_constant;
use crate::roles::{Layer, Role, is_real, role};
use crate::round_trip::{source_type, volatile_round_trip};
use tfmill_ir::{Builder, Grid, Ir, Op, QuantType, Tensor, Value, require};

pub fn quantize_all(ir: &mut Ir, function: Op) {
    for op in ir.descendants(function) {
        if let Some(Role::Layer(layer)) = role(ir, op) {
            quantize(ir, op, layer);
        }
    }
}

/// A layer's bias and the type that it must have.
pub fn wanted(ir: &Ir, op: Op) -> Option<(Value, QuantType)> {
    let Role::Layer(layer) = role(ir, op)? else { return None };
    let bias = ir.operand(op, layer.bias).filter(|&bias| is_real(ir, bias))?;
    let input = source_type(ir, ir.operand(op, layer.input)?)?;
    let weights = source_type(ir, ir.operand(op, layer.weights)?)?;
    let (inputs, channels) = (input.grids(), weights.grids());
    require!(!channels.is_empty() && (inputs.len() == 1 || inputs.len() == channels.len()));
    let product = |(channel, input): (&Grid, &Grid)| (channel.0 * input.0, 0);
    let grids: Vec<_> = channels.iter().zip(inputs.iter().cycle()).map(product).collect();
    let storage = QuantType::storage(true, if input.bits == 16 { 64 } else { 32 }, false);
    let axis = weights.axis().and(ir.rank(bias)?.checked_sub(1));
    Some((bias, storage.with_grids(axis, &grids)))
}

pub fn quantize(ir: &mut Ir, op: Op, layer: Layer) -> Option<()> {
    let (bias, quant) = wanted(ir, op)?;
    require!(source_type(ir, bias) != Some(&quant));
    let Some(numbers) = real_constant(ir, bias) else {
        let rounded = volatile_round_trip(&mut Builder::before(ir, op), bias, &quant);
        ir.set_operand(op, layer.bias, rounded);
        return Some(());
    };
    coarsen_weights(ir, op, layer, &numbers, &quant);
    let (_, quant) = wanted(ir, op)?;
    // Each layer has a copy of its own, since their scales differ.
    let definition = ir.defining_op(bias)?;
    let b = &mut Builder::before(ir, definition);
    let copy = b.constant_in("tfl", numbers);
    let rounded = volatile_round_trip(b, copy, &quant);
    ir.set_operand(op, layer.bias, rounded);
    Some(())
}

/// The most steps that a bias may have, for activations of this width. Half of the accumulator
/// stays free for the products. 16-bit kernels rescale 48 bits at most.
pub fn room(bits: u32) -> f64 {
    if bits == 16 { (1i64 << 46) as f64 } else { f64::from(i32::MAX / 2) }
}

/// Where a bias would overflow its accumulator, the weights are too small to matter, and give way.
fn coarsen_weights(
    ir: &mut Ir,
    op: Op,
    layer: Layer,
    bias: &Tensor,
    quant: &QuantType,
) -> Option<()> {
    let room = room(if quant.bits == 64 { 16 } else { 8 });
    let ends = bias.extremes(quant.axis()).ok()?;
    let finest: Vec<f64> = ends.iter().map(|&(min, max)| f64::from(max.max(-min)) / room).collect();
    require!(finest.iter().zip(quant.grids()).any(|(&finest, grid)| finest > grid.0));
    let inputs = source_type(ir, ir.operand(op, layer.input)?)?.grids();
    let weights = ir.operand(op, layer.weights)?;
    let (numbers, fine) = (real_constant(ir, weights)?, source_type(ir, weights)?);
    let least = finest.iter().zip(inputs.iter().cycle()).map(|(finest, input)| finest / input.0);
    let coarsen = |((scale, zero), least): (Grid, f64)| (scale.max(least), zero);
    let grids: Vec<_> = fine.grids().into_iter().zip(least).map(coarsen).collect();
    let b = &mut ir.builder_after(weights);
    let copy = b.constant_in("tfl", numbers);
    let rounded = volatile_round_trip(b, copy, &fine.with_grids(fine.axis(), &grids));
    ir.set_operand(op, layer.weights, rounded);
    Some(())
}
