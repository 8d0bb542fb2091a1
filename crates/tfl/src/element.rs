//! Sets of element types, in which kernels state what they take.

use tfmill_ir::{DType, Signedness, Type, TypeKind};

/// A union of the constants of this module.
pub type Elements = u32;

macro_rules! elements {
    ($($name:ident = $bit:literal $text:literal),* $(,)?) => {
        $(pub const $name: Elements = 1 << $bit;)*
        const NAMES: &[(Elements, &str)] = &[$(($name, $text)),*];
    };
}

elements! {
    F32 = 0 "f32", F16 = 1 "f16", BF16 = 2 "bf16", F64 = 3 "f64", BOOL = 4 "i1",
    I2 = 5 "i2", I4 = 6 "i4", I8 = 7 "i8", I16 = 8 "i16", I32 = 9 "i32", I64 = 10 "i64",
    U4 = 11 "ui4", U8 = 12 "ui8", U16 = 13 "ui16", U32 = 14 "ui32", U64 = 15 "ui64",
    C64 = 16 "complex<f32>", C128 = 17 "complex<f64>", STRING = 18 "string",
    RESOURCE = 19 "resource", QI2 = 20 "quantized i2", QI4 = 21 "quantized i4",
    QU4 = 22 "quantized u4", QI8 = 23 "quantized i8", QU8 = 24 "quantized u8",
    QI16 = 25 "quantized i16", QU16 = 26 "quantized u16", QI32 = 27 "quantized i32",
    QI64 = 28 "quantized i64", OTHER = 29 "others",
}

pub const ANY: Elements = Elements::MAX;
pub const INDEX: Elements = I32 | I64;
pub const Q8: Elements = QI8 | QU8;
/// The types of quantized activations.
pub const QUANTIZED: Elements = Q8 | QI16;
pub const BIAS: Elements = F32 | INDEX | QI32 | QI64;

// A file does not tell plain integers from quantized ones by their type.
pub const INT2: Elements = I2 | QI2;
pub const INT4: Elements = I4 | QI4;
pub const INT8: Elements = I8 | QI8;
pub const INT16: Elements = I16 | QI16;
pub const UINT4: Elements = U4 | QU4;
pub const UINT8: Elements = U8 | QU8;

/// The one-member set of a type's element.
pub fn classify(ty: Type) -> Elements {
    match ty.element().kind() {
        TypeKind::Quant(quant) => match (quant.signed, quant.bits) {
            (true, 2) => QI2,
            (true, 4) => QI4,
            (true, 8) => QI8,
            (true, 16) => QI16,
            (true, 64) => QI64,
            (false, 4) => QU4,
            (false, 8) => QU8,
            (false, 16) => QU16,
            (_, 32) => QI32,
            _ => OTHER,
        },
        TypeKind::Int(2, Signedness::Signless) => I2,
        TypeKind::Int(4, Signedness::Unsigned) => U4,
        TypeKind::Int(bits, _) if !matches!(bits, 1 | 4 | 8 | 16 | 32 | 64) => OTHER,
        TypeKind::Dialect { name: "tf_type.resource", .. } => RESOURCE,
        TypeKind::Dialect { name: "tf_type.quint8", .. } => QU8,
        _ => ty.dtype().map_or(OTHER, of_dtype),
    }
}

fn of_dtype(dtype: DType) -> Elements {
    match dtype {
        DType::Bool => BOOL,
        DType::I4 => I4,
        DType::I8 => I8,
        DType::I16 => I16,
        DType::I32 => I32,
        DType::I64 => I64,
        DType::U8 => U8,
        DType::U16 => U16,
        DType::U32 => U32,
        DType::U64 => U64,
        DType::F16 => F16,
        DType::BF16 => BF16,
        DType::F32 => F32,
        DType::F64 => F64,
        DType::C64 => C64,
        DType::C128 => C128,
        DType::String => STRING,
    }
}

pub fn is_in(ty: Type, set: Elements) -> bool {
    classify(ty) & set != 0
}

pub fn describe(set: Elements) -> String {
    let members = NAMES.iter().filter(|(member, _)| member & set != 0);
    members.map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
}

/// Whether two types' elements are stored alike, whatever their scales.
pub fn same_storage(a: Type, b: Type) -> bool {
    a.element().refine(b.element()).is_some() || (a.dtype().is_some() && a.dtype() == b.dtype())
}
