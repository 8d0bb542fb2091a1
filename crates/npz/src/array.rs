//! The `.npy` format: a header that is a Python dictionary, and then the elements.

use crate::Result;
use tfmill_tensor::{Bytes, DType, Scalar, Tensor, element_count};

pub const MAGIC: &[u8] = b"\x93NUMPY";

const CODES: [(&str, DType); 14] = [
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::C64),
    ("c16", DType::C128),
];

struct Header<'a> {
    big_endian: bool,
    code: &'a str,
    fortran_order: bool,
    shape: Vec<usize>,
    /// Where the elements start.
    end: usize,
}

fn header(file: &[u8]) -> Option<Header<'_>> {
    let (start, length) = match *file.strip_prefix(MAGIC)? {
        [1, _, a, b, ..] => (10, u16::from_le_bytes([a, b]) as usize),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return None,
    };
    let text = std::str::from_utf8(file.get(start..start + length)?).ok()?;
    let field = |key| Some(text.split_once(key)?.1.trim_start());
    let (order, code) =
        field("'descr':")?.strip_prefix('\'')?.split_once('\'')?.0.split_at_checked(1)?;
    let sizes = field("'shape':")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
    Some(Header {
        big_endian: order == ">",
        code,
        fortran_order: field("'fortran_order':")?.starts_with("True"),
        shape: sizes
            .filter(|size| !size.is_empty())
            .map(|size| size.parse().ok())
            .collect::<Option<_>>()?,
        end: start + length,
    })
}

pub fn decode(file: Bytes) -> Result<Tensor> {
    let Header { big_endian, code, fortran_order, mut shape, end } =
        header(&file).ok_or("its header is damaged, or describes no plain array")?;
    if fortran_order {
        shape.reverse();
    }
    let mut data = file.slice(end..);
    let stored = match CODES.iter().find(|(known, _)| *known == code) {
        Some(&(_, dtype)) => {
            if big_endian {
                let part = dtype.size() / if dtype.is_complex() { 2 } else { 1 };
                data = data.chunks(part).flat_map(|number| number.iter().rev().copied()).collect();
            }
            Tensor::from_bytes(dtype, &shape, data)?
        }
        None => strings(code, &shape, &data).filter(|_| !big_endian).ok_or(format!(
            "its elements ({code}) are neither numbers nor strings of a fixed width"
        ))?,
    };
    let reversed: Vec<_> = (0..shape.len()).rev().collect();
    Ok(if fortran_order { stored.transpose(&reversed)? } else { stored })
}

/// Bytes (`S`) or code points (`U`), padded with zeros.
fn strings(code: &str, shape: &[usize], data: &[u8]) -> Option<Tensor> {
    let (kind, length) = code.split_at_checked(1)?;
    let unit = [("S", 1), ("U", 4)].into_iter().find(|(known, _)| *known == kind)?.1;
    let width = length.parse::<usize>().ok()?.checked_mul(unit).filter(|&width| width > 0)?;
    (element_count(shape).ok()?.checked_mul(width)? == data.len()).then_some(())?;
    let string = |padded: &[u8]| {
        let points =
            padded.as_chunks().0.iter().map(|&point| char::from_u32(u32::from_le_bytes(point)));
        let mut text =
            if unit == 1 { padded.to_vec() } else { points.collect::<Option<String>>()?.into() };
        text.truncate(text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Some(Scalar::String(text.into()))
    };
    Tensor::from_scalars(
        DType::String,
        shape,
        &data.chunks(width).map(string).collect::<Option<Vec<_>>>()?,
    )
    .ok()
}

pub fn encode(array: &Tensor) -> Result<Vec<u8>> {
    let (code, data) = match CODES.iter().find(|(_, dtype)| *dtype == array.dtype()) {
        Some((code, _)) => (code.to_string(), array.bytes()),
        None if array.dtype() == DType::String => {
            let text =
                |element| if let Scalar::String(text) = element { text } else { Bytes::new() };
            let texts: Vec<Bytes> = array.iter().map(text).collect();
            let width = texts.iter().map(Bytes::len).fold(1, usize::max);
            let padded = |text: Bytes| text.into_iter().chain(std::iter::repeat(0)).take(width);
            (format!("S{width}"), texts.into_iter().flat_map(padded).collect())
        }
        // NumPy has neither bfloat16 nor four-bit integers.
        None => {
            return encode(&array.cast(if array.dtype().is_float() {
                DType::F32
            } else {
                DType::I8
            })?);
        }
    };
    let shape: String = array.shape().iter().map(|size| format!("{size}, ")).collect();
    let text = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({shape})}}");
    let length = (text.len() + 11).next_multiple_of(64) - 10;
    let text = format!("{text:0$}\n", length - 1);
    Ok([MAGIC, &[1, 0], &u16::try_from(length)?.to_le_bytes(), text.as_bytes(), &data].concat())
}
