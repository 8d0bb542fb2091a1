//! The parts of a result that have units of their own.
//!
//! A unit shows in the largest magnitude that a position of an axis ever has. Going down from the
//! largest, a new part starts where that falls far below the top of the present one. Small values of
//! the same unit must not pass for a part, since rounding them away does no harm: these are the
//! probabilities of unlikely classes, features that are nearly always zero, and the dead ones that
//! lie here and there in an embedding.

use super::moments::{FEWEST_VALUES, Moments};

/// A part starts this many times below the top of the one before, if a gap lies between them,
const FAR: f32 = 16.0;
/// which is a fall by this factor from one position to the next.
const GAP: f32 = 4.0;
/// So far below, it starts without a gap: eight bits leave nothing of it.
const OUT_OF_REACH: f32 = 256.0;
/// Along a longer axis, a part must show by its layout that it is meant as one.
const FEW_POSITIONS: usize = 32;

#[derive(Clone, Debug)]
pub struct Part {
    pub axis: usize,
    /// Along that axis, in order.
    pub positions: Vec<usize>,
    pub error: f64,
}

/// None if all positions have one unit. With `is_wary`, those that come near to being parts count.
pub fn along(axis: usize, positions: &[Moments], is_wary: bool) -> Vec<Part> {
    let (far, gap) = if is_wary { (FAR / 2.0, GAP / 2.0) } else { (FAR, GAP) };
    let mut order: Vec<usize> =
        (0..positions.len()).filter(|&at| positions[at].peak > 0.0).collect();
    order.sort_by(|&a, &b| positions[b].peak.total_cmp(&positions[a].peak));
    let mut parts: Vec<(Vec<usize>, Moments)> = Vec::new();
    for at in order {
        let own = positions[at];
        let is_new = |(members, all): &(Vec<usize>, Moments)| {
            let previous = &positions[members[members.len() - 1]];
            let (below_top, fall) = (all.peak / own.peak, previous.peak / own.peak);
            let is_apart = below_top >= OUT_OF_REACH || (below_top >= far && fall >= gap);
            is_apart && !(is_probability(previous) && is_probability(&own))
        };
        if parts.last().is_none_or(is_new) {
            parts.push(Default::default());
        }
        if let Some((members, all)) = parts.last_mut() {
            members.push(at);
            *all += own;
        }
    }
    let Some(&(_, largest)) = parts.first().filter(|_| parts.len() > 1) else { return Vec::new() };
    parts
        .retain(|(_, all)| all.nonzero >= FEWEST_VALUES && density(all) >= density(&largest) / 4.0);
    let part = |(mut positions, all): (Vec<usize>, Moments)| {
        positions.sort_unstable();
        Part { axis, positions, error: all.error() }
    };
    parts
        .into_iter()
        .map(part)
        .filter(|part| is_laid_out(&part.positions, positions.len()))
        .collect()
}

/// Whether some positions of an axis of this size are many, lie in blocks, or recur as the fields of
/// a record do.
fn is_laid_out(positions: &[usize], size: usize) -> bool {
    const SHORTEST_BLOCK: usize = 4;
    const LONGEST_RECORD: usize = 16;
    let is_block =
        |run: &[usize]| run.len() >= SHORTEST_BLOCK || run[0] == 0 || run.ends_with(&[size - 1]);
    let has = |position: usize| positions.binary_search(&position).is_ok();
    let recurs = |period: usize| (period..size).all(|at| has(at) == has(at - period));
    size <= FEW_POSITIONS
        || 4 * positions.len() >= size
        || positions.chunk_by(|a, b| a + 1 == *b).all(is_block)
        || (2..=LONGEST_RECORD).any(recurs)
}

fn is_probability(values: &Moments) -> bool {
    !values.has_negatives && values.peak <= 1.0
}

fn density(values: &Moments) -> f64 {
    values.nonzero / values.count
}
