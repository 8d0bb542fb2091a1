//! Internal to tfmill: imports an ONNX model as one function of `tf` ops.
//!
//! Each op is a short formula, listed by family under [`ops`]. What a formula builds is folded at
//! once, so the next node sees constants and inferred shapes and never needs the declared ones.
//! Arithmetic on sizes is followed number by number, and comes out in 32 bits.

mod fault;
mod item;
mod narrowing;
mod node;
pub mod ops;
mod refusal;
mod schedule;
mod scope;
mod settle;
mod signature;
mod sizes;
mod words;

pub use signature::{import, moved_ends};

/// The last version of ONNX's own ops that we know the meaning of.
pub const LAST_OPSET: i64 = 25;
