//! Convolutions that treat each channel by itself.

use crate::simd::{TASK, by_rows};
use crate::vector::{self, Kernel, Narrow, Vector, each_row, load, store};
use crate::{Finish, Taps};

/// The neighbouring pixels that share each load of the weights.
const TILE: usize = 4;

/// `filter` has a row of channels for each tap.
pub fn depthwise(input: &[f32], taps: &Taps, filter: &[f32], finish: Finish) -> Vec<f32> {
    let (channels, layer) = (finish.bias.len(), Layer { input, filter, finish });
    by_rows((taps.pixels(), channels), TASK / channels.max(1), &|first, out| {
        vector::run(Block { layer, taps, first, out });
    })
}

#[derive(Clone, Copy)]
struct Layer<'a> {
    input: &'a [f32],
    filter: &'a [f32],
    finish: Finish<'a>,
}

/// The pixels from `first` on.
struct Block<'a> {
    layer: Layer<'a>,
    taps: &'a Taps,
    first: usize,
    out: &'a mut [f32],
}

/// Neighbouring pixels. `pairs` has where each tap of a run's first one starts, in the input and in
/// the filter. These start `shift` later in the input, and `step` apart.
#[derive(Clone, Copy)]
struct Tile<'a> {
    pairs: &'a [(usize, usize)],
    shift: usize,
    step: usize,
}

impl Kernel for Block<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        match self.layer.finish.bias.len() {
            channels if channels >= V::LANES => self.in_tiles::<V>(),
            channels if channels >= Narrow::LANES => self.in_tiles::<Narrow>(),
            _ => self.in_tiles::<f32>(),
        }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn in_tiles<V: Vector>(self) {
        let Block { layer, taps, first, out } = self;
        let (channels, mut room) = (layer.finish.bias.len(), Vec::new());
        let (mut pixel, end) = (first, first + out.len() / channels);
        while pixel < end {
            let (count, step) = taps.run(pixel, end);
            let (pairs, step) = (taps.starts(pixel, channels, &mut room), step * channels);
            let size = if count < TILE { 1 } else { TILE };
            // The last tile of a run overlaps the one before.
            for at in (0..count).step_by(size).map(|at| at.min(count - size)) {
                let tile = Tile { pairs, shift: at * step, step };
                let out = &mut out[(pixel + at - first) * channels..];
                match size {
                    TILE => layer.pixels::<V, 2, TILE>(tile, out),
                    _ => layer.pixels::<V, 4, 1>(tile, out),
                }
            }
            pixel += count;
        }
    }
}

impl Layer<'_> {
    /// Computes all channels, `N` vectors at a time. The last vector overlaps the one before.
    #[inline(always)]
    fn pixels<V: Vector, const N: usize, const PIXELS: usize>(self, tile: Tile, out: &mut [f32]) {
        let (channels, mut start) = (self.finish.bias.len(), 0);
        while start + N * V::LANES <= channels {
            self.weigh::<V, N, PIXELS>(tile, start, out);
            start += N * V::LANES;
        }
        while start < channels {
            self.weigh::<V, 1, PIXELS>(tile, start.min(channels - V::LANES), out);
            start += V::LANES;
        }
    }

    #[inline(always)]
    fn weigh<V: Vector, const N: usize, const PIXELS: usize>(
        self,
        Tile { pairs, shift, step }: Tile,
        start: usize,
        out: &mut [f32],
    ) {
        let Layer { input, filter, finish: Finish { bias, bounds } } = self;
        let mut sums = [load::<V, N>(&bias[start..]); PIXELS];
        for &(pixel, tap) in pairs {
            let x = &input[pixel + shift + start..][..(PIXELS - 1) * step + N * V::LANES];
            let weights = load::<V, N>(&filter[tap + start..]);
            each_row!(row < PIXELS => {
                let (x, sums) = (load::<V, N>(&x[row * step..]), &mut sums[row]);
                for vector in 0..N {
                    sums[vector] = x[vector].multiply_add(weights[vector], sums[vector]);
                }
            });
        }
        store(sums, bounds, &mut out[start..], bias.len(), N * V::LANES);
    }
}
