//! Sparse constants, with their zeros written out.
//!
//! A sparse tensor is a tree with one level for each axis, and one more for each axis that is cut
//! into blocks. A dense level has all positions below each node, a compressed one lists some. The
//! leaves are the stored elements, in order.

use tfmill_ir::{Builder, Ir, Op, Result, Tensor, View, require};
use tfmill_tfl::{self as tfl, SparseDimension, Sparsity, build};

/// A few bytes can describe a sparse tensor of any size.
pub const MOST_ELEMENTS: usize = 1 << 28;

/// Replaces each one within `owner` by a dense constant.
pub fn densify(ir: &mut Ir, owner: Op) -> Result {
    for op in ir.descendants(owner) {
        if matches!(ir.name(op), tfl::SparseConst::NAME | tfl::SparseQConst::NAME) {
            let complaint = format!("is damaged, or has more than {MOST_ELEMENTS} elements");
            write_out(ir, op).ok_or_else(|| ir.error(op, complaint))?;
        }
    }
    Ok(())
}

fn write_out(ir: &mut Ir, op: Op) -> Option<()> {
    let (result, ty) = (ir.result(op)?, ir.result_type(op)?);
    let elements: Tensor = ir.get(op, "compressed_data")?;
    let dense = scatter(&elements, &ir.get(op, "s_param")?, &ty.static_shape()?)?;
    let b = &mut Builder::before(ir, op);
    let constant = match ty.quant() {
        Some(_) => build::quantized(b, dense, ty.element()),
        None => b.constant(dense),
    };
    for user in ir.users(result).filter(|&user| ir.is(user, tfl::Densify::NAME)).collect::<Vec<_>>()
    {
        ir.replace(user, &[constant]);
    }
    ir.replace(op, &[constant]);
    Some(())
}

fn scatter(elements: &Tensor, sparsity: &Sparsity, shape: &[usize]) -> Option<Tensor> {
    let count = tfmill_tensor::element_count(shape).ok().filter(|&it| it <= MOST_ELEMENTS)?;
    let places = places(sparsity, shape, count).filter(|it| it.len() == elements.len())?;
    let (size, stored) = (elements.dtype().size(), elements.bytes());
    let mut bytes = vec![0; count * size];
    for (place, element) in places.into_iter().zip(stored.chunks_exact(size)) {
        bytes.get_mut(place * size..(place + 1) * size)?.copy_from_slice(element);
    }
    Tensor::from_bytes(elements.dtype(), shape, bytes.into()).ok()
}

/// Where each stored element lies in the dense tensor of `count` elements.
fn places(sparsity: &Sparsity, shape: &[usize], count: usize) -> Option<Vec<usize>> {
    let Sparsity { traversal_order, block_map, dimensions } = sparsity;
    require!(traversal_order.len() == dimensions.len());
    let index = |number: i32| usize::try_from(number).ok();
    let stride = |axis: usize| Some(shape.get(axis + 1..)?.iter().product::<usize>());
    let block_size = |axis: usize| {
        let Some(block) = block_map.iter().position(|&it| index(it) == Some(axis)) else {
            return Some(1);
        };
        let level =
            traversal_order.iter().position(|&it| index(it) == Some(shape.len() + block))?;
        if let SparseDimension::Dense { size } = dimensions[level] { index(size) } else { None }
    };
    let mut places = vec![0usize];
    for (&axis, level) in traversal_order.iter().zip(dimensions) {
        let step = match index(axis)?.checked_sub(shape.len()) {
            Some(block) => stride(index(*block_map.get(block)?)?)?,
            None => stride(index(axis)?)?.checked_mul(block_size(index(axis)?)?)?,
        };
        let mut below = Vec::new();
        for (node, place) in places.into_iter().enumerate() {
            let mut add = |position: i32| {
                below.push(index(position)?.checked_mul(step)?.checked_add(place)?);
                (below.len() <= count && below[below.len() - 1] < count).then_some(())
            };
            match level {
                SparseDimension::Dense { size } => (0..*size).try_for_each(add)?,
                SparseDimension::Compressed { segments, indices } => {
                    let span = index(*segments.get(node)?)?..index(*segments.get(node + 1)?)?;
                    indices.get(span)?.iter().try_for_each(|&position| add(position))?;
                }
            }
        }
        places = below;
    }
    Some(places)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_go_to_their_places_and_a_stray_index_is_refused() {
        let sparsity = |indices| Sparsity {
            traversal_order: vec![0, 1, 2],
            block_map: vec![1],
            dimensions: vec![
                SparseDimension::Dense { size: 2 },
                SparseDimension::Compressed { segments: vec![0, 1, 2], indices },
                SparseDimension::Dense { size: 2 },
            ],
        };
        let elements = Tensor::vector(vec![1f32, 2.0, 3.0, 4.0]);
        let dense = scatter(&elements, &sparsity(vec![1, 0]), &[2, 4]).unwrap();
        assert_eq!(dense.to_vec::<f32>(), [0.0, 0.0, 1.0, 2.0, 3.0, 4.0, 0.0, 0.0]);
        assert!(scatter(&elements, &sparsity(vec![1, 2]), &[2, 4]).is_none());
    }
}
