//! The ranges and types that a function comes with, from calibration or from training.

use super::Scheme;
use crate::constants::stored;
use crate::roles::{Role, is_real, real_operands, real_results, role};
use crate::round_trip::{dequantize, grid_for, retype, source, volatile_round_trip};
use rustc_hash::FxHashSet;
use tfmill_ir::{
    Builder, Ir, NARROWEST_RANGE, Op, Position, QuantType, Tensor, Value, View, require,
};
use tfmill_rewrite::{Greedy, Pass};
use tfmill_tfl::{self as tfl, build};

pub static ADOPT_TRAINED_TYPES: Pass = Pass::on_functions(
    "tfl-adopt-trained-types",
    "Makes the types that a model was trained with signed, as the kernels take them",
    |ir, function, _| {
        Greedy::canonical(&[]).run(ir, function)?;
        for op in ir.descendants(function) {
            if matches!(ir.name(op), tfl::Quantize::NAME | tfl::QConst::NAME) {
                make_signed(ir, op);
            }
        }
        Ok(())
    },
);

pub const STATS: &str = "quantfork.stats";

/// Leaves each such value with one round trip, in the scheme's storage, that all its users take.
pub fn adopt(ir: &mut Ir, function: Op, scheme: &Scheme) {
    if scheme.post_training {
        drop_overruled_ranges(ir, function);
    }
    for op in ir.descendants(function) {
        match ir.name(op) {
            STATS => drop(range_to_type(ir, op, scheme)),
            tfl::Quantize::NAME | tfl::QConst::NAME if scheme.activations.signed => {
                make_signed(ir, op);
            }
            _ if scheme.post_training => drop(release_unfit_weights(ir, op)),
            _ => {}
        }
    }
    share_all(ir, function);
}

pub fn share_all(ir: &mut Ir, function: Op) {
    for op in ir.find_all(function, tfl::Quantize::NAME) {
        share(ir, op);
    }
}

fn drop_overruled_ranges(ir: &mut Ir, function: Op) {
    let mut settled = FxHashSet::default();
    for op in ir.descendants(function) {
        let operands = real_operands(ir, op);
        let is_settled = |value| settled.contains(&value) || source(ir, value).is_some();
        let follows = match (role(ir, op), &operands[..]) {
            (None, &[(_, input)]) if ir.is(op, STATS) => {
                if is_settled(input) {
                    ir.replace(op, &[input]);
                    continue;
                }
                true
            }
            (Some(Role::Fixed(_)), _) => true,
            (Some(role), &[(_, input)]) => role.keeps_grid() && is_settled(input),
            _ => false,
        };
        settled.extend(real_results(ir, op).into_iter().filter(|_| follows));
    }
}

fn range_to_type(ir: &mut Ir, op: Op, scheme: &Scheme) -> Option<()> {
    let per_axis = ir.get::<Tensor>(op, "axisStats").zip(ir.get(op, "axis"));
    let (ends, axis) = match per_axis {
        Some((ends, axis)) => (ends, Some(axis)),
        None => (ir.get(op, "layerStats")?, None),
    };
    let grid = |&[min, max]: &[f64; 2]| {
        let (min, max) = (min.min(0.0), max.max(0.0));
        let margin = if max - min < NARROWEST_RANGE { NARROWEST_RANGE } else { 0.0 };
        let (scale, zero_point) =
            grid_for(&scheme.activations, min - margin, max + margin, scheme.is_symmetric());
        if !scheme.single_precision {
            return (scale, zero_point);
        }
        // The rounded scale may put zero nearer to another step.
        let (scale, (low, high)) = (f64::from(scale as f32), scheme.activations.range);
        let nearest = ((low as f64 - (min - margin) / scale).round() as i64).clamp(low, high);
        (scale, if scheme.is_symmetric() { 0 } else { nearest })
    };
    let grids: Vec<_> = ends.to_f64s()?.as_chunks().0.iter().map(grid).collect();
    let (input, quant) = (ir.operand(op, 0)?, scheme.activations.with_grids(axis, &grids));
    let rounded = volatile_round_trip(&mut Builder::before(ir, op), input, &quant);
    ir.replace(op, &[rounded]);
    Some(())
}

/// Shifts unsigned bytes down by 128, where only `tfl.dequantize` sees them.
fn make_signed(ir: &mut Ir, op: Op) -> Option<()> {
    let result = ir.result(op)?;
    let unsigned = ir.ty(result).quant().filter(|quant| !quant.signed && quant.bits == 8)?;
    require!(ir.users(result).all(|user| ir.is(user, tfl::Dequantize::NAME)));
    let signed = unsigned.with_sign(true);
    match stored(ir, result) {
        Some((integers, _)) => {
            let shifted = signed.quantize(&unsigned.dequantize(&integers)?)?;
            let constant = build::quantized(&mut Builder::before(ir, op), shifted, signed.ty());
            ir.replace(op, &[constant]);
        }
        None => retype(ir, op, signed),
    }
    Some(())
}

/// Weights that were trained on a grid which the kernel does not take are quantized afresh.
fn release_unfit_weights(ir: &mut Ir, op: Op) -> Option<()> {
    let Role::Layer(layer) = role(ir, op)? else { return None };
    let (integers, quant) = stored(ir, source(ir, ir.operand(op, layer.weights)?)?)?;
    require!(quant.signed && !fits_layer(quant, layer.axis));
    let weights = Builder::before(ir, op).constant(quant.dequantize(&integers)?);
    ir.set_operand(op, layer.weights, weights);
    Some(())
}

fn fits_layer(weights: &QuantType, axis: usize) -> bool {
    weights.is_symmetric() && weights.axis().is_none_or(|own| own == axis)
}

/// Gives the other users of a quantized activation its rounded value too.
fn share(ir: &mut Ir, op: Op) -> Option<()> {
    let (input, result): (Value, Value) = (ir.operand(op, 0)?, ir.result(op)?);
    require!(is_real(ir, input) && !ir.has_one_use(input) && source(ir, input).is_none());
    require!(ir.constant_attr(input).is_none() && ir.defining_block(input) == ir.block(op));
    ir.builder_after(input).insert(op);
    let existing = ir.users(result).find(|&user| ir.is(user, tfl::Dequantize::NAME));
    existing.into_iter().for_each(|user| ir.place(user, Position::After(op)));
    let rounded = existing.and_then(|user| ir.result(user));
    let rounded = rounded.unwrap_or_else(|| dequantize(&mut ir.builder_after(result), result));
    ir.replace_uses_if(input, rounded, |_, used| used.op != op);
    Some(())
}
