//! Internal to tfmill: passes over TensorFlow's dialects.

pub mod decompose;
pub mod einsum;
pub mod executor;
mod formula;
pub mod fusion;
pub mod layout;
pub mod lower_tf;
pub mod narrow_float64;
pub mod optimize;
pub mod saved_model;
pub mod shape_inference;
pub mod unroll_batch_matmul;
pub mod variables;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate, by topic.
pub static PASSES: &[&[&dyn AnyPass]] = &[
    executor::PASSES,
    saved_model::PASSES,
    variables::PASSES,
    &[&shape_inference::SHAPE_INFERENCE, &shape_inference::CHECK_SHAPES],
    &[
        &optimize::OPTIMIZE,
        &optimize::BROADCAST_FOLD,
        &fusion::FUSED_KERNEL_MATCHER,
        &fusion::GPU_OP_FUSION,
    ],
    &[&layout::LAYOUT_ASSIGNMENT, &layout::MOVE_TRANSPOSES, &layout::LAYOUT_OPTIMIZATION],
    &[&decompose::DECOMPOSE, &narrow_float64::NARROW_FLOAT64],
    &[&narrow_float64::NARROW_STRAY_FLOAT64],
    &[&einsum::EINSUM, &einsum::BATCH_MATMUL_TO_EINSUM, &unroll_batch_matmul::UNROLL_BATCH_MATMUL],
];
