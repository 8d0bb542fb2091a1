//! Internal to tfmill: the passes that work on `tfl` ops alone.

mod arithmetic_count;
mod barriers;
mod batch_matmul;
mod broadcast_like;
mod constants;
mod infinities;
mod layout;
mod matching;
mod op_order;
mod optimize;
mod overwrites;
mod polynomial;
mod runtime_verify;
mod simplify_shapes;
mod tune;

use tfmill_rewrite::AnyPass;

pub use batch_matmul::OPTIMIZE_BATCH_MATMUL;
pub use broadcast_like::OPTIMIZE_BROADCAST_LIKE;
pub use infinities::KEEP_INFINITIES;
pub use layout::LAYOUT;
pub use optimize::OPTIMIZE;
pub use overwrites::AVOID_OVERWRITES;
pub use runtime_verify::RUNTIME_VERIFY;
pub use simplify_shapes::SIMPLIFY_SHAPES;
pub use tune::TUNE;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &arithmetic_count::ARITHMETIC_COUNT,
    &barriers::CLEANUP_BARRIERS,
    &constants::CANONICALIZE_BOUNDARY_VALUE,
    &constants::UNFOLD_LARGE_SPLATS,
    &AVOID_OVERWRITES,
    &KEEP_INFINITIES,
    &LAYOUT,
    &op_order::OPTIMIZE_OP_ORDER,
    &OPTIMIZE,
    &OPTIMIZE_BATCH_MATMUL,
    &OPTIMIZE_BROADCAST_LIKE,
    &layout::PUSH_TRANSPOSE,
    &runtime_verify::CHECK_INTEGER_LIMITS,
    &RUNTIME_VERIFY,
    &SIMPLIFY_SHAPES,
    &TUNE,
];
