//! The contents of constants, in the IR and in a file.

use tfmill_ir::{Bytes, DType, Result, Scalar, Tensor, Type, TypeKind, bail, ensure};
use tfmill_tfl::stored::is_bloated;
use tfmill_tfl::{SparseDimension, Sparsity};
use tfmill_tflite_files::{self as file, Buffer};

use crate::tensor_type::storage;

/// The width of elements that share their bytes. The first of them takes the lowest bits.
fn packed_bits(ty: Type) -> Option<usize> {
    match storage(ty).kind() {
        TypeKind::Int(bits @ (2 | 4), _) => Some(*bits as usize),
        _ => None,
    }
}

/// The buffer of a constant of type `ty`. Ordinary numbers stay lazy.
pub fn encode(value: &Tensor, ty: Type) -> Result<Option<Buffer>> {
    ensure!(!is_bloated(value), "repeats one value {} times, too many for a file", value.len());
    if value.dtype() == DType::String {
        return encode_strings(value).map(Some);
    }
    let width = ty.dtype().map(DType::size);
    ensure!(width == Some(value.dtype().size()), "holds {} for a value of {ty}", Type::of(value));
    Ok((!value.is_empty()).then(|| match packed_bits(ty) {
        None => value.clone(),
        Some(bits) => {
            let mask = (1 << bits) - 1;
            let byte = |group: &[u8]| group.iter().rev().fold(0, |all, it| all << bits | it & mask);
            Buffer::vector::<u8>(value.bytes().chunks(8 / bits).map(byte).collect())
        }
    }))
}

/// A count, the offset of each string and of the end, and then the bytes.
fn encode_strings(value: &Tensor) -> Result<Buffer> {
    let too_long = || "has strings too long for a .tflite file".into();
    let word =
        |number: usize| i32::try_from(number).map(i32::to_le_bytes).ok().ok_or_else(too_long);
    let mut end = value.len().saturating_add(2).saturating_mul(4);
    let header: Result<_> = word(value.len()).and_then(|count| Ok([count, word(end)?].concat()));
    let mut bytes = header?;
    for element in value.iter() {
        end += if let Scalar::String(text) = element { text.len() } else { 0 };
        bytes.extend(word(end)?);
    }
    bytes.extend(value.bytes());
    Ok(Buffer::vector(bytes))
}

/// The stored elements of a constant of type `ty`. Quantized ones are signless, as in MLIR.
pub fn decode(bytes: Bytes, ty: Type) -> Result<Tensor> {
    let (Some(shape), Some(mut dtype)) = (ty.static_shape(), ty.dtype()) else {
        bail!("has data, which its type {ty} cannot have");
    };
    if ty.quant().is_some() && dtype.is_unsigned() {
        dtype = [DType::I8, DType::I16, DType::I32, DType::I64][dtype.size().ilog2() as usize];
    }
    let count =
        ty.num_elements().and_then(|count| usize::try_from(count).ok()).unwrap_or(usize::MAX);
    let tensor = match packed_bits(ty) {
        _ if dtype == DType::String => {
            let strings = decode_strings(&bytes).ok_or("has damaged strings")?;
            Tensor::from_scalars(dtype, &shape, &strings)
        }
        Some(bits) => {
            ensure!(bytes.len() == count.div_ceil(8 / bits), "has data of the wrong size for {ty}");
            let signed = !storage(ty).is_unsigned();
            Tensor::from_fn(dtype, &shape, &mut |index| {
                let top = bytes[index * bits / 8] << (8 - bits - index * bits % 8);
                let value = if signed { i64::from(top as i8) } else { top.into() };
                Ok(Scalar::Int(value >> (8 - bits)))
            })
        }
        None => Tensor::from_bytes(dtype, &shape, bytes),
    };
    tensor.map_err(|error| format!("has damaged data: {error}").into())
}

fn decode_strings(bytes: &Bytes) -> Option<Vec<Scalar>> {
    let word = |index: usize| {
        let word = bytes.get(index.checked_mul(4)?..)?.first_chunk()?;
        usize::try_from(i32::from_le_bytes(*word)).ok()
    };
    let string = |index| {
        let range = word(index + 1)?..word(index + 2)?;
        bytes.get(range).map(|text| Scalar::String(bytes.slice_ref(text)))
    };
    if bytes.is_empty() { Some(Vec::new()) } else { (0..word(0)?).map(string).collect() }
}

pub fn encode_sparsity(sparsity: Sparsity) -> file::Sparsity {
    let Sparsity { traversal_order, block_map, dimensions } = sparsity;
    let dimensions = dimensions.into_iter().map(|dimension| match dimension {
        SparseDimension::Dense { size } => file::SparseDimension::Dense { size },
        SparseDimension::Compressed { segments, indices } => {
            file::SparseDimension::Compressed { segments, indices }
        }
    });
    file::Sparsity { traversal_order, block_map, dimensions: dimensions.collect() }
}

pub fn decode_sparsity(sparsity: file::Sparsity) -> Sparsity {
    let file::Sparsity { traversal_order, block_map, dimensions } = sparsity;
    let dimensions = dimensions.into_iter().map(|dimension| match dimension {
        file::SparseDimension::Dense { size } => SparseDimension::Dense { size },
        file::SparseDimension::Compressed { segments, indices } => {
            SparseDimension::Compressed { segments, indices }
        }
    });
    Sparsity { traversal_order, block_map, dimensions: dimensions.collect() }
}
