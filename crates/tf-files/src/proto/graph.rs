//! Graphs and their functions.

use bytes::Bytes;
use prost::Message;

use super::{FullType, NamedAttr, TensorShape, Value, find_attr};
use crate::wire;

#[derive(Clone, PartialEq, Message)]
pub struct GraphDef {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<NodeDef>,
    #[prost(message, required, tag = "2")]
    pub library: Library,
    #[prost(message, optional, tag = "4")]
    pub versions: Option<Versions>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeDef {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub op: String,
    #[prost(string, repeated, tag = "3")]
    pub inputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub device: String,
    #[prost(message, repeated, tag = "5")]
    pub attrs: Vec<NamedAttr>,
    #[prost(message, optional, boxed, tag = "6")]
    pub origins: Option<Box<Origins>>,
    #[prost(message, optional, boxed, tag = "7")]
    pub full_type: Option<Box<FullType>>,
}

impl NodeDef {
    pub fn attr(&self, name: &str) -> Option<&Value> {
        find_attr(&self.attrs, name)
    }

    /// A string attribute, unless it is absent, empty or not UTF-8.
    pub fn text_attr(&self, name: &str) -> Option<&str> {
        match self.attr(name)? {
            Value::String(bytes) if !bytes.is_empty() => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }
}

/// The nodes that an optimization made this one from, and the functions that they were in.
#[derive(Clone, PartialEq, Message)]
pub struct Origins {
    #[prost(string, repeated, tag = "1")]
    pub nodes: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub functions: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Versions {
    #[prost(int32, tag = "1")]
    pub producer: i32,
    #[prost(int32, tag = "2")]
    pub min_consumer: i32,
    #[prost(int32, repeated, tag = "3")]
    pub bad_consumers: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Library {
    /// Encoded [`FunctionDef`]s. Inference calls few of those that Keras saves.
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub functions: Vec<Bytes>,
    /// From a function's name to that of its gradient.
    #[prost(message, repeated, tag = "2")]
    pub gradients: Vec<NamePair>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamePair {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(string, required, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct FunctionDef {
    #[prost(message, required, tag = "1")]
    pub signature: OpDef,
    #[prost(message, repeated, tag = "3")]
    pub nodes: Vec<NodeDef>,
    /// From the names of the signature's outputs to tensors of the body.
    #[prost(message, repeated, tag = "4")]
    pub returns: Vec<NamePair>,
    #[prost(message, repeated, tag = "5")]
    pub attrs: Vec<NamedAttr>,
    /// From the names of the signature's control outputs to nodes that must run.
    #[prost(message, repeated, tag = "6")]
    pub control_returns: Vec<NamePair>,
    #[prost(message, repeated, tag = "7")]
    pub arg_attrs: Vec<ArgAttrsEntry>,
    #[prost(message, repeated, tag = "8")]
    pub resource_ids: Vec<ResourceId>,
}

impl FunctionDef {
    /// Reads the name of an encoded function, and nothing else of it.
    pub fn peek_name(encoded: &[u8]) -> Option<&str> {
        str::from_utf8(wire::find(wire::find(encoded, 1)?, 1)?).ok()
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct ArgAttrsEntry {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(message, required, tag = "2")]
    pub value: ArgAttrs,
}

#[derive(Clone, PartialEq, Message)]
pub struct ArgAttrs {
    #[prost(message, repeated, tag = "1")]
    pub attrs: Vec<NamedAttr>,
}

/// Resource arguments with different ids do not alias.
#[derive(Clone, PartialEq, Message)]
pub struct ResourceId {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(uint32, required, tag = "2")]
    pub id: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct OpDef {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub inputs: Vec<ArgDef>,
    #[prost(message, repeated, tag = "3")]
    pub outputs: Vec<ArgDef>,
    #[prost(bool, tag = "17")]
    pub is_stateful: bool,
    #[prost(string, repeated, tag = "20")]
    pub control_outputs: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ArgDef {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int32, tag = "3")]
    pub dtype: i32,
    #[prost(string, tag = "4")]
    pub type_attr: String,
    #[prost(string, tag = "5")]
    pub number_attr: String,
    #[prost(string, tag = "6")]
    pub type_list_attr: String,
    #[prost(message, repeated, tag = "7")]
    pub handle_data: Vec<HandleData>,
    #[prost(bool, tag = "16")]
    pub is_ref: bool,
}

/// What a resource holds.
#[derive(Clone, PartialEq, Message)]
pub struct HandleData {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, required, tag = "2")]
    pub shape: TensorShape,
}

#[derive(Clone, PartialEq, Message)]
pub struct OpList {
    #[prost(message, repeated, tag = "1")]
    pub ops: Vec<OpDef>,
}
