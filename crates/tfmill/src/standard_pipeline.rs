//! TensorFlow's usual pipelines for an imported graph.

use tfmill_rewrite::{CANONICALIZE, CSE, INLINE, Pass, Pipeline, SYMBOL_DCE, options};
use tfmill_tf_flow::control::{
    FUNCTIONAL_TO_REGIONS, REMOVE_UNUSED_ARGUMENTS, REMOVE_UNUSED_WHILE_RESULTS,
};
use tfmill_tf_flow::resources::{
    DECOMPOSE_RESOURCE_OPS, LOCALIZE_VAR_HANDLES, NAME_ANONYMOUS_ITERATORS,
};
use tfmill_tf_flow::tidy::{
    MATERIALIZE_PASSTHROUGH_OPS, STRIP_NOINLINE, STRIP_SAVED_MODEL_METADATA, STRIP_TF_ATTRIBUTES,
};
use tfmill_tf_passes::executor::{EXECUTOR_TO_FUNCTIONAL, GRAPH_PRUNING, ISLAND_COARSENING};
use tfmill_tf_passes::optimize::OPTIMIZE;
use tfmill_tf_passes::saved_model::{
    ADD_FUNCTIONS_FOR_EXPORTED_NAMES, LOWER_GLOBALS, LOWER_VARIABLE_OPS,
};
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;
use tfmill_tf_to_hlo::TO_STABLEHLO;

options! {
    pub(crate) struct StandardPipelineOptions {
        /// Inline calls as well
        enable_inliner: bool = false,
    }
}

pub(crate) static STANDARD_PIPELINE: Pass<StandardPipelineOptions> = Pass::pipeline(
    "tf-standard-pipeline",
    "Prunes a graph, merges its islands, infers shapes and simplifies it",
    |options| {
        Pipeline::of(&[&GRAPH_PRUNING, &ISLAND_COARSENING, &MATERIALIZE_PASSTHROUGH_OPS])
            .then(&[&CANONICALIZE, &SHAPE_INFERENCE])
            .then_if(options.enable_inliner, &[&INLINE])
            .then(&[&SYMBOL_DCE, &OPTIMIZE, &CSE])
    },
);

pub(crate) static TO_ML_PROGRAM: Pass = Pass::pipeline(
    "tf-lower-to-mlprogram-and-hlo",
    "Lowers a SavedModel to StableHLO, with ml_program globals for its variables",
    |_| {
        Pipeline::of(&[&GRAPH_PRUNING, &EXECUTOR_TO_FUNCTIONAL, &STRIP_NOINLINE])
            .then(&[&SHAPE_INFERENCE, &FUNCTIONAL_TO_REGIONS, &INLINE, &DECOMPOSE_RESOURCE_OPS])
            .then(&[&REMOVE_UNUSED_ARGUMENTS, &REMOVE_UNUSED_WHILE_RESULTS])
            .then(&[&NAME_ANONYMOUS_ITERATORS, &LOWER_VARIABLE_OPS, &LOCALIZE_VAR_HANDLES])
            .then(&[&LOWER_GLOBALS, &ADD_FUNCTIONS_FOR_EXPORTED_NAMES, &STRIP_SAVED_MODEL_METADATA])
            .then(&[&SYMBOL_DCE, &TO_STABLEHLO, &STRIP_TF_ATTRIBUTES])
    },
);
