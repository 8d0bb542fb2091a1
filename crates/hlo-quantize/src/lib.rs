//! Internal to tfmill: quantizing StableHLO, and lowering quantized types to integers.
//!
//! The quantizer works in steps, which `pipelines` lists. `lift` moves each *spot*, a layer with its
//! bias and activation, into a function. `prepare` states a grid for each value, as a round trip of
//! casts. `quantize` gives quantized types to the ops that stand between such casts, and `finish`
//! drops the casts that nothing has taken up. `to_math` then spells those types out in integers.

mod bfloat16;
mod calibration;
mod call;
mod casts;
mod constraints;
mod finish;
mod fixtures;
mod function;
mod layout;
mod lift;
mod method;
mod modules;
mod pipelines;
mod prepare;
mod quantize;
mod retype;
mod same_scale;
mod simplify;
mod spot;
mod sums;
mod tf_ops;
mod tf_types;
mod to_math;
mod weights;
mod wrap;

pub use fixtures::FIXTURES;
pub use to_math::TO_MATH;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate, other than the [`FIXTURES`].
pub static PASSES: &[&dyn AnyPass] = &[
    &bfloat16::FUNCTIONS_TO_BFLOAT16,
    &bfloat16::MODULES_TO_BFLOAT16,
    &calibration::INSERT_AGGREGATORS,
    &calibration::INSERT_SAVERS,
    &constraints::CONSTRAINTS_TO_ASSERTIONS,
    &finish::MERGE_DEQUANTIZE,
    &finish::POST_QUANTIZE,
    &finish::SKIP_REQUANTIZE,
    &layout::DEFER_TRANSPOSES,
    &layout::FOLD_TRANSPOSES,
    &layout::NCHW_TO_NHWC,
    &layout::PROCESS_NCHW,
    &lift::LIFT_SPOTS,
    &modules::RESTORE_NAMES,
    &modules::TO_CALL,
    &modules::UNWRAP,
    &pipelines::AFTER_CALIBRATION,
    &pipelines::BEFORE_CALIBRATION,
    &pipelines::QUANTIZE_COMPOSITES,
    &prepare::PREPARE_QUANTIZE,
    &quantize::QUANTIZE,
    &simplify::PREPARE_LIFTING,
    &simplify::REMOVE_SHARDINGS,
    &simplify::UNFUSE_BATCH_NORM,
    &sums::GROUP_OFFSETS,
    &tf_ops::TF_OPS_TO_MHLO,
    &tf_types::TF_TYPES_TO_INTEGERS,
    &tf_types::VERIFY_LEGALIZATION,
    &TO_MATH,
    &weights::INSERT_WEIGHT_GRIDS,
    &wrap::WRAP,
];
