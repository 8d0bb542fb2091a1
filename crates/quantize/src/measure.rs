//! How far quantized results are from the float ones, by a measure that hides no damage.
//!
//! The usual measure, the root mean square of the error over that of the values, hides it in two
//! ways. Large values drown small ones, as a detector's pixels do its scores. And an offset counts
//! as signal, though logits near -100 are told apart by a few units. So the error here is taken over
//! the spread of the values around their mean, and it is the worst of three views: all values
//! together, each row around its own mean, and each of the [`parts`] that have a unit of their own.

mod disturbance;
mod moments;
mod parts;

pub use disturbance::Disturbance;
use moments::Moments;
pub use parts::Part;
use tfmill_interp::Floats;
use tfmill_ir::{DType, Tensor};

/// A shorter row has too few values to tell its offset from its signal.
const SHORTEST_ROW: usize = 16;
/// Rows that vary by less than this share of the whole spread are taken to be flat.
const FLAT_ROWS: f64 = 0.02;

/// Takes the same memory however many runs it has seen.
#[derive(Clone, Default)]
pub struct Deviation {
    is_wary: bool,
    whole: Moments,
    /// The squares of the values and of the errors, each around the mean of its row.
    within_rows: Squares,
    /// For each axis, the moments at each position. An axis whose size changes has none.
    axes: Option<Vec<Vec<Moments>>>,
    /// Of integers, booleans and strings, which are right or wrong.
    exact: Share,
    /// Of runs, those whose result has another shape, or is not finite where it should be.
    unrelated: Share,
}

#[derive(Clone, Copy, Default)]
struct Squares {
    values: f64,
    errors: f64,
}

#[derive(Clone, Copy, Default)]
struct Share {
    missed: usize,
    all: usize,
}

impl Share {
    fn add(&mut self, missed: usize, all: usize) {
        (self.missed, self.all) = (self.missed + missed, self.all + all);
    }

    fn value(self) -> f64 {
        self.missed as f64 / self.all.max(1) as f64
    }
}

impl Deviation {
    /// For planning. What is nearly a part on the samples may be one on the next inputs.
    pub fn wary() -> Deviation {
        Deviation { is_wary: true, ..Deviation::default() }
    }

    /// Takes in the result of one run.
    pub fn add(&mut self, found: &Tensor, expected: &Tensor) {
        let is_related = found.shape() == expected.shape() && self.compare(found, expected);
        self.unrelated.add(usize::from(!is_related), 1);
    }

    fn compare(&mut self, found: &Tensor, expected: &Tensor) -> bool {
        let Some((got, wanted)) = reals(found).zip(reals(expected)) else {
            let missed = found.iter().zip(expected.iter()).filter(|(a, b)| a != b).count();
            self.exact.add(missed, expected.len());
            return true;
        };
        let mut shape = expected.shape().to_vec();
        match shape.last_mut() {
            Some(width) if expected.dtype().is_complex() => *width *= 2,
            Some(_) => {}
            None => shape.push(wanted.len()),
        }
        let is_sound = |(a, b): (&f32, &f32)| {
            (a.is_finite() && b.is_finite()) || a == b || (a.is_nan() && b.is_nan())
        };
        let is_related = got.iter().zip(wanted.iter()).all(is_sound);
        if is_related && !wanted.is_empty() {
            self.add_rows(&got, &wanted, &shape);
        }
        is_related
    }

    fn add_rows(&mut self, found: &[f32], expected: &[f32], shape: &[usize]) {
        let blank = |&size: &usize| vec![Moments::default(); size];
        let axes = self.axes.get_or_insert_with(|| shape.iter().map(blank).collect());
        let is_same_rank = axes.len() == shape.len();
        for (axis, positions) in axes.iter_mut().enumerate() {
            if !is_same_rank || positions.len() != shape[axis] {
                positions.clear();
            }
        }
        axes.resize(shape.len(), Vec::new());
        let (Some((columns, outer)), Some(&width)) = (axes.split_last_mut(), shape.last()) else {
            return;
        };
        for (index, (found, expected)) in
            found.chunks(width).zip(expected.chunks(width)).enumerate()
        {
            let mut row = Moments::default();
            for (column, (&found, &expected)) in found.iter().zip(expected).enumerate() {
                let one = Moments::of(found, expected);
                row += one;
                if let Some(column) = columns.get_mut(column) {
                    *column += one;
                }
            }
            let mut rest = index;
            for (positions, size) in outer.iter_mut().zip(shape).rev() {
                if let Some(position) = positions.get_mut(rest % size) {
                    *position += row;
                }
                rest /= size;
            }
            self.whole += row;
            if width >= SHORTEST_ROW {
                self.within_rows.values += row.spread();
                self.within_rows.errors += row.spread_of_errors();
            }
        }
    }

    /// About 1 for a result that tells nothing of the expected one.
    pub fn error(&self) -> f64 {
        let of_part = self.worst_part().map_or(0.0, |part| part.error);
        of_part.max(self.error_of_whole())
    }

    /// The part with a unit of its own that is off the most, if it is off more than the whole.
    pub fn worst_part(&self) -> Option<Part> {
        let axes = self.axes.iter().flatten().enumerate();
        let parts = axes.flat_map(|(axis, positions)| parts::along(axis, positions, self.is_wary));
        let worst = parts.max_by(|a, b| a.error.total_cmp(&b.error));
        worst.filter(|part| part.error > self.error_of_whole())
    }

    /// Whether all positions of the last axis have one unit.
    pub fn has_even_columns(&self) -> bool {
        let columns = self.axes.as_ref().and_then(|axes| axes.last());
        columns.is_none_or(|columns| parts::along(0, columns, self.is_wary).is_empty())
    }

    fn error_of_whole(&self) -> f64 {
        let Squares { values, errors } = self.within_rows;
        let signal = values + FLAT_ROWS.powi(2) * self.whole.signal();
        let of_rows = if values > 0.0 { (errors / signal).sqrt() } else { 0.0 };
        // A root, since each such run is as bad as an error of 1 among the squares.
        let of_runs = self.unrelated.value().sqrt();
        self.whole.error().max(of_rows).max(self.exact.value()).max(of_runs)
    }
}

/// A complex number counts as two real ones.
fn reals(tensor: &Tensor) -> Option<Floats> {
    if tensor.dtype().is_complex() {
        let parts = tensor.iter().flat_map(|number| <[f64; 2]>::from(number.parts()));
        return Floats::of(&Tensor::vector(parts.map(|part| part as f32).collect()));
    }
    tfmill_ir::require!(tensor.dtype().is_float());
    Floats::of(&tensor.cast(DType::F32).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows of `width`, in which `value` makes each element from its place and a number in [0, 1).
    fn error(width: usize, value: fn(usize, usize, f32) -> f32, step: f32) -> f64 {
        let noise = |at: usize| ((at as f32 * 12.9898).sin() * 437.585).rem_euclid(1.0);
        let values: Vec<_> =
            (0..64 * width).map(|at| value(at / width, at % width, noise(at))).collect();
        let rounded = values.iter().map(|value| (value / step).round() * step).collect();
        let mut deviation = Deviation::default();
        let [found, expected] = [rounded, values].map(|it| Tensor::from_vec(&[64, width], it));
        deviation.add(&found, &expected);
        deviation.error()
    }

    #[test]
    fn fine_rounding_is_a_small_error() {
        assert!((0.005..0.02).contains(&error(7, |_, _, x| x, 0.01)));
    }

    #[test]
    fn scores_are_judged_apart_from_pixels_along_any_axis() {
        assert!(error(7, |_, column, x| if column < 4 { 640.0 * x } else { x }, 2.5) > 1.0);
        assert!(error(7, |row, _, x| if row < 4 { 640.0 * x } else { x }, 2.5) > 1.0);
    }

    #[test]
    fn an_offset_is_no_signal() {
        assert!(error(7, |_, _, x| 1000.0 + x, 4.0) > 1.0);
        assert!(error(32, |row, _, x| x - row as f32, 0.5) > 0.25);
    }

    #[test]
    fn a_class_that_is_never_likely_has_no_unit_of_its_own() {
        assert!(error(7, |_, column, x| if column < 4 { x } else { x * 1e-4 }, 0.004) < 0.01);
    }

    #[test]
    fn dead_features_are_no_part_but_a_last_column_or_a_field_is() {
        fn faint(is_faint: bool, x: f32) -> f32 {
            (x - 0.5) * if is_faint { 1e-8 } else { 1.0 }
        }
        assert!(error(384, |_, at, x| faint([127, 223, 319].contains(&at), x), 0.004) < 0.01);
        assert!(error(384, |_, at, x| faint(at == 383, x), 0.004) > 0.9);
        assert!(error(384, |_, at, x| faint(at % 6 == 4, x), 0.004) > 0.9);
    }

    #[test]
    fn a_constant_is_judged_by_its_size() {
        assert!(error(32, |_, _, _| 0.753, 0.01) < 0.01);
    }
}
