//! TensorFlow's usual clean-up of an imported graph.

use tfmill_rewrite::{CANONICALIZE, CSE, INLINE, Pass, Pipeline, SYMBOL_DCE, options};
use tfmill_tf_flow::tidy::MATERIALIZE_PASSTHROUGH_OPS;
use tfmill_tf_passes::executor::{GRAPH_PRUNING, ISLAND_COARSENING};
use tfmill_tf_passes::optimize::OPTIMIZE;
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;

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
