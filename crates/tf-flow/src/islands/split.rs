//! Giving each op an island of its own.

use crate::analysis::{EffectOrder, ModuleAccesses};
use crate::calls::CallSite;
use crate::support::is_stateless;
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Builder, Ir, Op, OpState, Position, Result, Value};
use tfmill_rewrite::Pass;
use tfmill_tf::executor::{self, control_of, only_graph, split_controls};

pub static BREAK_UP_ISLANDS: Pass = Pass::on_module(
    "tf-executor-break-up-islands",
    "Gives each op its own island, with control edges that keep the order of effects",
    |ir, module, _| {
        let accesses = ModuleAccesses::of(ir, module);
        for function in ir.functions(module) {
            if ir.body(function).is_none() {
                continue;
            }
            let (graph, order) =
                (graph_of(ir, function)?, EffectOrder::of(ir, function, &accesses));
            // Users go first, so that only the ops which use a value wait for its old island.
            for island in ir.children(graph).collect::<Vec<_>>().into_iter().rev() {
                if ir.is(island, "tf_executor.island") && !fill_if_empty(ir, island) {
                    break_up(ir, island, &order);
                }
            }
        }
        Ok(())
    },
);

pub static SPLIT_INTO_ISLAND_PER_OP: Pass = Pass::on_functions(
    "tf-executor-split-into-island-per-op",
    "Gives each op of a graph's only island its own, and leaves the control edges for later",
    |ir, function, _| {
        let graph = graph_of(ir, function)?;
        let (island, fetch) = match ir.children(graph).collect::<Vec<_>>()[..] {
            [_] => return Ok(()),
            [island, fetch] if ir.is(island, "tf_executor.island") => (island, fetch),
            _ => return Err(ir.error(graph, "must hold one island and its fetch")),
        };
        if !fill_if_empty(ir, island) && executor::wrapped(ir, island).is_none() {
            let data = split_controls(ir, ir.operands(fetch)).0.len();
            ir.retain_operands(fetch, |index| index < data);
            for op in inner_ops(ir, island) {
                isolate(ir, op, island, &[]);
            }
            dissolve(ir, island, None);
        }
        Ok(())
    },
);

/// Gives each op of `island` an island of its own, with no order among them but that of data.
pub fn split_island(ir: &mut Ir, island: Op) {
    let (ops, inputs) = (inner_ops(ir, island), ir.operands(island).to_vec());
    if ops.is_empty() || executor::wrapped(ir, island).is_some() {
        return;
    }
    let controls = ops.into_iter().filter_map(|op| isolate(ir, op, island, &inputs)).collect();
    let is_awaited = control_of(ir, island).is_some_and(|control| ir.is_used(control));
    let end = if is_awaited { join(ir, island, controls) } else { None };
    dissolve(ir, island, end);
}

fn graph_of(ir: &Ir, function: Op) -> Result<Op> {
    only_graph(ir, function).ok_or_else(|| ir.error(function, "must hold nothing but a graph"))
}

fn inner_ops(ir: &Ir, island: Op) -> Vec<Op> {
    ir.children(island).filter(|&op| ir.next(op).is_some()).collect()
}

/// Gives an island that only yields an op that does the same. Returns whether it was empty.
fn fill_if_empty(ir: &mut Ir, island: Op) -> bool {
    let [terminator] = ir.children(island).collect::<Vec<_>>()[..] else { return false };
    let values = ir.operands(terminator).to_vec();
    let name = ["tf.NoOp", "tf.Identity"].get(values.len()).unwrap_or(&"tf.IdentityN");
    let state = OpState::of(name, &values).results(&ir.types(&values));
    let op = Builder::before(ir, terminator).build(state);
    let results = ir.results(op).to_vec();
    ir.set_operands(terminator, &results);
    true
}

/// Moves `op` into a new island before `anchor`, and returns that island's control.
fn isolate(ir: &mut Ir, op: Op, anchor: Op, controls: &[Value]) -> Option<Value> {
    let island = executor::wrap(ir, op, controls);
    ir.place(island, Position::Before(anchor));
    for (inner, outer) in ir.results(op).to_vec().into_iter().zip(ir.results(island).to_vec()) {
        ir.replace_uses_if(inner, outer, |ir, used| ir.parent(used.op) != Some(island));
    }
    control_of(ir, island)
}

/// Erases an island that only yields.
fn dissolve(ir: &mut Ir, island: Op, control: Option<Value>) {
    let mut values = ir.body(island).map_or(Vec::new(), |body| ir.yielded(body).to_vec());
    values.extend(control);
    ir.replace(island, &values);
}

/// One control that stands for all of `controls`.
fn join(ir: &mut Ir, anchor: Op, controls: Vec<Value>) -> Option<Value> {
    if controls.len() <= 1 {
        return controls.first().copied();
    }
    let no_op = ir.create(OpState::new("tf.NoOp"), ir.loc(anchor).clone());
    isolate(ir, no_op, anchor, &controls)
}

fn break_up(ir: &mut Ir, island: Op, order: &EffectOrder) {
    let Some(body) = ir.body(island).filter(|_| executor::wrapped(ir, island).is_none()) else {
        return;
    };
    let ops = inner_ops(ir, island);
    let producer = |value: &Value| ir.defining_op(*value).filter(|&op| ir.block(op) == Some(body));
    let producers = |op: Op| ir.operands(op).iter().filter_map(producer);
    let is_source =
        |&&op: &&Op| order.predecessors(op).is_empty() && producers(op).next().is_none();
    let sources: FxHashSet<Op> = ops.iter().filter(is_source).copied().collect();
    // Once a stateful call is inlined, using its results no longer implies its effects.
    let is_implied = |&op: &Op| is_stateless(ir, op) || CallSite::of(ir, op).is_none();
    let awaited =
        |&op: &Op| producers(op).filter(is_implied).chain(order.predecessors(op).to_vec());
    let awaited: FxHashSet<Op> = ops.iter().flat_map(awaited).collect();

    let mut inputs = ir.operands(island).to_vec();
    let passed_on = ir.yielded(body).iter().filter_map(|&value| ir.defining_op(value));
    inputs.extend(
        passed_on.filter(|&op| ir.block(op) != Some(body)).filter_map(|op| control_of(ir, op)),
    );
    let start = join(ir, island, inputs);

    let mut controls: FxHashMap<Op, Value> = FxHashMap::default();
    let mut sinks = Vec::new();
    for op in ops {
        let earlier = order.predecessors(op).iter().filter_map(|op| controls.get(op).copied());
        let inputs: Vec<Value> = earlier.chain(start.filter(|_| sources.contains(&op))).collect();
        let control = isolate(ir, op, island, &inputs);
        controls.extend(control.map(|control| (op, control)));
        sinks.extend(control.filter(|_| !awaited.contains(&op)));
    }
    let end = join(ir, island, sinks);
    let outputs = split_controls(ir, ir.results(island)).0;
    let users = outputs.iter().flat_map(|&output| ir.users(output));
    let nodes: Vec<Op> = users.filter_map(|user| ir.ancestor_in(ir.block(island)?, user)).collect();
    dissolve(ir, island, end);
    for (node, end) in nodes.into_iter().filter_map(|node| Some((node, end?))) {
        let waits = ir.operands(node).iter().any(|&v| ir.defining_op(v) == ir.defining_op(end));
        if !waits {
            ir.add_operand(node, end);
        }
    }
}
