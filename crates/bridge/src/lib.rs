//! Internal to tfmill: the bridge, which turns a graph into programs for TPUs and for XLA.

mod checks;
mod clustering;
mod devices;
mod embedding;
mod export;
mod marks;
mod outside;
mod pipelines;
mod program;
mod replicate;
mod rewrite;
mod schedule;
mod sharding;
mod topology;
mod variables;
mod wrappers;

pub use clustering::policy::{Constraint, Constraints, static_shapes};

use tfmill_rewrite::AnyPass;

/// Every pass of this crate, by topic.
pub static PASSES: &[&[&dyn AnyPass]] = &[
    checks::PASSES,
    clustering::PASSES,
    embedding::PASSES,
    export::PASSES,
    outside::PASSES,
    pipelines::PASSES,
    replicate::PASSES,
    rewrite::PASSES,
    variables::PASSES,
];
