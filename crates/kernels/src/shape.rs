//! Arithmetic on shapes of known rank, whose sizes may be [`OPEN`].

use tfmill_tensor::{Error, ensure};

use crate::Result;

/// A size that is not known until run time.
pub const OPEN: i64 = -1;

pub fn is_static(shape: &[i64]) -> bool {
    shape.iter().all(|&size| size >= 0)
}

/// The shape as a tensor spells it, if no size is open.
pub fn sizes(shape: &[i64]) -> Result<Vec<usize>> {
    ensure!(is_static(shape), "shape {shape:?} has a negative size");
    Ok(shape.iter().map(|&size| size as usize).collect())
}

/// `a + b`; open if either is, or on overflow.
pub fn add(a: i64, b: i64) -> i64 {
    a.checked_add(b).filter(|_| a >= 0 && b >= 0).unwrap_or(OPEN)
}

/// `a * b`; zero if either is, else open if either is, or on overflow.
pub fn mul(a: i64, b: i64) -> i64 {
    a.checked_mul(b).filter(|&product| product == 0 || (a > 0 && b > 0)).unwrap_or(OPEN)
}

/// `size / divisor`, which must leave no remainder.
pub fn div(size: i64, divisor: i64) -> Result<i64> {
    if size < 0 || divisor < 0 {
        return Ok(OPEN);
    }
    ensure!(divisor > 0 && size % divisor == 0, "size {size} is not divisible by {divisor}");
    Ok(size / divisor)
}

/// The number of elements.
pub fn product(shape: &[i64]) -> i64 {
    shape.iter().fold(1, |product, &size| mul(product, size))
}

/// Resolves an axis that may count from the end.
pub fn axis(axis: i64, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!((0..rank as i64).contains(&resolved), "axis {axis} is out of range for rank {rank}");
    Ok(resolved as usize)
}

/// Resolves axes, sorted and without repeats.
pub fn axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut axes = axes.iter().map(|&it| axis(it, rank)).collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    axes.dedup();
    Ok(axes)
}

/// What is known of a size that is both `a` and `b`.
pub fn merge_size(a: i64, b: i64) -> Result<i64> {
    ensure!(a < 0 || b < 0 || a == b, "sizes {a} and {b} differ");
    Ok(a.max(b))
}

/// What is known of a shape that is both `a` and `b`.
pub fn merge(a: &[i64], b: &[i64]) -> Result<Vec<i64>> {
    let merged = a.iter().zip(b).map(|(&a, &b)| merge_size(a, b)).collect::<Result<_>>();
    let merged = merged.ok().filter(|_| a.len() == b.len());
    merged.ok_or_else(|| Error::new(format!("shapes {a:?} and {b:?} differ")))
}

/// What is known of a shape that is either `a` or `b`, if their ranks agree.
pub fn join(a: &[i64], b: &[i64]) -> Option<Vec<i64>> {
    let sizes = a.iter().zip(b).map(|(&a, &b)| if a == b { a } else { OPEN });
    (a.len() == b.len()).then(|| sizes.collect())
}

pub fn broadcast(a: &[i64], b: &[i64]) -> Result<Vec<i64>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        *size = match (*size, other) {
            (1, size) | (size, 1) => size,
            (size, other) => merge_size(size, other)
                .map_err(|_| Error::new(format!("shapes {a:?} and {b:?} do not broadcast")))?,
        };
    }
    Ok(shape)
}

/// Whether broadcasting `other` against `shape` is sure to give `shape`, whatever is open.
pub fn absorbs(shape: &[i64], other: &[i64]) -> bool {
    let mut pairs = shape.iter().rev().zip(other.iter().rev());
    other.len() <= shape.len()
        && pairs.all(|(&size, &other)| {
            other == 1 || (size > 1 && (other == size || other < 0)) || (size == 0 && other == 0)
        })
}

/// Checks a permutation of `rank` axes, which may count from the end.
pub fn permutation(permutation: &[i64], rank: usize) -> Result<Vec<usize>> {
    let valid = permutation.len() == rank && axes(permutation, rank)?.len() == rank;
    ensure!(valid, "{permutation:?} is not a permutation of {rank} axes");
    permutation.iter().map(|&it| axis(it, rank)).collect()
}

pub fn invert_permutation(permutation: &[usize]) -> Vec<usize> {
    let mut inverse: Vec<_> = (0..permutation.len()).collect();
    inverse.sort_by_key(|&axis| permutation[axis]);
    inverse
}

pub fn transpose(shape: &[i64], order: &[i64]) -> Result<Vec<i64>> {
    Ok(permutation(order, shape.len())?.into_iter().map(|axis| shape[axis]).collect())
}

/// Fills in the open size of `target` from the number of elements of `shape`, where it can.
pub fn reshape(shape: &[i64], target: &[i64]) -> Result<Vec<i64>> {
    ensure!(target.iter().all(|&size| size >= OPEN), "cannot reshape to {target:?}");
    let count = product(shape);
    let known: Vec<_> = target.iter().copied().filter(|&size| size >= 0).collect();
    let (open, known) = (target.len() - known.len(), product(&known));
    let mut result = target.to_vec();
    let fits =
        count < 0 || known < 0 || count == known || (open > 0 && known > 0 && count % known == 0);
    ensure!(fits, "cannot reshape {shape:?} to {target:?}");
    if open == 1 && known > 0 {
        let missing = div(count, known)?;
        result.iter_mut().filter(|size| **size < 0).for_each(|size| *size = missing);
    }
    Ok(result)
}

pub fn expand_dims(shape: &[i64], at: i64) -> Result<Vec<i64>> {
    let mut shape = shape.to_vec();
    shape.insert(axis(at, shape.len() + 1)?, 1);
    Ok(shape)
}

/// Drops the given axes, or with none given all of size 1. Open sizes then leave the rank unknown.
pub fn squeeze(shape: &[i64], dropped: &[i64]) -> Result<Option<Vec<i64>>> {
    if dropped.is_empty() {
        return Ok(
            is_static(shape).then(|| shape.iter().copied().filter(|&size| size != 1).collect())
        );
    }
    let dropped = axes(dropped, shape.len())?;
    ensure!(
        dropped.iter().all(|&axis| shape[axis].abs() == 1),
        "cannot squeeze axes {dropped:?} of {shape:?}"
    );
    Ok(Some(reduce(shape, &dropped, false)))
}

/// The shape after reducing the resolved `axes`.
pub fn reduce(shape: &[i64], axes: &[usize], keep_dims: bool) -> Vec<i64> {
    let size =
        |(axis, &size)| if axes.contains(&axis) { keep_dims.then_some(1) } else { Some(size) };
    shape.iter().enumerate().filter_map(size).collect()
}

pub fn concat(shapes: &[&[i64]], at: i64) -> Result<Vec<i64>> {
    let (first, rest) = shapes.split_first().ok_or_else(|| Error::new("nothing to concatenate"))?;
    let at = axis(at, first.len())?;
    let mut result = first.to_vec();
    for shape in rest {
        ensure!(shape.len() == first.len(), "cannot concatenate {first:?} and {shape:?}");
        for (axis, (size, &other)) in result.iter_mut().zip(*shape).enumerate() {
            *size = if axis == at { add(*size, other) } else { merge_size(*size, other)? };
        }
    }
    Ok(result)
}

/// Fills in the one of `parts` that may be -1, so that they add up to `size`.
pub fn split_sizes(size: i64, parts: &[i64]) -> Result<Vec<i64>> {
    let open = parts.iter().filter(|&&part| part < 0).count();
    let known = parts.iter().fold(0, |sum, &part| add(sum, part.max(0)));
    let fits = size < 0 || known == size || (open == 1 && known < size);
    let valid = open <= 1 && known >= 0 && parts.iter().all(|&part| part >= OPEN);
    ensure!(valid && fits, "cannot split size {size} into {parts:?}");
    Ok(parts.iter().map(|&part| if part < 0 && size >= 0 { size - known } else { part }).collect())
}

/// `paddings` holds the amounts before and after each axis in turn, and these may be open too.
pub fn pad(shape: &[i64], paddings: &[i64]) -> Result<Vec<i64>> {
    ensure!(paddings.len() == 2 * shape.len(), "paddings {paddings:?} do not suit {shape:?}");
    Ok(shape
        .iter()
        .zip(paddings.chunks(2))
        .map(|(&size, pad)| add(size, add(pad[0], pad[1])))
        .collect())
}

pub fn tile(shape: &[i64], multiples: &[i64]) -> Result<Vec<i64>> {
    ensure!(multiples.len() == shape.len(), "multiples {multiples:?} do not suit {shape:?}");
    Ok(shape.iter().zip(multiples).map(|(&size, &multiple)| mul(size, multiple)).collect())
}

/// The sizes of a slice. A size of -1 reaches to the end.
pub fn slice(shape: &[i64], begin: &[i64], size: &[i64]) -> Result<Vec<i64>> {
    let misfit = || Error::new(format!("slice of {size:?} at {begin:?} is not within {shape:?}"));
    if begin.len() != shape.len() || size.len() != shape.len() {
        return Err(misfit());
    }
    let resolve = |((&whole, &begin), &size): ((&i64, &i64), &i64)| {
        let end = begin.saturating_add(size.max(0));
        let fits = begin >= 0 && size >= OPEN && (whole < 0 || end <= whole);
        fits.then(|| if size < 0 && whole >= 0 { whole - begin } else { size }).ok_or_else(misfit)
    };
    shape.iter().zip(begin).zip(size).map(resolve).collect()
}

/// Resolves the `axis` and `batch_dims` of a gather, which may both count from the end.
pub fn gather_axes(
    params: usize,
    indices: usize,
    at: i64,
    batch_dims: i64,
) -> Result<(usize, usize)> {
    let batch = if batch_dims < 0 { batch_dims + indices as i64 } else { batch_dims };
    let at = axis(at, params)?;
    ensure!(
        (0..=at.min(indices) as i64).contains(&batch),
        "batch_dims {batch_dims} is out of range"
    );
    Ok((at, batch as usize))
}

pub fn gather(params: &[i64], indices: &[i64], at: i64, batch_dims: i64) -> Result<Vec<i64>> {
    let (at, batch) = gather_axes(params.len(), indices.len(), at, batch_dims)?;
    let leading = merge(&params[..batch], &indices[..batch])?;
    Ok([&leading, &params[batch..at], &indices[batch..], &params[at + 1..]].concat())
}

/// The rank is unknown if the depth of the indices is.
pub fn gather_nd(params: &[i64], indices: &[i64]) -> Result<Option<Vec<i64>>> {
    let (&depth, leading) =
        indices.split_last().ok_or_else(|| Error::new("indices are a scalar"))?;
    ensure!(depth <= params.len() as i64, "indices {indices:?} are too deep for {params:?}");
    Ok((depth >= 0).then(|| [leading, &params[depth as usize..]].concat()))
}

/// A matrix product whose leading axes broadcast.
pub fn matmul(a: &[i64], b: &[i64], transpose_a: bool, transpose_b: bool) -> Result<Vec<i64>> {
    let ([a_batch @ .., a_rows, a_columns], [b_batch @ .., b_rows, b_columns]) = (a, b) else {
        return Err(Error::new(format!("{a:?} and {b:?} are not both matrices")));
    };
    let (&rows, &a_depth) = if transpose_a { (a_columns, a_rows) } else { (a_rows, a_columns) };
    let (&b_depth, &columns) = if transpose_b { (b_columns, b_rows) } else { (b_rows, b_columns) };
    merge_size(a_depth, b_depth)?;
    Ok([&broadcast(a_batch, b_batch)?[..], &[rows, columns]].concat())
}

/// Checks the blocks of a space-to-batch or its inverse, with two `margins` each.
fn check_blocks(shape: &[i64], blocks: &[i64], margins: &[i64]) -> Result<()> {
    let fits =
        blocks.len() < shape.len() && margins.len() == 2 * blocks.len() && !blocks.contains(&0);
    ensure!(fits, "blocks {blocks:?} with margins {margins:?} do not suit {shape:?}");
    Ok(())
}

pub fn space_to_batch(shape: &[i64], blocks: &[i64], paddings: &[i64]) -> Result<Vec<i64>> {
    check_blocks(shape, blocks, paddings)?;
    let mut result = shape.to_vec();
    result[0] = mul(shape[0], product(blocks));
    for ((size, &block), pad) in result[1..].iter_mut().zip(blocks).zip(paddings.chunks(2)) {
        *size = div(add(*size, add(pad[0], pad[1])), block)?;
    }
    Ok(result)
}

pub fn batch_to_space(shape: &[i64], blocks: &[i64], crops: &[i64]) -> Result<Vec<i64>> {
    check_blocks(shape, blocks, crops)?;
    let mut result = shape.to_vec();
    result[0] = div(shape[0], product(blocks))?;
    for ((size, &block), crop) in result[1..].iter_mut().zip(blocks).zip(crops.chunks(2)) {
        let (whole, cropped) = (mul(*size, block), add(crop[0], crop[1]));
        ensure!(whole < 0 || cropped <= whole, "cannot crop {cropped} from size {whole}");
        *size = if whole < 0 || cropped < 0 { OPEN } else { whole - cropped };
    }
    Ok(result)
}
