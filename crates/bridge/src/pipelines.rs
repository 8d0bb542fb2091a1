//! The bridge from end to end: cluster, lower to what a runtime has, and make a graph again.

use crate::checks::{self, inputs};
use crate::clustering::{self, attributes, islands, nested_module, outline, tidy};
use crate::export::{Mode, branches, chains, placement};
use crate::outside::{extract, head_tail, launches, mark, merge_branches};
use crate::rewrite::{
    self, annotate, broadcast, dynamic_shapes, layout, partitioned, shardings, space_to_depth,
};
use crate::{embedding, replicate, variables};
use tfmill_rewrite::{AnyPass, CANONICALIZE, CSE, INLINE, Pass, Pipeline, SYMBOL_DCE, options};
use tfmill_tf_flow::control::{
    DROP_WHILE_SHAPE_INVARIANT_IN_CLUSTERS, FUNCTIONAL_TO_REGIONS, GUARANTEE_ALL_FUNCS_ONE_USE,
    REGIONS_TO_FUNCTIONAL,
};
use tfmill_tf_flow::devices::RESOURCE_DEVICE_INFERENCE;
use tfmill_tf_flow::islands::{
    BREAK_UP_ISLANDS, SPLIT_INTO_ISLAND_PER_OP, UPDATE_CONTROL_DEPENDENCIES, VERIFY_FOR_EXPORT,
};
use tfmill_tf_flow::resources::{DECOMPOSE_RESOURCE_OPS_IN_CLUSTERS, LIFT_RESOURCE_OPS};
use tfmill_tf_passes::executor::{EXECUTOR_TO_FUNCTIONAL, FUNCTIONAL_TO_EXECUTOR};
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;

options! {
    struct LowerOptions {
        /// Fold the strides of a first convolution into its channels
        space_to_depth: bool = false,
    }
}

options! {
    struct ExportOptions {
        /// Let the iterations of a loop overlap where they touch different state
        overlap_iterations: bool = false,
    }
}

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &<Pass>::pipeline(
        "tf-replicated-clustering-bridge-v1",
        "Clusters the TPU computations of a TensorFlow 1 graph, and leaves the rest a graph",
        |_| cluster_session_graph(),
    ),
    &<Pass>::pipeline(
        "tf-replicated-clustering-bridge-v2",
        "Clusters the TPU computations of a module of functions",
        |_| Pipeline::of(&[&inputs::VALIDATE_TPU]).followed_by(cluster_for_tpu()),
    ),
    &<Pass>::pipeline(
        "tf-non-replicated-clustering-bridge",
        "Clusters the calls that XLA must compile for a CPU or a GPU",
        |_| cluster_for_xla(),
    ),
    &<Pass<LowerOptions>>::pipeline(
        "tfrt-lower-cluster-to-runtime-ops-tpu",
        "Replaces TPU clusters by the ops that compile and run them",
        |it| {
            Pipeline::default()
                .then_if(it.space_to_depth, &[&space_to_depth::SPACE_TO_DEPTH])
                .followed_by(lower_for_tpu())
        },
    ),
    &<Pass>::pipeline(
        "tfrt-lower-cluster-to-runtime-ops-non-tpu",
        "Replaces CPU and GPU clusters by tf.XlaLaunch",
        |_| Pipeline::of(&[&rewrite::xla::REWRITE, &CANONICALIZE, &CSE, &SYMBOL_DCE]),
    ),
    &<Pass<ExportOptions>>::pipeline(
        "tf-dialect-to-executor-v1",
        "Makes graphs of functions, ordering effects each time that islands are split",
        |options| export_stepwise().followed_by(finish_graphs(options)),
    ),
    &<Pass<ExportOptions>>::pipeline(
        "tf-dialect-to-executor-v2",
        "Makes graphs of functions, ordering effects once at the end",
        |options| export().followed_by(finish_graphs(options)),
    ),
];

fn cluster_session_graph() -> Pipeline {
    Pipeline::of(&[
        &inputs::VALIDATE_SESSION,
        &attributes::CANONICALIZE,
        &GUARANTEE_ALL_FUNCS_ONE_USE,
        &SHAPE_INFERENCE,
        &islands::COARSEN,
        &nested_module::OUTLINE,
    ])
    .then_within("builtin.module", cluster_for_tpu())
    .then(&[&nested_module::INLINE, &attributes::TO_LEGACY])
}

fn cluster_for_tpu() -> Pipeline {
    Pipeline::of(&[
        &attributes::CANONICALIZE,
        &EXECUTOR_TO_FUNCTIONAL,
        &GUARANTEE_ALL_FUNCS_ONE_USE,
        &SHAPE_INFERENCE,
        &partitioned::UPGRADE,
        &partitioned::REORDER_INPUTS,
        &clustering::datasets::DECOMPOSE_REDUCE,
        &embedding::PIPELINE,
        &embedding::SEQUENCE,
        // Pipelining calls a stage from several places.
        &GUARANTEE_ALL_FUNCS_ONE_USE,
        &clustering::tpu::FORM_CLUSTERS,
        &tidy::CLEAN_UP_ATTRIBUTES,
        // Clusters now hold all that they run, and host ops are safe from rewriting.
        &FUNCTIONAL_TO_REGIONS,
        &launches::TO_LAUNCHES,
        &INLINE,
        &DROP_WHILE_SHAPE_INVARIANT_IN_CLUSTERS,
        &SHAPE_INFERENCE,
        &CANONICALIZE,
        &tidy::CLEAN_UP_ATTRIBUTES,
        // A program takes and gives values, so its variables are read before it and written after.
        &DECOMPOSE_RESOURCE_OPS_IN_CLUSTERS,
        &SHAPE_INFERENCE,
        &LIFT_RESOURCE_OPS,
        &CANONICALIZE,
        &CSE,
        &launches::FROM_LAUNCHES,
        &RESOURCE_DEVICE_INFERENCE,
        &mark::EXPAND_HEAD,
        &embedding::UPDATE_ENQUEUE_INPUTS,
    ])
    .followed_by(split_off_host_ops())
    .then(&[
        &replicate::HOIST_INVARIANT_WRITES,
        &replicate::HOIST_BROADCAST_READ,
        &broadcast::XLA_BROADCAST,
        &tidy::SINK_CONSTANTS,
        &dynamic_shapes::EXTRACT_COPIES,
        &outline::OUTLINE_CLUSTERS,
        &variables::merge::READ_FOR_WRITE,
        &annotate::MARK_ALIASES,
        &shardings::IDENTIFY,
        &partitioned::PARTITION_RESOURCES,
        &annotate::PARAMETER_REPLICATION,
        &dynamic_shapes::ANNOTATE_INPUTS,
        &checks::VERIFY_CLUSTERING,
    ])
}

fn split_off_host_ops() -> Pipeline {
    Pipeline::of(&[
        &merge_branches::MERGE_CONTROL_FLOW,
        &mark::MARK,
        &head_tail::EXTRACT_HEAD_AND_TAIL,
        &extract::EXTRACT,
        &checks::VERIFY_NO_MARKERS,
    ])
}

fn cluster_for_xla() -> Pipeline {
    Pipeline::of(&[
        &attributes::CANONICALIZE,
        &inputs::VALIDATE_XLA,
        &EXECUTOR_TO_FUNCTIONAL,
        &GUARANTEE_ALL_FUNCS_ONE_USE,
        &SHAPE_INFERENCE,
        &clustering::xla::FORM_CLUSTERS,
        &tidy::CLEAN_UP_ATTRIBUTES,
        &CANONICALIZE,
        &INLINE,
        &DECOMPOSE_RESOURCE_OPS_IN_CLUSTERS,
        &SHAPE_INFERENCE,
        &LIFT_RESOURCE_OPS,
        &tidy::CLEAN_UP_ATTRIBUTES,
        &tidy::SINK_CONSTANTS,
        &outline::OUTLINE_CLUSTERS,
        &checks::VERIFY_CLUSTERING,
    ])
}

fn lower_for_tpu() -> Pipeline {
    Pipeline::of(&[
        &rewrite::tpu::REWRITE,
        &SYMBOL_DCE,
        &replicate::HOIST_INVARIANT_OPS,
        &embedding::PROGRAM_KEY,
        &variables::merge::MERGE_WITH_EXECUTE,
        &variables::placement::SINK_WRITES,
        &variables::placement::COLOCATE_PACKED,
        &layout::DYNAMIC_LAYOUT,
        &variables::reformat::REFORMAT_IN_LOOPS,
    ])
}

/// The passes that take apart what an island may hold, outermost first.
static EXPANSIONS: [&Pass<Mode>; 3] = [
    &branches::REPLICATE_TO_ISLANDS,
    &branches::PARALLEL_TO_ISLANDS,
    &placement::LAUNCH_TO_ATTRIBUTE,
];

fn to_graphs() -> Pipeline {
    Pipeline::of(&[&checks::VERIFY_FOR_EXECUTOR, &REGIONS_TO_FUNCTIONAL, &FUNCTIONAL_TO_EXECUTOR])
}

fn finish_graphs(options: &ExportOptions) -> Pipeline {
    Pipeline::of(&[
        &branches::AWAIT_COMPILATION,
        &placement::REPLICA_TO_ORDINAL,
        &placement::PROPAGATE_DEVICES,
        &placement::COLOCATE_SPLITS,
        &dynamic_shapes::COLOCATE_COPIES,
        &SYMBOL_DCE,
    ])
    .then_if(options.overlap_iterations, &[&chains::CHAIN_LOOPS])
    .then(&[&VERIFY_FOR_EXPORT])
}

fn export_stepwise() -> Pipeline {
    let expand =
        |so_far: Pipeline, pass: &'static Pass<Mode>| so_far.then(&[pass, &BREAK_UP_ISLANDS]);
    EXPANSIONS.into_iter().fold(to_graphs().then(&[&BREAK_UP_ISLANDS]), expand)
}

fn export() -> Pipeline {
    let expand =
        |so_far: Pipeline, pass| so_far.then_with(pass, |mode: &mut Mode| mode.is_legacy = false);
    let expanded =
        EXPANSIONS.into_iter().fold(to_graphs().then(&[&SPLIT_INTO_ISLAND_PER_OP]), expand);
    expanded.then(&[&UPDATE_CONTROL_DEPENDENCIES])
}
