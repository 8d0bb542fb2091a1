//! The numbers by which bytecode tells its parts apart.

use tfmill_ir::{Name, Type};

pub const MAGIC: &[u8] = b"ML\xefR";
pub const PRODUCER: &str = "StableHLO_v";

/// The first version of the container that has each feature.
pub mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const NESTED_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const UNKNOWN: u64 = 7;
}

pub mod section {
    pub const STRINGS: usize = 0;
    pub const DIALECTS: usize = 1;
    pub const ENTRIES: usize = 2;
    pub const ENTRY_SIZES: usize = 3;
    pub const OPS: usize = 4;
    pub const PROPERTIES: usize = 8;
}

/// The bits that say which parts an op has.
pub mod has {
    pub const ATTRS: u8 = 1;
    pub const RESULTS: u8 = 2;
    pub const OPERANDS: u8 = 4;
    pub const SUCCESSORS: u8 = 8;
    pub const REGIONS: u8 = 16;
    pub const USE_ORDERS: u8 = 32;
    pub const PROPERTIES: u8 = 64;
}

/// Attributes of the builtin dialect.
pub mod builtin {
    pub const ARRAY: u64 = 0;
    pub const DICT: u64 = 1;
    pub const STRING: u64 = 2;
    pub const UNIT: u64 = 7;
    pub const INT: u64 = 8;
    pub const CALL_SITE: u64 = 10;
    pub const NAME_LOC: u64 = 14;
    pub const UNKNOWN_LOC: u64 = 15;
}

/// Attributes of VHLO, other than [`ENUMS`].
pub mod attr {
    pub const ARRAY: u64 = 1;
    pub const BOOL: u64 = 2;
    pub const API_VERSION: u64 = 5;
    pub const DICT: u64 = 6;
    pub const FLOAT: u64 = 8;
    pub const INT: u64 = 9;
    pub const ALIAS: u64 = 10;
    pub const STRING: u64 = 14;
    pub const TENSOR: u64 = 15;
    pub const TYPE: u64 = 17;
}

/// Each enum's code, kind and values.
pub const ENUMS: &[(u64, Name, &[Name])] = &[
    (3, "comparison_direction", &["EQ", "NE", "GE", "GT", "LE", "LT"]),
    (4, "comparison_type", &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]),
    (7, "fft_type", &["FFT", "IFFT", "RFFT", "IRFFT"]),
    (11, "precision", &["DEFAULT", "HIGH", "HIGHEST"]),
    (12, "rng_algorithm", &["DEFAULT", "THREE_FRY", "PHILOX"]),
    (13, "rng_distribution", &["INVALID", "UNIFORM", "NORMAL"]),
    (16, "transpose", &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]),
];

/// Types of VHLO, other than [`SCALARS`].
pub mod ty {
    pub const COMPLEX: u64 = 1;
    pub const FUNCTION: u64 = 8;
    pub const RANKED: u64 = 20;
    pub const TOKEN: u64 = 22;
    pub const TUPLE: u64 = 23;
    pub const QUANTIZED: u64 = 24;
    pub const UNRANKED: u64 = 25;
    pub const QUANTIZED_PER_AXIS: u64 = 30;
}

pub static SCALARS: [(u64, Type); 16] = [
    (0, Type::BOOL),
    (2, Type::BF16),
    (3, Type::F16),
    (4, Type::F32),
    (5, Type::F64),
    (9, Type::INDEX),
    (10, Type::I4),
    (11, Type::I8),
    (12, Type::I16),
    (13, Type::I32),
    (14, Type::I64),
    (16, Type::U8),
    (17, Type::U16),
    (18, Type::U32),
    (19, Type::U64),
    (33, Type::NONE),
];

/// How an open size is stored.
pub const OPEN_SIZE: i64 = i64::MIN;

pub fn token() -> Type {
    Type::dialect("stablehlo.token", &[])
}
