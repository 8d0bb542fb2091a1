//! Constants, from each of the places where a file may keep their elements.

use bytes::Bytes;
use tfmill_input::Result;
use tfmill_tensor::{DType, Scalar, Tensor, element_count};

use crate::external::Files;
use crate::{Constant, Element, MOST_AXES, proto};

/// A few bytes may describe a sparse tensor of any size.
const MOST_DENSIFIED: usize = 1 << 26;

pub fn dense(mut stored: proto::Tensor, files: &mut Files) -> Result<Constant> {
    let (element, name) = (Element(stored.element.into()), std::mem::take(&mut stored.name));
    let tensor = match element.holder() {
        Ok(dtype) => {
            let tensor = elements(stored, dtype, element.packed_bits(), files);
            Ok(tensor.map_err(|why| format!("the tensor '{name}': {why}"))?)
        }
        Err(why) => Err(why),
    };
    Ok(Constant { element, tensor })
}

fn shape(dims: &[i64]) -> Result<(Vec<usize>, usize)> {
    let size = |&size: &i64| usize::try_from(i32::try_from(size).ok()?).ok();
    if dims.len() > MOST_AXES {
        return Err(format!("it has more than {MOST_AXES} axes"));
    }
    let sizes: Option<Vec<usize>> = dims.iter().map(size).collect();
    let sizes = sizes.ok_or_else(|| format!("no tensor has the shape {dims:?}"))?;
    let count = element_count(&sizes).map_err(|why| why.to_string())?;
    Ok((sizes, count))
}

fn elements(
    stored: proto::Tensor,
    dtype: DType,
    packed_bits: Option<u32>,
    files: &mut Files,
) -> Result<Tensor> {
    let (shape, count) = shape(&stored.dims)?;
    if dtype == DType::String {
        let strings: Vec<_> = stored.strings.into_iter().map(Scalar::String).collect();
        return Tensor::from_scalars(dtype, &shape, &strings).map_err(|why| why.to_string());
    }
    let length = packed_bits.map_or(count * dtype.size(), |bits| count.div_ceil(8 / bits as usize));
    let mut bytes = match stored.raw {
        _ if stored.is_external => files.read(&stored.external, length)?,
        Some(raw) if !raw.is_empty() => raw,
        _ => listed(&stored, dtype),
    };
    if bytes.len() != length {
        return Err(format!("its shape {shape:?} takes {length} bytes, not {}", bytes.len()));
    }
    if let Some(bits) = packed_bits {
        bytes = unpacked(&bytes, bits, dtype == DType::I8).take(count).collect();
    }
    Tensor::from_bytes(dtype, &shape, bytes).map_err(|why| why.to_string())
}

/// The elements that stand in a list of their type, as raw data.
fn listed(stored: &proto::Tensor, dtype: DType) -> Bytes {
    fn low_bytes(numbers: impl Iterator<Item = u64>, width: usize) -> Bytes {
        numbers.flat_map(|number| number.to_le_bytes().into_iter().take(width)).collect()
    }
    let joined = |parts: &[Bytes]| match parts {
        [only] => only.clone(),
        _ => parts.concat().into(),
    };
    match dtype {
        DType::F32 | DType::C64 => joined(&stored.floats),
        DType::F64 | DType::C128 => joined(&stored.doubles),
        DType::I64 => low_bytes(stored.longs.iter().map(|&it| it as u64), 8),
        DType::U32 | DType::U64 => low_bytes(stored.unsigned.iter().copied(), dtype.size()),
        _ => low_bytes(stored.ints.iter().map(|&it| it as u64), dtype.size()),
    }
}

/// The lowest bits of a byte come first.
fn unpacked(bytes: &[u8], bits: u32, is_signed: bool) -> impl Iterator<Item = u8> {
    bytes.iter().flat_map(move |&byte| {
        (1..=8 / bits).map(move |place| {
            let on_top = byte << (8 - place * bits);
            if is_signed { (on_top as i8 >> (8 - bits)) as u8 } else { on_top >> (8 - bits) }
        })
    })
}

pub fn sparse(stored: proto::SparseTensor, files: &mut Files) -> Result<Constant> {
    let name = stored.values.name.clone();
    let Constant { element, tensor } = dense(stored.values, files)?;
    let indices = dense(stored.indices, files)?.tensor?;
    let densify = |values| {
        densified(&values, &indices, &stored.dims)
            .map_err(|why| format!("the sparse tensor '{name}': {why}"))
    };
    Ok(Constant { element, tensor: tensor.and_then(densify) })
}

/// An index is a place in the flat tensor, or has an entry for each axis.
fn densified(values: &Tensor, indices: &Tensor, dims: &[i64]) -> Result<Tensor> {
    let ((shape, count), width) = (shape(dims)?, values.dtype().size());
    if count > MOST_DENSIFIED || values.dtype() == DType::String {
        return Err(format!("it is not one of at most {MOST_DENSIFIED} numbers"));
    }
    let limits = if indices.rank() == 2 && !shape.is_empty() { shape.clone() } else { vec![count] };
    let indices = indices.to_i64s().filter(|it| it.len() == values.len() * limits.len());
    let indices = indices.ok_or("it has not one index for each value")?;
    let mut bytes = vec![0; count * width];
    for (index, value) in indices.chunks(limits.len()).zip(values.bytes().chunks(width)) {
        let place = index.iter().zip(&limits).try_fold(0, |place, (&entry, &limit)| {
            Some(place * limit + usize::try_from(entry).ok().filter(|&it| it < limit)?)
        });
        bytes[place.ok_or("an index is out of range")? * width..][..width].copy_from_slice(value);
    }
    Tensor::from_bytes(values.dtype(), &shape, bytes.into()).map_err(|why| why.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_integers_keep_their_order_and_sign() {
        let read = |bits, is_signed| unpacked(&[0xe1], bits, is_signed).map(|it| it as i8);
        assert!(read(4, false).eq([1, 14]));
        assert!(read(4, true).eq([1, -2]));
        assert!(read(2, true).eq([1, 0, -2, -1]));
    }

    #[test]
    fn sparse_indices_are_flat_or_by_axis() {
        let values = Tensor::vector(vec![5i32, 7]);
        for indices in [Tensor::vector(vec![1i64, 2]), Tensor::from_vec(&[2, 2], vec![0, 1, 1, 0])]
        {
            let dense = densified(&values, &indices, &[2, 2]).unwrap();
            assert_eq!(dense.to_vec::<i32>(), [0, 5, 7, 0]);
        }
        assert!(densified(&values, &Tensor::vector(vec![1i64, 4]), &[2, 2]).is_err());
    }
}
