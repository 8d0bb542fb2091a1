//! Internal to tfmill: the ops of the TFRT runtime, and the passes that lower `tf` ops to them.

mod batching;
pub mod dialect;
mod hoist;
mod lower;
mod saved_model;
mod sink;
mod syntax;
mod tidy;

use tfmill_rewrite::{AnyPass, CANONICALIZE, CSE, INLINE, Pass, Pipeline, SYMBOL_DCE};
use tfmill_tf_flow::control::REGIONS_TO_FUNCTIONAL;
use tfmill_tf_passes::executor::EXECUTOR_TO_FUNCTIONAL;
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &FROM_EXECUTOR,
    &batching::RECONFIGURE,
    &lower::TF_TO_TFRT,
    &saved_model::LOWER,
    &sink::SINK_INVARIANT_OPS,
    &tidy::FORWARD_IDENTITIES,
    &tidy::OPTIMIZE,
    &tidy::PRUNE_RESTORES,
    &tidy::REMOVE_CORERT_DEVICES,
    &tidy::REMOVE_TF_DEVICES,
];

static FROM_EXECUTOR: Pass<lower::LowerOptions> = Pass::pipeline(
    "tf-executor-to-tfrt-pipeline",
    "Simplifies graphs and lowers them to TFRT",
    |options| {
        Pipeline::of(&[
            &EXECUTOR_TO_FUNCTIONAL,
            &INLINE,
            &SHAPE_INFERENCE,
            &tidy::OPTIMIZE,
            &CANONICALIZE,
            &CSE,
            &REGIONS_TO_FUNCTIONAL,
            &SYMBOL_DCE,
        ])
        .then_with(&saved_model::LOWER, |it| it.hoists = true)
        .then_with(&lower::TF_TO_TFRT, |it| *it = options.clone())
    },
);

/// Where an op runs if it does not say.
const DEFAULT_DEVICE: &str = "/job:localhost/replica:0/task:0/device:CPU:0";

fn device(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> &str {
    ir.str_attr(op, "device").filter(|device| !device.is_empty()).unwrap_or(DEFAULT_DEVICE)
}
