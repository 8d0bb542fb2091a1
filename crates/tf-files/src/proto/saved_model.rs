//! The messages of `saved_model.pb`.

use bytes::Bytes;
use prost::Message;

use super::TensorShape;

#[derive(Clone, PartialEq, Message)]
pub struct SavedModel {
    #[prost(message, repeated, tag = "2")]
    pub meta_graphs: Vec<MetaGraph>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MetaGraph {
    #[prost(message, required, tag = "1")]
    pub info: MetaInfo,
    /// An encoded [`GraphDef`](super::GraphDef).
    #[prost(bytes = "bytes", tag = "2")]
    pub graph: Bytes,
    #[prost(message, optional, tag = "3")]
    pub saver: Option<Saver>,
    #[prost(message, repeated, tag = "4")]
    pub collections: Vec<NamedCollection>,
    #[prost(message, repeated, tag = "5")]
    pub signatures: Vec<NamedSignature>,
    #[prost(message, repeated, tag = "6")]
    pub assets: Vec<AssetFile>,
    /// An encoded [`ObjectGraph`](super::ObjectGraph); empty before TensorFlow 2.
    #[prost(bytes = "bytes", tag = "7")]
    pub object_graph: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct MetaInfo {
    /// An encoded [`OpList`](super::OpList) of the ops in use, custom ones included.
    #[prost(bytes = "bytes", tag = "2")]
    pub ops: Bytes,
    #[prost(string, repeated, tag = "4")]
    pub tags: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Saver {
    #[prost(string, tag = "3")]
    pub restore_op: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedCollection {
    #[prost(string, tag = "1")]
    pub key: String,
    /// An encoded [`Collection`]. Those of a training graph are long and of no use here.
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Collection {
    #[prost(message, required, tag = "1")]
    pub nodes: NodeList,
    #[prost(message, required, tag = "5")]
    pub messages: AnyList,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeList {
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AnyList {
    #[prost(message, repeated, tag = "1")]
    pub items: Vec<Any>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Any {
    #[prost(bytes = "bytes", tag = "2")]
    pub encoded: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedSignature {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, required, tag = "2")]
    pub value: SignatureDef,
}

#[derive(Clone, PartialEq, Message)]
pub struct SignatureDef {
    #[prost(message, repeated, tag = "1")]
    pub inputs: Vec<NamedTensorInfo>,
    #[prost(message, repeated, tag = "2")]
    pub outputs: Vec<NamedTensorInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedTensorInfo {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, required, tag = "2")]
    pub value: TensorInfo,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorInfo {
    /// Empty for a sparse or ragged tensor, which is several of the graph's.
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int32, tag = "2")]
    pub dtype: i32,
    #[prost(message, optional, tag = "3")]
    pub shape: Option<TensorShape>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AssetFile {
    #[prost(message, required, tag = "1")]
    pub tensor: TensorInfo,
    #[prost(string, tag = "2")]
    pub filename: String,
}
