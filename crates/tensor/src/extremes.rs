//! The smallest and largest elements of a tensor, found without holding it in memory.

use std::io;
use std::sync::{Mutex, PoisonError};

use crate::{DType, Error, Sink, Tensor, ensure, vectorized};

const NONE_YET: (f32, f32) = (f32::INFINITY, f32::NEG_INFINITY);

/// Takes the place of a file, so that the scan is tiled and parallel just as writing is.
struct Scan {
    /// How many elements in a row belong to one group.
    run: usize,
    count: usize,
    groups: Mutex<Vec<(f32, f32)>>,
}

impl Sink for Scan {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (start, elements) = (offset as usize / 4, bytes.as_chunks().0);
        let found: Vec<_> = if self.run == 1 {
            vectorized(
                #[inline(always)]
                |_| column_bounds(elements, self.count),
            )
        } else {
            let (first, rest) =
                elements.split_at((self.run - start % self.run).min(elements.len()));
            [first].into_iter().chain(rest.chunks(self.run)).map(bounds).collect()
        };
        let mut groups = self.groups.lock().unwrap_or_else(PoisonError::into_inner);
        let mut at = start / self.run % groups.len();
        for (low, high) in found {
            groups[at] = (groups[at].0.min(low), groups[at].1.max(high));
            at = if at + 1 == groups.len() { 0 } else { at + 1 };
        }
        Ok(())
    }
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
    for row in elements.chunks(width) {
        for ((low, high), bytes) in lows.iter_mut().zip(&mut highs).zip(row) {
            widen(low, high, bytes);
        }
    }
    lows.into_iter().zip(highs).collect()
}

fn bounds(elements: &[[u8; 4]]) -> (f32, f32) {
    let (mut low, mut high) = NONE_YET;
    let (whole, rest) = elements.as_chunks::<16>();
    if !whole.is_empty() {
        let (mut lows, mut highs) = ([low; 16], [high; 16]);
        vectorized(
            #[inline(always)]
            |_| {
                for chunk in whole {
                    for lane in 0..16 {
                        widen(&mut lows[lane], &mut highs[lane], &chunk[lane]);
                    }
                }
            },
        );
        (low, high) =
            (lows.into_iter().fold(low, f32::min), highs.into_iter().fold(high, f32::max));
    }
    rest.iter().for_each(|bytes| widen(&mut low, &mut high, bytes));
    (low, high)
}

impl Tensor {
    /// The smallest and largest element at each position of `axis`, or of the whole tensor, which
    /// must not be empty. NaN counts as infinity.
    pub fn extremes(&self, axis: Option<usize>) -> Result<Vec<(f32, f32)>, Error> {
        ensure!(!self.is_empty(), "an empty tensor has no extremes");
        ensure!(axis < Some(self.rank()), "shape {:?} has no axis {axis:?}", self.shape());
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
