//! How far one tensor is from another.

use tfmill_interp::Floats;
use tfmill_ir::Tensor;

#[derive(Clone, Copy)]
pub struct Distance {
    /// The largest error over the largest expected magnitude.
    pub max: f64,
    /// The root mean square of the error over that of the expected values.
    pub rms: f64,
}

const UNRELATED: Distance = Distance { max: f64::INFINITY, rms: f64::INFINITY };

/// Integers and strings differ by their share of misses.
pub fn distance(found: &Tensor, expected: &Tensor) -> Distance {
    if found.shape() != expected.shape() {
        return UNRELATED;
    }
    if let Some((found, expected)) = Floats::of(found).zip(Floats::of(expected)) {
        return between(found.iter().zip(expected.iter()).map(|(&a, &b)| (a.into(), b.into())));
    }
    let pairs = found.iter().zip(expected.iter());
    if expected.dtype().is_float() || expected.dtype().is_complex() {
        let parts = pairs.map(|(a, b)| (a.parts(), b.parts()));
        return between(parts.flat_map(|(a, b)| [(a.0, b.0), (a.1, b.1)]));
    }
    let misses = pairs.filter(|(a, b)| a != b).count();
    Distance { max: misses.min(1) as f64, rms: misses as f64 / expected.len().max(1) as f64 }
}

fn between(pairs: impl Iterator<Item = (f64, f64)>) -> Distance {
    let [mut worst, mut largest, mut errors, mut squares] = [0.0f64; 4];
    for (found, expected) in pairs {
        let error = (found - expected).abs();
        if error.is_finite() {
            (worst, largest) = (worst.max(error), largest.max(expected.abs()));
            (errors, squares) = (errors + error * error, squares + expected * expected);
        } else if found != expected && !(found.is_nan() && expected.is_nan()) {
            return UNRELATED;
        }
    }
    let relative = |error: f64, size: f64| if size > 0.0 { error / size } else { error };
    Distance { max: relative(worst, largest), rms: relative(errors, squares).sqrt() }
}
