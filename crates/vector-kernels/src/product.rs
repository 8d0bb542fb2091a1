//! Convolutions and matrix products, which are one kernel: a tile of outputs stays in registers
//! while it runs down a panel of the filter and along the input rows that the taps point to.

use crate::simd::{Vectors, by_rows, vectorized};
use crate::{Finish, Taps};
use std::ops::Range;
use tfmill_tensor::{DType, Matrix, prefetch};

/// The output channels of a panel.
const PANEL: usize = 32;
/// The input elements that a block of pixels may read: they should stay in the second-level cache.
const BLOCK_ELEMENTS: usize = 1 << 16;
/// A number of pixels that every tile height divides.
const TILE_MULTIPLE: usize = 24;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([f32; PANEL]);

/// Weights, laid out for [`convolve`].
pub struct Filter {
    /// By group, then by panel, then by tap and input channel.
    lines: Vec<Line>,
    groups: usize,
    /// The output channels of one group.
    width: usize,
    /// The taps times the input channels of one group.
    length: usize,
}

impl Filter {
    /// `None` unless the weights are in single precision.
    pub fn new(weights: &Matrix, groups: usize) -> Option<Filter> {
        let (length, width) = (weights.rows, weights.columns / groups);
        let lines = (weights.dtype() == DType::F32).then(|| {
            crate::panels::pack(
                weights,
                groups,
                (PANEL, length),
                #[inline(always)]
                |panel: &mut [Line], at, row| match row.as_array::<{ 4 * PANEL }>() {
                    Some(&whole) => panel[at].0 = bytemuck::cast(whole),
                    None => {
                        bytemuck::bytes_of_mut(&mut panel[at].0)[..row.len()].copy_from_slice(row)
                    }
                },
            )
        })?;
        Some(Filter { lines, groups, width, length })
    }

    pub fn groups(&self) -> usize {
        self.groups
    }
}

struct Job<'a> {
    input: &'a [f32],
    taps: &'a Taps,
    filter: &'a Filter,
    finish: Finish<'a>,
    /// The input channels of one group.
    depth: usize,
}

pub fn convolve(input: &[f32], taps: &Taps, filter: &Filter, finish: Finish) -> Vec<f32> {
    let job = Job { input, taps, filter, finish, depth: filter.length / taps.count.max(1) };
    let cached = (BLOCK_ELEMENTS / (job.depth * filter.groups).max(PANEL * 4)).max(TILE_MULTIPLE);
    let Filter { groups, width, length, .. } = *filter;
    let sizes = Sizes { pixels: taps.pixels(), groups, width, length, cached, tile: 8 };
    sizes.share_out(&|first, channels, out| job.run(first, channels, out))
}

/// Of a product that the cores share.
pub(crate) struct Sizes {
    pub pixels: usize,
    pub groups: usize,
    /// The output channels of one group.
    pub width: usize,
    /// The products in each sum.
    pub length: usize,
    /// The most pixels in a block, and a number that divides those of a whole one.
    pub cached: usize,
    pub tile: usize,
}

/// Computes the pixels from one on, into room for these channels of each group.
type Part<'a, T> = &'a (dyn Fn(usize, Range<usize>, &mut [T]) + Sync);

impl Sizes {
    pub fn share_out<T: Copy + Default + Send>(&self, run: Part<T>) -> Vec<T> {
        let (pixels, outputs) = (self.pixels, self.groups * self.width);
        let is_small = (pixels + 8) * outputs * self.length < 1 << 19;
        let shares = if is_small { 1 } else { rayon::current_num_threads() };
        if shares > 1 && self.groups == 1 && (1..=self.cached.min(outputs / 2)).contains(&pixels) {
            return self.by_channels(shares, run);
        }
        let blocks = pixels.div_ceil(self.cached).next_multiple_of(shares).max(1);
        let block = pixels.div_ceil(blocks).next_multiple_of(self.tile);
        by_rows((pixels, outputs), block, &|first, out| run(first, 0..self.width, out))
    }

    /// With few pixels, fetching the weights is most of the work, so the cores share those out.
    fn by_channels<T: Copy + Default + Send>(&self, shares: usize, run: Part<T>) -> Vec<T> {
        let (pixels, outputs) = (self.pixels, self.width);
        let step = outputs.div_ceil(shares).next_multiple_of(PANEL);
        let channels = |share: usize| share * step..outputs.min((share + 1) * step);
        let parts =
            by_rows((outputs, pixels), step, &|first, out| run(0, channels(first / step), out));
        let mut out = Vec::with_capacity(parts.len());
        for pixel in 0..pixels {
            for (share, part) in parts.chunks(step * pixels).enumerate() {
                let width = channels(share).len();
                out.extend_from_slice(&part[pixel * width..][..width]);
            }
        }
        out
    }
}

impl Job<'_> {
    /// Computes the pixels from `first` on. `out` has room for these `channels` of each group.
    fn run(&self, first: usize, channels: Range<usize>, out: &mut [f32]) {
        const ARM: bool = cfg!(target_arch = "aarch64");
        vectorized(
            #[inline(always)]
            |vectors| match vectors {
                Vectors::Bits512 => self.block::<8, 32, 16, true>(first, channels, out),
                Vectors::Bits256 => self.block::<6, 16, 8, true>(first, channels, out),
                // NEON has twice the registers of SSE.
                Vectors::Baseline if ARM => self.block::<8, 8, 4, true>(first, channels, out),
                Vectors::Baseline => self.block::<4, 8, 4, false>(first, channels, out),
            },
        );
    }

    /// Works in tiles of `ROWS` pixels by `LANES` channels, or by `HALF` if no more are left.
    #[inline(always)]
    fn block<const ROWS: usize, const LANES: usize, const HALF: usize, const FUSED: bool>(
        &self,
        first: usize,
        channels: Range<usize>,
        out: &mut [f32],
    ) {
        let (groups, zeros) = (self.filter.groups, vec![0.0; self.depth]);
        let pitch = groups * channels.len();
        for group in 0..groups {
            let rows = self.rows::<ROWS>(first..first + out.len() / pitch, group, &zeros);
            for within in channels.clone().step_by(LANES) {
                let own = within..channels.end.min(within + LANES);
                let place = (group * channels.len() + within - channels.start, pitch);
                if own.len() > HALF {
                    self.strip::<ROWS, LANES, FUSED>(&rows, (group, own), out, place);
                } else {
                    self.strip::<ROWS, HALF, FUSED>(&rows, (group, own), out, place);
                }
            }
        }
    }

    /// Computes a few `channels` of all pixels, into `out` from `column` on.
    #[inline(always)]
    fn strip<const ROWS: usize, const LANES: usize, const FUSED: bool>(
        &self,
        rows: &[[&[f32]; ROWS]],
        (group, channels): (usize, Range<usize>),
        out: &mut [f32],
        (column, pitch): (usize, usize),
    ) {
        let Filter { ref lines, width, length, .. } = *self.filter;
        let (within, lanes, bounds) = (channels.start, channels.len(), self.finish.bounds);
        let panel = &lines[(group * width.div_ceil(PANEL) + within / PANEL) * length..][..length];
        let (part, mut bias) = (within % PANEL / LANES, [0.0; LANES]);
        bias[..lanes].copy_from_slice(&self.finish.bias[group * width + within..][..lanes]);
        // The first few tiles of a panel each fetch a share of the next one.
        let fetchers = (rows.len() / self.taps.count).min(4);
        let pace = size_of::<Line>().div_ceil(fetchers);
        let tiles = rows.chunks(self.taps.count).zip(out.chunks_mut(ROWS * pitch));
        for (index, (rows, out)) in tiles.enumerate() {
            let ahead = size_of_val(panel) + index.min(fetchers - 1) * length * pace;
            let mut sums =
                tile::<ROWS, LANES, FUSED>(rows, (panel, part), self.depth, bias, (ahead, pace));
            for sum in sums.as_flattened_mut() {
                *sum = bounds.apply(*sum);
            }
            for (out, sums) in out.chunks_mut(pitch).zip(&sums) {
                // Copies of a known size need no call.
                match &mut out[column..][..lanes] {
                    out if lanes == LANES => out[..LANES].copy_from_slice(sums),
                    out if lanes == LANES / 4 * 3 => {
                        out[..LANES / 4 * 3].copy_from_slice(&sums[..LANES / 4 * 3]);
                    }
                    out => out.copy_from_slice(&sums[..lanes]),
                }
            }
        }
    }

    /// By tile, then by tap: the input channels that each pixel reads.
    fn rows<'a, const ROWS: usize>(
        &'a self,
        pixels: Range<usize>,
        group: usize,
        padding: &'a [f32],
    ) -> Vec<[&'a [f32]; ROWS]> {
        let (input, pitch) = (self.input, self.filter.groups * self.depth);
        let mut rows = Vec::with_capacity(pixels.len().div_ceil(ROWS) * self.taps.count);
        for first in pixels.clone().step_by(ROWS) {
            let windows: [_; ROWS] =
                std::array::from_fn(|row| self.taps.window((first + row).min(pixels.end - 1)));
            rows.extend((0..self.taps.count).map(|tap| {
                std::array::from_fn(|row| match windows[row].source(tap) {
                    Some(source) => &input[source * pitch + group * self.depth..],
                    None => padding,
                })
            }));
        }
        rows
    }
}

/// `rows` has the input rows of each tap. `part` says which lanes of the panel to take. Each step
/// fetches the next `pace` bytes from `ahead` on.
#[inline(always)]
fn tile<const ROWS: usize, const LANES: usize, const FUSED: bool>(
    rows: &[[&[f32]; ROWS]],
    (panel, part): (&[Line], usize),
    depth: usize,
    bias: [f32; LANES],
    (mut ahead, pace): (usize, usize),
) -> [[f32; LANES]; ROWS] {
    let mut sums = [bias; ROWS];
    for (tap, rows) in rows.iter().enumerate() {
        let lines = &panel[tap * depth..][..depth];
        let mut rows = *rows;
        rows.iter_mut().for_each(|row| *row = &row[..depth]);
        for at in 0..depth {
            prefetch(panel, ahead);
            ahead += pace;
            let weights = lines[at].0.as_chunks::<LANES>().0[part % (PANEL / LANES)];
            // Spelled out, since the sums only stay in registers if no loop indexes them.
            macro_rules! accumulate {
                ($($row:literal)*) => {$(
                    if $row < ROWS {
                        let (x, sums) = (rows[$row % ROWS][at], &mut sums[$row % ROWS]);
                        for lane in 0..LANES {
                            let (weight, sum) = (weights[lane], sums[lane]);
                            sums[lane] = if FUSED { x.mul_add(weight, sum) } else { x * weight + sum };
                        }
                    }
                )*};
            }
            accumulate!(0 1 2 3 4 5 6 7);
        }
    }
    sums
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Bounds;
    use tfmill_tensor::Tensor;

    #[test]
    fn every_way_to_share_out_a_product_gives_its_sums() {
        let numbers =
            |count: usize| (0..count).map(|at| (at * 7 % 11) as f32 - 5.0).collect::<Vec<_>>();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        for (rows, depth, outputs) in
            [(1, 600, 101), (9, 200, 330), (150, 90, 45), (3, 5, 7), (5, 3, 24)]
        {
            let (input, weights, bias) =
                (numbers(rows * depth), numbers(outputs * depth), numbers(outputs));
            let matrix = Matrix::new(&Tensor::from_vec(&[outputs, depth], weights.clone()), true);
            let (filter, taps) = (Filter::new(&matrix.unwrap(), 1).unwrap(), Taps::new(rows, &[]));
            let finish = Finish { bias: &bias, bounds: Bounds::NONE };
            let sums = input.chunks(depth).flat_map(|row| {
                weights.chunks(depth).zip(&bias).map(|(weights, bias)| dot(row, weights) + bias)
            });
            assert!(sums.eq(pool.install(|| convolve(&input, &taps, &filter, finish))), "{rows}");
        }
    }
}
