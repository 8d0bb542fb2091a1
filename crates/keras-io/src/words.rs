//! The words that the formulas of layers have in common.

use tfmill_ir::{Name, Tensor, Type};
use tfmill_tf::expr::{Expr, Size};

use crate::Result;

pub fn rank(x: Expr) -> Result<usize> {
    x.rank().ok_or_else(|| "the shapes of its inputs do not fit".into())
}

/// `x`, if it has so many axes.
pub fn of_rank(x: Expr, wanted: usize) -> Result<Expr> {
    match rank(x)? {
        rank if rank == wanted => Ok(x),
        rank => Err(format!("its input has {rank} axes, where it takes {wanted}")),
    }
}

/// Counts an axis from the front.
pub fn axis(axis: i64, rank: usize) -> Result<i64> {
    match rank as i64 {
        rank if (-rank..rank).contains(&axis) => Ok(axis.rem_euclid(rank)),
        _ => Err(format!("there is no axis {axis} among {rank}")),
    }
}

pub fn all_axes(x: Expr) -> Result<Vec<i64>> {
    Ok((0..rank(x)? as i64).collect())
}

pub fn sizes(x: Expr) -> Result<Vec<Size>> {
    Ok(all_axes(x)?.into_iter().map(|axis| x.size(axis)).collect())
}

/// A size that a formula must know.
pub fn fixed(x: Expr, axis: i64) -> Result<i64> {
    let open = || format!("it needs a fixed size on axis {axis}: pin that with --input-shape");
    x.ty().dim(self::axis(axis, rank(x)?)?).ok_or_else(open)
}

/// The size that a weight must have to fit an axis, which is any if that is open.
pub fn extent(x: Expr, axis: i64) -> i64 {
    x.ty().dim(axis).unwrap_or(crate::call::ANY)
}

/// `size * factor + offset`
pub fn scaled(size: Size, factor: i64, offset: i64) -> Size {
    match size {
        Size::Known(size) => Size::Known(size.saturating_mul(factor).saturating_add(offset)),
        Size::Computed(size) if offset == 0 => Size::Computed(size * factor as f64),
        Size::Computed(size) => Size::Computed(size * factor as f64 + offset as f64),
    }
}

/// Lets `formula` see the channels last, where `is_first` says that they follow the batch.
pub fn channels_last<'g>(
    x: Expr<'g>,
    is_first: bool,
    formula: impl FnOnce(Expr<'g>) -> Result<Expr<'g>>,
) -> Result<Expr<'g>> {
    if is_first { move_axis(formula(move_axis(x, 1, -1)?)?, -1, 1) } else { formula(x) }
}

pub fn move_axis(x: Expr, from: i64, to: i64) -> Result<Expr> {
    let mut order = all_axes(x)?;
    let (from, to) = (axis(from, order.len())?, axis(to, order.len())?);
    order.remove(from as usize);
    order.insert(to as usize, from);
    Ok(if from == to { x } else { x.transpose(&order) })
}

/// Lets `formula`, which works on the last axis, work on `axis`.
pub fn along<'g>(
    x: Expr<'g>,
    axis: i64,
    formula: impl FnOnce(Expr<'g>) -> Expr<'g>,
) -> Result<Expr<'g>> {
    move_axis(formula(move_axis(x, axis, -1)?), -1, axis)
}

/// The shape in which a weight for these axes of `x` broadcasts against it.
pub fn broadcast_shape(x: Expr, axes: &[i64], sizes: &[i64]) -> Result<Vec<i64>> {
    let size = |axis| axes.iter().zip(sizes).find(|it| *it.0 == axis).map_or(1, |it| *it.1);
    let first = axes.first().copied().unwrap_or(i64::MAX);
    Ok((first..rank(x)? as i64).map(size).collect())
}

pub trait Words<'g>: Copy + Into<Expr<'g>> {
    /// An op of one operand.
    fn then(self, name: Name) -> Expr<'g> {
        self.into().apply(name, &[])
    }

    fn over(self, reduction: Name, axes: &[i64], keep_dims: bool) -> Expr<'g> {
        let x = self.into();
        x.reduce(reduction, x.graph.ints(axes), keep_dims)
    }

    fn clamped(self, low: f64, high: f64) -> Expr<'g> {
        self.into().min(high).max(low)
    }

    fn plus(self, term: Option<Expr<'g>>) -> Expr<'g> {
        term.map_or(self.into(), |term| self.into() + term)
    }

    fn times(self, factor: Option<Expr<'g>>) -> Expr<'g> {
        factor.map_or(self.into(), |factor| self.into() * factor)
    }

    /// This where `mask` holds, and a number elsewhere.
    fn only_where(self, mask: Expr<'g>, otherwise: f64) -> Expr<'g> {
        mask.cast(Type::BOOL).select(self.into(), self.into().scalar(otherwise))
    }

    fn without_axes(self, axes: &[i64]) -> Expr<'g> {
        self.into().op("tf.Squeeze", &[]).attr("squeeze_dims", axes.to_vec()).emit()
    }

    /// With axes of size one at the end, up to this rank.
    fn widened(self, rank: usize) -> Expr<'g> {
        (self.into().rank().unwrap_or(rank)..rank).fold(self.into(), |x, _| x.expand_dims(-1))
    }

    fn flipped(self, axes: &[i64]) -> Expr<'g> {
        let x = self.into();
        x.apply("tf.ReverseV2", &[x.graph.ints(axes)])
    }

    /// The product of the last two axes of each.
    fn dot(self, other: Expr<'g>) -> Expr<'g> {
        let is_plain = self.into().rank() == Some(2) && other.rank() == Some(2);
        self.into().apply(if is_plain { "tf.MatMul" } else { "tf.BatchMatMulV2" }, &[other])
    }

    fn contract(self, equation: &str, other: Expr<'g>) -> Expr<'g> {
        self.into().op("tf.Einsum", &[other]).attr("equation", equation).emit()
    }

    /// Divided by its length along `axes`, whose square counts as at least `least`.
    fn unit_length(self, axes: &[i64], least: f64) -> Expr<'g> {
        self.into() * self.then("tf.Square").over("tf.Sum", axes, true).max(least).rsqrt()
    }

    /// The mean and the variance along `axes`, which stay.
    fn moments(self, axes: &[i64]) -> (Expr<'g>, Expr<'g>) {
        let mean = self.over("tf.Mean", axes, true);
        (mean, self.into().apply("tf.SquaredDifference", &[mean]).over("tf.Mean", axes, true))
    }

    /// Pads by mirroring, with or without repeating the edge: `SYMMETRIC` or `REFLECT`.
    fn mirrored(self, margins: &[(i64, i64)], mode: &str) -> Expr<'g> {
        let amounts = margins.iter().flat_map(|&(before, after)| [before as i32, after as i32]);
        let amounts = Tensor::from_vec(&[margins.len(), 2], amounts.collect());
        let x = self.into();
        x.op("tf.MirrorPad", &[x.graph.constant(amounts)]).attr("mode", mode).emit()
    }

    /// For indices. One that is out of range gives zeros.
    fn one_hot_of(self, depth: i64, axis: i64, element: Type) -> Expr<'g> {
        let x = self.into();
        let x = if x.element() == Type::I64 { x } else { x.cast(Type::I32) };
        let rest = [x.graph.int(depth), x.graph.scalar(element, 1.0), x.graph.scalar(element, 0.0)];
        x.op("tf.OneHot", &rest).attr("axis", axis).emit_to(element)
    }
}

impl<'g> Words<'g> for Expr<'g> {}

/// Each element so many times along its axis.
pub fn repeat<'g>(x: Expr<'g>, times: &[(i64, i64)]) -> Result<Expr<'g>> {
    times.iter().filter(|it| it.1 != 1).try_fold(x, |x, &(axis, times)| {
        let (mut sizes, at) = (sizes(x)?, axis as usize);
        let mut multiples = vec![1; sizes.len() + 1];
        multiples[at + 1] = times;
        sizes[at] = scaled(sizes[at], times, 0);
        Ok(x.expand_dims(axis + 1).apply("tf.Tile", &[x.graph.ints(&multiples)]).reshape_to(&sizes))
    })
}
