//! Convolutions and matrix products, which are one kernel: a tile of outputs stays in registers
//! while it runs down a panel of the filter and along the input rows that the taps point to.

use crate::simd::by_rows;
use crate::vector::{self, Kernel, Vector, each_row, load, store};
use crate::{Bounds, Finish, Taps};
use std::ops::Range;
use tfmill_tensor::{DType, Matrix, prefetch};

/// The output channels of a panel.
const PANEL: usize = 32;
/// The input elements that a block of pixels may read: they should stay in the second-level cache.
const BLOCK_ELEMENTS: usize = 1 << 16;
/// Beside a filter this small, a block's inputs and outputs can stay in the first-level cache.
const SMALL_FILTER_BYTES: usize = 16 << 10;
const SMALL_BLOCK_ELEMENTS: usize = 6 << 10;
/// Of a block. Fewer would not repay fetching the filter.
const FEWEST_PIXELS: usize = 24;
/// A tap of so few channels is over too soon, so the taps of a window are copied side by side.
const SHALLOW: usize = 4;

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
    let Filter { groups, width, length, .. } = *filter;
    let cached = match size_of_val(&filter.lines[..]) <= SMALL_FILTER_BYTES {
        true => SMALL_BLOCK_ELEMENTS / (groups * (width + job.depth)),
        false => BLOCK_ELEMENTS / (job.depth * groups).max(PANEL * 4),
    };
    let (pixels, cached) = (taps.pixels(), cached.max(FEWEST_PIXELS));
    let sizes = Sizes { pixels, groups, width, length, cached, tile: 8 };
    sizes.share_out(&|first, channels, out| vector::run(Block { job: &job, first, channels, out }))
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

/// The pixels from `first` on. `out` has room for these `channels` of each group.
struct Block<'a> {
    job: &'a Job<'a>,
    first: usize,
    channels: Range<usize>,
    out: &'a mut [f32],
}

impl Kernel for Block<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let pixels = self.out.len() / (self.job.filter.groups * self.channels.len());
        if pixels <= 4 {
            return self.in_tiles::<V, 4>();
        } else if V::REGISTERS < 32 {
            return self.in_tiles::<V, 6>();
        }
        // Small images are mostly of 3 by 3 or 7 by 7 pixels, or of multiples of those.
        match [8, 9, 7].into_iter().min_by_key(|&it| pixels.next_multiple_of(it)) {
            Some(7) => self.in_tiles::<V, 7>(),
            Some(9) => self.in_tiles::<V, 9>(),
            _ => self.in_tiles::<V, 8>(),
        }
    }
}

impl Block<'_> {
    /// A tile has `ROWS` pixels of two vectors, or of one if no more channels are left.
    #[inline(always)]
    fn in_tiles<V: Vector, const ROWS: usize>(self) {
        let Block { job, first, channels, out } = self;
        let (groups, mut room) = (job.filter.groups, Vec::new());
        let pitch = groups * channels.len();
        for group in 0..groups {
            let rows = job.rows::<ROWS>(first..first + out.len() / pitch, group, &mut room);
            for within in channels.clone().step_by(2 * V::LANES) {
                let own = within..channels.end.min(within + 2 * V::LANES);
                let place = (group * channels.len() + within - channels.start, pitch);
                if own.len() > V::LANES {
                    job.strip::<V, 2, ROWS>(&rows, (group, own), out, place);
                } else {
                    job.strip::<V, 1, ROWS>(&rows, (group, own), out, place);
                }
            }
        }
    }
}

impl Job<'_> {
    /// Computes a few `channels` of all pixels, into `out` from `column` on.
    #[inline(always)]
    fn strip<V: Vector, const N: usize, const ROWS: usize>(
        &self,
        rows: &Rows<ROWS>,
        (group, channels): (usize, Range<usize>),
        out: &mut [f32],
        (column, pitch): (usize, usize),
    ) {
        let Filter { ref lines, width, length, .. } = *self.filter;
        let (within, lanes, bounds) = (channels.start, channels.len(), self.finish.bounds);
        let panel = &lines[(group * width.div_ceil(PANEL) + within / PANEL) * length..][..length];
        let (whole, mut bias) = (N * V::LANES, [0.0; PANEL]);
        bias[..lanes].copy_from_slice(&self.finish.bias[group * width + within..][..lanes]);
        let (part, bias) = (within % PANEL / whole, load::<V, N>(&bias));
        // The first few tiles of a panel each fetch a share of the next one.
        let fetchers = rows.tiles.min(4);
        let pace = size_of::<Line>().div_ceil(fetchers);
        for index in 0..rows.tiles {
            let ahead = size_of_val(panel) + index.min(fetchers - 1) * length * pace;
            let own = &rows.starts[index * rows.taps..][..rows.taps];
            let sums = tile(own, (panel, part), rows.depth, bias, (ahead, pace));
            let out = &mut out[index * ROWS * pitch + column..];
            // Copies of a known size need no call.
            match lanes {
                _ if lanes == whole => store(sums, bounds, out, pitch, whole),
                _ if lanes == whole * 3 / 4 => store(sums, bounds, out, pitch, whole * 3 / 4),
                _ => store_few(
                    bytemuck::cast_slice({ sums }.as_flattened()),
                    whole,
                    bounds,
                    out,
                    (pitch, lanes),
                ),
            }
        }
    }

    #[inline(always)]
    fn rows<'a, const ROWS: usize>(
        &'a self,
        pixels: Range<usize>,
        group: usize,
        room: &'a mut Vec<f32>,
    ) -> Rows<'a, ROWS> {
        let (taps, depth, length) = (self.taps, self.depth, self.filter.length);
        let input = self.input.get(group * depth..).unwrap_or_default();
        let pitch = self.filter.groups * depth;
        if taps.is_identity() {
            return Rows::side_by_side(&input[pixels.start * pitch..], pixels.len(), pitch, depth);
        }
        if depth <= SHALLOW {
            taps.copy_windows(pixels.clone(), input, (pitch, depth), length, room);
            return Rows::side_by_side(room, pixels.len(), length, length);
        }
        room.resize(depth, 0.0);
        let tiles = pixels.len().div_ceil(ROWS);
        let mut starts = vec![[&room[..]; ROWS]; tiles * taps.count];
        for (at, pixel) in pixels.enumerate() {
            let own = &mut starts[at / ROWS * taps.count..][..taps.count];
            for (starts, source) in own.iter_mut().zip(taps.of(pixel)) {
                if let Some(source) = source {
                    starts[at % ROWS] = &input[source * pitch..];
                }
            }
        }
        Rows { starts, tiles, taps: taps.count, depth }
    }
}

/// What the pixels of a block read.
struct Rows<'a, const ROWS: usize> {
    /// By tile, then by tap: where the channels of each pixel start.
    starts: Vec<[&'a [f32]; ROWS]>,
    tiles: usize,
    taps: usize,
    depth: usize,
}

impl<'a, const ROWS: usize> Rows<'a, ROWS> {
    /// Each pixel reads one row of a matrix.
    #[inline(always)]
    fn side_by_side(matrix: &'a [f32], pixels: usize, pitch: usize, depth: usize) -> Self {
        let tiles = pixels.div_ceil(ROWS);
        let mut starts = vec![[matrix; ROWS]; tiles];
        for (at, start) in starts.as_flattened_mut()[..pixels].iter_mut().enumerate() {
            *start = &matrix[at * pitch..];
        }
        Rows { starts, tiles, taps: 1, depth }
    }
}

/// Out of line, since with calls among its stores a tile would not keep all its sums in registers.
#[inline(never)]
fn store_few(
    sums: &[f32],
    width: usize,
    bounds: Bounds,
    out: &mut [f32],
    (pitch, lanes): (usize, usize),
) {
    for (out, sums) in out.chunks_mut(pitch).zip(sums.chunks(width)) {
        out.iter_mut().zip(&sums[..lanes]).for_each(|(out, &sum)| *out = bounds.apply(sum));
    }
}

/// `rows` has the input rows of each tap. `part` says which lanes of the panel to take. Each step
/// fetches the next `pace` bytes from `ahead` on.
#[inline(always)]
fn tile<V: Vector, const N: usize, const ROWS: usize>(
    rows: &[[&[f32]; ROWS]],
    (panel, part): (&[Line], usize),
    depth: usize,
    bias: [V; N],
    (mut ahead, pace): (usize, usize),
) -> [[V; N]; ROWS] {
    let (mut sums, first) = ([bias; ROWS], part * N * V::LANES % PANEL);
    for (tap, rows) in rows.iter().enumerate() {
        let lines = &panel[tap * depth..][..depth];
        let mut rows = *rows;
        rows.iter_mut().for_each(|row| *row = &row[..depth]);
        for at in 0..depth {
            prefetch(panel, ahead);
            ahead += pace;
            let weights = load::<V, N>(&lines[at].0[first..]);
            each_row!(row < ROWS => {
                let (x, sums) = (V::splat(rows[row][at]), &mut sums[row]);
                for vector in 0..N {
                    sums[vector] = x.multiply_add(weights[vector], sums[vector]);
                }
            });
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
