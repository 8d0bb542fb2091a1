//! The kernels that treat each channel by itself.

use crate::simd::{TASK, by_rows, vectorized};
use crate::{Finish, Fold, Taps};

/// `filter` has a row of channels for each tap.
pub fn depthwise(input: &[f32], taps: &Taps, filter: &[f32], finish: Finish) -> Vec<f32> {
    let channels = finish.bias.len();
    by_rows((taps.pixels(), channels), TASK / channels.max(1), &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                let mut room = Vec::new();
                for (pixel, out) in out.chunks_mut(channels).enumerate() {
                    let pairs = taps.starts(first + pixel, channels, &mut room);
                    let done = weigh::<64>(input, filter, pairs, finish, 0, out);
                    let done = weigh::<32>(input, filter, pairs, finish, done, out);
                    let done = weigh::<16>(input, filter, pairs, finish, done, out);
                    let done = weigh::<8>(input, filter, pairs, finish, done, out);
                    weigh::<1>(input, filter, pairs, finish, done, out);
                }
            },
        );
    })
}

/// Computes one pixel's channels from `start` on, `LANES` at a time, and says where it stopped.
#[inline(always)]
fn weigh<const LANES: usize>(
    input: &[f32],
    filter: &[f32],
    pairs: &[(usize, usize)],
    finish: Finish,
    mut start: usize,
    out: &mut [f32],
) -> usize {
    while start + LANES <= out.len() {
        let mut sums = [0.0; LANES];
        sums.copy_from_slice(&finish.bias[start..][..LANES]);
        for &(pixel, tap) in pairs {
            let (x, weights) = (&input[pixel + start..][..LANES], &filter[tap + start..][..LANES]);
            for lane in 0..LANES {
                sums[lane] += x[lane] * weights[lane];
            }
        }
        for (out, sum) in out[start..][..LANES].iter_mut().zip(sums) {
            *out = finish.bounds.apply(sum);
        }
        start += LANES;
    }
    start
}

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
