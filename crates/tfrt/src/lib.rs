//! Internal to tfmill: the ops of the TFRT runtime, and the passes that lower `tf` ops to them.

mod batching;
mod branches;
mod cost;
pub mod dialect;
mod effects;
mod handles;
mod hoist;
mod lower;
mod pipeline;
mod programs;
mod restores;
mod saved_model;
mod sink;
mod streams;
mod syntax;
mod tidy;
mod variables;

pub use cost::Costs;
pub use effects::Limited;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &batching::RECONFIGURE,
    &batching::SHARE_FUNCTIONS,
    &branches::DEDUPLICATE_RESULTS,
    &branches::MERGE,
    &branches::SINK_CONSTANTS,
    &effects::DELAY_ASSERTS,
    &effects::MARK_STATELESS,
    &handles::INSERT_TRANSFERS,
    &lower::TF_TO_TFRT,
    &pipeline::FROM_EXECUTOR,
    &programs::FUSE_FOR_TPU,
    &programs::LAUNCH_ON_CPU,
    &restores::MERGE,
    &restores::PRUNE,
    &restores::SPLIT,
    &saved_model::LOWER,
    &sink::SINK_INVARIANT_OPS,
    &streams::COPY_SHARED_TENSORS,
    &tidy::FORWARD_IDENTITIES,
    &tidy::OPTIMIZE,
    &tidy::REMOVE_CORERT_DEVICES,
    &tidy::REMOVE_TF_DEVICES,
    &variables::CONVERT_REFERENCES,
    &variables::SNAPSHOT_READS,
];

/// Where an op runs if it does not say.
const DEFAULT_DEVICE: &str = "/job:localhost/replica:0/task:0/device:CPU:0";

fn device(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> &str {
    tfmill_tf_flow::devices::device(ir, op).unwrap_or(DEFAULT_DEVICE)
}

/// Whether `device` is of this kind. A job's name says nothing of that.
fn is_on(device: &str, kind: &str) -> bool {
    device.rsplit('/').next().is_some_and(|last| last.to_uppercase().contains(kind))
}
