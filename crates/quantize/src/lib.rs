//! Internal to tfmill: quantization of `tfl` ops.
//!
//! Quantization is first only stated, by round trips through `tfl.quantize` and `tfl.dequantize`
//! around ops that stay in float. [`QUANTIZE`] then fuses each op with the round trips around it
//! where LiteRT has a kernel for that, and [`POST_QUANTIZE`] removes the ones left over.

mod bias_correction;
mod boundary;
mod calibration;
mod carriers;
mod constants;
mod fuse;
mod groups;
mod hybrid;
mod integer_forms;
mod keep_float;
mod per_tensor;
mod prepare;
mod recurrent;
mod roles;
mod round_trip;
mod state;
mod tidy;
mod weights;

pub use bias_correction::CORRECT_BIASES;
pub use boundary::MODIFY_IO_NODES;
pub use calibration::Calibration;
pub use constants::FOLD_QUANTIZED_WEIGHTS;
pub use fuse::QUANTIZE;
pub use integer_forms::PREFER_INTEGER_KERNELS;
pub use keep_float::{KEEP_FLOAT, float_ops};
pub use per_tensor::MARK_PER_TENSOR;
pub use prepare::PREPARE_QUANTIZE;
pub use recurrent::QUANTIZE_LSTM;
pub use state::QUANTIZE_VARIABLES;
pub use tidy::{POST_QUANTIZE, REMOVE_ROUND_TRIPS};
pub use weights::PREPARE_DYNAMIC_RANGE;

/// Every pass of this crate.
pub static PASSES: &[&tfmill_rewrite::Pass] = &[
    &CORRECT_BIASES,
    &hybrid::DECOMPOSE_HYBRID,
    &prepare::DEFAULT_QUANT,
    &prepare::steps::PROPAGATE_TYPES,
    &prepare::steps::QUANTIZE_BIASES,
    &FOLD_QUANTIZED_WEIGHTS,
    &KEEP_FLOAT,
    &MARK_PER_TENSOR,
    &MODIFY_IO_NODES,
    &POST_QUANTIZE,
    &PREFER_INTEGER_KERNELS,
    &PREPARE_DYNAMIC_RANGE,
    &PREPARE_QUANTIZE,
    &QUANTIZE,
    &QUANTIZE_VARIABLES,
    &QUANTIZE_LSTM,
    &REMOVE_ROUND_TRIPS,
];
