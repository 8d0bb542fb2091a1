//! The Python objects that TensorFlow 2 saves beside its graph.

use prost::Message;

use super::TensorShape;

/// The root is the first object.
#[derive(Clone, PartialEq, Message)]
pub struct ObjectGraph {
    #[prost(message, repeated, tag = "1")]
    pub objects: Vec<SavedObject>,
    #[prost(message, repeated, tag = "2")]
    pub functions: Vec<NamedConcreteFunction>,
}

/// At most one of the optional fields is set.
#[derive(Clone, PartialEq, Message)]
pub struct SavedObject {
    #[prost(message, repeated, tag = "1")]
    pub children: Vec<Child>,
    #[prost(message, optional, tag = "5")]
    pub asset: Option<SavedAsset>,
    #[prost(message, optional, tag = "6")]
    pub function: Option<SavedFunction>,
    #[prost(message, optional, tag = "7")]
    pub variable: Option<SavedVariable>,
    #[prost(message, optional, tag = "8")]
    pub concrete_function: Option<SavedFunction>,
    #[prost(message, optional, tag = "9")]
    pub constant: Option<SavedConstant>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Child {
    #[prost(uint32, tag = "1")]
    pub object: u32,
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct SavedAsset {
    /// Into the MetaGraph's list of assets.
    #[prost(uint32, tag = "1")]
    pub index: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct SavedFunction {
    /// The names of library functions.
    #[prost(string, repeated, tag = "1")]
    pub traces: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SavedVariable {
    #[prost(message, required, tag = "2")]
    pub shape: TensorShape,
}

#[derive(Clone, PartialEq, Message)]
pub struct SavedConstant {
    #[prost(string, tag = "1")]
    pub node: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedConcreteFunction {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, required, tag = "2")]
    pub value: ConcreteFunction,
}

#[derive(Clone, PartialEq, Message)]
pub struct ConcreteFunction {
    /// The objects that are passed after the inputs.
    #[prost(uint32, repeated, tag = "2")]
    pub captures: Vec<u32>,
    /// A pair of the positional and the keyword arguments.
    #[prost(message, required, tag = "3")]
    pub inputs: Structure,
    #[prost(message, required, tag = "4")]
    pub outputs: Structure,
}

/// A nest of Python values. At most one field is set.
#[derive(Clone, PartialEq, Message)]
pub struct Structure {
    #[prost(bytes = "bytes", optional, tag = "33")]
    pub tensor: Option<bytes::Bytes>,
    #[prost(message, optional, tag = "51")]
    pub list: Option<Items>,
    #[prost(message, optional, tag = "52")]
    pub tuple: Option<Items>,
    #[prost(message, optional, tag = "53")]
    pub dict: Option<Dict>,
    #[prost(message, optional, tag = "54")]
    pub named_tuple: Option<NamedTuple>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Items {
    #[prost(message, repeated, tag = "1")]
    pub items: Vec<Structure>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dict {
    #[prost(message, repeated, tag = "1")]
    pub entries: Vec<NamedStructure>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedTuple {
    #[prost(message, repeated, tag = "2")]
    pub entries: Vec<NamedStructure>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedStructure {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, required, tag = "2")]
    pub value: Structure,
}

/// The same objects as a checkpoint sees them.
#[derive(Clone, PartialEq, Message)]
pub struct CheckpointGraph {
    #[prost(message, repeated, tag = "1")]
    pub objects: Vec<CheckpointObject>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CheckpointObject {
    #[prost(message, repeated, tag = "2")]
    pub tensors: Vec<SavedTensor>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SavedTensor {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "3")]
    pub key: String,
}
