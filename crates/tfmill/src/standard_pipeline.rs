//! TensorFlow's usual clean-up of an imported graph.

use tfmill_rewrite::{CANONICALIZE, CSE, INLINE, Pass, PassOption, Pipeline, SYMBOL_DCE};
use tfmill_tf_flow::tidy::MATERIALIZE_PASSTHROUGH_OPS;
use tfmill_tf_passes::executor::{GRAPH_PRUNING, ISLAND_COARSENING};
use tfmill_tf_passes::optimize::OPTIMIZE;
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;

pub(crate) static STANDARD_PIPELINE: Pass = Pass::pipeline(
    "tf-standard-pipeline",
    "Prunes a graph, merges its islands, infers shapes and simplifies it",
    |options| {
        Ok(Pipeline::of(&[&GRAPH_PRUNING, &ISLAND_COARSENING, &MATERIALIZE_PASSTHROUGH_OPS])
            .then(&[&CANONICALIZE, &SHAPE_INFERENCE])
            .then_if(options.flag("enable-inliner")?, &[&INLINE])
            .then(&[&SYMBOL_DCE, &OPTIMIZE, &CSE]))
    },
)
.options(&[PassOption::new("enable-inliner", "false", "Inline calls as well")]);
