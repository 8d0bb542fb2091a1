//! Internal to tfmill: passes over TensorFlow's dialects.

pub mod einsum;
pub mod shape_inference;
pub mod unroll_batch_matmul;

use tfmill_rewrite::Pass;

/// Every pass of this crate, by topic.
pub static PASSES: &[&[&Pass]] = &[
    &[&shape_inference::SHAPE_INFERENCE, &shape_inference::CHECK_SHAPES],
    &[&einsum::EINSUM, &einsum::BATCH_MATMUL_TO_EINSUM, &unroll_batch_matmul::UNROLL_BATCH_MATMUL],
];
