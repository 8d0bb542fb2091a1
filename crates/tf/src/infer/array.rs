//! Shapes of the ops that move elements without computing on them.

use std::ops::Range;

use tfmill_ir::Type;
use tfmill_kernels::shape::{self, OPEN};
use tfmill_kernels::strided_slice::{Masks, StridedSlice};

use super::math::merge;
use crate::node::{Known, Node, Shape, Stuck, known, open, valid};

pub fn shape_of(ty: Type) -> Shape {
    Ok(vec![ty.rank().map_or(OPEN, |rank| rank as i64)])
}

pub fn reshape(n: Node) -> Shape {
    Ok(shape::reshape(n.shape(0).unwrap_or(&[OPEN]), &n.sizes(1)?)?)
}

pub fn transpose(n: Node) -> Shape {
    match (n.shape(0), n.ints(1)) {
        (Ok(shape), Ok(permutation)) => Ok(shape::transpose(shape, &permutation)?),
        (Ok(shape), _) => open(shape.len() as i64),
        _ => open(n.partial(1)?.len() as i64),
    }
}

pub fn expand_dims(n: Node) -> Shape {
    let shape = n.shape(0)?;
    n.int(1).map_or(open(shape.len() as i64 + 1), |axis| Ok(shape::expand_dims(shape, axis)?))
}

pub fn squeeze(n: Node) -> Shape {
    known(shape::squeeze(n.shape(0)?, &n.attr::<Vec<i64>>("squeeze_dims")?)?)
}

pub fn bitcast(n: Node) -> Shape {
    let (from, to) = (known(n.ty(0)?.dtype())?.size(), n.result_dtype(0)?.size());
    match from.cmp(&to) {
        std::cmp::Ordering::Less => Ok(n.split_last::<1>(0)?.0.to_vec()),
        std::cmp::Ordering::Equal => n.like(0),
        std::cmp::Ordering::Greater => Ok([n.shape(0)?, &[(from / to) as i64]].concat()),
    }
}

pub fn ensure_shape(n: Node) -> Shape {
    match (n.like(0), n.shape_attr("shape")) {
        (Ok(given), Ok(ensured)) => Ok(shape::merge(&given, &ensured)?),
        (given, ensured) => given.or(ensured),
    }
}

pub fn broadcast_to(n: Node) -> Shape {
    let (mut target, given) = (n.sizes(1)?, n.shape(0).unwrap_or(&[]));
    valid!(given.len() <= target.len(), "cannot broadcast {given:?} to {target:?}");
    for (size, &given) in
        target.iter_mut().rev().zip(given.iter().rev()).filter(|(_, given)| **given != 1)
    {
        *size = shape::merge_size(*size, given)?;
    }
    Ok(target)
}

pub fn broadcast_args(n: Node) -> Shape {
    let ([a], [b]) = (n.dims(0)?, n.dims(1)?);
    Ok(vec![if a.min(b) < 0 { OPEN } else { a.max(b) }])
}

pub fn pack(n: Node) -> Shape {
    let mut shape = merge(n, 0..n.operand_count())?;
    shape.insert(shape::axis(n.attr("axis")?, shape.len() + 1)?, n.operand_count() as i64);
    Ok(shape)
}

pub fn unpack(n: Node) -> Shape {
    let mut shape = n.like(0)?;
    let size = shape.remove(shape::axis(n.attr("axis")?, shape.len())?);
    valid!(
        size < 0 || size == n.result_count() as i64,
        "cannot unpack size {size} into {}",
        n.result_count()
    );
    Ok(shape)
}

pub fn concat(n: Node, parts: Range<usize>, axis: usize) -> Shape {
    let rank = known(parts.clone().find_map(|part| n.shape(part).ok()))?.len();
    let Ok(axis) = n.int(axis) else { return open(rank as i64) };
    let shapes = parts.map(|part| n.ranked(part, rank)).collect::<Known<Vec<_>>>()?;
    Ok(shape::concat(&shapes.iter().map(Vec::as_slice).collect::<Vec<_>>(), axis)?)
}

pub fn split(n: Node) -> Shape {
    let mut shape = n.like(1)?;
    let Ok(axis) = n.int(0) else { return open(shape.len() as i64) };
    let axis = shape::axis(axis, shape.len())?;
    shape[axis] = shape::div(shape[axis], n.result_count() as i64)?;
    Ok(shape)
}

pub fn split_v(n: Node) -> Known<Vec<Vec<i64>>> {
    let shape = n.shape(0)?;
    let Ok(axis) = n.int(2) else { return Ok(vec![open(shape.len() as i64)?; n.result_count()]) };
    let axis = shape::axis(axis, shape.len())?;
    let sizes = match n.ints(1) {
        Ok(sizes) => shape::split_sizes(shape[axis], &sizes)?,
        Err(_) => n.sizes_of_len(1, n.result_count())?,
    };
    Ok(sizes
        .into_iter()
        .map(|size| [&shape[..axis], &[size], &shape[axis + 1..]].concat())
        .collect())
}

/// The shape of the first operand, whose rank is the length of the second over `per_axis`.
fn ranked_by_list(n: Node, per_axis: usize) -> Shape {
    n.like(0).or_else(|_| open((n.partial(1)?.len() / per_axis) as i64))
}

pub fn slice(n: Node) -> Shape {
    let shape = ranked_by_list(n, 1)?;
    let list = |operand| n.partial(operand).unwrap_or_else(|_| vec![None; shape.len()]);
    let (begin, size) = (list(1), list(2));
    valid!(
        begin.len() == shape.len() && size.len() == shape.len(),
        "begin or size does not suit {shape:?}"
    );
    let axis = |((&whole, begin), size)| match (begin, size) {
        (Some(begin), Some(size)) => Ok(shape::slice(&[whole], &[begin], &[size])?[0]),
        (_, size) => Ok(size.unwrap_or(OPEN)),
    };
    shape.iter().zip(begin).zip(size).map(axis).collect()
}

pub fn strided_slice_of(n: Node) -> Known<StridedSlice> {
    let masks = Masks {
        begin: n.attr("begin_mask")?,
        end: n.attr("end_mask")?,
        ellipsis: n.attr("ellipsis_mask")?,
        new_axis: n.attr("new_axis_mask")?,
        shrink_axis: n.attr("shrink_axis_mask")?,
    };
    let len = known((1..4).find_map(|operand| n.partial(operand).ok()))?.len();
    let [begin, end, strides] =
        [1, 2, 3].map(|operand| n.partial(operand).unwrap_or_else(|_| vec![None; len]));
    Ok(StridedSlice { begin, end, strides, masks })
}

pub fn strided_slice(n: Node) -> Shape {
    Ok(strided_slice_of(n)?.resolve(n.shape(0)?)?.shape())
}

pub fn tile(n: Node) -> Shape {
    let shape = ranked_by_list(n, 1)?;
    Ok(shape::tile(&shape, &n.sizes_of_len(1, shape.len())?)?)
}

pub fn pad(n: Node) -> Shape {
    let shape = ranked_by_list(n, 2)?;
    Ok(shape::pad(&shape, &n.sizes_of_len(1, 2 * shape.len())?)?)
}

fn gathered_from(n: Node) -> Known<&'static [i64]> {
    if n.name().starts_with("Resource") { known(n.held(0)?.shape()) } else { n.shape(0) }
}

pub fn gather(n: Node) -> Shape {
    let (params, indices) = (gathered_from(n)?, n.shape(1)?);
    let batch_dims = n.attr("batch_dims").unwrap_or(0);
    let batch = if batch_dims < 0 { batch_dims + indices.len() as i64 } else { batch_dims };
    match if n.name() == "GatherV2" { n.int(2) } else { Ok(batch) } {
        Ok(axis) => Ok(shape::gather(params, indices, axis, batch_dims)?),
        Err(_) => open(((params.len() + indices.len()) as i64 - 1).saturating_sub(batch)),
    }
}

pub fn gather_nd(n: Node) -> Shape {
    known(shape::gather_nd(gathered_from(n)?, n.shape(1)?)?)
}

pub fn one_hot(n: Node) -> Shape {
    let mut shape = n.like(0)?;
    shape.insert(shape::axis(n.attr("axis")?, shape.len() + 1)?, n.size(1));
    Ok(shape)
}

pub fn dynamic_stitch(n: Node) -> Shape {
    let count = n.operand_count() / 2;
    let item =
        known((0..count).find_map(|part| n.after(count + part, n.shape(part).ok()?.len()).ok()))?;
    let indices = (0..count).map(|part| n.ints(part)).collect::<Known<Vec<_>>>();
    let size = indices.map_or(OPEN, |indices| {
        indices.concat().into_iter().max().map_or(0, |last| shape::add(last, 1))
    });
    Ok([&[size], item].concat())
}

/// `SpaceToBatch`, `BatchToSpace` and their N-dimensional forms.
pub fn batch_blocks(n: Node) -> Shape {
    let (shape, blocks) = match n.operand_count() {
        2 => (n.ranked(0, 4)?, vec![n.attr("block_size")?; 2]),
        3 => (n.like(0)?, n.sizes(1)?),
        _ => return Err(Stuck::Unknown),
    };
    let margins = n.sizes_of_len(n.last_operand()?, 2 * blocks.len())?;
    let moved =
        if n.name().starts_with("Space") { shape::space_to_batch } else { shape::batch_to_space };
    Ok(moved(&shape, &blocks, &margins)?)
}
