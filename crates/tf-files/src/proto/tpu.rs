//! What a TPU program is compiled with: shardings, topologies and compile metadata.

use super::TensorShape;
use crate::{Bytes, Message};

/// How XLA spreads a tensor over the cores of a replica.
#[derive(Clone, PartialEq, Message)]
pub struct OpSharding {
    #[prost(enumeration = "ShardingKind", tag = "1")]
    pub kind: i32,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub tile_shape: Option<Bytes>,
    #[prost(int64, repeated, tag = "3")]
    pub tile_dims: Vec<i64>,
    #[prost(int64, repeated, tag = "4")]
    pub devices: Vec<i64>,
    #[prost(message, repeated, tag = "5")]
    pub elements: Vec<OpSharding>,
    #[prost(bool, tag = "6")]
    pub replicate_on_last_tile_dim: bool,
    #[prost(enumeration = "ShardingKind", repeated, tag = "8")]
    pub last_tile_dims: Vec<i32>,
    /// With `iota_permutation`, stands for `devices`: a range, reshaped and transposed.
    #[prost(int64, repeated, tag = "9")]
    pub iota_dims: Vec<i64>,
    #[prost(int32, repeated, tag = "10")]
    pub iota_permutation: Vec<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum ShardingKind {
    Replicated = 0,
    /// Whole, on one core.
    Maximal = 1,
    Tuple = 2,
    Tiled = 3,
    Manual = 4,
    Unknown = 5,
    Unreduced = 6,
}

#[derive(Clone, PartialEq, Message)]
pub struct Topology {
    #[prost(int32, repeated, tag = "1")]
    pub mesh_shape: Vec<i32>,
    #[prost(int32, tag = "2")]
    pub tasks: i32,
    #[prost(int32, tag = "3")]
    pub devices_per_task: i32,
    /// By task, then by device, then by axis of the mesh.
    #[prost(int32, repeated, tag = "4")]
    pub coordinates: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeviceAssignment {
    #[prost(int32, tag = "1")]
    pub replicas: i32,
    #[prost(int32, tag = "2")]
    pub cores: i32,
    #[prost(message, repeated, tag = "3")]
    pub devices: Vec<CoreDevices>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CoreDevices {
    #[prost(int64, repeated, tag = "1")]
    pub by_replica: Vec<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CompileMetadata {
    #[prost(message, repeated, tag = "1")]
    pub args: Vec<CompileArg>,
    #[prost(message, repeated, tag = "2")]
    pub results: Vec<CompileResult>,
    #[prost(int32, tag = "3")]
    pub replicas: i32,
    #[prost(int32, tag = "4")]
    pub cores_per_replica: i32,
    #[prost(message, optional, tag = "8")]
    pub device_assignment: Option<DeviceAssignment>,
    /// An index into [`STEP_MARKERS`].
    #[prost(int32, tag = "12")]
    pub step_marker: i32,
    #[prost(bool, tag = "15")]
    pub use_spmd: bool,
    /// Part of the key under which the compiled program is cached.
    #[prost(uint64, tag = "17")]
    pub fingerprint: u64,
    #[prost(bytes = "bytes", optional, tag = "21")]
    pub options: Option<Bytes>,
    #[prost(bool, tag = "23")]
    pub use_shardy: bool,
}

pub const STEP_MARKERS: &[&str] = &[
    "STEP_MARK_AT_ENTRY",
    "STEP_MARK_AT_TOP_LEVEL_WHILE_LOOP",
    "STEP_MARK_NONE",
    "STEP_MARK_AT_SECOND_LEVEL_WHILE_LOOP",
];

#[derive(Clone, PartialEq, Message)]
pub struct CompileArg {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<TensorShape>,
    #[prost(int32, tag = "3")]
    pub kind: i32,
    #[prost(message, optional, tag = "4")]
    pub sharding: Option<OpSharding>,
    #[prost(bool, tag = "5")]
    pub is_same_across_replicas: bool,
    #[prost(int32, tag = "6")]
    pub xla_sharding: i32,
    #[prost(bool, tag = "9")]
    pub unrestricted_layout: bool,
    #[prost(bool, repeated, tag = "12")]
    pub is_bounded_dynamic: Vec<bool>,
}

impl CompileArg {
    /// Values of `kind`.
    pub const PARAMETER: i32 = 1;
    pub const VARIABLE: i32 = 2;
    /// The value of `xla_sharding` that lets the compiler choose a variable's format.
    pub const SHARDING_ALLOWED: i32 = 2;
}

#[derive(Clone, PartialEq, Message)]
pub struct CompileResult {
    #[prost(message, optional, tag = "1")]
    pub sharding: Option<OpSharding>,
}
