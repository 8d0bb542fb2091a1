//! Internal to tfmill: quantization that stays within TensorFlow's or StableHLO's ops.
//!
//! [`LIFT_SPOTS`] moves each layer, with its bias and activation, into a composite function.
//! [`QUANTIZE_COMPOSITES`] swaps the calls that have ranges for calls into the library of integer
//! functions that [`INSERT_LIBRARY`] adds. Those widen their bytes to `i32`, which
//! [`REPLACE_CAST_HACKS`] undoes for XLA.

mod cast_hacks;
mod composites;
pub mod grids;
mod initializers;
mod library;
pub mod lift;
pub mod spot;
mod summary;

pub use cast_hacks::REPLACE_CAST_HACKS;
pub use composites::QUANTIZE_COMPOSITES;
pub use initializers::MERGE_INITIALIZERS;
pub use library::INSERT_LIBRARY;
pub use lift::LIFT_SPOTS;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] =
    &[&INSERT_LIBRARY, &LIFT_SPOTS, &MERGE_INITIALIZERS, &QUANTIZE_COMPOSITES, &REPLACE_CAST_HACKS];
