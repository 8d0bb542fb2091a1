//! Kernels that take indices. An index out of range is an error.

use tfmill_tensor::{BinaryOp, DType, Error, Scalar, Span, Tensor, element_count, ensure};

use crate::{Result, shape};

/// The elements of an integer tensor.
pub fn integers(x: &Tensor) -> Result<Vec<i64>> {
    x.to_i64s().ok_or_else(|| Error::new(format!("expected integers, found {:?}", x.dtype())))
}

fn checked(index: i64, size: usize) -> Result<usize> {
    ensure!((0..size as i64).contains(&index), "index {index} is out of range for size {size}");
    Ok(index as usize)
}

/// Builds a tensor from runs of `run` elements of `x`; `source` numbers the one for each place.
fn take_runs(
    x: &Tensor,
    shape: &[usize],
    run: usize,
    source: &dyn Fn(usize) -> usize,
) -> Result<Tensor> {
    let (dtype, len) = (x.dtype(), element_count(shape)?);
    let is_sparse = len < x.len() / 64;
    if len == 0 || dtype == DType::String || (is_sparse && run < 32) {
        return Tensor::from_fn(dtype, shape, &mut |at| {
            Ok(x.get(source(at / run) * run + at % run))
        });
    }
    if is_sparse {
        let (rows, mut taken) = (x.reshape(&[x.len() / run, run])?, Vec::new());
        for place in 0..len / run {
            taken.extend_from_slice(&rows.slice_axis(0, Span::new(source(place), 1))?.bytes());
        }
        return Tensor::from_bytes(dtype, shape, taken.into());
    }
    let (bytes, width) = (x.bytes(), run * dtype.size());
    let mut taken = Vec::with_capacity(len * dtype.size());
    for place in 0..len / run {
        taken.extend_from_slice(&bytes[source(place) * width..][..width]);
    }
    Tensor::from_bytes(dtype, shape, taken.into())
}

pub fn gather(params: &Tensor, indices: &Tensor, axis: i64, batch_dims: i64) -> Result<Tensor> {
    let shape = shape::sizes(&shape::gather(&params.dims(), &indices.dims(), axis, batch_dims)?)?;
    let (axis, batch) = shape::gather_axes(params.rank(), indices.rank(), axis, batch_dims)?;
    let size = params.shape()[axis];
    let picks =
        integers(indices)?.into_iter().map(|it| checked(it, size)).collect::<Result<Vec<_>>>()?;
    // Position embeddings gather a range, which need not be read.
    if let Some(&start) = picks.first()
        && batch == 0
        && picks.iter().copied().eq(start..start + picks.len())
    {
        return params.slice_axis(axis, Span::new(start, picks.len()))?.reshape(&shape);
    }
    let per_batch: usize = indices.shape()[batch..].iter().product();
    let rows_per_batch: usize = params.shape()[batch..axis].iter().product();
    take_runs(params, &shape, params.shape()[axis + 1..].iter().product(), &|place| {
        let row = place / per_batch;
        row * size + picks[row / rows_per_batch * per_batch + place % per_batch]
    })
}

/// The number of each slice of `shape` that `indices` names, and the length of a slice.
fn slice_numbers(shape: &[usize], indices: &Tensor) -> Result<(Vec<usize>, usize)> {
    let depth = indices.shape().last().copied().unwrap_or(0);
    ensure!(
        (1..=shape.len()).contains(&depth),
        "indices {:?} do not suit {shape:?}",
        indices.shape()
    );
    let number = |index: &[i64]| {
        index
            .iter()
            .zip(shape)
            .try_fold(0, |number, (&at, &size)| Ok(number * size + checked(at, size)?))
    };
    let numbers = integers(indices)?.chunks(depth).map(number).collect::<Result<_>>()?;
    Ok((numbers, shape[depth..].iter().product()))
}

pub fn gather_nd(params: &Tensor, indices: &Tensor) -> Result<Tensor> {
    let (numbers, run) = slice_numbers(params.shape(), indices)?;
    let shape = shape::gather_nd(&params.dims(), &indices.dims())?.unwrap_or_default();
    take_runs(params, &shape::sizes(&shape)?, run, &|place| numbers[place])
}

/// Combines slices of `updates` into `base` in order; with no `combine`, they overwrite.
pub fn scatter_nd(
    base: &Tensor,
    indices: &Tensor,
    updates: &Tensor,
    combine: Option<BinaryOp>,
) -> Result<Tensor> {
    let (numbers, run) = slice_numbers(base.shape(), indices)?;
    let dtype = base.dtype();
    let fits = numbers.len().checked_mul(run) == Some(updates.len()) && updates.dtype() == dtype;
    ensure!(fits, "updates {:?} do not suit the indices", updates.shape());
    let mut elements: Vec<_> = base.iter().collect();
    for (at, update) in updates.iter().enumerate() {
        let element = &mut elements[numbers[at / run] * run + at % run];
        *element = combine.map(|op| op.apply(element, &update).cast(dtype)).unwrap_or(update);
    }
    Tensor::from_scalars(dtype, base.shape(), &elements)
}

/// The coordinates of the elements that are not zero, one row each.
pub fn nonzero(x: &Tensor) -> Tensor {
    let places: Vec<_> =
        x.iter().enumerate().filter(|(_, it)| it.is_true()).map(|(at, _)| at).collect();
    let coordinates = places.iter().flat_map(|at| {
        let shape = x.shape();
        (0..shape.len()).map(move |axis| {
            (at / shape[axis + 1..].iter().product::<usize>() % shape[axis]) as i64
        })
    });
    Tensor::from_vec(&[places.len(), x.rank()], coordinates.collect())
}

/// Adds an axis of size `depth` that holds `on` at each index and `off` elsewhere.
pub fn one_hot(
    indices: &Tensor,
    depth: usize,
    axis: i64,
    on: &Tensor,
    off: &Tensor,
) -> Result<Tensor> {
    ensure!(on.len() == 1 && off.len() == 1, "the on and off values must be scalars");
    let axis = shape::axis(axis, indices.rank() + 1)?;
    let mut shape = indices.shape().to_vec();
    let run: usize = shape[axis..].iter().product();
    shape.insert(axis, depth);
    let (indices, values): (_, [Scalar; 2]) = (integers(indices)?, [off.get(0), on.get(0)]);
    Tensor::from_fn(on.dtype(), &shape, &mut |at| {
        let hot = indices[at / run / depth * run + at % run] == (at / run % depth) as i64;
        Ok(values[usize::from(hot)].clone())
    })
}
