//! Convolutions and matrix products, which are one kernel: a tile of outputs stays in registers
//! while it runs down a panel of the filter and along the input rows that the taps point to.

use crate::simd::{Vectors, by_rows, vectorized};
use crate::{Finish, Taps};
use rayon::prelude::*;

/// The output channels of a panel.
const PANEL: usize = 32;
/// The input elements that a block of pixels may read: they should stay in the second-level cache.
const BLOCK_ELEMENTS: usize = 1 << 16;
/// A number of pixels that every tile height divides.
const TILE_MULTIPLE: usize = 24;

#[derive(Clone, Copy)]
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
    /// `weights` is a matrix with a row, or else a column, for each of `outputs` channels.
    pub fn new(weights: &[f32], outputs: usize, groups: usize, by_rows: bool) -> Filter {
        let (length, width) = (weights.len() / outputs.max(1), outputs / groups);
        let panels = width.div_ceil(PANEL);
        let mut lines = vec![Line([0.0; PANEL]); groups * panels * length];
        let all = lines.par_chunks_mut(length.max(1)).with_min_len(1024 / length.max(1) + 1);
        all.enumerate().for_each(|(index, panel)| {
            let within = index % panels * PANEL;
            let (first, lanes) = (index / panels * width + within, PANEL.min(width - within));
            for (at, Line(line)) in panel.iter_mut().enumerate() {
                if by_rows {
                    (0..lanes).for_each(|lane| line[lane] = weights[(first + lane) * length + at]);
                } else {
                    line[..lanes].copy_from_slice(&weights[at * outputs + first..][..lanes]);
                }
            }
        });
        Filter { lines, groups, width, length }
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
    let (pixels, outputs) = (taps.pixels(), filter.groups * filter.width);
    let cached = BLOCK_ELEMENTS / (job.depth * filter.groups).max(PANEL * 4);
    let is_small = pixels * outputs * filter.length < 1 << 19;
    let shares = if is_small { 1 } else { rayon::current_num_threads() };
    let blocks = pixels.div_ceil(cached.max(TILE_MULTIPLE)).next_multiple_of(shares).max(1);
    by_rows((pixels, outputs), pixels.div_ceil(blocks).next_multiple_of(8), &|first, out| {
        vectorized(
            #[inline(always)]
            |vectors| match vectors {
                Vectors::Bits512 => job.block::<8, 32, true>(first, out),
                Vectors::Bits256 => job.block::<6, 16, true>(first, out),
                Vectors::Baseline => {
                    job.block::<4, 8, { cfg!(target_arch = "aarch64") }>(first, out)
                }
            },
        );
    })
}

impl Job<'_> {
    /// Computes the pixels from `first` on, in tiles of `ROWS` pixels by `LANES` channels.
    #[inline(always)]
    fn block<const ROWS: usize, const LANES: usize, const FUSED: bool>(
        &self,
        first: usize,
        out: &mut [f32],
    ) {
        let Filter { lines, groups, width, length } = self.filter;
        let (outputs, taps, zeros) = (groups * width, self.taps.count, vec![0.0; self.depth]);
        let (pixels, panels) = (out.len() / outputs, width.div_ceil(PANEL));
        for group in 0..*groups {
            let mut rows = vec![[&zeros[..]; ROWS]; pixels.div_ceil(ROWS) * taps];
            for pixel in 0..pixels {
                for (tap, source) in self.taps.of(first + pixel).enumerate() {
                    if let Some(source) = source {
                        let row = &self.input[(source * groups + group) * self.depth..];
                        rows[pixel / ROWS * taps + tap][pixel % ROWS] = row;
                    }
                }
            }
            for within in (0..*width).step_by(LANES) {
                let panel = &lines[(group * panels + within / PANEL) * length..][..*length];
                let (channel, lanes) = (group * width + within, LANES.min(width - within));
                let mut bias = [0.0; LANES];
                bias[..lanes].copy_from_slice(&self.finish.bias[channel..][..lanes]);
                for (index, out) in out.chunks_mut(ROWS * outputs).enumerate() {
                    let rows = &rows[index * taps..][..taps];
                    let part = within % PANEL / LANES;
                    let sums = tile::<ROWS, LANES, FUSED>(rows, panel, part, self.depth, bias);
                    for (out, sums) in out.chunks_mut(outputs).zip(sums) {
                        let finished = sums.map(|sum| self.finish.bounds.apply(sum));
                        match out[channel..][..lanes].as_mut_array::<LANES>() {
                            Some(whole) => *whole = finished,
                            None => out[channel..][..lanes].copy_from_slice(&finished[..lanes]),
                        }
                    }
                }
            }
        }
    }
}

/// `rows` has the input rows of each tap. `part` says which lanes of the panel to take.
#[inline(always)]
fn tile<const ROWS: usize, const LANES: usize, const FUSED: bool>(
    rows: &[[&[f32]; ROWS]],
    panel: &[Line],
    part: usize,
    depth: usize,
    bias: [f32; LANES],
) -> [[f32; LANES]; ROWS] {
    let mut sums = [bias; ROWS];
    for (tap, rows) in rows.iter().enumerate() {
        let lines = &panel[tap * depth..][..depth];
        let mut rows = *rows;
        rows.iter_mut().for_each(|row| *row = &row[..depth]);
        for at in 0..depth {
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
