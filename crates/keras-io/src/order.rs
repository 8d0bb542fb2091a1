//! The order in which Keras makes the calls of a functional model.
//!
//! It shows in the results: multi-head attention takes the masks off its inputs, so what another
//! layer sees of the same tensor depends on whether that runs before it. Keras runs first what is
//! farthest from the outputs, and among equals what it meets first on its way back from them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The position of a layer in its model, and the number of one of its calls.
pub type Key = (usize, usize);

/// All calls that `outputs` depend on. If they form a cycle, one comes before its source.
pub fn of_calls(outputs: Vec<Key>, sources: impl Fn(Key) -> Vec<Key>) -> Vec<Key> {
    let mut calls = sources_first(outputs, &sources);
    // For each call, its distance and when it was met. A layer is as far as its farthest call so far.
    let (mut met, mut of_layers) = (BTreeMap::new(), BTreeMap::new());
    let mut reach = |call: Key, distance: usize| {
        let count = met.len();
        let known = met.entry(call).or_insert((distance, count));
        known.0 = distance.max(known.0);
        known.0
    };
    for &call in calls.iter().rev() {
        let of_layer = of_layers.entry(call.0).or_insert(0);
        *of_layer = reach(call, *of_layer);
        sources(call).into_iter().for_each(|source| _ = reach(source, *of_layer + 1));
    }
    calls.sort_by_key(|call| (Reverse(met[call].0), met[call].1));
    calls
}

/// Depth first, without recursion.
fn sources_first(outputs: Vec<Key>, sources: &impl Fn(Key) -> Vec<Key>) -> Vec<Key> {
    let mut stack: Vec<_> = outputs.into_iter().rev().map(|call| (call, false)).collect();
    let (mut entered, mut finished) = (BTreeSet::new(), Vec::new());
    while let Some((call, is_finished)) = stack.pop() {
        if is_finished {
            finished.push(call);
        } else if entered.insert(call) {
            stack.push((call, true));
            stack.extend(sources(call).into_iter().rev().map(|source| (source, false)));
        }
    }
    finished
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_farthest_calls_come_first() {
        // 0 feeds 1, 2 and 3, and 3 feeds 4. The outputs are 1, 2 and 4.
        let sources = |(layer, _)| match layer {
            0 => vec![],
            4 => vec![(3, 0)],
            _ => vec![(0, 0)],
        };
        let order = super::of_calls(vec![(1, 0), (2, 0), (4, 0)], sources);
        assert_eq!(order.iter().map(|call| call.0).collect::<Vec<_>>(), [0, 3, 4, 2, 1]);
    }
}
