//! `tfl-reduce-while`: removes what loops and branches compute for nothing.
//!
//! It marks and sweeps. The function's results and the ops that write state are live, and so is all
//! that they need. A value that a loop or a branch carries is a channel, whose inlets become live
//! only once one of its outlets is. A counter that feeds nothing but itself therefore dies.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Block, Effect, Ir, Op, Origin, Traits, Value};
use tfmill_rewrite::Pass;

use tfmill_tf_flow::wiring::{Channel, Wiring};

pub static REDUCE_WHILE: Pass = Pass::on_functions(
    "tfl-reduce-while",
    "Removes the values of loops and branches that affect neither a result nor any state",
    |ir, function, run| {
        let wiring = Wiring::of_regions(ir, function);
        if !wiring.channels.is_empty() {
            let live = Liveness::of(ir, function, &wiring);
            run.count("values", wiring.channels.len() - live.channels.len());
            sweep(ir, function, &wiring, &live);
        }
        Ok(())
    },
);

#[derive(Default)]
struct Liveness {
    ops: FxHashSet<Op>,
    channels: FxHashSet<usize>,
}

impl Liveness {
    fn of(ir: &Ir, function: Op, wiring: &Wiring) -> Liveness {
        let is_root = |&op: &Op| match ir.has(op, Traits::TERMINATOR) {
            true => ir.parent(op) == Some(function),
            false => !ir.has(op, Traits::RECURSIVE_EFFECTS) && ir.effect(op) == Effect::Write,
        };
        let mut live = Liveness::default();
        let mut ops: Vec<Op> = ir.descendants(function).into_iter().filter(is_root).collect();
        let mut values: Vec<Value> = Vec::new();
        loop {
            if let Some(value) = values.pop() {
                ops.extend(ir.defining_op(value));
                if let Some(index) = wiring.channel_of(value).filter(|&it| live.channels.insert(it))
                {
                    let inlets = wiring.channels[index].inlets.iter();
                    values.extend(inlets.filter_map(|&(op, at)| ir.operand(op, at)));
                }
            } else if let Some(op) = ops.pop() {
                if op != function && live.ops.insert(op) {
                    let operands = ir.operands(op).iter().enumerate();
                    let needed = operands.filter(|&(at, _)| !wiring.is_inlet((op, at)));
                    values.extend(needed.map(|(_, value)| value));
                    ops.extend(ir.parent(op));
                    ops.extend(ir.children(op).filter(|&op| ir.has(op, Traits::TERMINATOR)));
                }
            } else {
                return live;
            }
        }
    }
}

fn sweep(ir: &mut Ir, function: Op, wiring: &Wiring, live: &Liveness) {
    let is_dead = |&(index, channel): &(usize, &Channel)| {
        !live.channels.contains(&index) && live.ops.contains(&channel.op)
    };
    let mut operands: FxHashMap<Op, Vec<usize>> = FxHashMap::default();
    let mut args: FxHashMap<Block, Vec<usize>> = FxHashMap::default();
    let mut results: FxHashMap<Op, Vec<usize>> = FxHashMap::default();
    for (_, channel) in wiring.channels.iter().enumerate().filter(is_dead) {
        channel.inlets.iter().for_each(|&(op, at)| operands.entry(op).or_default().push(at));
        for &outlet in &channel.outlets {
            match ir.origin(outlet) {
                Origin::Argument(block, at) => args.entry(block).or_default().push(at),
                Origin::Result(op, at) => results.entry(op).or_default().push(at),
            }
        }
    }
    for op in ir.descendants(function).into_iter().rev() {
        if let Some(dead) = operands.get(&op) {
            ir.retain_operands(op, |at| !dead.contains(&at));
        }
        if !live.ops.contains(&op) && !ir.has(op, Traits::CONSTANT) {
            ir.erase(op);
        }
    }
    args.into_iter().for_each(|(block, dead)| ir.retain_args(block, |at| !dead.contains(&at)));
    results.into_iter().for_each(|(op, dead)| ir.retain_results(op, |at| !dead.contains(&at)));
}
