//! The quantized version of a spot's function.

use crate::casts::span;
use crate::spot::Spot;
use tfmill_ir::{Builder, Ir, Mapping, Name, Op, OpState, Position, QuantType, Type, require};
use tfmill_tf_quantize::grids;

/// How the names of quantized functions begin.
pub const PREFIX: &str = "quantized_";

/// The type that a layer computes in, and the one that it gives.
pub struct Integers {
    pub sums: QuantType,
    pub output: QuantType,
}

/// The type of a product's sums, if the scales of the weights follow its output channels.
pub fn sums_grid(
    ir: &Ir,
    spot: &Spot,
    input: &QuantType,
    weights: &QuantType,
) -> Option<QuantType> {
    let channels = match weights.axis() {
        Some(axis) => spot.channel_axes(ir).filter(|axes| axes.0 == axis)?.1,
        None => 0,
    };
    require!(input.axis().is_none());
    grids::for_sums(input, weights, channels)
}

/// The type of the sums, with its axis where the bias has its channels.
pub fn bias_grid(
    ir: &Ir,
    spot: &Spot,
    input: &QuantType,
    weights: &QuantType,
) -> Option<QuantType> {
    let sums = sums_grid(ir, spot, input, weights)?;
    let Some((channels, broadcast)) = sums.axis().zip(spot.bias?.broadcast) else {
        return Some(sums);
    };
    let targets = tfmill_hlo::attrs::ints(ir, broadcast, "broadcast_dimensions")?;
    let axis = targets.iter().position(|&target| target == channels as i64)?;
    Some(sums.with_grids(Some(axis), &sums.grids()))
}

/// A grid that reaches no further than from zero to `ceiling`, so that rounding to it clamps.
pub fn rectified(quant: &QuantType, ceiling: f64) -> Option<QuantType> {
    /// A scale times its steps may miss the end that it was made from.
    const SLACK: f64 = 1.0 + 1e-6;
    let (min, max) = span(quant)?;
    if min >= 0.0 && max <= ceiling * SLACK {
        return Some(quant.clone());
    }
    let steps = quant.range.1 as f64 - quant.range.0 as f64;
    let reach = max.min(ceiling).max(tfmill_ir::NARROWEST_RANGE);
    Some(quant.with_grids(None, &[(reach / steps, quant.range.0)]))
}

/// Adds a copy of `function` that takes `inputs`, and gives its name and the type of its result.
/// Without `integers` it still computes in float.
pub fn define(
    ir: &mut Ir,
    function: Op,
    inputs: &[Type],
    integers: Option<&Integers>,
) -> Option<(Name, Type)> {
    let old = ir.symbol_name(function)?;
    let name = format!("{PREFIX}{}", old.strip_prefix("composite_").unwrap_or(old));
    let name = ir.unique_symbol_name(function, &name);
    let copy = ir.clone_op(function, &mut Mapping::default());
    ir.set_attr(copy, "sym_name", name);
    ir.set_public(copy, false);
    ir.place(copy, Position::After(function));
    let (spot, end) = (Spot::filling(ir, copy)?, ir.function_return(copy)?);
    for (arg, &ty) in ir.function_args(copy).to_vec().into_iter().zip(inputs) {
        ir.set_type(arg, ty);
    }
    if let Some(Integers { sums, output }) = integers {
        let bias =
            spot.bias.into_iter().flat_map(|bias| bias.broadcast.into_iter().chain([bias.add]));
        let mut last = ir.result(spot.layer)?;
        for op in [spot.layer].into_iter().chain(bias) {
            last = ir.result(op)?;
            ir.set_type(last, ir.ty(last).with_element(sums.clone().ty()));
        }
        // The activation is left out: the output's grid ends where it does.
        if sums != output {
            let ty = ir.ty(last).with_element(output.clone().ty());
            let requantize = OpState::of("stablehlo.uniform_quantize", &[last]).result(ty);
            last = Builder::before(ir, end).emit(requantize);
        }
        ir.set_operands(end, &[last]);
        tfmill_rewrite::erase_dead_ops(ir, copy);
    }
    ir.sync_signature(copy);
    Some((name, ir.ty(*ir.returned(copy).first()?)))
}
