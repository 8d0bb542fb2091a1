//! The order that the effects of a function's ops must keep.

use super::{Accesses, ModuleAccesses, State};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tfmill_ir::{Block, Effect, Ir, Op};

/// For each op of a function, the ops of its block that it must directly follow. The terminators of
/// graphs and islands follow every effect before them.
#[derive(Default)]
pub struct EffectOrder {
    predecessors: FxHashMap<Op, Vec<Op>>,
    successors: FxHashMap<Op, Vec<Op>>,
    effectful: FxHashSet<Op>,
}

impl EffectOrder {
    pub fn of(ir: &Ir, function: Op, module: &ModuleAccesses) -> EffectOrder {
        let mut order = EffectOrder::default();
        let Some(aliases) = module.aliases(function) else { return order };
        let owners = ir.descendants(function).into_iter().chain([function]);
        for &block in owners.flat_map(|op| ir.regions(op)).flat_map(|&region| ir.blocks(region)) {
            let mut timeline = Timeline::default();
            for op in ir.ops(block) {
                let accesses = module.of_op(ir, aliases, op);
                let predecessors = timeline.advance(ir, op, &accesses);
                for &earlier in &predecessors {
                    order.successors.entry(earlier).or_default().push(op);
                }
                order.predecessors.insert(op, predecessors);
                order.effectful.extend((!accesses.is_empty()).then_some(op));
            }
        }
        order
    }

    /// In the order of the block.
    pub fn predecessors(&self, op: Op) -> &[Op] {
        self.predecessors.get(&op).map_or(&[], Vec::as_slice)
    }

    /// In the order of the block.
    pub fn successors(&self, op: Op) -> &[Op] {
        self.successors.get(&op).map_or(&[], Vec::as_slice)
    }

    /// The ops of `block` that have effects and that nothing must follow.
    pub fn sinks(&self, ir: &Ir, block: Block) -> Vec<Op> {
        let is_sink = |op: &Op| self.effectful.contains(op) && self.successors(*op).is_empty();
        ir.ops(block).filter(is_sink).collect()
    }
}

/// The last write of some state, and the reads since.
#[derive(Default)]
struct History {
    write: Option<Op>,
    reads: Vec<Op>,
}

impl History {
    /// What an access has to wait for.
    fn awaited(&self, effect: Effect) -> &[Op] {
        match effect == Effect::Write && !self.reads.is_empty() {
            true => &self.reads,
            false => self.write.as_slice(),
        }
    }

    fn record(&mut self, op: Op, effect: Effect) {
        match effect {
            Effect::Write => *self = History { write: Some(op), reads: Vec::new() },
            _ => self.reads.push(op),
        }
    }
}

/// The accesses so far in one block. A write to anything is a barrier: it ends every history but
/// those of channels.
#[derive(Default)]
struct Timeline {
    anything: History,
    states: BTreeMap<State, History>,
    channels: BTreeMap<State, History>,
}

impl Timeline {
    fn advance(&mut self, ir: &Ir, op: Op, accesses: &Accesses) -> Vec<Op> {
        let mut awaited = Vec::new();
        let blanket = accesses.states.get(&State::Anything).copied();
        for (state, &effect) in &accesses.states {
            match state {
                State::Anything => awaited.extend(self.access_anything(ir, op, effect)),
                State::Channel(..) => {
                    let history = self.channels.entry(state.clone()).or_default();
                    awaited.extend(history.write.replace(op));
                }
                _ if blanket >= Some(effect) => {}
                _ => awaited.extend(self.access(ir, op, state, effect)),
            }
        }
        if ir.is(op, "tf_executor.fetch") {
            awaited.extend(self.channels.values().filter_map(|history| history.write));
        }
        awaited.retain(|&earlier| earlier != op);
        awaited.sort_by(|&a, &b| ir.is_before(b, a).cmp(&ir.is_before(a, b)));
        awaited.dedup();
        awaited
    }

    fn access(&mut self, ir: &Ir, op: Op, state: &State, effect: Effect) -> Vec<Op> {
        let history = self.states.entry(state.clone()).or_default();
        let mut awaited = history.awaited(effect).to_vec();
        if effect == Effect::Write {
            awaited.extend(reads_after(ir, &self.anything.reads, history.write));
        }
        history.record(op, effect);
        awaited.retain(|&earlier| earlier != op);
        if awaited.is_empty() { Vec::from_iter(self.anything.write) } else { awaited }
    }

    fn access_anything(&mut self, ir: &Ir, op: Op, effect: Effect) -> Vec<Op> {
        let histories = self.states.values();
        let mut awaited: Vec<Op> = histories.flat_map(|one| one.awaited(effect)).copied().collect();
        if effect == Effect::Write {
            let writes = self.states.values().filter_map(|history| history.write);
            let latest = writes.reduce(|a, b| if ir.is_before(a, b) { b } else { a });
            awaited.extend(reads_after(ir, &self.anything.reads, latest));
            self.states.clear();
        }
        if awaited.is_empty() {
            awaited.extend(self.anything.write);
        }
        self.anything.record(op, effect);
        awaited
    }
}

/// The reads that `write` did not already wait for.
fn reads_after<'a>(ir: &Ir, reads: &'a [Op], write: Option<Op>) -> &'a [Op] {
    &reads[reads.partition_point(|&read| write.is_some_and(|write| ir.is_before(read, write)))..]
}
