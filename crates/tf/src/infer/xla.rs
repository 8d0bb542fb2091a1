//! Shapes of the ops that expose XLA's own.

use tfmill_kernels::shape::{self, OPEN};
use tfmill_kernels::window::{Padding, Window};

use crate::node::{Known, Node, Shape, known, open, valid};
use crate::xla::{ConvolutionDimensions, DotDimensions, GatherDimensions, dimension_numbers};

fn size(shape: &[i64], axis: i64) -> Known<i64> {
    Ok(shape[shape::axis(axis, shape.len())?])
}

/// The sizes of the axes that are not listed.
fn others(shape: &[i64], listed: &[&[i64]]) -> Shape {
    Ok(shape::reduce(shape, &shape::axes(&listed.concat(), shape.len())?, false))
}

/// A size with `gap` elements put between neighbours, and margins that may be negative.
fn spread(size: i64, gap: i64, before: i64, after: i64) -> i64 {
    let spread = if size > 0 { shape::add(size, shape::mul(size - 1, gap)) } else { size };
    if spread < 0 { OPEN } else { spread.saturating_add(before).saturating_add(after).max(0) }
}

/// Slides a window along each of `sizes`. The four operands are the strides, the paddings, and
/// the dilations of the input and of the window.
fn slide(n: Node, sizes: &[i64], extents: &[i64], operands: [usize; 4]) -> Shape {
    let [strides, paddings, spacings, dilations] = operands.map(|operand| n.ints(operand));
    let (strides, paddings, spacings, dilations) = (strides?, paddings?, spacings?, dilations?);
    let counts =
        [extents.len(), strides.len(), paddings.len() / 2, spacings.len(), dilations.len()];
    valid!(counts == [sizes.len(); 5], "the window does not have {} axes", sizes.len());
    let axis = |axis: usize| {
        let (stride, dilation) = (strides[axis], dilations[axis]);
        let window = Window { size: extents[axis], stride, dilation, padding: Padding::Valid };
        let gap = spacings[axis].saturating_sub(1);
        let padded = spread(sizes[axis], gap, paddings[2 * axis], paddings[2 * axis + 1]);
        if (0..window.extent()).contains(&padded) { Ok(0) } else { Ok(window.output_size(padded)?) }
    };
    (0..sizes.len()).map(axis).collect()
}

pub fn convolution(n: Node) -> Shape {
    let (input, kernel, groups) = (n.shape(0)?, n.shape(1)?, n.int(6)?);
    let axes: ConvolutionDimensions = known(dimension_numbers(n.0.ir, n.0.op))?;
    valid!(groups > 0, "feature_group_count must be positive, not {groups}");
    let fits = input.len() == kernel.len() && input.len() == axes.output_spatial.len() + 2;
    valid!(
        fits,
        "input {input:?} and kernel {kernel:?} do not both have the rank of the dimension numbers"
    );
    let (features, written) =
        (size(input, axes.input_feature)?, size(kernel, axes.kernel_output_feature)?);
    shape::merge_size(features, shape::mul(size(kernel, axes.kernel_input_feature)?, groups))?;
    shape::div(written, groups)?;

    let sizes = |shape, axes: &[i64]| axes.iter().map(|&axis| size(shape, axis)).collect::<Shape>();
    let spatial = slide(
        n,
        &sizes(input, &axes.input_spatial)?,
        &sizes(kernel, &axes.kernel_spatial)?,
        [2, 3, 4, 5],
    )?;
    let batch =
        shape::div(size(input, axes.input_batch)?, n.attr("batch_group_count").unwrap_or(1))?;
    let mut output = vec![OPEN; input.len()];
    let placed = [(axes.output_batch, batch), (axes.output_feature, written)];
    for (axis, size) in axes.output_spatial.into_iter().zip(spatial).chain(placed) {
        output[shape::axis(axis, input.len())?] = size;
    }
    Ok(output)
}

pub fn reduce_window(n: Node) -> Shape {
    slide(n, n.shape(0)?, &n.ints(2)?, [3, 6, 4, 5])
}

pub fn dot(n: Node) -> Shape {
    let (lhs, rhs) = (n.shape(0)?, n.shape(1)?);
    let axes: DotDimensions = known(dimension_numbers(n.0.ir, n.0.op))?;
    let batch = axes.lhs_batch.iter().map(|&axis| size(lhs, axis)).collect::<Shape>()?;
    let rows = others(lhs, &[&axes.lhs_batch, &axes.lhs_contracting])?;
    Ok([batch, rows, others(rhs, &[&axes.rhs_batch, &axes.rhs_contracting])?].concat())
}

pub fn gather(n: Node) -> Shape {
    let axes: GatherDimensions = known(dimension_numbers(n.0.ir, n.0.op))?;
    let indices = n.shape(1)?.iter().zip(0..).filter(|&(_, axis)| axis != axes.index_vector_dim);
    let mut shape: Vec<i64> = indices.map(|(&size, _)| size).collect();
    let slice = others(&n.sizes(2)?, &[&axes.collapsed_slice_dims, &axes.operand_batching_dims])?;
    valid!(
        slice.len() == axes.offset_dims.len(),
        "slices of {slice:?} do not suit the offset axes"
    );
    for (axis, size) in axes.offset_dims.into_iter().zip(slice) {
        shape.insert(shape::axis(axis, shape.len() + 1)?, size);
    }
    Ok(shape)
}

pub fn pad(n: Node) -> Shape {
    let (shape, before, after, gaps) = (n.shape(0)?, n.ints(2)?, n.ints(3)?, n.ints(4)?);
    valid!(
        [before.len(), after.len(), gaps.len()] == [shape.len(); 3],
        "paddings do not suit {shape:?}"
    );
    Ok((0..shape.len())
        .map(|axis| spread(shape[axis], gaps[axis], before[axis], after[axis]))
        .collect())
}

pub fn reduce(n: Node) -> Shape {
    others(n.shape(0)?, &[&n.attr::<Vec<i64>>("dimensions_to_reduce")?])
}

/// The input with the size of one axis no longer known.
pub fn open_size(n: Node) -> Shape {
    let mut shape = n.like(0)?;
    let Ok(axis) = n.int(1) else { return open(shape.len() as i64) };
    let axis = shape::axis(axis, shape.len())?;
    shape[axis] = OPEN;
    Ok(shape)
}

/// An operand of `XlaBroadcastHelper`, with axes of size 1 up to the rank of the other.
pub fn aligned(n: Node, operand: usize) -> Shape {
    let (own, rank) = (n.shape(operand)?, n.shape(1 - operand)?.len());
    if own.len() >= rank {
        return Ok(own.to_vec());
    }
    let mut sizes = vec![1; rank];
    for (axis, &size) in n.ints(2)?.into_iter().zip(own) {
        sizes[shape::axis(axis, rank)?] = size;
    }
    Ok(sizes)
}

/// The part of the first operand that each of `count` replicas gets, when it is cut along `axis`.
fn share(n: Node, axis: i64, count: i64) -> Shape {
    let mut sizes = n.shape(0)?.to_vec();
    let axis = shape::axis(axis, sizes.len())?;
    sizes[axis] = shape::div(sizes[axis], count)?;
    Ok(sizes)
}

pub fn all_to_all(n: Node) -> Shape {
    let count = n.attr("split_count")?;
    valid!(count > 0, "split_count must be positive, not {count}");
    let mut sizes = share(n, n.attr("split_dimension")?, count)?;
    let axis = shape::axis(n.attr("concat_dimension")?, sizes.len())?;
    sizes[axis] = shape::mul(sizes[axis], count);
    Ok(sizes)
}

pub fn reduce_scatter(n: Node) -> Shape {
    let [_, group] = n.dims(1)?;
    share(n, n.int(2)?, known((group > 0).then_some(group))?)
}
