//! Attribute values, tensors and shapes.

use bytes::Bytes;
use prost::{Message, Oneof};

/// An entry of a map from names to attribute values.
#[derive(Clone, PartialEq, Message)]
pub struct NamedAttr {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(message, required, tag = "2")]
    pub value: AttrValue,
}

impl NamedAttr {
    pub fn new(key: impl Into<String>, value: Value) -> Self {
        Self { key: key.into(), value: AttrValue { value: Some(value) } }
    }
}

/// The value under `key`. As in any protobuf map, the last entry wins.
pub fn find_attr<'a>(attrs: &'a [NamedAttr], key: &str) -> Option<&'a Value> {
    attrs.iter().rfind(|attr| attr.key == key)?.value.value.as_ref()
}

#[derive(Clone, PartialEq, Message)]
pub struct AttrValue {
    #[prost(oneof = "Value", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10")]
    pub value: Option<Value>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Value {
    #[prost(message, tag = "1")]
    List(Box<ListValue>),
    #[prost(bytes = "bytes", tag = "2")]
    String(Bytes),
    #[prost(int64, tag = "3")]
    Int(i64),
    #[prost(float, tag = "4")]
    Float(f32),
    #[prost(bool, tag = "5")]
    Bool(bool),
    #[prost(int32, tag = "6")]
    Type(i32),
    #[prost(message, tag = "7")]
    Shape(TensorShape),
    #[prost(message, tag = "8")]
    Tensor(Box<TensorProto>),
    /// In a function's body, the name of one of the function's own attributes.
    #[prost(string, tag = "9")]
    Placeholder(String),
    #[prost(message, tag = "10")]
    Func(Box<FuncRef>),
}

#[derive(Clone, PartialEq, Message)]
pub struct ListValue {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub strings: Vec<Bytes>,
    #[prost(int64, repeated, tag = "3")]
    pub ints: Vec<i64>,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    #[prost(bool, repeated, tag = "5")]
    pub bools: Vec<bool>,
    #[prost(int32, repeated, tag = "6")]
    pub types: Vec<i32>,
    #[prost(message, repeated, tag = "7")]
    pub shapes: Vec<TensorShape>,
    #[prost(message, repeated, tag = "8")]
    pub tensors: Vec<TensorProto>,
    #[prost(message, repeated, tag = "9")]
    pub funcs: Vec<FuncRef>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FuncRef {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub attrs: Vec<NamedAttr>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorShape {
    #[prost(message, repeated, tag = "2")]
    pub dims: Vec<Dim>,
    #[prost(bool, tag = "3")]
    pub unknown_rank: bool,
}

impl TensorShape {
    /// `None` is an unknown rank, and -1 an unknown size.
    pub fn new(sizes: Option<&[i64]>) -> Self {
        let dims = sizes.unwrap_or_default().iter().map(|&size| Dim { size }).collect();
        Self { dims, unknown_rank: sizes.is_none() }
    }

    pub fn sizes(&self) -> Option<Vec<i64>> {
        (!self.unknown_rank).then(|| self.dims.iter().map(|dim| dim.size.max(-1)).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Dim {
    #[prost(int64, tag = "1")]
    pub size: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorProto {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, required, tag = "2")]
    pub shape: TensorShape,
    #[prost(bytes = "bytes", tag = "4")]
    pub content: Bytes,
    #[prost(float, repeated, tag = "5")]
    pub floats: Vec<f32>,
    #[prost(double, repeated, tag = "6")]
    pub doubles: Vec<f64>,
    /// Every integer type of up to 32 bits but `uint32`.
    #[prost(int32, repeated, tag = "7")]
    pub ints: Vec<i32>,
    #[prost(bytes = "bytes", repeated, tag = "8")]
    pub strings: Vec<Bytes>,
    #[prost(float, repeated, tag = "9")]
    pub complex_floats: Vec<f32>,
    #[prost(int64, repeated, tag = "10")]
    pub int64s: Vec<i64>,
    #[prost(bool, repeated, tag = "11")]
    pub bools: Vec<bool>,
    #[prost(double, repeated, tag = "12")]
    pub complex_doubles: Vec<f64>,
    /// The bit patterns of 16-bit floats.
    #[prost(int32, repeated, tag = "13")]
    pub halves: Vec<i32>,
    #[prost(bytes = "bytes", repeated, tag = "14")]
    pub resource_handles: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "15")]
    pub variants: Vec<Bytes>,
    #[prost(uint32, repeated, tag = "16")]
    pub uint32s: Vec<u32>,
    #[prost(uint64, repeated, tag = "17")]
    pub uint64s: Vec<u64>,
    #[prost(bytes = "bytes", tag = "18")]
    pub float8s: Bytes,
}

/// TensorFlow's experimental description of what a node's results hold.
#[derive(Clone, PartialEq, Message)]
pub struct FullType {
    #[prost(int32, tag = "1")]
    pub id: i32,
    #[prost(message, repeated, tag = "2")]
    pub args: Vec<FullType>,
    #[prost(string, optional, tag = "3")]
    pub string: Option<String>,
    #[prost(int64, optional, tag = "4")]
    pub int: Option<i64>,
}
