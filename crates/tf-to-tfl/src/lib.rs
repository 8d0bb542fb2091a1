//! Internal to tfmill: lowers TensorFlow's stateless ops to LiteRT's builtins.
//!
//! [`PREPARE_TF`] brings ops into the forms that builtins have, [`LEGALIZE_TF`] maps them one to
//! one, and [`DECOMPOSE_TF`] spells out whatever is left.

pub mod coverage;
mod dilated;
mod legalize;
mod pass_through;
mod prepare;
mod quant_casts;
mod suppression;
mod work_around;

pub use dilated::IDENTIFY_DILATED_CONV;
pub use legalize::{LEGALIZE_TF, STATE_WIDE_RANGES};
pub use pass_through::SIMPLIFY_TF;
pub use prepare::PREPARE_TF;
pub use suppression::{LOWER_SUPPRESSION, is_suppression};
pub use work_around::{AVOID_KERNEL_FAULTS, DECOMPOSE_TF};

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &AVOID_KERNEL_FAULTS,
    &DECOMPOSE_TF,
    &IDENTIFY_DILATED_CONV,
    &STATE_WIDE_RANGES,
    &LEGALIZE_TF,
    &LOWER_SUPPRESSION,
    &PREPARE_TF,
    &SIMPLIFY_TF,
    &quant_casts::TF_TO_QUANT,
];
