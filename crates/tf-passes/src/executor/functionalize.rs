//! From TensorFlow 1 control flow to `tf.If` and `tf.While`.
//!
//! A conditional ends in merges and a loop in exits. These *closers* are visited from the inside
//! out, and each group of them is replaced by one island that calls copies of the nodes behind it.

mod conditional;
mod frame;
mod outline;

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Ir, Op, Position, Result, bail};
use tfmill_rewrite::{Pass, options};
use tfmill_tf::executor::{inputs, split_controls};

use super::prune::prune;
use super::{graphs, is_island, nodes};
use conditional::Guards;
use frame::Frames;

pub static FUNCTIONALIZE_CONTROL_FLOW: Pass = Pass::on_module(
    "tf-executor-functionalize-control-flow",
    "Turns Switch, Merge and loop frames into tf.If and tf.While",
    |ir, module, _| functionalize_module(ir, module),
);

options! {
    pub(super) struct GraphOptimizationOptions {
        /// FunctionalizeControlFlowForXlaPass
        graph_passes: Vec<String> = Vec::new(),
    }
}

pub(super) static GRAPH_OPTIMIZATION: Pass<GraphOptimizationOptions> = Pass::on_module(
    "run-tf-graph-optimization",
    "Runs one of TensorFlow's graph passes by its name; only @main stays public, as in a graph",
    |ir, module, run| {
        let passes = &run.options.graph_passes;
        if let Some(other) =
            passes.iter().find(|&name| name != "FunctionalizeControlFlowForXlaPass")
        {
            bail!(
                "cannot run the graph pass '{other}': only FunctionalizeControlFlowForXlaPass exists"
            );
        }
        for function in ir.functions(module) {
            if !tfmill_tf::saved_model::has_semantics(ir, module) {
                ir.set_public(function, ir.symbol_name(function) == Some("main"));
            }
        }
        if passes.is_empty() { Ok(()) } else { functionalize_module(ir, module) }
    },
);

fn functionalize_module(ir: &mut Ir, module: Op) -> Result {
    let graphs: Vec<Op> =
        ir.functions(module).into_iter().flat_map(|function| graphs(ir, function)).collect();
    for graph in graphs {
        if nodes(ir, graph).into_iter().any(|node| !is_island(ir, node)) {
            functionalize(ir, graph)?;
        }
    }
    Ok(())
}

/// What is known while one graph is rewritten.
#[derive(Default)]
struct State {
    guards: Guards,
    /// The nodes that have been copied into a function.
    outlined: FxHashSet<Op>,
}

fn functionalize(ir: &mut Ir, graph: Op) -> Result {
    let frames = Frames::find(ir, graph)?;
    let mut state = State::default();
    let ends: FxHashSet<Op> = ir.children(graph).filter(|&node| ir.is_unused(node)).collect();
    let first_new = ir.op_capacity();
    for level in sort_into_levels(ir, graph, &frames)? {
        let (merges, exits): (Vec<Op>, Vec<Op>) =
            level.closers.iter().partition(|&&op| ir.is(op, "tf_executor.Merge"));
        conditional::replace_merges(ir, &merges, &mut state)?;
        frames.replace_exits(ir, &exits, &mut state)?;
        level.others.iter().try_for_each(|&node| state.guards.visit(ir, node))?;
    }
    // Only what has been replaced goes, not what the graph computed without fetching it.
    let is_plain = |ir: &Ir, node: Op| {
        (ends.contains(&node) || node.index() >= first_new)
            && is_island(ir, node)
            && !state.outlined.contains(&node)
            && !state.guards.covers(ir, node)
    };
    prune(ir, graph, &is_plain);
    match nodes(ir, graph).into_iter().rfind(|&node| !is_island(ir, node)) {
        Some(node) => Err(ir.error(
            node,
            "is not part of a whole conditional or loop; is the graph cut inside one?",
        )),
        None => Ok(()),
    }
}

/// The nodes with the same greatest number of closers on a path to them, themselves included.
/// The closers of one level cannot depend on each other.
#[derive(Default)]
struct Level {
    closers: Vec<Op>,
    others: Vec<Op>,
}

fn is_closer(ir: &Ir, node: Op) -> bool {
    let is_back_edge = |&value| ir.defined_by(value, "tf_executor.NextIteration.Source").is_some();
    ir.is(node, "tf_executor.Exit")
        || ir.is(node, "tf_executor.Merge")
            && !split_controls(ir, ir.operands(node)).0.iter().any(is_back_edge)
}

/// Also reorders the graph by level, so that a loop's exits follow all of the loop.
fn sort_into_levels(ir: &mut Ir, graph: Op, frames: &Frames) -> Result<Vec<Level>> {
    let nodes = nodes(ir, graph);
    let index: FxHashMap<Op, usize> = nodes.iter().copied().zip(0..).collect();
    let (mut readers, mut waits) = (vec![Vec::new(); nodes.len()], vec![0; nodes.len()]);
    for (at, &node) in nodes.iter().enumerate() {
        let sources = inputs(ir, node).into_iter().filter_map(|value| ir.defining_op(value));
        for &source in sources.chain(frames.awaited_by(node)).filter_map(|op| index.get(&op)) {
            readers[source].push(at);
            waits[at] += 1;
        }
    }
    let mut ready: Vec<usize> = (0..nodes.len()).filter(|&at| waits[at] == 0).collect();
    let mut depths = vec![0; nodes.len()];
    while let Some(at) = ready.pop() {
        depths[at] += usize::from(is_closer(ir, nodes[at]));
        for &reader in &readers[at] {
            depths[reader] = depths[reader].max(depths[at]);
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(reader));
        }
    }
    if let Some(at) = waits.iter().position(|&count| count > 0) {
        return Err(ir.error(nodes[at], "belongs to a loop that depends on its own results"));
    }

    let mut levels: Vec<Level> = Vec::new();
    levels.resize_with(depths.iter().max().map_or(0, |deepest| deepest + 1), Level::default);
    for (&node, depth) in nodes.iter().zip(depths) {
        let level = &mut levels[depth];
        if is_closer(ir, node) { level.closers.push(node) } else { level.others.push(node) }
    }
    if let Some(fetch) = ir.body(graph).and_then(|body| ir.last(body)) {
        let sorted = levels.iter().flat_map(|level| level.closers.iter().chain(&level.others));
        sorted.for_each(|&node| ir.place(node, Position::Before(fetch)));
    }
    Ok(levels)
}

/// Groups `items` by key, in the order of each key's first appearance.
fn group_by<K: std::hash::Hash + Eq, T>(items: impl IntoIterator<Item = (K, T)>) -> Vec<Vec<T>> {
    let (mut positions, mut groups) = (FxHashMap::default(), Vec::new());
    for (key, item) in items {
        let position = *positions.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(item);
    }
    groups
}
