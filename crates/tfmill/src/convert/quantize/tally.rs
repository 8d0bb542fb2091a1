//! The error of one output, where the samples have also chosen the codes of weights.
//!
//! Codes suit their own samples better than any others, the more so the fewer there were. That shows
//! in all the samples that were held out, and their error is then the one to expect. One hard input
//! among those few does not show it, and counts as it does among all.

use super::calibrate::FEWEST_CHECKED_VALUES;
use crate::execute::comparison::Comparison;
use tfmill_ir::Tensor;

/// By this factor, the middle error of the held-out runs must be above that of the others.
const FLATTERY: f64 = 1.2;

pub struct Tally {
    all: Comparison,
    held_out: Comparison,
    held_out_values: usize,
    /// The error of each run that had a say, and of each that had none.
    errors: [Vec<f64>; 2],
}

impl Tally {
    pub fn new(signature: &str, name: &str) -> Tally {
        let blank = || Comparison::new(signature, name);
        Tally { all: blank(), held_out: blank(), held_out_values: 0, errors: Default::default() }
    }

    pub fn add(&mut self, found: &Tensor, expected: &Tensor, is_held_out: bool) {
        self.errors[usize::from(is_held_out)].push(self.all.add(found, expected).rms);
        if is_held_out {
            self.held_out.add(found, expected);
            self.held_out_values += expected.len();
        }
    }

    pub fn into_comparison(self) -> Comparison {
        let [own, others] = self.errors.map(|mut errors| {
            errors.sort_by(f64::total_cmp);
            errors.get(errors.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
        });
        let is_flattered = others > FLATTERY * own
            && self.held_out_values >= FEWEST_CHECKED_VALUES
            && self.held_out.deviation.error() > self.all.deviation.error();
        if is_flattered { self.held_out } else { self.all }
    }
}
