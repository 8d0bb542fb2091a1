//! `tfl-prepare-quantize-dynamic-range`: quantizes weights alone, which takes no calibration.

pub mod blocks;
mod clipping;
pub mod hazards;
mod stacks;
pub mod tables;

pub use stacks::{QUANTIZE_STACKS, is_stack_slice};

use crate::keep_float::is_kept;
use crate::per_tensor::is_per_tensor;
use crate::prepare::STATS;
use crate::roles::real_operands;
use crate::round_trip::{dequantize, grid_for, quantize};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tfmill_ir::{
    Attr, DType, Ir, Op, QuantType, Result, Tensor, Traits, Value, View, ensure, require,
};
use tfmill_rewrite::{Greedy, Pass, Run, options};
use tfmill_tfl::stored::is_bloated;
use tfmill_tfl::{self as tfl, IntegerWeights, Layer, Spec, build};

options! {
    pub struct PrepareDynamicRangeOptions {
        /// A scale per channel
        enable_dynamic_range_per_channel_quantization: bool = true,
        /// Smaller weights stay in float
        min_elements_for_weights: usize = 1024,
        /// Use half precision, not integers
        enable_float16_quantization: bool = false,
        /// 8, or 4 for the weights of layers
        weight_bits: u32 = 8,
        /// Leave in float what rounding may destroy
        spare_hazards: bool = false,
        /// Leave layers alone, and quantize only tables
        only_tables: bool = false,
        /// Weights of custom ops: NAME=1-3,NAME=2
        enable_custom_op_quantization: Vec<String> = Vec::new(),
    }
}

pub static PREPARE_DYNAMIC_RANGE: Pass<PrepareDynamicRangeOptions> = Pass::on_functions(
    "tfl-prepare-quantize-dynamic-range",
    "Gives weights a quantized type or half precision, and leaves activations in float",
    prepare,
);

/// For a smaller constant, the operator that widens it takes more room than halving saves.
const FEWEST_HALVES: usize = 64;
/// A smaller constant is not worth an error.
const FEWEST_WEIGHTS: usize = 1024;
/// On a layer that keeps 8 bits among others of 4.
const EIGHT_BITS: &str = "_tfl_eight_bits";

pub fn is_large(constant: &Tensor) -> bool {
    constant.dtype() == DType::F32 && constant.len() >= FEWEST_WEIGHTS
}

pub fn keep_eight_bits(ir: &mut Ir, op: Op) {
    ir.set_attr(op, EIGHT_BITS, Attr::Unit);
}

/// Bytes that span weights of any magnitude, unless some are not finite.
pub fn symmetric(weights: &Tensor, axis: Option<usize>) -> Option<QuantType> {
    let storage = QuantType::storage(true, 8, true);
    let ends = weights.extremes(axis).ok()?;
    require!(ends.iter().all(|(min, max)| (max - min).is_finite()));
    let scale = |(min, max): (f32, f32)| f64::from(max.max(-min)) / storage.range.1 as f64;
    let scales: Vec<f64> = ends.into_iter().map(scale).collect();
    // A channel of zeros may have any scale, and one like the others' is the safest.
    let is_usable = |scale: &f64| (*scale as f32).is_normal();
    let finest = scales.iter().copied().filter(is_usable).reduce(f64::min);
    let usual = finest.unwrap_or(grid_for(&storage, 0.0, 0.0, true).0);
    let grid = |scale: f64| (if is_usable(&scale) { scale } else { usual }, 0);
    Some(storage.with_grids(axis, &scales.into_iter().map(grid).collect::<Vec<_>>()))
}

/// The type for weights of 4 or 8 bits, unless some are not finite.
pub fn integer_type(weights: &Tensor, bits: u32, axis: Option<usize>) -> Option<QuantType> {
    let spanning = symmetric(weights, axis)?;
    if bits == 4 { clipping::least_error(&spanning, weights) } else { Some(spanning) }
}

/// `None` for an op that stays in float.
pub fn weighted(ir: &Ir, op: Op) -> Option<IntegerWeights> {
    Spec::of(ir, op)?.integer_weights.filter(|_| !is_kept(ir, op))
}

/// The setting for a custom op in an option of the form `NAME=SETTING,NAME=SETTING`.
pub fn custom_setting<'a>(ir: &Ir, op: Op, settings: &'a [String]) -> Option<&'a str> {
    let code = ir.str_attr(op, "custom_code")?;
    settings.iter().find_map(|entry| entry.strip_prefix(code)?.strip_prefix('='))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Half,
    Integers { bits: u32, axis: Option<usize> },
    Blocks,
}

enum Encoded {
    Half(Tensor),
    Typed(QuantType),
    Blocks { integers: Tensor, scales: Tensor },
}

fn prepare(ir: &mut Ir, function: Op, run: &mut Run<PrepareDynamicRangeOptions>) -> Result {
    for op in ir.find_all(function, STATS) {
        ir.operand(op, 0).into_iter().for_each(|input| ir.replace(op, &[input]));
    }
    Greedy::new(&[]).run(ir, function)?;
    tables::spare_inputs(ir, function);
    let (mut jobs, mut uses) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
    for op in ir.descendants(function) {
        for (index, format) in formats(ir, op, &run.options)? {
            let job = (ir.operands(op)[index], format);
            if !uses.contains_key(&job) {
                jobs.push(job);
            }
            uses.entry(job).or_default().push((op, index));
        }
    }
    let encode = |&(value, format): &(Value, Format)| encode(&ir.const_tensor(value)?, format);
    let encoded: Vec<_> = jobs.par_iter().map(encode).collect();
    for (job, encoded) in jobs.into_iter().zip(encoded) {
        let Some(encoded) = encoded else { continue };
        let b = &mut ir.builder_after(job.0);
        let stored = match encoded {
            Encoded::Half(halves) => b.constant_in("tfl", halves),
            Encoded::Typed(quant) => quantize(b, job.0, &quant),
            Encoded::Blocks { integers, scales } => build::blockwise(b, integers, scales),
        };
        // Only the layer itself can read blocks.
        let weights = if job.1 == Format::Blocks { stored } else { dequantize(b, stored) };
        for &(op, index) in &uses[&job] {
            ir.set_operand(op, index, weights);
            if job.1 != Format::Half {
                shift_inputs(ir, op);
            }
        }
    }
    Greedy::new(&[]).run(ir, function)
}

/// Has a kernel for integer weights give its float inputs a zero point when it rounds them.
pub fn shift_inputs(ir: &mut Ir, op: Op) {
    if ir.def(op).is_inherent("asymmetric_quantize_inputs") {
        ir.set_attr(op, "asymmetric_quantize_inputs", true);
    }
}

/// The operands of `op` to encode, and how.
fn formats(ir: &Ir, op: Op, options: &PrepareDynamicRangeOptions) -> Result<Vec<(usize, Format)>> {
    let size = |index: usize| {
        let constant = ir.const_tensor(ir.operand(op, index)?)?;
        (constant.dtype() == DType::F32 && !is_bloated(&constant)).then(|| constant.len())
    };
    let spares_hazards = options.spare_hazards;
    let halves = options.enable_float16_quantization;
    let is_hazard = || {
        if halves { hazards::of_halving(ir, op) } else { hazards::of_rounding(ir, op).is_some() }
    };
    if spares_hazards && is_hazard() {
        return Ok(Vec::new());
    }
    if halves {
        let state = Spec::of(ir, op).map_or(&[][..], |spec| spec.state);
        let exempt = ir.dialect_name(op) != "tfl"
            || ir.has(op, Traits::TERMINATOR)
            || is_kept(ir, op)
            || ir.is(op, tfl::Quantize::NAME);
        let has_weights = weighted(ir, op).is_some() || Layer::of(ir, op).is_some();
        let operands = real_operands(ir, op).into_iter().map(|(index, _)| index);
        let fit = |index: &usize| {
            let is_safe = || {
                has_weights
                    || !spares_hazards
                    || hazards::bears_halving(ir, ir.operands(op)[*index])
            };
            !exempt && !state.contains(index) && size(*index) >= Some(FEWEST_HALVES) && is_safe()
        };
        return Ok(operands.filter(fit).map(|index| (index, Format::Half)).collect());
    }
    if options.only_tables && !ir.is(op, tfl::Gather::NAME) {
        return Ok(Vec::new());
    }
    let (fewest, bits) = (options.min_elements_for_weights, options.weight_bits);
    ensure!(bits == 4 || bits == 8, "cannot have weights of {bits} bits");
    if let Some(indices) = custom_setting(ir, op, &options.enable_custom_op_quantization) {
        let indices = indices.split('-').filter_map(|index| index.parse().ok());
        let large = indices.filter(|&index| size(index) >= Some(fewest));
        return Ok(large.map(|index| (index, Format::Integers { bits: 8, axis: None })).collect());
    }
    let Some(IntegerWeights { operands, .. }) = weighted(ir, op) else {
        return Ok(Vec::new());
    };
    // A kernel takes all of its weights as integers or none.
    let given = operands
        .iter()
        .filter(|&&index| ir.operand(op, index).is_some_and(|it| ir.ty(it).is_tensor()));
    if given.clone().any(|&index| size(index) < Some(fewest)) {
        return Ok(Vec::new());
    }
    let bits = if ir.flag(op, EIGHT_BITS) { 8 } else { bits };
    let format = format(ir, op, bits, options.enable_dynamic_range_per_channel_quantization);
    Ok(given.map(|&index| (index, format)).collect())
}

/// For the weights of an op on float activations, if they are to have `bits`.
pub fn format(ir: &Ir, op: Op, bits: u32, per_channel: bool) -> Format {
    let axis = weighted(ir, op).and_then(|kernel| kernel.axis);
    let axis = axis.filter(|_| per_channel && !is_per_tensor(ir, op));
    match axis {
        _ if per_channel && tables::wants_rows(ir, op, false) => {
            Format::Integers { bits: 8, axis: Some(0) }
        }
        _ if tables::is_tied(ir, op) => {
            let shares_rows = tables::can_share_rows(ir, ir.operands(op)[1]);
            Format::Integers { bits: 8, axis: axis.filter(|_| shares_rows) }
        }
        _ if bits == 4 && blocks::suits(ir, op) => Format::Blocks,
        // Four bits with a single scale would leave too little.
        None => Format::Integers { bits: 8, axis },
        Some(_) => Format::Integers { bits, axis },
    }
}

/// Reads the weights once, for their ranges. `None` if the format cannot hold them.
fn encode(weights: &Tensor, format: Format) -> Option<Encoded> {
    match format {
        Format::Half => {
            let (min, max) = *weights.extremes(None).ok()?.first()?;
            let normal =
                tfmill_tensor::f16::MIN_POSITIVE.to_f32()..=tfmill_tensor::f16::MAX.to_f32();
            require!(normal.contains(&max.max(-min)) || (min, max) == (0.0, 0.0));
            weights.cast(DType::F16).ok().map(Encoded::Half)
        }
        Format::Integers { bits, axis } => integer_type(weights, bits, axis).map(Encoded::Typed),
        Format::Blocks => {
            blocks::encode(weights).map(|(integers, scales)| Encoded::Blocks { integers, scales })
        }
    }
}
