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

/// What a hybrid kernel makes of its input: each run gets a grid of bytes that spans it, which is
/// symmetric unless it `shifts`.
pub fn round_to_bytes(input: &[f32], run: usize, shifts: bool) -> Vec<f32> {
    let run = run.max(1);
    by_rows((input.len() / run, run), TASK / run, &|first, out| {
        for (input, out) in input[first * run..].chunks(run).zip(out.chunks_mut(run)) {
            let (min, max) = crate::extremes(input);
            let (min, max) = (min.min(0.0), max.max(0.0));
            let (scale, inverse, zero) = if shifts {
                let scale = (f64::from(max) - f64::from(min)) / 255.0;
                (
                    scale as f32,
                    (scale as f32).recip(),
                    (-128.0 - f64::from(min) / scale).round() as f32,
                )
            } else {
                (max.max(-min) / 127.0, 127.0 / max.max(-min), 0.0)
            };
            if min < max {
                vectorized(
                    #[inline(always)]
                    |_| {
                        for (out, x) in out.iter_mut().zip(input) {
                            let code = Bounds(-128.0, 127.0).apply((x * inverse).round() + zero);
                            *out = (code - zero) * scale;
                        }
                    },
                );
            }
        }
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
    operands: [(&[f32], &[usize]); 2],
    shape: &[usize],
    bounds: Bounds,
) -> Vec<f32> {
    by_runs(
        operands,
        shape,
        #[inline(always)]
        |operands, strides, out| how.apply(operands, strides, bounds, out),
    )
}

/// Has `apply` fill each run of the result, given the operands from there on and their strides.
#[inline(always)]
pub(crate) fn by_runs<T: Sync, U: Copy + Default + Send>(
    [(lhs, lhs_shape), (rhs, rhs_shape)]: [(&[T], &[usize]); 2],
    shape: &[usize],
    apply: impl Fn([&[T]; 2], [usize; 2], &mut [U]) + Sync,
) -> Vec<U> {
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
                    apply([&lhs[starts[0]..], &rhs[starts[1]..]], row.strides, now);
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
