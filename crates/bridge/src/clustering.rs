//! Finding the ops that are compiled or placed together, and giving them a region or a function.

pub(crate) mod attributes;
pub(crate) mod by_device;
mod by_host;
pub(crate) mod datasets;
pub(crate) mod islands;
pub(crate) mod nested_module;
pub(crate) mod outline;
pub(crate) mod policy;
pub(crate) mod tidy;
pub(crate) mod tpu;
mod tpu_replicas;
pub(crate) mod xla;

use tfmill_rewrite::AnyPass;

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &attributes::CANONICALIZE,
    &attributes::TO_LEGACY,
    &by_device::ATTRIBUTE_TO_LAUNCH,
    &by_device::FORM_LAUNCHES,
    &by_host::CLUSTER_BY_HOST,
    &datasets::DECOMPOSE_REDUCE,
    &islands::COARSEN,
    &nested_module::INLINE,
    &nested_module::OUTLINE,
    &outline::LAUNCH_FUNC_TO_CALL,
    &outline::OUTLINE_CLUSTERS,
    &outline::OUTLINE_LAUNCHES,
    &policy::CLUSTER_BY_POLICY,
    &tidy::CLEAN_UP_ATTRIBUTES,
    &tidy::PRUNE_IDENTITIES,
    &tidy::SINK_CONSTANTS,
    &tpu::FORM_CLUSTERS,
    &xla::FORM_CLUSTERS,
    &xla::INLINE_CLUSTERS,
];
