//! Lazy transformations: none of them reads a large tensor.

use std::sync::Arc;

use smallvec::smallvec;

use crate::arithmetic::Conversion;
use crate::layout::{Axes, Layout, Loop, Loops};
use crate::recipe::{Rearrange, Recipe};
use crate::{BinaryOp, DType, Error, Tensor, element_count, ensure};

/// The indices `start`, `start + step`, ... of one axis, `len` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub len: usize,
    pub step: isize,
}

impl Span {
    pub fn new(start: usize, len: usize) -> Self {
        Self { start, len, step: 1 }
    }

    fn fits(self, size: usize) -> bool {
        let last = self.start as i128 + (self.len as i128 - 1) * self.step as i128;
        self.len == 0 || (self.start < size && (0..size as i128).contains(&last))
    }
}

/// The shape that two shapes broadcast to.
pub fn broadcast_shapes(lhs: &[usize], rhs: &[usize]) -> Result<Vec<usize>, Error> {
    let (long, short) = if lhs.len() >= rhs.len() { (lhs, rhs) } else { (rhs, lhs) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(
            *size == other || *size == 1 || other == 1,
            "shapes {lhs:?} and {rhs:?} do not broadcast"
        );
        if *size == 1 {
            *size = other;
        }
    }
    Ok(shape)
}

impl Axes {
    /// Declines to cut an axis that takes several loops.
    pub(crate) fn slice(mut self, spans: &[Span]) -> Option<Self> {
        for (axis, span) in self.axes.iter_mut().zip(spans) {
            let stride = match axis[..] {
                [] => 0,
                [only] => only.stride,
                _ if *span == Span::new(0, axis.iter().map(|it| it.size).product()) => continue,
                _ => return None,
            };
            self.offset = self.offset.wrapping_add_signed(span.start as isize * stride);
            *axis = smallvec![Loop { size: span.len, stride: stride.wrapping_mul(span.step) }];
        }
        Some(self)
    }
}

impl Tensor {
    fn view(&self, shape: &[usize], view: Rearrange) -> Result<Self, Error> {
        let recipe = &self.0.recipe;
        if element_count(shape)? == 0 {
            return Ok(self.derive(shape, recipe.clone()));
        }
        let staged = || {
            let layout = view(Layout::dense(self.len()).split(self.shape())?)?.join();
            Some(Recipe::Staged(Arc::new(recipe.clone()), self.len(), layout))
        };
        let recipe = recipe.rearranged(self.shape(), view).or_else(staged);
        Ok(self.derive(shape, recipe.expect("every view composes with a dense layout")))
    }

    pub fn reshape(&self, shape: &[usize]) -> Result<Self, Error> {
        ensure!(
            element_count(shape)? == self.len(),
            "cannot reshape {:?} to {shape:?}",
            self.shape()
        );
        Ok(self.derive(shape, self.0.recipe.clone()))
    }

    /// Axis `i` of the result is axis `permutation[i]` of this tensor.
    pub fn transpose(&self, permutation: &[usize]) -> Result<Self, Error> {
        let mut sorted = permutation.to_vec();
        sorted.sort_unstable();
        let valid = sorted.into_iter().eq(0..self.rank());
        ensure!(valid, "{permutation:?} is not a permutation of {} axes", self.rank());
        let shape: Vec<_> = permutation.iter().map(|&axis| self.shape()[axis]).collect();
        self.view(&shape, &|Axes { offset, axes }| {
            Some(Axes {
                offset,
                axes: permutation.iter().map(|&axis| axes[axis].clone()).collect(),
            })
        })
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self, Error> {
        if shape == self.shape() {
            return Ok(self.clone());
        }
        let valid = broadcast_shapes(self.shape(), shape)? == shape;
        ensure!(valid, "cannot broadcast {:?} to {shape:?}", self.shape());
        self.view(shape, &|Axes { offset, axes }| {
            let added = std::iter::repeat_n(Loops::new(), shape.len() - axes.len());
            let axes = added.chain(axes).zip(shape).map(|(axis, &size)| {
                if axis.is_empty() { smallvec![Loop { size, stride: 0 }] } else { axis }
            });
            Some(Axes { offset, axes: axes.collect() })
        })
    }

    /// Takes one span of each axis.
    pub fn slice(&self, spans: &[Span]) -> Result<Self, Error> {
        let fits = spans.iter().zip(self.shape()).all(|(span, &size)| span.fits(size));
        ensure!(fits && spans.len() == self.rank(), "{spans:?} is not within {:?}", self.shape());
        let shape: Vec<_> = spans.iter().map(|span| span.len).collect();
        self.view(&shape, &|axes| axes.slice(spans))
    }

    /// Takes a span of one axis, and the whole of the others.
    pub fn slice_axis(&self, axis: usize, span: Span) -> Result<Self, Error> {
        ensure!(axis < self.rank(), "shape {:?} has no axis {axis}", self.shape());
        let mut spans: Vec<_> = self.shape().iter().map(|&size| Span::new(0, size)).collect();
        spans[axis] = span;
        self.slice(&spans)
    }

    pub fn reverse(&self, axes: &[usize]) -> Result<Self, Error> {
        axes.iter().try_fold(self.clone(), |tensor, &axis| {
            let len = self.shape().get(axis).copied().unwrap_or(0);
            tensor.slice_axis(axis, Span { start: len.saturating_sub(1), len, step: -1 })
        })
    }

    /// Converts each number as [`Scalar::cast`](crate::Scalar::cast) does.
    pub fn cast(&self, dtype: DType) -> Result<Self, Error> {
        let from = self.dtype();
        if from == dtype {
            return Ok(self.clone());
        }
        ensure!(
            from != DType::String && dtype != DType::String,
            "cannot cast {from:?} to {dtype:?}"
        );
        Ok(Self::new(
            dtype,
            self.shape(),
            Recipe::Cast(Conversion { from, rounding: None }, Arc::new(self.0.recipe.clone())),
            None,
        ))
    }

    /// Rounds floats to the nearest integer within `range`, which then wraps around into `dtype`.
    /// Halves go to the even neighbour.
    pub fn round_to(&self, dtype: DType, range: (i64, i64)) -> Result<Self, Error> {
        let from = self.dtype();
        ensure!(from.is_float() && dtype.is_int(), "cannot round {from:?} to {dtype:?}");
        let how = Conversion { from, rounding: Some(range) };
        Ok(Self::new(dtype, self.shape(), Recipe::Cast(how, Arc::new(self.0.recipe.clone())), None))
    }

    /// Combines two tensors of one type, with broadcasting.
    pub fn zip(&self, op: BinaryOp, other: &Self) -> Result<Self, Error> {
        let dtype = self.dtype();
        ensure!(dtype == other.dtype(), "cannot combine {dtype:?} with {:?}", other.dtype());
        let unordered = dtype.is_complex() && matches!(op, BinaryOp::Min | BinaryOp::Max);
        ensure!(dtype != DType::String && !unordered, "{op:?} is not defined on {dtype:?}");
        if op == BinaryOp::Div && dtype.is_int() {
            let splat = other.as_splat().map(|it| it.is_true());
            let nonzero = splat.unwrap_or_else(|| other.iter().all(|it| it.is_true()));
            ensure!(nonzero, "integer division by zero");
        }
        let shape = broadcast_shapes(self.shape(), other.shape())?;
        if self.len() > 1 && self.0.recipe.is_constant() && other.0.recipe.is_constant() {
            let first = |it: &Self| Self::from_scalars(dtype, &[], &[it.get(0)]);
            return first(self)?.zip(op, &first(other)?)?.broadcast_to(&shape);
        }
        let operand = |it: &Self| Ok(Arc::new(it.broadcast_to(&shape)?.0.recipe.clone()));
        Ok(self.derive(&shape, Recipe::Zip(op, operand(self)?, operand(other)?)))
    }
}
