//! Passes over a SavedModel's assets and global tensors.

mod assets;
mod globals;
mod initializers;
mod lift;
mod ml_program;

use tfmill_rewrite::Pass;

pub use assets::ASSET_SINKING;
pub use globals::{FREEZE_GLOBAL_TENSORS, OPTIMIZE_GLOBAL_TENSORS};

pub static PASSES: &[&Pass] = &[
    &ASSET_SINKING,
    &assets::FREEZE_ASSETS,
    &globals::DEDUPLICATE_BOUND_INPUTS,
    &FREEZE_GLOBAL_TENSORS,
    &OPTIMIZE_GLOBAL_TENSORS,
    &initializers::REMOVE_VARIABLES,
    &lift::LIFT_VARIABLES,
    &lift::LIFT_VARIABLES_AS_ZEROS,
    &lift::LIFT_WITHOUT_SESSION,
    &ml_program::LOWER_GLOBALS,
    &ml_program::LOWER_VARIABLE_OPS,
];
