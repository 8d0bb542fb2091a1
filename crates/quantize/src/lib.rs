//! Internal to tfmill: quantization of `tfl` ops.
//!
//! Samples give [`Statistics`], from which a [`Plan`] chooses the precision of each op. Applying it
//! only states quantization, by round trips through `tfl.quantize` and `tfl.dequantize` around ops
//! that stay in float. [`QUANTIZE`] then fuses each op with the round trips around it where LiteRT
//! has a kernel for that, and [`POST_QUANTIZE`] removes the ones left over. The result's
//! [`Deviation`] tells whether a [`Search`] must raise more.
//!
//! [`PREPARE_QUANTIZE`] states round trips as TensorFlow's pass does, from ranges in the module.

mod apply;
mod bias_correction;
mod boundary;
mod carriers;
mod constants;
mod dense_as_convolution;
mod equalize;
mod expand;
mod float_weights;
mod fuse;
mod groups;
mod hybrid;
mod integer_forms;
mod keep_float;
mod masks;
mod measure;
mod per_tensor;
mod plan;
mod plan_passes;
mod prepare;
mod ranges;
mod recurrent;
mod roles;
mod round_trip;
mod rounding;
mod simulate;
mod sparse;
mod state;
mod statistics;
mod tidy;
mod units;
mod weights;

pub use bias_correction::CORRECT_BIASES;
pub use boundary::{EndType, EndTypes, MODIFY_IO_NODES};
pub use constants::FOLD_QUANTIZED_WEIGHTS;
pub use dense_as_convolution::CONVOLVE_NARROW_DENSE;
pub use equalize::{EQUALIZE, Survey};
pub use expand::{DENSIFY_WEIGHTS, EXPAND_WEIGHTS};
pub use float_weights::{FloatWeight, float_weights};
pub use fuse::QUANTIZE;
pub use integer_forms::PREFER_INTEGER_KERNELS;
pub use keep_float::{KEEP_FLOAT, float_ops};
pub use measure::{Deviation, Part};
pub use per_tensor::MARK_PER_TENSOR;
pub use plan::{Evidence, Plan, Precision, Reason, Scheme, Search, Suspect, Trace, suspects};
pub use plan_passes::{APPLY_PLAN, Calibration, NOTE_STATISTICS};
pub use prepare::stated::SPREAD_STATED_GRIDS;
pub use prepare::{ADOPT_TRAINED_TYPES, PREPARE_QUANTIZE};
pub use recurrent::QUANTIZE_LSTM;
pub use rounding::{Batch, Effort, Narrow, Roundings};
pub use simulate::KEEP_ROUND_TRIPS;
pub use sparse::SPARSIFY_WEIGHTS;
pub use state::QUANTIZE_VARIABLES;
pub use statistics::Statistics;
pub use tidy::{POST_QUANTIZE, REMOVE_ROUND_TRIPS};
pub use units::EVEN_OUT_TABLES;
pub use weights::tables::is_by_rows;
pub use weights::{PREPARE_DYNAMIC_RANGE, QUANTIZE_STACKS};

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &ADOPT_TRAINED_TYPES,
    &CONVOLVE_NARROW_DENSE,
    &CORRECT_BIASES,
    &DENSIFY_WEIGHTS,
    &EVEN_OUT_TABLES,
    &EXPAND_WEIGHTS,
    &hybrid::DECOMPOSE_HYBRID,
    &prepare::DEFAULT_QUANT,
    &prepare::imported::IMPORT_STATS,
    &prepare::steps::PROPAGATE_TYPES,
    &prepare::steps::QUANTIZE_BIASES,
    &FOLD_QUANTIZED_WEIGHTS,
    &KEEP_FLOAT,
    &KEEP_ROUND_TRIPS,
    &MARK_PER_TENSOR,
    &MODIFY_IO_NODES,
    &POST_QUANTIZE,
    &PREFER_INTEGER_KERNELS,
    &PREPARE_DYNAMIC_RANGE,
    &PREPARE_QUANTIZE,
    &QUANTIZE,
    &QUANTIZE_VARIABLES,
    &QUANTIZE_LSTM,
    &QUANTIZE_STACKS,
    &REMOVE_ROUND_TRIPS,
    &SPARSIFY_WEIGHTS,
    &SPREAD_STATED_GRIDS,
];
