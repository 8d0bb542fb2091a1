//! ONNX's element types.

use tfmill_input::Result;
use tfmill_tensor::DType;

/// An element type, by its number in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element(pub i64);

/// By number. Integers of fewer than 8 bits are read into bytes.
const TYPES: [(&str, Option<DType>); 27] = [
    ("undefined", None),
    ("float32", Some(DType::F32)),
    ("uint8", Some(DType::U8)),
    ("int8", Some(DType::I8)),
    ("uint16", Some(DType::U16)),
    ("int16", Some(DType::I16)),
    ("int32", Some(DType::I32)),
    ("int64", Some(DType::I64)),
    ("string", Some(DType::String)),
    ("bool", Some(DType::Bool)),
    ("float16", Some(DType::F16)),
    ("float64", Some(DType::F64)),
    ("uint32", Some(DType::U32)),
    ("uint64", Some(DType::U64)),
    ("complex64", Some(DType::C64)),
    ("complex128", Some(DType::C128)),
    ("bfloat16", Some(DType::BF16)),
    ("float8e4m3fn", None),
    ("float8e4m3fnuz", None),
    ("float8e5m2", None),
    ("float8e5m2fnuz", None),
    ("uint4", Some(DType::U8)),
    ("int4", Some(DType::I8)),
    ("float4e2m1", None),
    ("float8e8m0", None),
    ("uint2", Some(DType::U8)),
    ("int2", Some(DType::I8)),
];

impl Element {
    fn row(self) -> (&'static str, Option<DType>) {
        let row = usize::try_from(self.0).ok().and_then(|number| TYPES.get(number));
        row.copied().unwrap_or(("unknown", None))
    }

    /// The width of a type that shares its bytes between elements.
    pub fn packed_bits(self) -> Option<u32> {
        match self.row().0 {
            "uint4" | "int4" => Some(4),
            "uint2" | "int2" => Some(2),
            _ => None,
        }
    }

    /// The type that holds a constant's elements, which may be wider.
    pub fn holder(self) -> Result<DType> {
        self.row().1.ok_or_else(|| self.refusal())
    }

    /// The very same type.
    pub fn dtype(self) -> Result<DType> {
        self.row().1.filter(|_| self.packed_bits().is_none()).ok_or_else(|| self.refusal())
    }

    fn refusal(self) -> String {
        format!("tfmill does not compute with the element type {}", self.row().0)
    }
}
