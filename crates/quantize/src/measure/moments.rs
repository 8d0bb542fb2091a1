//! The sums over a set of expected values and their errors.

use std::ops::AddAssign;

/// Values that differ by less than this share of their size are one value, as floats go.
pub const FLOAT_NOISE: f64 = 1e-5;
/// Fewer values may be alike, or small, by chance.
pub const FEWEST_VALUES: f64 = 4.0;

#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub count: f64,
    pub nonzero: f64,
    /// The largest magnitude.
    pub peak: f32,
    pub has_negatives: bool,
    sum: f64,
    squares: f64,
    sum_of_errors: f64,
    squared_errors: f64,
}

impl Moments {
    /// Of one value, or of none if that is not finite.
    #[inline]
    pub fn of(found: f32, expected: f32) -> Moments {
        if !expected.is_finite() {
            return Moments::default();
        }
        let value = f64::from(expected);
        let error = f64::from(found) - value;
        Moments {
            count: 1.0,
            nonzero: f64::from(expected != 0.0),
            peak: expected.abs(),
            has_negatives: expected < 0.0,
            sum: value,
            squares: value * value,
            sum_of_errors: error,
            squared_errors: error * error,
        }
    }

    /// The squares of the values around their mean.
    pub fn spread(&self) -> f64 {
        (self.squares - self.sum * self.sum / self.count.max(1.0)).max(0.0)
    }

    pub fn spread_of_errors(&self) -> f64 {
        (self.squared_errors - self.sum_of_errors.powi(2) / self.count.max(1.0)).max(0.0)
    }

    /// What errors are held against. Values that are few, or all the same, count by their size.
    pub fn signal(&self) -> f64 {
        let spread = self.spread();
        let has_spread = self.count >= FEWEST_VALUES && spread > FLOAT_NOISE.powi(2) * self.squares;
        if has_spread { spread } else { self.squares }
    }

    /// Absolute where only zeros are expected.
    pub fn error(&self) -> f64 {
        let signal = self.signal();
        (self.squared_errors / if signal > 0.0 { signal } else { self.count.max(1.0) }).sqrt()
    }
}

impl AddAssign for Moments {
    #[inline]
    fn add_assign(&mut self, other: Moments) {
        self.count += other.count;
        self.nonzero += other.nonzero;
        self.peak = self.peak.max(other.peak);
        self.has_negatives |= other.has_negatives;
        self.sum += other.sum;
        self.squares += other.squares;
        self.sum_of_errors += other.sum_of_errors;
        self.squared_errors += other.squared_errors;
    }
}
