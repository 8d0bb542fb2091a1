//! Merging the islands of each TPU computation in a TensorFlow 1 graph.

use crate::marks::{self, COMPILATION_STATUS, DEVICE_TYPE, REPLICATION};
use crate::schedule::Dependencies;
use crate::wrappers::{ISLAND, escaping, inner_ops, open, unique};
use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Ir, Name, Op, OpState, Position, Result, Value, intern};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::executor::{self, control_of, wrapped};
use tfmill_tf_flow::calls::mentioned_functions;

/// On a function: it runs under `tf.TPUPartitionedCall`, which clusters it at run time.
pub(super) const SKIP_OUTLINING: Name = "_skip_island_outlining";

pub(crate) static COARSEN: Pass = Pass::on_module(
    "tf-executor-tpu-v1-island-coarsening",
    "Merges the islands that belong to one TPU computation",
    coarsen,
);

fn coarsen(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let calls = ir.find_all(module, "tf.TPUPartitionedCall");
    let callees: Vec<Op> =
        calls.into_iter().flat_map(|call| mentioned_functions(ir, call)).collect();
    for function in ir.reachable_symbols(&callees) {
        ir.set_attr(function, SKIP_OUTLINING, true);
    }
    for function in ir.functions(module) {
        if !ir.flag(function, SKIP_OUTLINING) {
            for graph in ir.find_all(function, "tf_executor.graph") {
                coarsen_graph(ir, graph)?;
            }
        }
    }
    Ok(())
}

fn coarsen_graph(ir: &mut Ir, graph: Op) -> Result {
    inner_ops(ir, graph).into_iter().for_each(|island| _ = drop_copy_at_boundary(ir, island));
    let clusters = assign_clusters(ir, graph)?;
    let order = Dependencies::default();
    for cluster in unique(inner_ops(ir, graph).iter().filter_map(|node| clusters.get(node))) {
        loop {
            let mut members = inner_ops(ir, graph);
            members.retain(|node| clusters.get(node) == Some(cluster));
            let group = order.take_group(ir, &mut members);
            let Some(at) = order.make_room(ir, &group) else { break };
            merge(ir, &group, at);
        }
    }
    Ok(())
}

fn is_input(ir: &Ir, island: Op) -> bool {
    wrapped(ir, island).is_some_and(|op| marks::is_input(ir, op))
}

fn is_output(ir: &Ir, island: Op) -> bool {
    wrapped(ir, island).is_some_and(|op| marks::is_output(ir, op))
}

/// The nodes that use the data of `island`.
fn consumers(ir: &Ir, island: Op) -> Vec<Op> {
    let data = executor::split_controls(ir, ir.results(island)).0;
    let users = data.iter().flat_map(|&value| ir.users(value));
    users.filter_map(|user| ir.ancestor_in(ir.block(island)?, user)).collect()
}

/// A copy between two boundary ops would keep the outer one from its cluster.
fn drop_copy_at_boundary(ir: &mut Ir, island: Op) -> Option<()> {
    let copy = wrapped(ir, island).filter(|&op| ir.is(op, "tf.Identity"))?;
    let source = ir.operand(copy, 0)?;
    let (producer, consumers) = (ir.defining_op(source)?, consumers(ir, island));
    let is_between =
        |is: fn(&Ir, Op) -> bool| is(ir, producer) && consumers.iter().all(|&op| is(ir, op));
    tfmill_ir::require!(!consumers.is_empty() && (is_between(is_input) || is_between(is_output)));
    tfmill_ir::require!(ir.operands(island).is_empty());
    ir.replace(island, &[source, control_of(ir, producer)?]);
    Some(())
}

/// The cluster that `root` or an op in it is marked with. Ops that are not replicated share `""`.
fn marked_cluster(ir: &Ir, root: Op) -> Option<Name> {
    ir.descendants(root).into_iter().find_map(|op| {
        let named = ir.attr(op, REPLICATION).or(ir.attr(op, COMPILATION_STATUS));
        let unnamed = (ir.str_attr(op, DEVICE_TYPE) == Some("TPU")).then_some("");
        named.and_then(Attr::as_str).or(unnamed).map(intern)
    })
}

fn assign_clusters(ir: &Ir, graph: Op) -> Result<FxHashMap<Op, Name>> {
    let mut islands = inner_ops(ir, graph);
    islands.retain(|&node| ir.is(node, ISLAND));
    let own = |island| {
        let mut roots = [island].into_iter().chain(mentioned_functions(ir, island));
        Some((island, roots.find_map(|root| marked_cluster(ir, root))?))
    };
    let mut clusters: FxHashMap<Op, Name> = islands.iter().copied().filter_map(own).collect();
    let mut adopt = |island: Op, neighbors: Vec<Op>| {
        match unique(neighbors.iter().filter_map(|node| clusters.get(node).copied()))[..] {
            [] => {}
            [cluster] => _ = clusters.entry(island).or_insert(cluster),
            [a, b, ..] => {
                return Err(ir.error(graph, format!("has a boundary op of both '{a}' and '{b}'")));
            }
        }
        Ok(())
    };
    for &island in islands.iter().rev().filter(|&&island| is_input(ir, island)) {
        adopt(island, consumers(ir, island))?;
    }
    for &island in islands.iter().filter(|&&island| is_output(ir, island)) {
        let inputs = ir.captures(ir.regions(island)).into_iter();
        adopt(island, inputs.filter_map(|value| ir.defining_op(value)).collect())?;
    }
    Ok(clusters)
}

fn merge(ir: &mut Ir, islands: &[Op], at: Position) {
    let loc = ir.loc(islands[0]).clone();
    let (region, body) = ir.new_body(&[]);
    let controls: Vec<Value> =
        islands.iter().filter_map(|&island| control_of(ir, island)).collect();
    let awaited = islands.iter().flat_map(|&island| ir.operands(island).to_vec());
    let awaited = unique(awaited.filter(|control| !controls.contains(control)));
    for &island in islands {
        inner_ops(ir, island).into_iter().for_each(|op| ir.place(op, Position::End(body)));
        ir.set_operands(island, &[]);
        open(ir, island);
        if let Some(terminator) = ir.body(island).and_then(|body| ir.last(body)) {
            ir.set_operands(terminator, &[]);
        }
    }
    let terminator = ir.create(OpState::of("tf_executor.yield", &escaping(ir, body)), loc.clone());
    ir.place(terminator, Position::End(body));
    let merged = ir.create(OpState::of(ISLAND, &awaited).region(region).results(&[]), loc);
    ir.place(merged, at);
    crate::wrappers::close(ir, merged);
    let control = ir.add_result(merged, executor::control());
    controls.into_iter().for_each(|old| ir.replace_uses(old, control));
    islands.iter().for_each(|&island| ir.erase(island));
}
