//! Internal to tfmill: an interpreter for `tf` and `tfl` ops.
//!
//! An op runs by its `eval` hook, as in folding. `kernels` has fast versions of the ones that take
//! the time, and the ops that are never folded. Quantized ops compute in integers, and give what
//! LiteRT's reference kernels give. One without such a kernel here computes on real numbers, and its
//! results are rounded onto their grids.

mod kernels;
mod lists;
mod machine;
mod node;
mod quantized;
mod sparse;
mod state;

pub use machine::{Interpreter, Observer, taps};
pub use node::Floats;
pub use quantized::{real_constant, snap};
pub use sparse::{MOST_ELEMENTS as MOST_SPARSE_ELEMENTS, densify};
