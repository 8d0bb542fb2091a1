//! Internal to tfmill: an interpreter for `tf` and `tfl` ops.
//!
//! An op runs by its `eval` hook, as in folding. `kernels` has fast versions of the ones that take
//! the time, and the ops that are never folded. Quantized values are computed as real numbers and
//! rounded onto their grid, so results may differ from an integer kernel's by a step.

mod kernels;
mod lists;
mod machine;
mod node;
mod real;
mod state;

pub use machine::{Interpreter, Observer};
pub use node::Floats;
