//! From `tf_device` ops back to the plain nodes of a graph.

pub(crate) mod branches;
pub(crate) mod chains;
mod computation;
pub(crate) mod placement;

use tfmill_ir::Name;
use tfmill_rewrite::{AnyPass, options};

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &branches::AWAIT_COMPILATION,
    &branches::PARALLEL_TO_ISLANDS,
    &branches::REPLICATE_TO_ISLANDS,
    &chains::CHAIN_LOOPS,
    &computation::PREPARE,
    &placement::COLOCATE_SPLITS,
    &placement::COPY_LIST_INITIALIZERS,
    &placement::LAUNCH_TO_ATTRIBUTE,
    &placement::PROPAGATE_DEVICES,
    &placement::REPLICA_TO_ORDINAL,
];

/// The branch that an op was in of each replicate and parallel execution: `r0:1,p2:0`.
const BRANCHES: Name = "_parallel_execution_ids";
const REPLICA_ID: Name = "_xla_replica_id";

options! {
    pub(crate) struct Mode {
        /// Keep islands whole. Otherwise each op gets its own, and a note of the branch that it was in
        is_legacy as "legacy-graph-export": bool = true,
    }
}
