//! How values travel unchanged through identities, branches, loops and calls.

use crate::calls::{CallSite, Flow, mentioned_functions};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Block, Ir, Op, Value, require};

/// An op and the position of one of its operands.
pub type Slot = (Op, usize);

/// One position of an op that hands values on: what enters at any inlet may leave at any outlet.
pub struct Channel {
    pub op: Op,
    pub inlets: Vec<Slot>,
    pub outlets: Vec<Value>,
}

/// The channels of a module.
pub struct Wiring {
    pub channels: Vec<Channel>,
    by_inlet: FxHashMap<Slot, usize>,
    by_outlet: FxHashMap<Value, usize>,
}

/// Values that channels connect.
#[derive(Default)]
pub struct Family {
    pub values: Vec<Value>,
    /// Positions in [`Wiring::channels`], ascending.
    pub channels: Vec<usize>,
    /// The values that come out of no channel.
    pub sources: Vec<Value>,
    /// The uses that lead into no channel.
    pub sinks: Vec<Slot>,
}

impl Wiring {
    pub fn of(ir: &Ir, module: Op) -> Wiring {
        let mut mentions: FxHashMap<Op, usize> = FxHashMap::default();
        for function in mentioned_functions(ir, module) {
            *mentions.entry(function).or_default() += 1;
        }
        let is_exclusive = |site: &CallSite| site.functions.iter().all(|f| mentions[f] == 1);
        let channels = ir.descendants(module).into_iter().filter_map(|op| {
            identity_channels(ir, op)
                .or_else(|| region_channels(ir, op))
                .or_else(|| call_channels(ir, &CallSite::of(ir, op).filter(is_exclusive)?))
        });
        Wiring::new(channels.flatten().collect())
    }

    /// Only the channels of the branches and loops within `root` that have regions.
    pub fn of_regions(ir: &Ir, root: Op) -> Wiring {
        let ops = ir.descendants(root).into_iter();
        Wiring::new(ops.filter_map(|op| region_channels(ir, op)).flatten().collect())
    }

    fn new(channels: Vec<Channel>) -> Wiring {
        let (mut by_inlet, mut by_outlet) = (FxHashMap::default(), FxHashMap::default());
        for (index, channel) in channels.iter().enumerate() {
            by_inlet.extend(channel.inlets.iter().map(|&slot| (slot, index)));
            by_outlet.extend(channel.outlets.iter().map(|&value| (value, index)));
        }
        Wiring { channels, by_inlet, by_outlet }
    }

    pub fn is_inlet(&self, slot: Slot) -> bool {
        self.by_inlet.contains_key(&slot)
    }

    /// The position of the channel that `value` comes out of.
    pub fn channel_of(&self, value: Value) -> Option<usize> {
        self.by_outlet.get(&value).copied()
    }

    /// All that is connected to `seed`. `kin` names further relatives, given an op at either end.
    pub fn family(&self, ir: &Ir, seed: Value, kin: &dyn Fn(Op) -> Vec<Value>) -> Family {
        let mut family = Family::default();
        let (mut seen, mut crossed) = (FxHashSet::default(), FxHashSet::default());
        let mut pending = vec![seed];
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            family.values.push(value);
            let mut touched = Vec::from_iter(self.channel_of(value));
            if touched.is_empty() {
                family.sources.push(value);
                pending.extend(ir.defining_op(value).into_iter().flat_map(kin));
            }
            for slot in ir.uses(value).iter().map(|used| (used.op, used.index())) {
                if let Some(&index) = self.by_inlet.get(&slot) {
                    touched.push(index);
                } else {
                    family.sinks.push(slot);
                    pending.extend(kin(slot.0));
                }
            }
            for index in touched.into_iter().filter(|&index| crossed.insert(index)) {
                let channel = &self.channels[index];
                family.channels.push(index);
                pending.extend(&channel.outlets);
                pending.extend(channel.inlets.iter().filter_map(|&(op, at)| ir.operand(op, at)));
            }
        }
        family.channels.sort_unstable();
        family
    }
}

pub fn is_identity(ir: &Ir, op: Op) -> bool {
    let kind = |value| (ir.element(value).dialect_name(), ir.element(value).dtype());
    match ir.name(op) {
        "tf.Identity" | "tf.IdentityN" | "tf.StopGradient" | "tf.Snapshot" => true,
        "tf.Cast" => ir.operand(op, 0).map(kind) == ir.result(op).map(kind),
        _ => false,
    }
}

fn identity_channels(ir: &Ir, op: Op) -> Option<Vec<Channel>> {
    require!(is_identity(ir, op));
    parallel(ir, op, &[(op, 0)], &[ir.results(op)])
}

fn region_channels(ir: &Ir, op: Op) -> Option<Vec<Channel>> {
    let blocks = || ir.regions(op).iter().map(|&region| ir.entry(region));
    match ir.name(op) {
        "tf.WhileRegion" | "tfl.while" => {
            let [condition, body] = blocks().collect::<Option<Vec<_>>>()?.try_into().ok()?;
            loop_channels(ir, op, condition, body)
        }
        "tf.IfRegion" | "tf.CaseRegion" | "tfl.if" => {
            let ends = blocks().map(|block| Some((ir.last(block?)?, 0)));
            parallel(ir, op, &ends.collect::<Option<Vec<_>>>()?, &[ir.results(op)])
        }
        _ => None,
    }
}

fn loop_channels(ir: &Ir, op: Op, condition: Block, body: Block) -> Option<Vec<Channel>> {
    let mut inlets = vec![(op, 0), (ir.last(body)?, 0)];
    if ir.yielded(condition).len() > 1 {
        inlets.push((ir.last(condition)?, 1));
    }
    parallel(ir, op, &inlets, &[ir.args(condition), ir.args(body), ir.results(op)])
}

fn call_channels(ir: &Ir, site: &CallSite) -> Option<Vec<Channel>> {
    let op = site.op;
    let has_one_block = |&function: &Op| ir.blocks(ir.regions(function)[0]).len() == 1;
    require!(ir.dialect_name(op) == "tf" && site.functions.iter().all(has_one_block));
    let blocks = site.functions.iter().map(|&function| ir.body(function));
    let blocks = blocks.collect::<Option<Vec<_>>>()?;
    if site.flow == Flow::Loop {
        return loop_channels(ir, op, blocks[0], blocks[1]);
    }
    let args: Vec<_> = blocks.iter().map(|&block| ir.args(block)).collect();
    let ends = blocks.iter().map(|&block| Some((ir.last(block)?, 0)));
    let mut channels = parallel(ir, op, &[(op, site.first_input())], &args)?;
    channels.extend(parallel(ir, op, &ends.collect::<Option<Vec<_>>>()?, &[ir.results(op)])?);
    Some(channels)
}

/// Channels from the operands that start at each of `inlets` to each list of `outlets`, if all of
/// those are equally long.
fn parallel(ir: &Ir, op: Op, inlets: &[Slot], outlets: &[&[Value]]) -> Option<Vec<Channel>> {
    let count = outlets.first()?.len();
    require!(outlets.iter().all(|values| values.len() == count));
    require!(inlets.iter().all(|&(op, first)| ir.operands(op).len() == first + count));
    let channel = |at: usize| Channel {
        op,
        inlets: inlets.iter().map(|&(op, first)| (op, first + at)).collect(),
        outlets: outlets.iter().map(|values| values[at]).collect(),
    };
    Some((0..count).map(channel).collect())
}
