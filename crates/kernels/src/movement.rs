//! Kernels that join, cut and repeat tensors.

use tfmill_tensor::{DType, Error, Scalar, Span, Tensor, element_count, ensure};

use crate::{Result, index, shape};

pub fn reshape(x: &Tensor, target: &[i64]) -> Result<Tensor> {
    x.reshape(&shape::sizes(&shape::reshape(&x.dims(), target)?)?)
}

pub fn transpose(x: &Tensor, permutation: &[i64]) -> Result<Tensor> {
    x.transpose(&shape::permutation(permutation, x.rank())?)
}

/// A size of -1 reaches to the end.
pub fn slice(x: &Tensor, begin: &[i64], size: &[i64]) -> Result<Tensor> {
    let size = shape::slice(&x.dims(), begin, size)?;
    let span = |(&begin, &size): (&i64, &i64)| Span::new(begin as usize, size as usize);
    x.slice(&begin.iter().zip(&size).map(span).collect::<Vec<_>>())
}

pub fn concat(parts: &[Tensor], axis: i64) -> Result<Tensor> {
    let shapes: Vec<_> = parts.iter().map(Tensor::dims).collect();
    let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
    let shape = shape::sizes(&shape::concat(&shapes, axis)?)?;
    let (dtype, len) = (parts[0].dtype(), element_count(&shape)?);
    ensure!(parts.iter().all(|part| part.dtype() == dtype), "cannot concatenate different types");

    let parts: Vec<_> = parts.iter().filter(|part| !part.is_empty()).collect();
    match parts[..] {
        [] => return Tensor::from_scalars(dtype, &shape, &[]),
        [only] => return Ok(only.clone()),
        _ => {}
    }
    let rows: usize = shape[..shape::axis(axis, shape.len())?].iter().product();
    if dtype == DType::String {
        let parts: Vec<Vec<_>> = parts.iter().map(|part| part.iter().collect()).collect();
        return Tensor::from_scalars(dtype, &shape, &interleave(&parts, rows, len));
    }
    let parts: Vec<_> = parts.iter().map(|part| part.bytes()).collect();
    Tensor::from_bytes(dtype, &shape, interleave(&parts, rows, len * dtype.size()).into())
}

/// Cuts each part into `rows` runs, and takes one from each in turn.
fn interleave<T: Clone>(parts: &[impl AsRef<[T]>], rows: usize, len: usize) -> Vec<T> {
    let mut joined = Vec::with_capacity(len);
    for row in 0..rows {
        for part in parts.iter().map(AsRef::as_ref) {
            let run = part.len() / rows;
            joined.extend_from_slice(&part[row * run..][..run]);
        }
    }
    joined
}

/// Stacks tensors of one shape along a new axis.
pub fn pack(parts: &[Tensor], axis: i64) -> Result<Tensor> {
    let expand = |part: &Tensor| reshape(part, &shape::expand_dims(&part.dims(), axis)?);
    concat(&parts.iter().map(expand).collect::<Result<Vec<_>>>()?, axis)
}

/// One of `sizes` may be -1, for the rest.
pub fn split(x: &Tensor, axis: i64, sizes: &[i64]) -> Result<Vec<Tensor>> {
    let axis = shape::axis(axis, x.rank())?;
    let mut end = 0;
    let part = |len: i64| {
        end += len as usize;
        x.slice_axis(axis, Span::new(end - len as usize, len as usize))
    };
    shape::split_sizes(x.dims()[axis], sizes)?.into_iter().map(part).collect()
}

pub fn split_evenly(x: &Tensor, axis: i64, count: usize) -> Result<Vec<Tensor>> {
    let size = shape::div(x.dims()[shape::axis(axis, x.rank())?], count as i64)?;
    split(x, axis, &vec![size; count])
}

/// Cuts an axis, which must have the size `count`, into slices without it.
pub fn unpack(x: &Tensor, axis: i64, count: usize) -> Result<Vec<Tensor>> {
    let shape = shape::reduce(&x.dims(), &[shape::axis(axis, x.rank())?], false);
    split(x, axis, &vec![1; count])?.iter().map(|part| reshape(part, &shape)).collect()
}

pub fn tile(x: &Tensor, multiples: &[i64]) -> Result<Tensor> {
    let shape = shape::sizes(&shape::tile(&x.dims(), multiples)?)?;
    let multiples = shape::sizes(multiples)?;
    let spaced: Vec<_> = x.shape().iter().flat_map(|&size| [1, size]).collect();
    let repeated: Vec<_> =
        multiples.iter().zip(x.shape()).flat_map(|(&times, &size)| [times, size]).collect();
    x.reshape(&spaced)?.broadcast_to(&repeated)?.reshape(&shape)
}

/// The amounts before and after each axis.
fn margins(x: &Tensor, paddings: &[i64]) -> Result<Vec<[usize; 2]>> {
    element_count(&shape::sizes(&shape::pad(&x.dims(), paddings)?)?)?;
    Ok(shape::sizes(paddings)?.as_chunks().0.to_vec())
}

/// `paddings` holds the amounts before and after each axis in turn.
pub fn pad(x: &Tensor, paddings: &[i64], value: &Scalar) -> Result<Tensor> {
    margins(x, paddings)?.into_iter().enumerate().try_fold(
        x.clone(),
        |x, (axis, [before, after])| {
            let margin = |size| {
                let mut shape = x.shape().to_vec();
                shape[axis] = size;
                Tensor::splat(x.dtype(), &shape, value.clone())
            };
            concat(&[margin(before)?, x.clone(), margin(after)?], axis as i64)
        },
    )
}

/// Pads with a reflection, which includes the edge itself if `symmetric`.
pub fn mirror_pad(x: &Tensor, paddings: &[i64], symmetric: bool) -> Result<Tensor> {
    let skip = usize::from(!symmetric);
    margins(x, paddings)?.into_iter().enumerate().try_fold(
        x.clone(),
        |x, (axis, [before, after])| {
            let size = x.shape()[axis];
            if before.max(after) + skip > size {
                return Err(Error::new(format!(
                    "cannot mirror {before} and {after} of size {size}"
                )));
            }
            let leading = (skip..before + skip).rev();
            let trailing = (size - skip - after..size - skip).rev();
            let indices =
                leading.chain(0..size).chain(trailing).map(|index| index as i64).collect();
            index::gather(&x, &Tensor::vector(indices), axis as i64, 0)
        },
    )
}

/// Zeroes each matrix outside `lower` diagonals below the main one and `upper` above it. A
/// negative count keeps them all.
pub fn band_part(x: &Tensor, lower: i64, upper: i64) -> Result<Tensor> {
    let [.., rows, columns] = *x.shape() else { return Err(Error::new("a band needs a matrix")) };
    let band = Tensor::from_fn(DType::Bool, &[rows, columns], &mut |at| {
        let above = (at % columns) as i64 - (at / columns) as i64;
        Ok(Scalar::Bool((lower < 0 || -above <= lower) && (upper < 0 || above <= upper)))
    })?;
    crate::elementwise::select(&band, x, &crate::generate::zeros(x.dtype(), &[])?)
}
