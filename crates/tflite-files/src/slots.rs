//! Where the schema puts the fields of each table.

pub mod model {
    pub const VERSION: u16 = 0;
    pub const OPERATOR_CODES: u16 = 1;
    pub const SUBGRAPHS: u16 = 2;
    pub const DESCRIPTION: u16 = 3;
    pub const BUFFERS: u16 = 4;
    pub const METADATA: u16 = 6;
    pub const SIGNATURES: u16 = 7;
}

pub mod operator_code {
    pub const DEPRECATED_BUILTIN: u16 = 0;
    pub const CUSTOM: u16 = 1;
    pub const VERSION: u16 = 2;
    pub const BUILTIN: u16 = 3;
}

pub mod subgraph {
    pub const TENSORS: u16 = 0;
    pub const INPUTS: u16 = 1;
    pub const OUTPUTS: u16 = 2;
    pub const OPERATORS: u16 = 3;
    pub const NAME: u16 = 4;
    pub const DEBUG_INDEX: u16 = 5;
}

pub mod tensor {
    pub const SHAPE: u16 = 0;
    pub const TYPE: u16 = 1;
    pub const BUFFER: u16 = 2;
    pub const NAME: u16 = 3;
    pub const QUANTIZATION: u16 = 4;
    pub const IS_VARIABLE: u16 = 5;
    pub const SPARSITY: u16 = 6;
    pub const SHAPE_SIGNATURE: u16 = 7;
    pub const HAS_RANK: u16 = 8;
    pub const VARIANT_SUBTYPES: u16 = 9;
    pub const EXTERNAL_BUFFER: u16 = 10;
}

pub mod variant_subtype {
    pub const SHAPE: u16 = 0;
    pub const TYPE: u16 = 1;
    pub const HAS_RANK: u16 = 2;
}

pub mod quantization {
    pub const MIN: u16 = 0;
    pub const MAX: u16 = 1;
    pub const SCALE: u16 = 2;
    pub const ZERO_POINT: u16 = 3;
    pub const DETAILS_TYPE: u16 = 4;
    pub const DETAILS: u16 = 5;
    pub const DIMENSION: u16 = 6;
}

pub mod blocks {
    /// Its member of the union of details.
    pub const KIND: u8 = 2;
    pub const SCALES: u16 = 0;
    pub const ZERO_POINTS: u16 = 1;
    pub const SIZE: u16 = 2;
}

pub mod sparsity {
    pub const TRAVERSAL_ORDER: u16 = 0;
    pub const BLOCK_MAP: u16 = 1;
    pub const DIMENSIONS: u16 = 2;
}

pub mod sparse_dimension {
    pub const FORMAT: u16 = 0;
    pub const DENSE_SIZE: u16 = 1;
    /// These two are unions: the slot holds the type, and the next one the table.
    pub const SEGMENTS: u16 = 2;
    pub const INDICES: u16 = 4;
}

/// The members of the union of sparse index vectors. Each has its values in slot 0.
pub mod index_vector {
    pub const I32: u8 = 1;
    pub const U16: u8 = 2;
    pub const U8: u8 = 3;
}

pub mod operator {
    pub const CODE_INDEX: u16 = 0;
    pub const INPUTS: u16 = 1;
    pub const OUTPUTS: u16 = 2;
    /// A union: the slot holds the type, and the next one the table.
    pub const OPTIONS: u16 = 3;
    pub const CUSTOM_OPTIONS: u16 = 5;
    pub const INTERMEDIATES: u16 = 8;
    pub const CUSTOM_OPTIONS_OFFSET: u16 = 9;
    pub const CUSTOM_OPTIONS_SIZE: u16 = 10;
    /// A union, like `OPTIONS`.
    pub const OPTIONS_2: u16 = 11;
    pub const DEBUG_INDEX: u16 = 13;
}

pub mod buffer {
    pub const DATA: u16 = 0;
    pub const OFFSET: u16 = 1;
    pub const SIZE: u16 = 2;
}

/// A metadata entry (name, buffer) or a signature's input or output (name, tensor).
pub mod named_index {
    pub const NAME: u16 = 0;
    pub const INDEX: u16 = 1;
}

pub mod signature {
    pub const INPUTS: u16 = 0;
    pub const OUTPUTS: u16 = 1;
    pub const KEY: u16 = 2;
    pub const SUBGRAPH: u16 = 4;
}
