//! Bringing scattered ops of a block together, without breaking what depends on what.

use crate::wrappers::{enclose_at, place_after};
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, OpState, Position};
use tfmill_tf_flow::analysis::{EffectOrder, ModuleAccesses};
use tfmill_tf_flow::support::needs;

/// What the ops of a function wait for. The default knows of data only.
#[derive(Default)]
pub(crate) struct Dependencies(EffectOrder);

impl Dependencies {
    /// Data and effects. It stays valid when ops are moved into new wrappers.
    pub fn of(ir: &Ir, function: Op, accesses: &ModuleAccesses) -> Dependencies {
        Dependencies(EffectOrder::of(ir, function, accesses))
    }

    /// The ops of its block that `op` directly follows.
    pub fn predecessors(&self, ir: &Ir, op: Op) -> Vec<Op> {
        let Some(block) = ir.block(op) else { return Vec::new() };
        let data = needs(ir, op).into_iter().filter_map(|value| ir.defining_op(value));
        let parts = ir.descendants(op).into_iter().chain([op]);
        let effects = parts.flat_map(|part| self.0.predecessors(part).to_vec());
        let live = data.chain(effects).filter(|&other| !ir.is_erased(other));
        live.filter_map(|other| ir.ancestor_in(block, other)).filter(|&other| other != op).collect()
    }

    /// The other ops up to `end` that wait for one of `members`, directly or not.
    pub fn dependents(&self, ir: &Ir, members: &[Op], end: Op) -> Vec<Op> {
        let mut reached: FxHashSet<Op> = members.iter().copied().collect();
        let mut between = span(ir, members.first().copied(), end);
        between.retain(|&op| {
            self.predecessors(ir, op).iter().any(|other| reached.contains(other))
                && reached.insert(op)
        });
        between
    }

    /// The other ops among `members` that one of them waits for, directly or not.
    pub fn prerequisites(&self, ir: &Ir, members: &[Op]) -> FxHashSet<Op> {
        let mut reached: FxHashSet<Op> = members.iter().copied().collect();
        let between = members.last().map(|&last| span(ir, members.first().copied(), last));
        for op in between.unwrap_or_default().into_iter().rev() {
            if reached.contains(&op) {
                reached.extend(self.predecessors(ir, op));
            }
        }
        members.iter().for_each(|member| _ = reached.remove(member));
        reached
    }

    /// Takes the first of `candidates`, and each later one that can run together with those taken.
    pub fn take_group(&self, ir: &Ir, candidates: &mut Vec<Op>) -> Vec<Op> {
        sort(ir, candidates);
        let Some(&last) = candidates.last() else { return Vec::new() };
        let wanted: FxHashSet<Op> = candidates.iter().copied().collect();
        let (mut taken, mut later) = (FxHashSet::default(), FxHashSet::default());
        for op in span(ir, candidates.first().copied(), last) {
            let predecessors = self.predecessors(ir, op);
            let follows =
                |ops: &FxHashSet<Op>| predecessors.iter().any(|other| ops.contains(other));
            if wanted.contains(&op) && !follows(&later) {
                taken.insert(op);
            } else if follows(&later) || follows(&taken) {
                later.insert(op);
            }
        }
        candidates.extract_if(.., |op| taken.contains(op)).collect()
    }

    /// Moves what waits for `members` past the last of them. Returns the place for them all.
    pub fn make_room(&self, ir: &mut Ir, members: &[Op]) -> Option<Position> {
        let last = *members.last()?;
        move_after(ir, &self.dependents(ir, members, last), last);
        Some(place_after(ir, last))
    }

    /// Moves a group from [`Dependencies::take_group`] into a new wrapper.
    pub fn enclose(&self, ir: &mut Ir, state: OpState, members: &[Op]) -> Option<Op> {
        let at = self.make_room(ir, members)?;
        Some(enclose_at(ir, at, state, members))
    }
}

/// Puts ops of one block in the order in which they stand there.
pub(crate) fn sort(ir: &Ir, ops: &mut [Op]) {
    ops.sort_by(|&a, &b| ir.is_before(b, a).cmp(&ir.is_before(a, b)));
}

/// The ops from `first` to `last`, with both.
fn span(ir: &Ir, first: Option<Op>, last: Op) -> Vec<Op> {
    std::iter::successors(first, |&op| ir.next(op).filter(|_| op != last)).collect()
}

/// The ops after `first` and before `last`.
pub(crate) fn between(ir: &Ir, first: Op, last: Op) -> Vec<Op> {
    std::iter::successors(ir.next(first), |&op| ir.next(op)).take_while(|&op| op != last).collect()
}

pub(crate) fn move_after(ir: &mut Ir, ops: &[Op], anchor: Op) {
    ops.iter().rev().for_each(|&op| ir.place(op, Position::After(anchor)));
}

/// Moves `op`, and the ops that use its results, past a later `anchor`. Does nothing and returns
/// `false` if the anchor itself uses them.
pub(crate) fn sink_past(ir: &mut Ir, op: Op, anchor: Op) -> bool {
    let mut moved = Dependencies::default().dependents(ir, &[op], anchor);
    moved.insert(0, op);
    let is_possible = !moved.contains(&anchor);
    if is_possible {
        move_after(ir, &moved, anchor);
    }
    is_possible
}
