//! Merges islands wherever that cannot make a cycle.
//!
//! A group of islands may join the last node that it reads, or the first node that reads it, if
//! that node is an island too: nothing in between can then be on a path from one to the other.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Builder, Ir, Loc, Op, OpState, Position, Value};
use tfmill_rewrite::Pass;
use tfmill_tf::executor::{control, control_of, inputs, is_control, split_controls};

use super::is_island;

pub static ISLAND_COARSENING: Pass = Pass::on_functions(
    "tf-executor-island-coarsening",
    "Merges neighbouring islands into larger ones",
    |ir, function, _| {
        for graph in ir.find_all(function, "tf_executor.graph") {
            coarsen(ir, graph);
        }
        Ok(())
    },
);

fn coarsen(ir: &mut Ir, graph: Op) -> Option<()> {
    let gatherer = gather_fetches(ir, ir.last(ir.body(graph)?)?);
    let nodes: Vec<Op> = ir.children(graph).collect();
    for (anchor, members) in groups(ir, &nodes).into_iter().enumerate() {
        let islands: Vec<Op> = members.iter().map(|&member| nodes[member]).collect();
        match islands[..] {
            [only] if Some(only) == gatherer => scatter_fetches(ir, only)?,
            [_, _, ..] => merge(ir, &islands, nodes[anchor])?,
            _ => {}
        }
    }
    Some(())
}

/// Passes what the graph fetches from islands through one more, which draws them together.
fn gather_fetches(ir: &mut Ir, fetch: Op) -> Option<Op> {
    let from_island = |ir: &Ir, value: Value| {
        ir.defining_op(value).is_some_and(|op| is_island(ir, op) && ir.block(op) == ir.block(fetch))
    };
    let gathered: Vec<Value> =
        ir.operands(fetch).iter().copied().filter(|&value| from_island(ir, value)).collect();
    tfmill_ir::require!(!gathered.is_empty());
    let (data, controls) = split_controls(ir, &gathered);
    let (region, body) = ir.new_body(&[]);
    let state = OpState::of("tf_executor.island", controls).region(region).results(&ir.types(data));
    let mut builder = Builder::before(ir, fetch);
    builder.inside(body).build(OpState::of("tf_executor.yield", data));
    let island = builder.build(state.result(control()));
    let mut results = ir.results(island).iter().copied();
    let replaced =
        |&value: &Value| if from_island(ir, value) { results.next() } else { Some(value) };
    let fetched: Vec<Value> = ir.operands(fetch).iter().filter_map(replaced).collect();
    ir.set_operands(fetch, &fetched);
    Some(island)
}

fn scatter_fetches(ir: &mut Ir, gatherer: Op) -> Option<()> {
    let (fetch, control) = (ir.next(gatherer)?, control_of(ir, gatherer)?);
    let others = ir.operands(fetch).iter().filter(|&&value| value != control);
    let fetched: Vec<Value> = others.chain(ir.operands(gatherer)).copied().collect();
    ir.set_operands(fetch, &fetched);
    let yielded = ir.yielded(ir.body(gatherer)?).to_vec();
    ir.replace(gatherer, &yielded);
    Some(())
}

/// For each position in `nodes`, the nodes that are to stand there as one.
fn groups(ir: &Ir, nodes: &[Op]) -> Vec<Vec<usize>> {
    let position: FxHashMap<Op, usize> = nodes.iter().copied().zip(0..).collect();
    let (mut sources, mut readers) = (vec![Vec::new(); nodes.len()], vec![Vec::new(); nodes.len()]);
    for (at, &node) in nodes.iter().enumerate() {
        for &source in
            inputs(ir, node).into_iter().filter_map(|value| position.get(&ir.defining_op(value)?))
        {
            sources[at].push(source);
            readers[source].push(at);
        }
    }
    let mut groups: Vec<Vec<usize>> = (0..nodes.len()).map(|at| vec![at]).collect();
    let mut group_of: Vec<usize> = (0..nodes.len()).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let upwards = (0..nodes.len()).map(|at| (at, true));
        for (at, joins_source) in upwards.chain((0..nodes.len()).rev().map(|at| (at, false))) {
            let edges = if joins_source { &sources } else { &readers };
            let neighbours =
                groups[at].iter().flat_map(|&member| &edges[member]).map(|&node| group_of[node]);
            let neighbours = neighbours.filter(|&group| group != at);
            let nearest = if joins_source { neighbours.max() } else { neighbours.min() };
            let Some(target) =
                nearest.filter(|&other| is_island(ir, nodes[at]) && is_island(ir, nodes[other]))
            else {
                continue;
            };
            let members = std::mem::take(&mut groups[at]);
            members.iter().for_each(|&member| group_of[member] = target);
            let place = if joins_source { groups[target].len() } else { 0 };
            groups[target].splice(place..place, members);
            changed = true;
        }
    }
    groups
}

fn merge(ir: &mut Ir, islands: &[Op], anchor: Op) -> Option<()> {
    let members: FxHashSet<Op> = islands.iter().copied().collect();
    let is_outside = |ir: &Ir, op: Op| !ir.ancestors(op).any(|op| members.contains(&op));
    let mut seen = FxHashSet::default();
    let controls = islands.iter().flat_map(|&island| ir.operands(island)).copied();
    let controls: Vec<Value> = controls
        .filter(|&value| {
            ir.defining_op(value).is_none_or(|op| is_outside(ir, op)) && seen.insert(value)
        })
        .collect();
    let (region, body) = ir.new_body(&[]);
    let merged = ir.create(
        OpState::of("tf_executor.island", &controls).region(region),
        Loc::fused([islands[0], islands[islands.len() - 1]].map(|island| ir.loc(island).clone())),
    );
    ir.place(merged, Position::Before(anchor));
    let terminator = Builder::at_end(ir, body).build(OpState::new("tf_executor.yield"));

    for &island in islands {
        let yielded = ir.inline_block(ir.body(island)?, &[], terminator);
        for (result, value) in ir.results(island).to_vec().into_iter().zip(yielded) {
            let leaves = |ir: &Ir, user: Op| is_outside(ir, user) && !ir.contains(merged, user);
            if ir.users(result).any(|user| leaves(ir, user)) {
                let output = ir.add_result(merged, ir.ty(result));
                ir.replace_uses_if(result, output, |ir, used| leaves(ir, used.op));
                ir.add_operand(terminator, value);
            }
            ir.replace_uses(result, value);
        }
    }
    let done = ir.add_result(merged, control());
    for &island in islands {
        ir.replace_uses(control_of(ir, island)?, done);
        ir.erase(island);
    }
    for user in ir.users(done).collect::<std::collections::BTreeSet<_>>() {
        let mut seen = FxHashSet::default();
        let operands = ir.operands(user).iter().copied();
        let operands: Vec<Value> =
            operands.filter(|&value| !is_control(ir, value) || seen.insert(value)).collect();
        ir.set_operands(user, &operands);
    }
    Some(())
}
