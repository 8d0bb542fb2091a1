//! Internal to tfmill: quantization that stays within TensorFlow's or StableHLO's ops.
//!
//! [`LIFT_SPOTS`] moves each layer, with its bias and activation, into a composite function.
//! [`QUANTIZE_COMPOSITES`] swaps the calls that have ranges for calls into the library of integer
//! functions that [`INSERT_LIBRARY`] adds. Those widen their bytes to `i32`, which
//! [`REPLACE_CAST_HACKS`] undoes for XLA. `convert` ends with these three when it quantizes a
//! GraphDef or StableHLO. The other passes prepare a module for them, observe its values, or keep a
//! SavedModel's variables and tables in order.

mod cast_hacks;
mod casts;
mod choices;
mod composites;
mod fake_quant;
mod float_products;
mod from_tpu;
mod fuse;
pub mod grids;
mod library;
pub mod lift;
mod lift_spots;
mod observe;
mod optimize;
mod prepare;
mod prepare_lifting;
mod same_grid;
pub mod saved_model;
pub mod spot;
mod summary;
mod weights;
mod xla_ops;

pub use cast_hacks::REPLACE_CAST_HACKS;
pub use choices::Method;
pub use composites::QUANTIZE_COMPOSITES;
pub use float_products::MULTIPLY_IN_FLOAT;
pub use library::INSERT_LIBRARY;
pub use lift_spots::{LIFT_LAYERS, LIFT_SPOTS};
pub use optimize::OPTIMIZE;
pub use xla_ops::CONVERT_XLA_OPS;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate, but those of [`saved_model`].
pub static PASSES: &[&dyn AnyPass] = &[
    &CONVERT_XLA_OPS,
    &INSERT_LIBRARY,
    &LIFT_LAYERS,
    &LIFT_SPOTS,
    &MULTIPLY_IN_FLOAT,
    &OPTIMIZE,
    &QUANTIZE_COMPOSITES,
    &REPLACE_CAST_HACKS,
    &fake_quant::FAKE_QUANT_TO_CASTS,
    &from_tpu::TPU_TO_CPU,
    &from_tpu::WIDEN_BFLOAT16,
    &fuse::QUANTIZE_CALLS,
    &observe::AGGREGATORS_TO_STATS,
    &observe::INSERT_AGGREGATORS,
    &observe::INSERT_DUMPS,
    &observe::NAME_UNITS,
    &prepare::PREPARE_QUANTIZE,
    &prepare::PREPARE_WEIGHTS,
    &prepare::PREPROCESS,
    &prepare_lifting::PREPARE_LIFTING,
    &weights::DELAY_WIDENING,
    &weights::QUANTIZE_WEIGHTS,
];
