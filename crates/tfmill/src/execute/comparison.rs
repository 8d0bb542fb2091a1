//! The error of one output, over many runs.

use super::distance::{Distance, distance};
use tfmill_interp::Floats;
use tfmill_ir::Tensor;
use tfmill_quantize::Deviation;

/// How far an output is off. Integers and strings differ by their share of misses.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutputError {
    /// The key of its signature.
    pub signature: String,
    /// Its name there.
    pub name: String,
    /// The error that counts. For a float model it is `max`. For a quantized one it is the root
    /// mean square of the error over the spread of the expected values, in the part of the output
    /// that is off the most.
    pub error: f64,
    /// The largest error over the largest expected magnitude, in the worst run.
    pub max: f64,
    /// The root mean square of the error over that of the expected values, as a mean over the runs.
    pub rms: f64,
    /// If the output looks like class scores: the share of its rows whose best class is the same.
    pub top1_agreement: Option<f64>,
}

pub struct Comparison {
    signature: String,
    pub name: String,
    pub deviation: Deviation,
    distances: Vec<Distance>,
    /// Of the rows of scores, those that agree on the best class, and all.
    agreement: (usize, usize),
}

impl Comparison {
    pub fn new(signature: &str, name: &str) -> Comparison {
        Comparison {
            signature: signature.into(),
            name: name.into(),
            deviation: Deviation::default(),
            distances: Vec::new(),
            agreement: (0, 0),
        }
    }

    /// Gives the run's own distance.
    pub fn add(&mut self, found: &Tensor, expected: &Tensor) -> Distance {
        self.deviation.add(found, expected);
        if let Some((same, all)) = agreement(found, expected) {
            self.agreement = (self.agreement.0 + same, self.agreement.1 + all);
        }
        let distance = distance(found, expected);
        self.distances.push(distance);
        distance
    }

    pub fn result(&self, is_quantized: bool) -> OutputError {
        let max = self.distances.iter().map(|it| it.max).fold(0.0, f64::max);
        let (same, all) = self.agreement;
        OutputError {
            signature: self.signature.clone(),
            name: self.name.clone(),
            error: if is_quantized { self.deviation.error() } else { max },
            max,
            rms: self.distances.iter().map(|it| it.rms).sum::<f64>()
                / self.distances.len().max(1) as f64,
            top1_agreement: (all > 0 && self.deviation.has_even_columns())
                .then(|| same as f64 / all as f64),
        }
    }
}

/// Scores lie along the last axis, with at least two classes.
fn agreement(found: &Tensor, expected: &Tensor) -> Option<(usize, usize)> {
    let classes = *expected.shape().last().filter(|&&classes| classes > 1)?;
    tfmill_ir::require!(found.shape() == expected.shape());
    let (found, expected) = (Floats::of(found)?, Floats::of(expected)?);
    // Of equal scores the first wins, as in `argmax`.
    let best = |row: &[f32]| {
        (1..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
    };
    let rows = found.chunks(classes).zip(expected.chunks(classes));
    Some((
        rows.filter(|(found, expected)| best(found) == best(expected)).count(),
        expected.len() / classes,
    ))
}
