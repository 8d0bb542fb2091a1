//! A last layer whose channels have units of their own, such as a price beside a rate.
//!
//! No one grid serves its result, not even of 16 bits. But the layer can stay in integers if it
//! gives each channel between -1 and 1, and two float ops then restore the units.

use crate::keep_float::spare;
use crate::ranges::Range;
use crate::roles::Role;
use crate::units::Units;
use tfmill_ir::{Builder, Ir, Op, QuantType, Tensor, require};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::{ACTIVATION, Activation};

/// For 8 bits and for 16. Inputs beyond the samples need room, which 16 bits have plenty of.
pub const RANGES: [Range; 2] = [(-1.25, 1.25), (-4.0, 4.0)];

/// Whether [`even_out`] applies.
pub fn can_even_out(ir: &Ir, op: Op) -> bool {
    let is_constant =
        |index| ir.operand(op, index).is_some_and(|it| ir.constant_attr(it).is_some());
    Role::of(ir, op)
        .and_then(Role::layer)
        .is_some_and(|it| is_constant(it.weights) && is_constant(it.bias))
        && ir.get(op, ACTIVATION) == Some(Activation::None)
}

/// The type in which weights have the same codes after [`even_out`] as they had in `quant`.
pub fn evened_type(quant: &QuantType, channels: &[Range]) -> QuantType {
    let halves = Units::of(channels).halves.to_vec::<f32>();
    let grids = quant.grids().into_iter().zip(halves).map(|(it, half)| (it.0 / f64::from(half), 0));
    quant.with_grids(quant.axis(), &grids.collect::<Vec<_>>())
}

/// `channels` has the range of each. Gives the two new ops, of which the second makes what the layer
/// made.
pub fn even_out(ir: &mut Ir, op: Op, channels: &[Range]) -> Option<[Op; 2]> {
    let (layer, result) = (Role::of(ir, op)?.layer()?, ir.result(op)?);
    let weights = ir.const_tensor(ir.operand(op, layer.weights)?)?;
    require!(weights.shape().get(layer.axis) == Some(&channels.len()));
    let units = Units::of(channels);
    let mut sizes = vec![1; weights.rank()];
    sizes[layer.axis] = channels.len();
    let weights = weights.zip(BinaryOp::Div, &units.halves.reshape(&sizes).ok()?).ok()?;
    let bias = ir.const_tensor(ir.operand(op, layer.bias)?).unwrap_or(Tensor::scalar(0f32));
    let bias = units.remove(&bias)?;
    for (index, numbers) in [(layer.weights, weights), (layer.bias, bias)] {
        let constant = Builder::before(ir, op).constant(numbers);
        ir.set_operand(op, index, constant);
    }
    let ops = units.restore(ir, result)?;
    ops.into_iter().for_each(|op| spare(ir, op));
    Some(ops)
}
