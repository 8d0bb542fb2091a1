//! The quantized types of activations, weights and biases.

use tfmill_ir::{Ir, NARROWEST_RANGE, Op, QuantType, Tensor, require};

pub fn is_signed_byte(quant: &&QuantType) -> bool {
    quant.signed && quant.bits == 8 && !quant.grids().is_empty()
}

/// Bytes that span a range, and zero.
pub fn for_range(min: f64, max: f64) -> Option<QuantType> {
    require!(min.is_finite() && max.is_finite());
    let storage = QuantType::storage(true, 8, false);
    Some(storage.with_grids(None, &[storage.grid_for(min.min(0.0), max.max(0.0))]))
}

/// The type that a range, or a cast, gives to its operand.
pub fn stated_by(ir: &Ir, op: Op) -> Option<QuantType> {
    if ir.is(op, "quantization.qcast") {
        return ir.result_type(op)?.quant().filter(is_signed_byte).cloned();
    }
    let ends = ir.get::<Tensor>(op, "layerStats").filter(|_| ir.is(op, "quantization.stats"))?;
    let [min, max] = ends.to_f64s()?.try_into().ok()?;
    for_range(min, max)
}

/// Symmetric bytes, with a scale for each position of `axis` or else just one.
pub fn for_weights(weights: &Tensor, axis: Option<usize>) -> Option<QuantType> {
    symmetric(weights, axis, NARROWEST_RANGE)
}

/// The same for a layer whose bias stays in float, and so needs no room among the sums.
pub fn for_weights_alone(weights: &Tensor, axis: Option<usize>) -> Option<QuantType> {
    symmetric(weights, axis, NARROWEST_RANGE / 2.0)
}

fn symmetric(weights: &Tensor, axis: Option<usize>, least_reach: f64) -> Option<QuantType> {
    let grid = |(min, max): (f32, f32)| {
        let reach = f64::from(max.max(-min)).max(least_reach);
        reach.is_finite().then_some((reach / 127.0, 0))
    };
    let grids: Vec<_> =
        weights.extremes(axis).ok()?.into_iter().map(grid).collect::<Option<_>>()?;
    (!grids.is_empty()).then(|| QuantType::storage(true, 8, true).with_grids(axis, &grids))
}

/// The type of a layer's sums and of its bias. `axis` is where their channels are.
pub fn for_sums(input: &QuantType, weights: &QuantType, axis: usize) -> Option<QuantType> {
    let input_scale = input.grids().first()?.0;
    let grids: Vec<_> = weights.grids().iter().map(|it| (it.0 * input_scale, 0)).collect();
    Some(QuantType::storage(true, 32, false).with_grids(weights.axis().map(|_| axis), &grids))
}

/// A bias that would overflow the sums has no integers, and keeps its layer in float.
pub fn bias_integers(bias: &Tensor, sums: &QuantType) -> Option<Tensor> {
    let integers = sums.quantize(bias)?;
    integers.to_i64s()?.iter().all(|it| it.abs() < 1 << 30).then_some(integers)
}
