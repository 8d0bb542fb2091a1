//! Internal to tfmill: TensorFlow's protobuf messages, their text form, and checkpoints.
//!
//! Nothing here copies weights: messages and tensors hold slices of the mapped file.

pub mod bundle;
mod detect;
mod error;
pub mod proto;
pub mod tensor_proto;
pub mod text;
mod wire;

pub use bytes::Bytes;
pub use detect::{Encoding, Format, detect, near_miss};
pub use error::{Error, Result};
pub use prost::Message;
