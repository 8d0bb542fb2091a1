//! Kernels that compute each element from the same element of their operands.

use crate::reduce::larger;
use crate::simd::{TASK, by_rows, vectorized};
use crate::{Bounds, Function};

pub fn map(function: Function, input: &[f32]) -> Vec<f32> {
    by_rows((input.len(), 1), TASK, &|first, out| {
        vectorized(
            #[inline(always)]
            |_| function.apply(&input[first..], out),
        );
    })
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    /// The left operand, times the right one where it is negative.
    Prelu,
    SquaredDifference,
}

/// A run of axes along which both operands advance evenly.
#[derive(Clone, Copy)]
struct Run {
    size: usize,
    strides: [usize; 2],
}

/// Merges the axes of `shape`, which the operands' shapes broadcast to. Innermost first.
fn runs(shape: &[usize], operands: [&[usize]; 2]) -> Vec<Run> {
    let (mut runs, mut volumes) = (Vec::<Run>::new(), [1, 1]);
    for (back, &size) in shape.iter().rev().enumerate().filter(|&(_, &size)| size != 1) {
        let own = operands.map(|shape| shape.iter().rev().nth(back).copied().unwrap_or(1));
        let strides = [0, 1].map(|side| if own[side] == 1 { 0 } else { volumes[side] });
        volumes = [0, 1].map(|side| volumes[side] * own[side]);
        match runs.last_mut() {
            Some(run) if run.strides.map(|stride| stride * run.size) == strides => run.size *= size,
            _ => runs.push(Run { size, strides }),
        }
    }
    runs
}

/// Each operand comes with its shape, and both broadcast to `shape`.
pub fn combine(
    how: Arithmetic,
    [(lhs, lhs_shape), (rhs, rhs_shape)]: [(&[f32], &[usize]); 2],
    shape: &[usize],
    bounds: Bounds,
) -> Vec<f32> {
    let runs = runs(shape, [lhs_shape, rhs_shape]);
    let (&row, outer) = runs.split_first().unwrap_or((&Run { size: 1, strides: [1, 1] }, &[]));
    by_rows((shape.iter().product(), 1), TASK, &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                let (mut at, mut out) = (first, out);
                while !out.is_empty() {
                    let (mut index, column) = (at / row.size, at % row.size);
                    let mut starts = row.strides.map(|stride| stride * column);
                    for run in outer {
                        let position = index % run.size;
                        starts = [0, 1].map(|side| starts[side] + position * run.strides[side]);
                        index /= run.size;
                    }
                    let (now, rest) = out.split_at_mut(out.len().min(row.size - column));
                    how.apply([&lhs[starts[0]..], &rhs[starts[1]..]], row.strides, bounds, now);
                    (at, out) = (at + now.len(), rest);
                }
            },
        );
    })
}

impl Arithmetic {
    /// An operand whose stride is zero repeats its first element.
    #[inline(always)]
    fn apply(self, [lhs, rhs]: [&[f32]; 2], strides: [usize; 2], bounds: Bounds, out: &mut [f32]) {
        macro_rules! each {
            ($a:ident, $b:ident => $y:expr) => {
                match (strides, lhs[0], rhs[0]) {
                    ([0, _], $a, _) => each!(out.iter_mut().zip(rhs), &$b, $y),
                    ([_, 0], _, $b) => each!(out.iter_mut().zip(lhs), &$a, $y),
                    _ => each!(out.iter_mut().zip(lhs.iter().zip(rhs)), (&$a, &$b), $y),
                }
            };
            ($pairs:expr, $operands:pat, $y:expr) => {
                for (out, $operands) in $pairs {
                    *out = bounds.apply($y);
                }
            };
        }
        match self {
            Arithmetic::Add => each!(a, b => a + b),
            Arithmetic::Sub => each!(a, b => a - b),
            Arithmetic::Mul => each!(a, b => a * b),
            Arithmetic::Div => each!(a, b => a / b),
            Arithmetic::Max => each!(a, b => larger(a, b)),
            Arithmetic::Min => each!(a, b => -larger(-a, -b)),
            Arithmetic::Prelu => each!(a, b => if a < 0.0 { a * b } else { a }),
            Arithmetic::SquaredDifference => each!(a, b => (a - b) * (a - b)),
        }
    }
}
