//! Kernels that combine many elements.

use crate::function::exp;
use crate::simd::{TASK, by_rows, vectorized};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Mean,
    /// NaN wins.
    Max,
}

#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b || a.is_nan() { a } else { b }
}

impl Fold {
    /// Combines rows, element by element.
    #[inline(always)]
    pub(crate) fn rows<'a>(self, rows: impl Iterator<Item = &'a [f32]>, out: &mut [f32]) {
        out.fill(if self == Fold::Max { f32::NEG_INFINITY } else { 0.0 });
        let mut count = 0usize;
        for row in rows {
            count += 1;
            for (out, &x) in out.iter_mut().zip(row) {
                *out = if self == Fold::Max { larger(*out, x) } else { *out + x };
            }
        }
        if self == Fold::Mean {
            out.iter_mut().for_each(|sum| *sum /= count as f32);
        }
    }

    /// Combines the elements of one row.
    #[inline(always)]
    fn along(self, row: &[f32]) -> f32 {
        let how = if self == Fold::Max { self } else { Fold::Sum };
        let ((whole, rest), mut lanes) = (row.as_chunks::<16>(), [0.0; 16]);
        how.rows(whole.iter().map(|chunk| &chunk[..]), &mut lanes);
        let all = lanes.iter().chain(rest).copied();
        match self {
            Fold::Max => all.fold(f32::NEG_INFINITY, larger),
            Fold::Sum => all.sum(),
            Fold::Mean => all.sum::<f32>() / row.len() as f32,
        }
    }
}

/// Reduces the middle axis of `[outer, size, inner]`.
pub fn fold(how: Fold, input: &[f32], [outer, size, inner]: [usize; 3]) -> Vec<f32> {
    by_rows((outer, inner), TASK / (size * inner).max(1), &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                for (at, out) in (first..).zip(out.chunks_mut(inner)) {
                    let slab = &input[at * size * inner..][..size * inner];
                    match out {
                        [only] => *only = how.along(slab),
                        _ => how.rows(slab.chunks(inner), out),
                    }
                }
            },
        );
    })
}

/// The softmax of `beta` times each row, or its logarithm.
pub fn softmax(input: &[f32], width: usize, beta: f32, logarithm: bool) -> Vec<f32> {
    by_rows((input.len() / width.max(1), width), TASK / width.max(1), &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                for (out, row) in out.chunks_mut(width).zip(input[first * width..].chunks(width)) {
                    let top = Fold::Max.along(row);
                    for (out, x) in out.iter_mut().zip(row) {
                        *out = exp((x - top) * beta);
                    }
                    let total = Fold::Sum.along(out);
                    let offset = total.ln();
                    for (out, x) in out.iter_mut().zip(row) {
                        *out = if logarithm { (x - top) * beta - offset } else { *out / total };
                    }
                }
            },
        );
    })
}

/// The smallest and the largest elements of many small, disjoint sets that cover an input.
pub struct LocalExtremes<'a> {
    /// Of the sets that have many elements. NaN counts as infinity.
    pub lows: Vec<f32>,
    pub highs: Vec<f32>,
    /// The elements that are a set by themselves.
    pub singles: &'a [f32],
}

pub fn local_extremes(input: &[f32]) -> LocalExtremes<'_> {
    // Small tensors are seen element by element.
    let (slabs, singles) = if input.len() < 1 << 12 { (&[][..], input) } else { input.as_chunks() };
    let ends = by_rows((slabs.len(), 1), 2 * TASK / 512, &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                for (out, slab) in out.iter_mut().zip(&slabs[first..]) {
                    *out = slab_extremes(slab);
                }
            },
        );
    });
    let (lows, highs): (Vec<_>, Vec<_>) = ends.into_iter().unzip();
    LocalExtremes { lows: lows.into_flattened(), highs: highs.into_flattened(), singles }
}

/// The smallest and the largest element. NaN counts as infinity.
pub fn extremes(input: &[f32]) -> (f32, f32) {
    let LocalExtremes { lows, highs, singles } = local_extremes(input);
    let singles = singles.iter().map(|&x| ordered(x));
    let min = singles.clone().chain(lows).fold(f32::INFINITY, f32::min);
    (min, singles.chain(highs).fold(f32::NEG_INFINITY, f32::max))
}

/// NaN counts as infinity.
#[inline(always)]
pub fn ordered(x: f32) -> f32 {
    if x < f32::INFINITY { x } else { f32::INFINITY }
}

#[inline(always)]
fn slab_extremes(slab: &[f32; 512]) -> ([f32; 16], [f32; 16]) {
    let (mut lows, mut highs) = ([f32::INFINITY; 16], [f32::NEG_INFINITY; 16]);
    for row in slab.as_chunks::<16>().0 {
        for lane in 0..16 {
            let x = ordered(row[lane]);
            lows[lane] = if x < lows[lane] { x } else { lows[lane] };
            highs[lane] = if x > highs[lane] { x } else { highs[lane] };
        }
    }
    (lows, highs)
}
