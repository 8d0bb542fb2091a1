//! The fields that we use of TensorFlow's protobuf messages.
//!
//! A protobuf map is declared as the list of entries that it is on the wire, which is quicker to
//! decode and keeps its order. A large part that is often not needed stays [`Bytes`] until it is.

mod checkpoint;
mod graph;
mod objects;
mod saved_model;
mod tpu;
mod value;

pub use checkpoint::*;
pub use graph::*;
pub use objects::*;
pub use saved_model::*;
pub use tpu::*;
pub use value::*;

use crate::text::schema::Schema;
use crate::{Bytes, Encoding, Message, Result, text};

/// A message that a file may hold, in either encoding.
pub trait Document: Message + Default {
    const SCHEMA: &'static Schema;

    fn read(content: Bytes, encoding: Encoding) -> Result<Self> {
        Ok(Self::decode(match encoding {
            Encoding::Binary => content,
            Encoding::Text => text::parse(&content, Self::SCHEMA)?.into(),
        })?)
    }

    fn to_text(&self) -> String {
        text::print(&self.encode_to_vec(), Self::SCHEMA)
    }
}

impl Document for GraphDef {
    const SCHEMA: &'static Schema = &text::schema::GRAPH;
}

impl Document for SavedModel {
    const SCHEMA: &'static Schema = &text::schema::SAVED_MODEL;
}

impl Document for CompileMetadata {
    const SCHEMA: &'static Schema = &text::schema::COMPILE_METADATA;
}

impl Document for TensorProto {
    const SCHEMA: &'static Schema = &text::schema::TENSOR;
}

impl Document for TensorShape {
    const SCHEMA: &'static Schema = &text::schema::SHAPE;
}

impl Document for FullType {
    const SCHEMA: &'static Schema = &text::schema::FULL_TYPE;
}
