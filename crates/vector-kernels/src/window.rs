//! Pooling and resampling.

use crate::simd::{TASK, by_rows, vectorized};
use crate::{Fold, Taps};

/// Padding does not count.
pub fn pool(how: Fold, input: &[f32], taps: &Taps, channels: usize) -> Vec<f32> {
    by_rows((taps.pixels(), channels), TASK / channels.max(1), &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                for (pixel, out) in out.chunks_mut(channels).enumerate() {
                    let sources = taps.of(first + pixel).flatten();
                    how.rows(sources.map(|source| &input[source * channels..][..channels]), out);
                }
            },
        );
    })
}

/// Resamples the middle axis of `[_, size, inner]`. Each new position lies between two old ones,
/// by the given fraction.
pub fn interpolate(
    input: &[f32],
    (size, inner): (usize, usize),
    positions: &[(usize, usize, f32)],
) -> Vec<f32> {
    let rows = input.len() / (size * inner).max(1) * positions.len();
    by_rows((rows, inner), TASK / inner.max(1), &|first, out| {
        for (row, out) in (first..).zip(out.chunks_mut(inner)) {
            let (image, (low, high, fraction)) =
                (row / positions.len(), positions[row % positions.len()]);
            let [low, high] = [low, high].map(|at| &input[(image * size + at) * inner..][..inner]);
            if fraction == 0.0 {
                out.copy_from_slice(low);
                continue;
            }
            for (out, (low, high)) in out.iter_mut().zip(low.iter().zip(high)) {
                *out = low + (high - low) * fraction;
            }
        }
    })
}
