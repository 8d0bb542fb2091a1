//! Internal to tfmill: TensorFlow's dialects.

pub mod canonicalize;
pub mod data_type;
pub mod device;
mod dialect;
mod effects;
pub mod einsum;
mod eval;
pub mod executor;
pub mod expr;
pub mod fake_quant;
mod fold;
pub mod image;
pub mod infer;
mod node;
pub mod partial;
mod regions;
pub mod saved_model;
pub mod signature;
mod verify;
pub mod xla;

pub use dialect::{DIALECT, signature_of};
