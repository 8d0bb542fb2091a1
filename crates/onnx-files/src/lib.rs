//! Internal to tfmill: ONNX files as plain data. Weights stay in the mapped file.
//!
//! Errors are messages for the user. The caller puts the file's name before them.

mod element;
mod external;
mod model;
pub mod proto;
mod read;
mod tensor;

pub use element::Element;
pub use model::{Attribute, Constant, Declared, Function, Graph, Model, Node, Opsets, Port};
pub use read::{MOST_AXES, MOST_NESTED, MOST_NODES, detect, read};
