//! Internal to tfmill: TensorFlow's dialects.

pub mod data_type;
mod dialect;
mod effects;
mod regions;
pub mod signature;

pub use dialect::{DIALECT, signature_of};
