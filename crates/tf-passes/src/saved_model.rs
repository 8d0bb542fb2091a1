//! Passes over a SavedModel's assets and global tensors.

mod assets;
mod globals;

use tfmill_rewrite::Pass;

pub use assets::ASSET_SINKING;
pub use globals::{FREEZE_GLOBAL_TENSORS, OPTIMIZE_GLOBAL_TENSORS};

pub static PASSES: &[&Pass] = &[
    &ASSET_SINKING,
    &assets::FREEZE_ASSETS,
    &globals::DEDUPLICATE_BOUND_INPUTS,
    &FREEZE_GLOBAL_TENSORS,
    &OPTIMIZE_GLOBAL_TENSORS,
];
