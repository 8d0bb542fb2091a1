//! Internal to tfmill: passes over TensorFlow's dialects.

pub mod einsum;
pub mod executor;
pub mod saved_model;
pub mod shape_inference;
pub mod unroll_batch_matmul;
pub mod variables;

use tfmill_rewrite::Pass;

/// Every pass of this crate, by topic.
pub static PASSES: &[&[&Pass]] = &[
    executor::PASSES,
    saved_model::PASSES,
    variables::PASSES,
    &[&shape_inference::SHAPE_INFERENCE, &shape_inference::CHECK_SHAPES],
    &[&einsum::EINSUM, &einsum::BATCH_MATMUL_TO_EINSUM, &unroll_batch_matmul::UNROLL_BATCH_MATMUL],
];
