//! Internal to tfmill: TensorFlow's dialects.

pub mod signature;
