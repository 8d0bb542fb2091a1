//! Laying weights out in panels: a few output channels, for one input after another.

use crate::simd::{by_rows, vectorized};
use tfmill_tensor::Matrix;

/// The columns that are read at a time. Narrower strips would use parts of cache lines.
const STRIP: usize = 128;
/// Fewer weights are not worth handing to another thread.
const FEWEST_WEIGHTS: usize = 1 << 14;

/// The panels of each group of columns in turn. A panel has `lanes` columns, in so many `lines`.
/// `place` puts the bytes of one row into a panel.
#[inline(always)]
pub fn pack<Line: Copy + Default + Send>(
    weights: &Matrix,
    groups: usize,
    (lanes, lines): (usize, usize),
    place: impl Fn(&mut [Line], usize, &[u8]) + Sync,
) -> Vec<Line> {
    let (width, size) = (weights.columns / groups, weights.dtype().size());
    let panels = width.div_ceil(lanes);
    let column = |panel: usize| panel / panels * width + panel % panels * lanes;
    let block = STRIP.max(FEWEST_WEIGHTS / weights.rows) / lanes;
    by_rows((groups * panels, lines), block, &|first, out| {
        let edges: Vec<_> = (first..=first + out.len() / lines).map(column).collect();
        let strip = edges[0]..edges[edges.len() - 1];
        let pitch = strip.len() * size;
        weights.read_strip(strip, &mut |top, rows| {
            vectorized(
                #[inline(always)]
                |_| {
                    for (panel, own) in out.chunks_mut(lines).zip(edges.windows(2)) {
                        let bytes = (own[0] - edges[0]) * size..(own[1] - edges[0]) * size;
                        for (at, row) in (top..).zip(rows.chunks(pitch)) {
                            place(panel, at, &row[bytes.clone()]);
                        }
                    }
                },
            );
        });
    })
}
