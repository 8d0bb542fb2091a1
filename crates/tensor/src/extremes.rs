//! The smallest and largest elements of a tensor, found without holding it in memory.

use std::io;
use std::sync::{Mutex, PoisonError};

use crate::tensor::SMALL;
use crate::{DType, Error, Sink, Tensor, ensure, prefetch, vectorized};

const NONE_YET: (f32, f32) = (f32::INFINITY, f32::NEG_INFINITY);

/// How many bytes ahead to fetch. The processor does so by itself only to the end of a page.
const AHEAD: usize = 8 << 10;

/// Takes the place of a file, so that the scan is tiled and parallel just as writing is.
struct Scan {
    /// How many elements in a row belong to one group.
    run: usize,
    count: usize,
    groups: Mutex<Vec<(f32, f32)>>,
}

impl Sink for Scan {
    fn takes_turns(&self) -> bool {
        false
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (start, elements) = (offset as usize / 4, bytes.as_chunks().0);
        let found = vectorized(
            #[inline(always)]
            |_| match self.run {
                1 => column_bounds(elements, self.count),
                run => row_bounds(elements, run - start % run, run),
            },
        );
        let mut groups = self.groups.lock().unwrap_or_else(PoisonError::into_inner);
        let mut at = start / self.run % groups.len();
        for ends in found {
            groups[at] = span(groups[at], ends);
            at = if at + 1 == groups.len() { 0 } else { at + 1 };
        }
        Ok(())
    }
}

/// Bounds are never NaN, so plain comparisons do.
fn span(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 })
}

/// NaN counts as infinity.
#[inline(always)]
fn widen(low: &mut f32, high: &mut f32, bytes: &[u8; 4]) {
    let x = f32::from_le_bytes(*bytes);
    let x = if x < f32::INFINITY { x } else { f32::INFINITY };
    *low = if x < *low { x } else { *low };
    *high = if x > *high { x } else { *high };
}

#[inline(always)]
fn column_bounds(elements: &[[u8; 4]], width: usize) -> Vec<(f32, f32)> {
    let columns = width.min(elements.len());
    let (mut lows, mut highs) = (vec![NONE_YET.0; columns], vec![NONE_YET.1; columns]);
    // A few rows at a time, over which the bounds of some columns stay in registers.
    const ROWS: usize = 8;
    for group in elements.chunks_exact(ROWS * width) {
        let lanes = lows.as_chunks_mut::<16>().0.iter_mut().zip(highs.as_chunks_mut::<16>().0);
        for (at, (lows, highs)) in lanes.enumerate() {
            let (mut low, mut high) = (*lows, *highs);
            for row in 0..ROWS {
                let chunk = &group[row * width + at * 16..][..16];
                prefetch(chunk, size_of_val(group));
                for lane in 0..16 {
                    widen(&mut low[lane], &mut high[lane], &chunk[lane]);
                }
            }
            (*lows, *highs) = (low, high);
        }
    }
    let grouped = elements.len() / (ROWS * width) * ROWS;
    for (at, row) in elements.chunks(width).enumerate() {
        let first = if at < grouped { width / 16 * 16 } else { 0 };
        for column in first..row.len() {
            widen(&mut lows[column], &mut highs[column], &row[column]);
        }
    }
    lows.into_iter().zip(highs).collect()
}

/// The `first` row may be a short one.
#[inline(always)]
fn row_bounds(elements: &[[u8; 4]], first: usize, width: usize) -> Vec<(f32, f32)> {
    let (first, rest) = elements.split_at(first.min(elements.len()));
    let mut found = Vec::with_capacity(rest.len() / width + 2);
    for row in [first].into_iter().chain(rest.chunks(width)) {
        found.push(bounds(row));
    }
    found
}

#[inline(always)]
fn bounds(elements: &[[u8; 4]]) -> (f32, f32) {
    let (whole, rest) = elements.as_chunks::<16>();
    let (mut lows, mut highs) = ([NONE_YET.0; 16], [NONE_YET.1; 16]);
    for chunk in whole {
        prefetch(chunk, AHEAD);
        for lane in 0..16 {
            widen(&mut lows[lane], &mut highs[lane], &chunk[lane]);
        }
    }
    let (mut low, mut high) = if whole.is_empty() { NONE_YET } else { across_lanes(&lows, &highs) };
    rest.iter().for_each(|bytes| widen(&mut low, &mut high, bytes));
    (low, high)
}

/// Out of line, or the compiler would keep the lanes apart in the loop before it, too.
#[inline(never)]
fn across_lanes(lows: &[f32; 16], highs: &[f32; 16]) -> (f32, f32) {
    lows.iter().copied().zip(highs.iter().copied()).fold(NONE_YET, span)
}

impl Tensor {
    /// The smallest and largest element at each position of `axis`, or of the whole tensor, which
    /// must not be empty. NaN counts as infinity.
    pub fn extremes(&self, axis: Option<usize>) -> Result<Vec<(f32, f32)>, Error> {
        ensure!(!self.is_empty(), "an empty tensor has no extremes");
        ensure!(axis < Some(self.rank()), "shape {:?} has no axis {axis:?}", self.shape());
        match (axis, self.0.row_extremes.get()) {
            (Some(0), Some(rows)) => Ok(rows.to_vec()),
            (None, Some(rows)) => Ok(vec![rows.iter().copied().fold(NONE_YET, span)]),
            (Some(0), None) if self.len() > SMALL => {
                let rows = self.scan_as_stored(axis)?;
                Ok(self.0.row_extremes.get_or_init(|| rows.into()).to_vec())
            }
            _ => self.scan_as_stored(axis),
        }
    }

    fn scan_as_stored(&self, axis: Option<usize>) -> Result<Vec<(f32, f32)>, Error> {
        if let Some(columns) = self.untransposed().filter(|_| axis <= Some(0)) {
            return columns.scan(axis.map(|_| 1));
        }
        self.scan(axis)
    }

    fn scan(&self, axis: Option<usize>) -> Result<Vec<(f32, f32)>, Error> {
        let (count, run) = axis.map_or((1, self.len()), |axis| {
            (self.shape()[axis], self.shape()[axis + 1..].iter().product())
        });
        let scan = Scan { run, count, groups: Mutex::new(vec![NONE_YET; count]) };
        self.cast(DType::F32)?.write_to(&scan, 0).map_err(|error| Error::new(error.to_string()))?;
        Ok(scan.groups.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
