//! Spending the room that a limit on the size leaves on the weights that gain most by 8 bits.
//!
//! The errors of different layers have little to do with each other, so their squares add up. That
//! makes this a knapsack problem, which a table over the room solves.

use super::{Plan, Precision, Reason};
use crate::rounding::Narrow;
use tfmill_ir::Ir;

/// The room is counted in at most so many units.
const UNITS: u64 = 1 << 14;

impl Plan {
    /// `harms` has the error that each of `narrow` causes by itself at 4 bits.
    pub fn widened(&self, ir: &Ir, narrow: &[Narrow], harms: &[f64], room: u64) -> Plan {
        let is_open = |it: &(&Narrow, &f64)| self.precision(it.0.layers[0]) == Precision::Int4;
        let open: Vec<_> = narrow.iter().zip(harms).filter(is_open).collect();
        // Any harm is worth some bytes, and one that cannot be measured is worth them all.
        let gain = |harm: f64| if harm < 1e6 { harm.max(1e-9).powi(2) } else { 1e12 };
        let items: Vec<_> = open.iter().map(|it| (it.0.extra_bytes, gain(*it.1))).collect();
        let mut plan = self.clone();
        for &layer in best_within(&items, room).into_iter().flat_map(|at| &open[at].0.layers) {
            plan.raise(ir, layer, Precision::Int8, Reason::Room);
        }
        plan
    }
}

/// The positions of the items, each a size and a gain, that gain the most within `room`.
fn best_within(items: &[(u64, f64)], room: u64) -> Vec<usize> {
    let room = room.min(items.iter().map(|item| 2 * item.0).sum());
    let unit = room.div_ceil(UNITS).max(1);
    let sizes: Vec<_> = items.iter().map(|item| item.0.div_ceil(unit) as usize).collect();
    let mut left = (room / unit) as usize;
    // For each room: the best gain so far, and for each item whether it was part of that.
    let (mut best, mut are_taken) = (vec![0.0; left + 1], Vec::new());
    for (&size, &(_, gain)) in sizes.iter().zip(items) {
        let mut is_taken = vec![false; left + 1];
        for room in (size..=left).rev() {
            is_taken[room] = best[room - size] + gain >= best[room];
            best[room] = f64::max(best[room], best[room - size] + gain);
        }
        are_taken.push(is_taken);
    }
    let takes = |&at: &usize| {
        let is_taken = are_taken[at][left];
        left -= if is_taken { sizes[at] } else { 0 };
        is_taken
    };
    (0..items.len()).rev().filter(takes).collect()
}

#[cfg(test)]
mod tests {
    use super::best_within;

    #[test]
    fn the_best_ratio_gives_way_to_what_fills_the_room() {
        let items = [(60, 7.0), (50, 5.0), (50, 5.0)];
        assert_eq!(best_within(&items, 100), [2, 1]);
        assert_eq!(best_within(&items, 99), [0]);
        assert_eq!(best_within(&items, 49), [0; 0]);
        assert_eq!(best_within(&items, u64::MAX), [2, 1, 0]);
    }
}
