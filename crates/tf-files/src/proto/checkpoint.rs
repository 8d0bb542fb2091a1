//! The values in a tensor bundle's index.

use prost::Message;

use super::TensorShape;

#[derive(Clone, PartialEq, Message)]
pub struct BundleHeader {
    #[prost(uint32, tag = "1")]
    pub shard_count: u32,
    #[prost(bool, tag = "2")]
    pub big_endian: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct BundleEntry {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, required, tag = "2")]
    pub shape: TensorShape,
    #[prost(uint32, tag = "3")]
    pub shard: u32,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub size: u64,
    #[prost(fixed32, tag = "6")]
    pub masked_crc: u32,
    /// If there are any, each has an entry of its own and this one has no data.
    #[prost(message, repeated, tag = "7")]
    pub slices: Vec<TensorSlice>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorSlice {
    #[prost(message, repeated, tag = "1")]
    pub extents: Vec<Extent>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Extent {
    #[prost(int64, tag = "1")]
    pub start: i64,
    /// `None` is the whole axis.
    #[prost(int64, optional, tag = "2")]
    pub length: Option<i64>,
}
