//! The kernels that treat each channel by itself.

use super::Steps;
use super::fixed::Multiplier;
use super::rescale::{LANES, Rescale, Sum};
use crate::simd::{TASK, by_rows, vectorized};
use crate::{Fold, Taps};

/// Has `fill` compute each pixel of a result from its number.
#[inline(always)]
fn by_pixels<S: Default>(
    (pixels, channels): (usize, usize),
    cost: usize,
    fill: impl Fn(usize, &mut S, &mut [i16]) + Sync,
) -> Vec<i16> {
    by_rows((pixels, channels), TASK / (channels * cost).max(1), &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                let mut scratch = S::default();
                for (pixel, out) in (first..).zip(out.chunks_mut(channels)) {
                    fill(pixel, &mut scratch, out);
                }
            },
        );
    })
}

/// `filter` has a row of channels for each tap.
pub fn depthwise(input: &[i16], taps: &Taps, filter: &[i16], rescale: &Rescale) -> Vec<i16> {
    by_pixels(
        (taps.pixels(), filter.len() / taps.count.max(1)),
        1,
        #[inline(always)]
        |pixel, room, out| {
            let pairs = taps.starts(pixel, out.len(), room);
            match rescale.is_wide {
                true => weigh_pixel::<i64>(input, filter, pairs, rescale, out),
                false => weigh_pixel::<i32>(input, filter, pairs, rescale, out),
            }
        },
    )
}

/// `pairs` has where each tap starts in the input and in the filter.
#[inline(always)]
fn weigh_pixel<S: Sum>(
    input: &[i16],
    filter: &[i16],
    pairs: &[(usize, usize)],
    rescale: &Rescale,
    out: &mut [i16],
) {
    let (whole, rest) = out.as_chunks_mut::<LANES>();
    for (panel, out) in whole.iter_mut().enumerate() {
        rescale.store(panel, &weigh::<S, LANES>(input, filter, pairs, panel * LANES), out);
    }
    if !rest.is_empty() {
        let (start, mut sums) = (whole.len() * LANES, [S::default(); LANES]);
        let half = if rest.len() >= LANES / 2 { LANES / 2 } else { 0 };
        if half > 0 {
            sums[..half].copy_from_slice(&weigh::<S, { LANES / 2 }>(input, filter, pairs, start));
        }
        for (lane, sum) in sums.iter_mut().enumerate().take(rest.len()).skip(half) {
            [*sum] = weigh(input, filter, pairs, start + lane);
        }
        rescale.store(whole.len(), &sums, rest);
    }
}

#[inline(always)]
fn weigh<S: Sum, const N: usize>(
    input: &[i16],
    filter: &[i16],
    pairs: &[(usize, usize)],
    start: usize,
) -> [S; N] {
    let mut sums = [S::default(); N];
    for &(pixel, tap) in pairs {
        let (x, weights) = (&input[pixel + start..][..N], &filter[tap + start..][..N]);
        for lane in 0..N {
            sums[lane] = sums[lane].plus((i32::from(x[lane]) * i32::from(weights[lane])).into());
        }
    }
    sums
}

#[inline(always)]
fn add_rows<'a>(rows: impl Iterator<Item = &'a [i16]>, width: usize, sums: &mut Vec<i32>) -> i32 {
    sums.clear();
    sums.resize(width, 0);
    let mut count = 0i32;
    for row in rows {
        count = count.wrapping_add(1);
        sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum = sum.wrapping_add(x.into()));
    }
    count
}

#[inline(always)]
fn largest<'a>(rows: impl Iterator<Item = &'a [i16]>, result: Steps, out: &mut [i16]) {
    out.fill(result.low as i16);
    for row in rows {
        out.iter_mut().zip(row).for_each(|(out, &x)| *out = x.max(*out).min(result.high as i16));
    }
}

pub fn max_pool(input: &[i16], taps: &Taps, channels: usize, result: Steps) -> Vec<i16> {
    by_pixels(
        (taps.pixels(), channels),
        1,
        #[inline(always)]
        |pixel, (), out| {
            let sources = taps.of(pixel).flatten();
            largest(sources.map(|source| &input[source * channels..][..channels]), result, out);
        },
    )
}

/// Padding does not count. Halves go away from the code 0, and not from the zero point.
pub fn average_pool(input: &[i16], taps: &Taps, channels: usize, result: Steps) -> Vec<i16> {
    by_pixels(
        (taps.pixels(), channels),
        1,
        #[inline(always)]
        |pixel, sums, out| {
            let rows = taps.of(pixel).flatten().map(|at| &input[at * channels..][..channels]);
            let count = add_rows(rows, channels, sums).max(1);
            for (out, sum) in out.iter_mut().zip(sums) {
                // In double precision the quotient is exact enough, and it vectorizes.
                let codes = f64::from(sum.wrapping_add(count.wrapping_mul(result.zero)));
                let mean = super::small_integer((codes / f64::from(count)).round() as f32);
                *out = result.clamp(i32::from(mean) - result.zero);
            }
        },
    )
}

/// Reduces the middle axis of `[outer, size, inner]`.
pub fn reduce(
    how: Fold,
    (input, given): (&[i16], Steps),
    [outer, size, inner]: [usize; 3],
    result: Steps,
) -> Vec<i16> {
    let mut gain = Multiplier::new(f64::from(given.scale) / f64::from(result.scale));
    if how == Fold::Mean && size > 0 {
        // The division goes into the multiplier, which keeps what bits it can.
        let shift = (size.ilog2() as i32).min(32).min(31 + gain.exponent);
        let fraction = ((i64::from(gain.fraction) << shift) / size as i64) as i32;
        gain = Multiplier { fraction, exponent: gain.exponent - shift };
    }
    by_pixels(
        (outer, inner),
        size,
        #[inline(always)]
        |at, sums, out| {
            let slab = &input[at * size * inner..][..size * inner];
            match (how, out) {
                (Fold::Max, [only]) => {
                    *only = slab.iter().fold(result.low as i16, |a, &b| a.max(b))
                }
                (Fold::Max, out) => largest(slab.chunks(inner), result, out),
                (_, [only]) => {
                    let sum = slab.iter().fold(0i32, |sum, &x| sum.wrapping_add(x.into()));
                    *only = result.clamp(gain.apply(sum));
                }
                (_, out) => {
                    add_rows(slab.chunks(inner), inner, sums);
                    out.iter_mut().zip(sums).for_each(|it| *it.0 = result.clamp(gain.apply(*it.1)));
                }
            }
        },
    )
}

/// How a resized image lies over the old one.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub aligns_corners: bool,
    pub at_centres: bool,
}

impl Sampling {
    /// For each new position, the old ones on either side, and how far it is past the first.
    /// Signed codes have ten bits after the point for that, and unsigned ones a float.
    fn positions(self, from: usize, to: usize, in_float: bool) -> Vec<([usize; 2], f32)> {
        let inset = usize::from(self.aligns_corners && to > 1);
        let (old, new) = (from - inset, to - inset);
        let half = if self.at_centres { 0.5 } else { 0.0 };
        let position = |at: usize| {
            let place = if in_float {
                (at as f32 + half) * (old as f32 / new as f32) - half
            } else {
                let step = (1024 * old + new / 2) / new;
                (at * step + usize::from(self.at_centres) * step / 2) as f32 / 1024.0 - half
            };
            let sides = [place.floor(), place.ceil()].map(|side| (side as usize).min(from - 1));
            (sides, place - sides[0] as f32)
        };
        (0..to).map(position).collect()
    }
}

/// Resizes images bilinearly.
pub fn interpolate(
    (input, steps): (&[i16], Steps),
    [batch, height, width, channels]: [usize; 4],
    [rows, columns]: [usize; 2],
    sampling: Sampling,
) -> Vec<i16> {
    let in_float = steps.is_unsigned();
    let down = sampling.positions(height, rows, in_float);
    let across = sampling.positions(width, columns, in_float);
    by_pixels(
        (batch * rows * columns, channels),
        1,
        #[inline(always)]
        |pixel, (), out| {
            let (image, row) = (pixel / columns / rows, pixel / columns % rows);
            let ((ys, y), (xs, x)) = (down[row], across[pixel % columns]);
            let corners = [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(i, j)| {
                let start = ((image * height + ys[i]) * width + xs[j]) * channels;
                (&input[start..][..channels], [1.0 - y, y][i], [1.0 - x, x][j])
            });
            for (channel, out) in out.iter_mut().enumerate() {
                let code = |row: &[i16]| (i32::from(row[channel]) + steps.zero) as f32;
                let blend = if in_float {
                    let parts = corners.map(|(row, y, x)| code(row) * y * x);
                    (parts[0] + parts[1] + parts[2] + parts[3] + 0.5).trunc()
                } else {
                    let parts = corners.map(|(row, y, x)| f64::from(code(row)) * f64::from(y * x));
                    (parts[0] + parts[1] + parts[2] + parts[3]).round() as f32
                };
                *out = steps.clamp(i32::from(super::small_integer(blend)) - steps.zero);
            }
        },
    )
}
