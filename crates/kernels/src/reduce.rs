//! Reductions and scans. Floats accumulate in double precision.

use std::cmp::Ordering;

use tfmill_tensor::{BinaryOp, DType, Error, Scalar, Tensor, ensure};

use crate::elementwise::order;
use crate::{Result, shape};

/// On booleans, `Min` is "all" and `Max` is "any".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Mean,
    Product,
    Min,
    Max,
}

impl Reduction {
    fn op(self) -> BinaryOp {
        match self {
            Self::Sum | Self::Mean => BinaryOp::Add,
            Self::Product => BinaryOp::Mul,
            Self::Min => BinaryOp::Min,
            Self::Max => BinaryOp::Max,
        }
    }

    /// The result for no elements, where all runtimes agree on one.
    fn identity(self, dtype: DType) -> Result<Scalar> {
        match (self, dtype) {
            (Self::Sum, _) | (Self::Max, DType::Bool) => Ok(Scalar::Int(0).cast(dtype)),
            (Self::Product, _) | (Self::Min, DType::Bool) => Ok(Scalar::Int(1).cast(dtype)),
            _ => Err(Error::new(format!("{self:?} of no elements"))),
        }
    }
}

/// The order of axes that puts `axes` last.
fn moved_last(rank: usize, axes: &[usize]) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect()
}

pub fn reduce(reduction: Reduction, x: &Tensor, axes: &[i64], keep_dims: bool) -> Result<Tensor> {
    let dtype = x.dtype();
    ensure!(dtype != DType::String, "cannot reduce strings");
    let axes = shape::axes(axes, x.rank())?;
    let shape = shape::sizes(&shape::reduce(&x.dims(), &axes, keep_dims))?;
    let count: usize = axes.iter().map(|&axis| x.shape()[axis]).product();
    if count == 1 {
        return x.reshape(&shape);
    }
    let rows = x.transpose(&moved_last(x.rank(), &axes))?;
    let mut elements = rows.iter();
    Tensor::from_fn(dtype, &shape, &mut |_| match elements
        .by_ref()
        .take(count)
        .reduce(|a, b| reduction.op().apply(&a, &b))
    {
        Some(sum) if reduction == Reduction::Mean => {
            Ok(BinaryOp::Div.apply(&sum, &Scalar::Int(count as i64)))
        }
        Some(result) => Ok(result),
        None => reduction.identity(dtype),
    })
}

/// The first index of the greatest (`Ordering::Greater`) or least element along an axis.
pub fn arg_extreme(wanted: Ordering, x: &Tensor, axis: i64, dtype: DType) -> Result<Tensor> {
    let axis = shape::axis(axis, x.rank())?;
    let rows = x.transpose(&moved_last(x.rank(), &[axis]))?;
    let mut elements = rows.iter();
    Tensor::from_fn(dtype, &rows.shape()[..x.rank() - 1], &mut |_| {
        let mut row = elements.by_ref().take(x.shape()[axis]).enumerate();
        let best = row.next().and_then(|first| {
            row.try_fold(first, |best, it| {
                Some(if order(&it.1, &best.1)? == wanted { it } else { best })
            })
        });
        best.map(|(index, _)| Scalar::Int(index as i64))
            .ok_or_else(|| Error::new("no element is extreme"))
    })
}

/// Running sums or products along an axis. An `exclusive` one leaves out the element itself.
pub fn scan(
    reduction: Reduction,
    x: &Tensor,
    axis: i64,
    exclusive: bool,
    reverse: bool,
) -> Result<Tensor> {
    let axis = shape::axis(axis, x.rank())?;
    let reversed: &[usize] = if reverse { &[axis] } else { &[] };
    let order = moved_last(x.rank(), &[axis]);
    let rows = x.reverse(reversed)?.transpose(&order)?;
    let identity = reduction.identity(x.dtype())?;
    let (mut elements, mut total) = (rows.iter(), identity.clone());
    let scanned = Tensor::from_fn(x.dtype(), rows.shape(), &mut |at| {
        let before = if at % x.shape()[axis] == 0 { identity.clone() } else { total.clone() };
        total = reduction.op().apply(&before, &elements.next().unwrap_or(identity.clone()));
        Ok(if exclusive { before } else { total.clone() })
    })?;
    scanned.transpose(&shape::invert_permutation(&order))?.reverse(reversed)
}
