//! Deriving a graph's control edges anew from the effects of its ops.

use super::expect_exportable;
use crate::analysis::{EffectOrder, ModuleAccesses};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::Pass;
use tfmill_tf::executor::{control_of, split_controls, wrapped};

pub static UPDATE_CONTROL_DEPENDENCIES: Pass = Pass::on_module(
    "tf-executor-update-control-dependencies",
    "Replaces the control edges of a graph by those that the order of effects needs",
    |ir, module, _| {
        let accesses = ModuleAccesses::of(ir, module);
        ir.functions(module).into_iter().try_for_each(|function| update(ir, function, &accesses))
    },
);

/// For each replication or parallel execution that an op is part of, its branch there.
type Branches = BTreeMap<String, String>;

const BRANCHES: &str = "_parallel_execution_ids";

fn update(ir: &mut Ir, function: Op, accesses: &ModuleAccesses) -> Result {
    let nodes: Vec<Op> = ir.children(expect_exportable(ir, function)?).collect();
    if let Some(&node) = nodes.iter().rev().skip(1).find(|&&node| wrapped(ir, node).is_none()) {
        return Err(ir.error(node, "is TensorFlow 1 control flow, whose control edges must stay"));
    }
    let order = EffectOrder::of(ir, function, accesses);
    let positions: FxHashMap<Op, usize> = nodes.iter().copied().zip(0..).collect();
    let mut edges: Vec<Vec<usize>> = (nodes.iter())
        .map(|&node| order.predecessors(node).iter().map(|op| positions[op]).collect())
        .collect();
    let branches = nodes.iter().map(|&node| branches(ir, node)).collect::<Result<Vec<_>>>()?;
    if branches.iter().any(|branches| !branches.is_empty()) {
        edges = without_edges_across(&edges, &branches);
    }
    for (&node, earlier) in nodes.iter().zip(edges) {
        let mut operands = split_controls(ir, ir.operands(node)).0.to_vec();
        operands.extend(earlier.into_iter().filter_map(|index| control_of(ir, nodes[index])));
        ir.set_operands(node, &operands);
        wrapped(ir, node).and_then(|op| ir.remove_attr(op, BRANCHES));
    }
    Ok(())
}

fn branches(ir: &Ir, node: Op) -> Result<Branches> {
    let text = wrapped(ir, node).and_then(|op| ir.str_attr(op, BRANCHES));
    let entry = |entry: &str| {
        let (group, branch) = entry.split_once(':')?;
        let is_sound = group.starts_with(['p', 'r']) && !branch.contains(':');
        is_sound.then(|| (group.to_string(), branch.to_string()))
    };
    let entries = text.into_iter().flat_map(|text| text.split(',')).map(entry);
    let malformed = || ir.error(node, format!("needs entries such as 'p0:1' in '{BRANCHES}'"));
    entries.collect::<Option<_>>().ok_or_else(malformed)
}

/// Drops the order between different branches of one group, and keeps all the order that ran
/// through the dropped edges.
fn without_edges_across(edges: &[Vec<usize>], branches: &[Branches]) -> Vec<Vec<usize>> {
    let mut kept: Vec<Vec<usize>> = Vec::new();
    // For each node, its nearest former ancestors that now run beside it.
    let mut beside: Vec<Vec<usize>> = Vec::new();
    for (node, direct) in edges.iter().enumerate() {
        let is_beside = |other: usize| {
            let theirs = &branches[other];
            branches[node].iter().any(|(group, own)| theirs.get(group).is_some_and(|b| b != own))
        };
        let (mut own_kept, mut own_beside) = (Vec::new(), Vec::new());
        // Ancestors to visit, latest first, and whether a kept edge already leads to each.
        let mut pending: BTreeMap<usize, bool> = direct.iter().map(|&n| (n, false)).collect();
        while pending.values().any(|&is_implied| !is_implied)
            && let Some((earlier, is_implied)) = pending.pop_last()
        {
            let is_awaited = is_implied || !is_beside(earlier);
            if !is_implied {
                if is_awaited { &mut own_kept } else { &mut own_beside }.push(earlier);
                for &other in &beside[earlier] {
                    pending.entry(other).or_default();
                }
            }
            for &ancestor in &kept[earlier] {
                *pending.entry(ancestor).or_default() |= is_awaited;
            }
        }
        own_kept.reverse();
        kept.push(own_kept);
        beside.push(own_beside);
    }
    kept
}
