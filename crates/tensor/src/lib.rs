//! Internal to tfmill: lazy, reference-counted constant tensors.
//!
//! A large [`Tensor`] is a recipe over bytes that are usually mapped from the model's file.
//! Transposing, slicing, scaling or casting it reads nothing; [`write_all`] evaluates the recipes
//! tile by tile into the output, so that weights move once. Small tensors are always dense.

mod arithmetic;
mod compare;
mod copy;
mod dtype;
mod extremes;
mod layout;
mod mapping;
mod matrix;
mod processor;
mod recipe;
mod scalar;
mod tensor;
mod transform;
mod write;

pub use arithmetic::BinaryOp;
pub use bytes::Bytes;
pub use dtype::{DType, Element};
pub use half::{bf16, f16};
pub use mapping::{map_file, map_open_file, release};
pub use matrix::Matrix;
pub use processor::{Vectors, prefetch, vectorized};
pub use scalar::{Scalar, narrow, widen};
pub use tensor::{Tensor, element_count};
pub use transform::{Span, broadcast_shapes};
pub use write::{Sink, write_all};

#[cfg(target_endian = "big")]
compile_error!("tensors hold little-endian data and read it in place");

/// Why a tensor could not be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::new(format!($($message)+)));
        }
    };
}
