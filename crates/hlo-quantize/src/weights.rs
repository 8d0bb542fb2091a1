//! The grids of a layer's weights and bias.

use crate::call::{Call, Product};
use crate::casts::{self, real_constant};
use crate::function::bias_grid;
use crate::method::{Method, Scales};
use tfmill_hlo::dimensions::Dot;
use tfmill_ir::{Builder, Ir, Op, QuantType, Result, Tensor, require};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf_quantize::grids;

options! {
    pub struct WeightOptions {
        /// Give weights a scale for each output channel
        enable_per_channel_quantized_weight: bool = true,
    }
}

pub static INSERT_WEIGHT_GRIDS: Pass<WeightOptions> = Pass::on_functions(
    "tf-stablehlo-insert-weight-param",
    "Rounds to bytes the weights of the spots whose method is weight_only_ptq",
    round_all,
);

const WEIGHTS: usize = 1;
const BIAS: usize = 2;

fn round_all(ir: &mut Ir, function: Op, run: &mut Run<WeightOptions>) -> Result {
    let mut calls = Vec::new();
    for op in ir.descendants(function) {
        calls.extend(Call::of(ir, op)?.filter(|call| matches!(call.method, Method::WeightOnly(_))));
    }
    // Weights that something else needs in float would be stored twice.
    let ops: Vec<Op> = calls.iter().map(|call| call.op).collect();
    calls.retain(|call| {
        let weights = ir.operand(call.op, WEIGHTS);
        weights.is_some_and(|weights| ir.users(weights).all(|user| ops.contains(&user)))
    });
    for call in calls {
        round(ir, &call, run.options.enable_per_channel_quantized_weight);
    }
    Ok(())
}

fn round(ir: &mut Ir, call: &Call, per_channel: bool) -> Option<()> {
    call.product(ir)?;
    let value = ir.operand(call.op, WEIGHTS)?;
    let weights = real_constant(ir, value)?;
    let axis = match call.method {
        Method::WeightOnly(Scales::PerChannel) => call.channel_axis(ir),
        Method::WeightOnly(Scales::Along(axis)) => Some(axis),
        _ => None,
    };
    let quant =
        grids::for_weights(&weights, axis.filter(|&it| per_channel && it < weights.rank()))?;
    let rounded = casts::impose(&mut Builder::before(ir, call.op), value, &quant);
    ir.set_operand(call.op, WEIGHTS, rounded);
    Some(())
}

/// Offers grids for the weights and the bias of a product that is to compute in integers.
pub fn offer_grids(ir: &mut Ir, call: &Call, scales: Scales, per_channel: bool) -> Option<()> {
    let value = ir.operand(call.op, WEIGHTS)?;
    let axis = channel_axis(ir, call, scales).filter(|_| per_channel);
    let with_bias = |axis| {
        let weights = weight_grid(ir, call, scales, axis)?;
        let Some(spot) = call.spot.as_ref().filter(|spot| spot.bias.is_some()) else {
            return Some((weights, None));
        };
        let input = casts::grid_of(ir, ir.operand(call.op, 0)?)?;
        let bias = bias_grid(ir, spot, input, &weights)?;
        grids::bias_integers(&real_constant(ir, ir.operand(call.op, BIAS)?)?, &bias)?;
        Some((weights, Some(bias)))
    };
    // The scale of a channel with tiny weights may be too fine for its bias.
    let (weights, bias) = axis.and_then(|_| with_bias(axis)).or_else(|| with_bias(None))?;
    if let Some(bias) = bias {
        casts::offer_operand(ir, call.op, BIAS, &bias);
    }
    if ir.const_tensor(value).is_none() {
        return casts::offer_operand(ir, call.op, WEIGHTS, &weights);
    }
    let next = ir.next(ir.defining_op(value)?)?;
    let offered = casts::offer(&mut Builder::before(ir, next), value, &weights);
    ir.set_operand(call.op, WEIGHTS, offered);
    Some(())
}

/// Unless its method says more, only a plain `dot_general` gets a scale for each channel.
fn channel_axis(ir: &Ir, call: &Call, scales: Scales) -> Option<usize> {
    match (scales, &call.spot) {
        (Scales::Along(axis), None) => Some(axis),
        (Scales::Along(axis), _) => call.channel_axis(ir).filter(|&own| own == axis),
        (Scales::PerChannel, _) => call.channel_axis(ir),
        (Scales::Unstated, spot) => {
            require!(Dot::of(ir, spot.as_ref()?.layer)?.rhs_batching_dimensions.is_empty());
            call.channel_axis(ir)
        }
    }
}

fn weight_grid(ir: &Ir, call: &Call, scales: Scales, axis: Option<usize>) -> Option<QuantType> {
    let value = ir.operand(call.op, WEIGHTS)?;
    let Some(weights) = real_constant(ir, value) else {
        let given = casts::grid_of(ir, value)?;
        if given.is_symmetric() {
            return Some(given.clone());
        }
        // StableHLO wants no zero point on the right of a product.
        let (min, max) = casts::span(given).filter(|_| given.axis().is_none())?;
        return grids::for_weights(&Tensor::scalar(max.max(-min) as f32), None);
    };
    require!(axis.is_none_or(|axis| axis < weights.rank()));
    let quant = grids::for_weights(&weights, axis)?;
    let is_narrow = scales != Scales::Unstated || call.product(ir) == Some(Product::Dot);
    let range = if is_narrow { quant.range } else { QuantType::full_range(true, 8) };
    Some(QuantType { range, ..quant })
}
