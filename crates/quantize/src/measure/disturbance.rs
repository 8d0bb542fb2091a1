//! How far rounding has moved a value inside a model.

use super::{SHORTEST_ROW, Share, Squares, moments, reals};
use tfmill_ir::Tensor;

/// The error of a value inside a model, whose channels need not be alike and are not judged apart.
/// A few huge elements are common there, so the mean of the magnitudes counts beside their squares.
#[derive(Clone, Copy, Default)]
pub struct Disturbance {
    squares: Squares,
    magnitudes: Squares,
    /// The size of the values themselves, by which a constant one is judged.
    total: f64,
    missed: Share,
}

/// Of a larger tensor, only evenly spaced rows are looked at.
const MOST_ELEMENTS: usize = 1 << 15;

impl Disturbance {
    pub fn add(&mut self, found: &Tensor, expected: &Tensor) {
        if found.shape() != expected.shape() {
            return self.missed.add(1, 1);
        }
        let Some((got, wanted)) = reals(found).zip(reals(expected)) else {
            let missed = found.iter().zip(expected.iter()).filter(|(a, b)| a != b).count();
            return self.missed.add(missed, expected.len());
        };
        let last = expected.shape().last().copied().filter(|&width| width >= SHORTEST_ROW);
        let width = last.unwrap_or(wanted.len().clamp(1, 4 * SHORTEST_ROW));
        // Odd, so that it does not keep to one column of a picture.
        let stride = (wanted.len() / MOST_ELEMENTS) | 1;
        let rows = got.chunks(width).zip(wanted.chunks(width)).step_by(stride);
        let [squares, squared_errors, magnitudes, errors, total] = tfmill_tensor::vectorized(
            #[inline(always)]
            |_| sums(rows, width >= SHORTEST_ROW),
        );
        self.squares.values += squares;
        self.squares.errors += squared_errors;
        self.magnitudes.values += magnitudes;
        self.magnitudes.errors += errors;
        self.total += total;
    }

    pub fn error(&self) -> f64 {
        let Self { squares, magnitudes, total, missed } = *self;
        let of_reals = match magnitudes.values > moments::FLOAT_NOISE * total {
            true => {
                (squares.errors / squares.values).sqrt().max(magnitudes.errors / magnitudes.values)
            }
            false if total > 0.0 => magnitudes.errors / total,
            false => 0.0,
        };
        of_reals.max(missed.value())
    }
}

/// Sums are kept side by side, so that they vectorize.
const LANES: usize = 8;

/// Over the finite expected values: the squares of the values and of their errors, the magnitudes
/// of both, and those of the values before the mean of their row is taken away.
#[inline(always)]
fn sums<'a>(rows: impl Iterator<Item = (&'a [f32], &'a [f32])>, centres: bool) -> [f64; 5] {
    let mut sums = [[0.0; LANES]; 5];
    for (found, expected) in rows {
        let mut parts = [0.0; LANES];
        for start in (0..expected.len()).step_by(LANES) {
            for (part, x) in parts.iter_mut().zip(lanes(expected, start)) {
                *part += if x.is_finite() { x } else { 0.0 };
            }
        }
        let mean = if centres { parts.iter().sum::<f64>() / expected.len() as f64 } else { 0.0 };
        for start in (0..expected.len()).step_by(LANES) {
            let (found, expected) = (lanes(found, start), lanes(expected, start));
            for lane in 0..LANES {
                let (x, error) = (expected[lane], (found[lane] - expected[lane]).abs());
                let counted = |term: f64| if x.is_finite() { term } else { 0.0 };
                let (value, error) = (counted(x - mean), counted(error.min(f32::MAX.into())));
                let terms = [value * value, error * error, value.abs(), error, counted(x.abs())];
                for (sum, term) in sums.iter_mut().zip(terms) {
                    sum[lane] += term;
                }
            }
        }
    }
    sums.map(|lanes| lanes.iter().sum())
}

/// The elements from `start` on, and NaN past the end.
#[inline(always)]
fn lanes(row: &[f32], start: usize) -> [f64; LANES] {
    let short = || std::array::from_fn(|at| row.get(start + at).copied().unwrap_or(f32::NAN));
    row[start..].first_chunk().copied().unwrap_or_else(short).map(f64::from)
}
