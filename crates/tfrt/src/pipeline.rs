//! From a model's graphs to the runtime's functions.

use crate::lower::{LowerOptions, TF_TO_TFRT};
use crate::{batching, branches, effects, programs, saved_model, sink, streams, tidy, variables};
use tfmill_rewrite::{AnyPass, CANONICALIZE, CSE, INLINE, Pass, Pipeline, SYMBOL_DCE};
use tfmill_tf_flow::control::{
    FUNCTIONAL_TO_REGIONS, REGIONS_TO_FUNCTIONAL, REMOVE_UNUSED_WHILE_RESULTS,
};
use tfmill_tf_flow::devices::DROP_LOCAL_COPIES;
use tfmill_tf_flow::resources::DECOMPOSE_RESOURCE_OPS;
use tfmill_tf_passes::executor::EXECUTOR_TO_FUNCTIONAL;
use tfmill_tf_passes::fusion::FUSED_KERNEL_MATCHER;
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;

pub(crate) static FROM_EXECUTOR: Pass<LowerOptions> = Pass::pipeline(
    "tf-executor-to-tfrt-pipeline",
    "Simplifies graphs and lowers them to TFRT",
    |options| {
        Pipeline::of(PREPARE)
            .then_if(options.decomposes, &[&DECOMPOSE_RESOURCE_OPS])
            .then(SIMPLIFY)
            .then_if(options.optimizes, OPTIMIZE)
            .then_if(options.sinks, &[&sink::SINK_INVARIANT_OPS])
            .then(&[&SYMBOL_DCE])
            .then_with(&saved_model::LOWER, |it| it.hoists = true)
            .then_with(&TF_TO_TFRT, |it| *it = options.clone())
            // Streams are known only once the helpers of loops are inlined.
            .then(&[&INLINE, &streams::COPY_SHARED_TENSORS])
    },
);

static PREPARE: &[&dyn AnyPass] = &[
    &EXECUTOR_TO_FUNCTIONAL,
    // Before each function is specialized for its caller, and a call that must be compiled inlined.
    &batching::SHARE_FUNCTIONS,
    &programs::LAUNCH_ON_CPU,
    &variables::CONVERT_REFERENCES,
];

static SIMPLIFY: &[&dyn AnyPass] = &[
    &FUNCTIONAL_TO_REGIONS,
    &INLINE,
    &SHAPE_INFERENCE,
    &tidy::OPTIMIZE,
    &DROP_LOCAL_COPIES,
    &REMOVE_UNUSED_WHILE_RESULTS,
    &CANONICALIZE,
    &CSE,
    &REGIONS_TO_FUNCTIONAL,
];

static OPTIMIZE: &[&dyn AnyPass] = &[
    // Stateless branches move freely, and more have the same operands once their constants are inside.
    &effects::MARK_STATELESS,
    &branches::SINK_CONSTANTS,
    &branches::MERGE,
    &branches::DEDUPLICATE_RESULTS,
    &INLINE,
    &FUSED_KERNEL_MATCHER,
    &CSE,
    &effects::DELAY_ASSERTS,
];
