//! Internal to tfmill: TensorFlow's dialects.

pub mod data_type;
pub mod signature;
