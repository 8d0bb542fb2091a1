//! Passes over a SavedModel's assets and global tensors.

mod assets;
mod entry_points;
mod globals;
mod initializers;
mod lift;
mod ml_program;

use tfmill_rewrite::AnyPass;

pub use assets::ASSET_SINKING;
pub use entry_points::{ADD_FUNCTIONS_FOR_EXPORTED_NAMES, SESSION_INITIALIZER_TO_FUNCTION};
pub use globals::{FREEZE_GLOBAL_TENSORS, OPTIMIZE_GLOBAL_TENSORS};
pub use lift::lift_variables;
pub use ml_program::{LOWER_GLOBALS, LOWER_VARIABLE_OPS};

pub static PASSES: &[&dyn AnyPass] = &[
    &ADD_FUNCTIONS_FOR_EXPORTED_NAMES,
    &SESSION_INITIALIZER_TO_FUNCTION,
    &ASSET_SINKING,
    &assets::FREEZE_ASSETS,
    &globals::DEDUPLICATE_BOUND_INPUTS,
    &FREEZE_GLOBAL_TENSORS,
    &OPTIMIZE_GLOBAL_TENSORS,
    &initializers::REMOVE_VARIABLES,
    &lift::LIFT_VARIABLES,
    &LOWER_GLOBALS,
    &LOWER_VARIABLE_OPS,
];
