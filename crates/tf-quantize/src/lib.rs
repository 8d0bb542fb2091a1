//! Internal to tfmill: quantization that stays within TensorFlow's or StableHLO's ops.
//!
//! [`LIFT_SPOTS`] moves each layer, with its bias and activation, into a composite function.
//! [`QUANTIZE_COMPOSITES`] swaps the calls that have ranges for calls into the library of integer
//! functions that [`INSERT_LIBRARY`] adds. Those widen their bytes to `i32`, which
//! [`REPLACE_CAST_HACKS`] undoes for XLA.
//!
//! [`stablehlo`] has the same two steps. It needs no library, as its ops take quantized types.

mod cast_hacks;
mod choices;
mod composites;
mod float_products;
mod grids;
mod initializers;
mod library;
mod lift;
mod lift_spots;
mod optimize;
mod same_grid;
mod spot;
pub mod stablehlo;
mod summary;
mod xla_ops;

pub use cast_hacks::REPLACE_CAST_HACKS;
pub use choices::Method;
pub use composites::QUANTIZE_COMPOSITES;
pub use float_products::MULTIPLY_IN_FLOAT;
pub use initializers::MERGE_INITIALIZERS;
pub use library::INSERT_LIBRARY;
pub use lift_spots::{LIFT_LAYERS, LIFT_SPOTS};
pub use optimize::OPTIMIZE;
pub use xla_ops::CONVERT_XLA_OPS;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &CONVERT_XLA_OPS,
    &INSERT_LIBRARY,
    &LIFT_LAYERS,
    &LIFT_SPOTS,
    &MERGE_INITIALIZERS,
    &MULTIPLY_IN_FLOAT,
    &OPTIMIZE,
    &QUANTIZE_COMPOSITES,
    &REPLACE_CAST_HACKS,
    &stablehlo::LIFT_SPOTS,
    &stablehlo::QUANTIZE_COMPOSITES,
    &stablehlo::TO_CALL,
];
