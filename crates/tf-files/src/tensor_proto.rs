//! Between `TensorProto` messages and tensors.

use bytes::Bytes;
use tfmill_tensor::{DType, Scalar, Tensor, element_count};

use crate::proto::{TensorProto, TensorShape};
use crate::text::schema::data_type_name;
use crate::{Result, bail, error, wire};

/// A short list of values may be padded to no more bytes than this.
const MAX_PADDED_BYTES: usize = 1 << 30;

/// Up to this many 16-bit floats are written as a list, which the text format shows legibly.
const LISTED_HALVES: usize = 64;

/// TensorFlow's number for each type.
const PLAIN: [(i32, DType); 17] = [
    (1, DType::F32),
    (2, DType::F64),
    (3, DType::I32),
    (4, DType::U8),
    (5, DType::I16),
    (6, DType::I8),
    (7, DType::String),
    (8, DType::C64),
    (9, DType::I64),
    (10, DType::Bool),
    (14, DType::BF16),
    (17, DType::U16),
    (18, DType::C128),
    (19, DType::F16),
    (22, DType::U32),
    (23, DType::U64),
    (29, DType::I4),
];

/// The quantized types, with the integers that hold them.
const QUANTIZED: [(i32, DType); 5] =
    [(11, DType::I8), (12, DType::U8), (13, DType::I32), (15, DType::I16), (16, DType::U16)];

/// The type that is exactly TensorFlow's type `number`.
pub fn plain_dtype(number: i32) -> Option<DType> {
    PLAIN.iter().find(|entry| entry.0 == number).map(|entry| entry.1)
}

pub fn dtype_number(dtype: DType) -> i32 {
    PLAIN.iter().find(|entry| entry.1 == dtype).map_or(0, |entry| entry.0)
}

/// The type that holds elements of TensorFlow's type `number`.
pub fn storage_dtype(number: i32) -> Result<DType> {
    let found = PLAIN.iter().chain(&QUANTIZED).find(|entry| entry.0 == number);
    found.map(|entry| entry.1).ok_or_else(|| {
        let name = data_type_name(number).unwrap_or_else(|| format!("number {number}"));
        error!("tensors of type {name} are not supported")
    })
}

pub(crate) fn static_shape(shape: &TensorShape) -> Result<Vec<usize>> {
    let known = |sizes: Vec<i64>| sizes.into_iter().map(|size| size.try_into().ok()).collect();
    shape.sizes().and_then(known).ok_or_else(|| error!("a tensor's shape has unknown sizes"))
}

/// Shares the message's bytes. A quantized tensor comes as the integers that it holds.
pub fn decode(proto: &TensorProto) -> Result<Tensor> {
    let (dtype, shape) = (storage_dtype(proto.dtype)?, static_shape(&proto.shape)?);
    if proto.content.is_empty() {
        return from_values(proto, dtype, &shape);
    }
    if dtype != DType::String {
        return Ok(Tensor::from_bytes(dtype, &shape, proto.content.clone())?);
    }
    let mut rest = &proto.content[..];
    let lengths = string_lengths(&mut rest, element_count(&shape)?)?;
    strings(&shape, &lengths, proto.content.slice_ref(rest))
}

pub(crate) fn string_lengths(input: &mut &[u8], count: usize) -> Result<Vec<u64>> {
    let lengths = (0..count).map(|_| wire::varint(input)).collect::<Option<_>>();
    lengths.ok_or_else(|| error!("a tensor has too few bytes for {count} strings"))
}

pub(crate) fn strings(shape: &[usize], lengths: &[u64], joined: Bytes) -> Result<Tensor> {
    let mut rest = &joined[..];
    let next = |&length| Some(Scalar::String(joined.slice_ref(wire::take(&mut rest, length)?)));
    match lengths.iter().map(next).collect::<Option<Vec<_>>>() {
        Some(strings) if rest.is_empty() => {
            Ok(Tensor::from_scalars(DType::String, shape, &strings)?)
        }
        _ => bail!("the lengths of a tensor's strings do not add up to its size"),
    }
}

/// Reads the typed list, whose last value repeats if it is short.
fn from_values(proto: &TensorProto, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let (count, size) = (element_count(shape)?, dtype.size());
    let mut bytes = value_bytes(proto, dtype);
    let given = if dtype == DType::String { proto.strings.len() } else { bytes.len() / size };
    if given <= 1 && count != 1 {
        return Ok(from_values(proto, dtype, &[])?.broadcast_to(shape)?);
    }
    if given < count && count * size > MAX_PADDED_BYTES {
        bail!("{given} values would be padded to the shape {shape:?}, which is too large");
    }
    if dtype == DType::String {
        let text = |index| proto.strings.get(index).or(proto.strings.last()).cloned();
        let mut element = |index| Ok(Scalar::String(text(index).unwrap_or_default()));
        return Ok(Tensor::from_fn(dtype, shape, &mut element)?);
    }
    bytes.resize(given.max(1).min(count) * size, 0);
    while bytes.len() < count * size {
        bytes.extend_from_within(bytes.len() - size..);
    }
    Ok(Tensor::from_bytes(dtype, shape, bytes.into())?)
}

fn value_bytes(proto: &TensorProto, dtype: DType) -> Vec<u8> {
    fn joined<T: Copy, const N: usize>(values: &[T], bytes: impl Fn(T) -> [u8; N]) -> Vec<u8> {
        values.iter().map(|&value| bytes(value)).collect::<Vec<_>>().into_flattened()
    }
    let low_half = |value| (value as u16).to_le_bytes();
    match dtype {
        DType::Bool => joined(&proto.bools, |value| [value.into()]),
        DType::I4 | DType::I8 | DType::U8 => joined(&proto.ints, |value| [value as u8]),
        DType::I16 | DType::U16 => joined(&proto.ints, low_half),
        DType::I32 => joined(&proto.ints, i32::to_le_bytes),
        DType::I64 => joined(&proto.int64s, i64::to_le_bytes),
        DType::U32 => joined(&proto.uint32s, u32::to_le_bytes),
        DType::U64 => joined(&proto.uint64s, u64::to_le_bytes),
        DType::F16 | DType::BF16 => joined(&proto.halves, low_half),
        DType::F32 => joined(&proto.floats, f32::to_le_bytes),
        DType::F64 => joined(&proto.doubles, f64::to_le_bytes),
        DType::C64 => joined(&proto.complex_floats, f32::to_le_bytes),
        DType::C128 => joined(&proto.complex_doubles, f64::to_le_bytes),
        DType::String => Vec::new(),
    }
}

/// As TensorFlow does, writes a repeated value once, and zeros not at all.
pub fn encode(tensor: &Tensor) -> TensorProto {
    let dtype = tensor.dtype();
    let shape = TensorShape::new(Some(&tensor.dims()));
    let mut proto = TensorProto { dtype: dtype_number(dtype), shape, ..Default::default() };
    match tensor.as_splat() {
        Some(value)
            if dtype != DType::String
                && value.parts().0.to_bits() | value.parts().1.to_bits() == 0 => {}
        Some(value) => push_value(&mut proto, dtype, value),
        None if dtype == DType::String
            || dtype.is_float() && dtype.size() == 2 && tensor.len() <= LISTED_HALVES =>
        {
            tensor.iter().for_each(|value| push_value(&mut proto, dtype, value));
        }
        None => proto.content = tensor.bytes(),
    }
    proto
}

fn push_value(proto: &mut TensorProto, dtype: DType, value: Scalar) {
    if let Scalar::String(text) = value {
        return proto.strings.push(text);
    }
    let (real, imaginary) = value.parts();

    let integer = value.as_i64().unwrap_or_default();
    match (dtype, &value) {
        (DType::U64, &Scalar::UInt(value)) => proto.uint64s.push(value),
        (DType::Bool, _) => proto.bools.push(true),
        (DType::I64, _) => proto.int64s.push(integer),
        (DType::U32, _) => proto.uint32s.push(integer as u32),
        (DType::F16, _) => proto.halves.push(tfmill_tensor::f16::from_f64(real).to_bits().into()),
        (DType::BF16, _) => proto.halves.push(tfmill_tensor::bf16::from_f64(real).to_bits().into()),
        (DType::F32, _) => proto.floats.push(real as f32),
        (DType::F64, _) => proto.doubles.push(real),
        (DType::C64, _) => proto.complex_floats.extend([real as f32, imaginary as f32]),
        (DType::C128, _) => proto.complex_doubles.extend([real, imaginary]),
        _ => proto.ints.push(integer as i32),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Encoding;
    use crate::proto::Document;

    fn read(dtype: &str, size: i64, values: &str) -> Result<Tensor> {
        let text = format!("dtype: {dtype} tensor_shape {{ dim {{ size: {size} }} }} {values}");
        decode(&TensorProto::read(text.into(), Encoding::Text)?)
    }

    #[test]
    fn short_lists_repeat_their_last_value() {
        let values = |dtype, values| read(dtype, 3, values).unwrap().to_vec::<f32>();
        assert_eq!(values("DT_FLOAT", ""), [0.0; 3]);
        assert_eq!(values("DT_INT8", "int_val: [-128, 7]"), [-128.0, 7.0, 7.0]);
        assert_eq!(values("DT_HALF", "half_val: 14336"), [0.5; 3]);
        assert_eq!(values("DT_INT64", "int64_val: [1, 2, 3, 4]"), [1.0, 2.0, 3.0]);
        assert_eq!(read("DT_STRING", 2, r"tensor_content: '\1\2abc'").unwrap().bytes(), "abc");
    }

    #[test]
    fn impossible_tensors_are_refused() {
        assert!(read("DT_FLOAT", 2, "tensor_content: 'abcd'").is_err());
        assert!(read("DT_FLOAT", -1, "").is_err());
        assert!(read("DT_FLOAT", 1 << 40, "float_val: [1, 2]").is_err());
        assert!(read("DT_STRING", 1 << 40, r"tensor_content: '\1a'").is_err());
        assert_eq!(read("DT_FLOAT", 1 << 40, "float_val: 1").unwrap().len(), 1 << 40);
    }

    #[test]
    fn every_type_round_trips() {
        for (_, dtype) in PLAIN.into_iter().filter(|entry| entry.1 != DType::String) {
            for values in [[0, 0], [3, 3], [0, 5]] {
                let tensor = Tensor::from_scalars(dtype, &[2], &values.map(Scalar::Int)).unwrap();
                assert!(decode(&encode(&tensor)).unwrap().same_contents(&tensor), "{tensor:?}");
            }
        }
    }
}
