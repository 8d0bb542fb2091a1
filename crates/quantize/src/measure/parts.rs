//! The parts of a result that have units of their own.
//!
//! A unit shows in the largest magnitude that a position of an axis ever has. Going down from the
//! largest, a new part starts where that falls far below the top of the present one. Small values of
//! the same unit must not pass for a part, since rounding them away does no harm: these are the
//! probabilities of unlikely classes, and features that are nearly always zero.

use super::moments::{FEWEST_VALUES, Moments};

/// A part starts this many times below the top of the one before, if a gap lies between them,
const FAR: f32 = 16.0;
/// which is a fall by this factor from one position to the next.
const GAP: f32 = 4.0;
/// So far below, it starts without a gap: eight bits leave nothing of it.
const OUT_OF_REACH: f32 = 256.0;

#[derive(Clone, Debug)]
pub struct Part {
    pub axis: usize,
    /// Along that axis, in order.
    pub positions: Vec<usize>,
    pub error: f64,
}

/// None if all positions have one unit.
pub fn along(axis: usize, positions: &[Moments]) -> Vec<Part> {
    let mut order: Vec<usize> =
        (0..positions.len()).filter(|&at| positions[at].peak > 0.0).collect();
    order.sort_by(|&a, &b| positions[b].peak.total_cmp(&positions[a].peak));
    let mut parts: Vec<(Vec<usize>, Moments)> = Vec::new();
    for at in order {
        let own = positions[at];
        let is_new = |(members, all): &(Vec<usize>, Moments)| {
            let previous = &positions[members[members.len() - 1]];
            let (below_top, fall) = (all.peak / own.peak, previous.peak / own.peak);
            let is_apart = below_top >= OUT_OF_REACH || (below_top >= FAR && fall >= GAP);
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
    parts.into_iter().map(part).collect()
}

fn is_probability(values: &Moments) -> bool {
    !values.has_negatives && values.peak <= 1.0
}

fn density(values: &Moments) -> f64 {
    values.nonzero / values.count
}
