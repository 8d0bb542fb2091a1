//! Convolutions and matrix products. The windows of a block of pixels are copied into rows, and a
//! tile of sums stays in registers while it runs along those and down a panel of the filter.

use std::ops::Range;

use tfmill_tensor::Matrix;

use super::rescale::{LANES, Rescale};
use crate::Taps;
use crate::product::Sizes;
use crate::simd::{PairLine, pair_products, vectorized};

/// The pixels of a tile. With NEON each takes four registers.
const ROWS: usize = if cfg!(target_arch = "aarch64") { 4 } else { 6 };
/// The elements in the rows of a block: they should stay in the second-level cache.
const BLOCK_ELEMENTS: usize = 1 << 16;
/// So many pairs of products of 16 bits and a byte fit in 32 bits.
const SAFE_PAIRS: usize = 128;

/// Weights, laid out for [`convolve`].
pub struct Filter {
    /// By group, by panel, by digit, and by pair of taps and input channels.
    lines: Vec<PairLine>,
    groups: usize,
    /// The output channels of one group.
    width: usize,
    /// The taps times the input channels of one group.
    length: usize,
    /// Weights of 16 bits are two bytes, the high one first, whose products are added up apart.
    digits: usize,
}

impl Filter {
    /// The weights have no zero point, and are signed bytes or steps of 16 bits. Unless they are
    /// wide, they are at most 255 in magnitude.
    pub fn new(weights: &Matrix, groups: usize, is_wide: bool) -> Filter {
        let (length, width) = (weights.rows, weights.columns / groups);
        let (pairs, digits) = (length.div_ceil(2), 1 + usize::from(is_wide));
        let are_bytes = weights.dtype().size() == 1;
        let lines = crate::panels::pack(
            weights,
            groups,
            (LANES, digits * pairs),
            #[inline(always)]
            |panel: &mut [PairLine], at, row| {
                let row: [i16; LANES] = match are_bytes {
                    true => padded::<LANES>(row).map(|byte| (byte as i8).into()),
                    false => bytemuck::cast(padded::<{ 2 * LANES }>(row)),
                };
                if is_wide {
                    set_half(&mut panel[at / 2], at % 2, row.map(|weight| weight >> 8));
                    set_half(&mut panel[pairs + at / 2], at % 2, row.map(|weight| weight & 255));
                } else {
                    set_half(&mut panel[at / 2], at % 2, row);
                }
            },
        );
        Filter { lines, groups, width, length, digits }
    }
}

#[inline(always)]
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let short = || std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    bytes.as_array().copied().unwrap_or_else(short)
}

/// Sets the first or the second of each pair, which is still zero.
#[inline(always)]
fn set_half(line: &mut PairLine, half: usize, weights: [i16; LANES]) {
    let mut pairs: [u32; LANES] = bytemuck::cast(line.0);
    for lane in 0..LANES {
        pairs[lane] |= u32::from(weights[lane] as u16) << (16 * half);
    }
    line.0 = bytemuck::cast(pairs);
}

struct Job<'a> {
    input: &'a [i16],
    taps: &'a Taps,
    filter: &'a Filter,
    rescale: &'a Rescale,
}

pub fn convolve(input: &[i16], taps: &Taps, filter: &Filter, rescale: &Rescale) -> Vec<i16> {
    let (job, Filter { groups, width, length, .. }) =
        (Job { input, taps, filter, rescale }, filter);
    let sizes = Sizes {
        pixels: taps.pixels(),
        groups: *groups,
        width: *width,
        length: *length,
        cached: (BLOCK_ELEMENTS / length.max(width).max(&64)).max(12 * ROWS),
        tile: ROWS,
    };
    sizes.share_out(&|first, channels, out| {
        vectorized(
            #[inline(always)]
            |_| job.block(first, channels, out),
        );
    })
}

impl Job<'_> {
    /// Computes the pixels from `first` on. `out` has room for these `channels` of each group.
    #[inline(always)]
    fn block(&self, first: usize, channels: Range<usize>, out: &mut [i16]) {
        let Filter { groups, width, length, .. } = *self.filter;
        let (pitch, pairs) = (groups * channels.len(), length.div_ceil(2).max(1));
        let (pixels, mut copies) = (out.len() / pitch, Vec::new());
        for group in 0..groups {
            let rows = self.rows(first..first + pixels, group, &mut copies).as_chunks::<2>().0;
            for within in channels.clone().step_by(LANES) {
                let panel = group * width.div_ceil(LANES) + within / LANES;
                let column = group * channels.len() + within - channels.start;
                let columns = column..column + LANES.min(channels.end - within);
                let whole = pixels - pixels % ROWS;
                for at in (0..whole).step_by(ROWS) {
                    let rows = std::array::from_fn(|row| &rows[(at + row) * pairs..][..pairs]);
                    self.tile::<ROWS>(rows, panel, &mut out[at * pitch..], pitch, columns.clone());
                }
                for at in whole..pixels {
                    let row = &rows[at * pairs..][..pairs];
                    self.tile([row], panel, &mut out[at * pitch..], pitch, columns.clone());
                }
            }
        }
    }

    /// The window of each pixel, padded to an even length.
    #[inline(always)]
    fn rows<'a>(
        &'a self,
        pixels: Range<usize>,
        group: usize,
        copies: &'a mut Vec<i16>,
    ) -> &'a [i16] {
        let Filter { groups, length, .. } = *self.filter;
        let (depth, padded) = (length / self.taps.count.max(1), length.next_multiple_of(2).max(2));
        if self.taps.is_identity() && groups == 1 && padded == length {
            return &self.input[pixels.start * length..];
        }
        let input = self.input.get(group * depth..).unwrap_or_default();
        self.taps.copy_windows(pixels, input, (groups * depth, depth), padded, copies);
        copies
    }

    #[inline(always)]
    fn tile<const ROWS: usize>(
        &self,
        rows: [&[[i16; 2]]; ROWS],
        panel: usize,
        out: &mut [i16],
        pitch: usize,
        columns: Range<usize>,
    ) {
        let (pairs, digits) = (self.filter.length.div_ceil(2), self.filter.digits);
        let lines = &self.filter.lines[panel * digits * pairs..][..digits * pairs];
        if !self.rescale.is_wide {
            for (row, sums) in pair_products(rows, &lines[..pairs]).iter().enumerate() {
                self.rescale.store(panel, sums, &mut out[row * pitch..][columns.clone()]);
            }
            return;
        }
        let mut sums = [[0i64; LANES]; ROWS];
        for digit in lines.chunks(pairs.max(1)) {
            sums.as_flattened_mut().iter_mut().for_each(|sum| *sum <<= 8);
            for (stretch, lines) in digit.chunks(SAFE_PAIRS).enumerate() {
                let parts = pair_products(rows.map(|row| &row[stretch * SAFE_PAIRS..]), lines);
                for (sum, &part) in sums.as_flattened_mut().iter_mut().zip(parts.as_flattened()) {
                    *sum += i64::from(part);
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            self.rescale.store(panel, sums, &mut out[row * pitch..][columns.clone()]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::integer::{Rounding, Steps};
    use crate::simd::portable_pair_products;
    use tfmill_tensor::Tensor;

    fn numbers(count: usize, most: usize) -> Vec<i16> {
        (0..count).map(|at| ((at * at * 7919 % (2 * most)) as i32 - most as i32) as i16).collect()
    }

    #[test]
    fn every_way_through_a_product_gives_its_sums() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let result = Steps { scale: 1.0, zero: 0, low: -32768, high: 32767 };
        let sizes = [(1, 601, 101), (9, 200, 330), (150, 90, 45), (3, 1, 7)];
        let widths = [(255, 128, 1e-2), (32768, 128, 1e-4), (32768, 32768, 1e-6)];
        for ((rows, depth, outputs), (input, weights, gain)) in
            sizes.into_iter().flat_map(|sizes| widths.map(|widths| (sizes, widths)))
        {
            let (x, w) = (numbers(rows * depth, input), numbers(outputs * depth, weights));
            let channels: Vec<_> = (0..outputs).map(|at| (at as i64 * 99, gain)).collect();
            let rescale = Rescale::new(&channels, 1, Rounding::Real, input > 255, result);
            let expected = x.chunks(depth).flat_map(|row| {
                w.chunks(depth).zip(&channels).map(|(w, (bias, gain))| {
                    let products = row.iter().zip(w).map(|(&x, &w)| i64::from(x) * i64::from(w));
                    ((products.sum::<i64>() + bias) as f64 * gain).round() as i16
                })
            });
            let columns: Vec<_> =
                (0..w.len()).map(|at| w[at % outputs * depth + at / outputs]).collect();
            for (w, shape, by_rows) in
                [(&w, [outputs, depth], true), (&columns, [depth, outputs], false)]
            {
                let matrix = Matrix::new(&Tensor::from_vec(&shape, w.clone()), by_rows).unwrap();
                let filter = Filter::new(&matrix, 1, weights > 128);
                let found = pool.install(|| convolve(&x, &Taps::new(rows, &[]), &filter, &rescale));
                assert!(expected.clone().eq(found), "{rows} {input} {weights} {by_rows}");
            }
        }
    }

    #[test]
    fn the_portable_path_wraps_around_as_the_vector_one_does() {
        let weights = Tensor::from_vec(&[16, 300], numbers(16 * 300, 32768));
        let filter = Filter::new(&Matrix::new(&weights, true).unwrap(), 1, false);
        let x = numbers(600, 32768);
        let rows = [x[..300].as_chunks().0, x[300..].as_chunks().0];
        assert_eq!(portable_pair_products(rows, &filter.lines), pair_products(rows, &filter.lines));
    }
}
