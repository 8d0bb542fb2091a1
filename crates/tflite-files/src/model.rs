//! The contents of a file. Indices are as stored: the reader does not check what they point at.

use bytes::Bytes;

/// The contents of a buffer, which are computed when they are written. The reader gives bytes.
pub type Buffer = tfmill_tensor::Tensor;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub description: String,
    pub subgraphs: Vec<Subgraph>,
    pub signatures: Vec<Signature>,
    pub metadata: Vec<(String, Bytes)>,
    /// Write an empty buffer for each tensor without data, as TensorFlow does.
    pub buffer_per_tensor: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subgraph {
    pub name: String,
    pub tensors: Vec<Tensor>,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub operators: Vec<Operator>,
    /// Its entry in [`crate::debug::DebugInfo::subgraphs`].
    pub debug_index: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tensor {
    pub name: String,
    /// A value of the schema's `TensorType`.
    pub element: i8,
    /// `None` for an unknown rank. An open size holds the value that it starts with.
    pub shape: Option<Vec<i32>>,
    /// The shape with -1 for each open size; empty if there is none.
    pub shape_signature: Vec<i32>,
    pub data: Option<Buffer>,
    /// The entry of the buffer table that held `data`. The writer numbers buffers anew.
    pub buffer_index: u32,
    pub is_variable: bool,
    pub quantization: Option<Quantization>,
    pub sparsity: Option<Sparsity>,
    /// The element type and shape of what a variant holds.
    pub variant_subtypes: Vec<(i8, Option<Vec<i32>>)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quantization {
    pub min: Vec<f32>,
    pub max: Vec<f32>,
    pub scale: Vec<f32>,
    pub zero_point: Vec<i64>,
    pub dimension: i32,
    /// Takes the place of the scales above.
    pub blocks: Option<Blocks>,
}

/// Symmetric quantization with a scale for each run of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    /// The index of the tensor that holds the scales.
    pub scales: i32,
    pub size: i32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sparsity {
    pub traversal_order: Vec<i32>,
    pub block_map: Vec<i32>,
    pub dimensions: Vec<SparseDimension>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SparseDimension {
    Dense { size: i32 },
    Compressed { segments: Vec<i32>, indices: Vec<i32> },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operator {
    pub code: OperatorCode,
    /// Tensor indices, with [`OMITTED`] for an optional input that is left out.
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub intermediates: Vec<i32>,
    pub options: Option<Options>,
    pub custom_options: Bytes,
    /// Its place in its subgraph's entry of the debug information.
    pub debug_index: Option<u32>,
}

pub const OMITTED: i32 = -1;

/// What a runtime finds a kernel by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct OperatorCode {
    /// A value of the schema's `BuiltinOperator`.
    pub builtin: i32,
    /// The name of a custom operator.
    pub custom: String,
    pub version: i32,
}

/// The options of a builtin operator: a table whose layout only the caller knows.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub table: OptionsTable,
    /// Values by slot.
    pub fields: Vec<(u16, Field)>,
}

/// A member of one of the schema's two unions of option tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionsTable {
    First(u8),
    Second(u8),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    /// Also a boolean or an enumeration.
    I8(i8),
    I32(i32),
    I64(i64),
    F32(f32),
    String(String),
    /// Also booleans.
    Bytes(Vec<u8>),
    I32s(Vec<i32>),
    I64s(Vec<i64>),
    F32s(Vec<f32>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature {
    pub key: String,
    pub subgraph: u32,
    /// Names and tensor indices.
    pub inputs: Vec<(String, u32)>,
    pub outputs: Vec<(String, u32)>,
}

impl OptionsTable {
    /// The operator's slot that holds the union's type, and the value for it.
    pub(crate) fn union_and_member(self) -> (u16, u8) {
        match self {
            Self::First(member) => (crate::slots::operator::OPTIONS, member),
            Self::Second(member) => (crate::slots::operator::OPTIONS_2, member),
        }
    }
}

/// A buffer of these bytes, unless they are too many to address.
pub fn buffer_of(bytes: Bytes) -> Option<Buffer> {
    Buffer::from_bytes(tfmill_tensor::DType::U8, &[bytes.len()], bytes).ok()
}
