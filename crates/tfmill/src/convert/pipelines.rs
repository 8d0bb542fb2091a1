//! The passes between reading and writing.

use super::{ConvertOptions, Format};
use std::path::Path;
use tfmill_rewrite::{CANONICALIZE, CSE, INLINE, Pipeline};
use tfmill_tf_passes::{executor, saved_model, variables};

/// `folder` is where the model's assets are found.
pub(super) fn for_options(options: &ConvertOptions, folder: &Path) -> Pipeline {
    match options.format {
        Format::Mlir => freeze(folder),
        Format::Tflite => freeze(folder).followed_by(inline()).followed_by(simplify()),
    }
}

/// From the imported graph to functions of plain `tf` ops, with constants for variables.
fn freeze(folder: &Path) -> Pipeline {
    Pipeline::default()
        .then_with(&saved_model::ASSET_SINKING, &[("saved-model-dir", &folder.to_string_lossy())])
        // A branch that only training takes may hold ops that have no resource counterpart.
        .then(&[&executor::SWITCH_FOLD, &executor::GRAPH_PRUNING])
        .then(&[&variables::REFERENCES_TO_RESOURCES, &executor::FUNCTIONALIZE_CONTROL_FLOW])
        .then(&[&executor::EXECUTOR_TO_FUNCTIONAL, &saved_model::OPTIMIZE_GLOBAL_TENSORS])
        .then_with(&saved_model::FREEZE_GLOBAL_TENSORS, &[("allow-mutable-tensors", "true")])
        .then(&[&variables::FREEZE_VARIABLES])
}

fn inline() -> Pipeline {
    Pipeline::default()
        .then_with(&INLINE, &[("default-pipeline", "")])
        .then(&[&variables::PRUNE_INITIALIZERS])
}

fn simplify() -> Pipeline {
    Pipeline::of(&[&CANONICALIZE, &CSE])
}
