//! Internal to tfmill: reference kernels and shape arithmetic, shared by all dialects.
//!
//! Kernels check their operands and stay lazy where [`Tensor`](tfmill_tensor::Tensor) allows.
//! They do not limit the size of a result: a caller that folds checks its budget first.

pub mod elementwise;
pub mod generate;
pub mod index;
pub mod linalg;
pub mod movement;
pub mod reduce;
pub mod shape;
pub mod strided_slice;
pub mod window;

pub use tfmill_tensor::Error;

pub type Result<T> = std::result::Result<T, Error>;
