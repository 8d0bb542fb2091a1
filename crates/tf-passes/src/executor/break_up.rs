//! Gives each op an island of its own, as a GraphDef has a node for each.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Builder, Effect, Ir, Op, OpState, Position, Result, Value};
use tfmill_rewrite::Pass;
use tfmill_tf::executor::{control_of, inputs, only_graph, split_controls, wrap, wrapped};

use super::{is_island, nodes};

pub static BREAK_UP_ISLANDS: Pass = Pass::on_module(
    "tf-executor-break-up-islands",
    "Splits islands into one for each op, with control edges that keep side effects in order",
    |ir, module, _| {
        for function in ir.functions(module) {
            let Some(graph) = only_graph(ir, function) else { continue };
            let predecessors = predecessors(ir, function);
            // Later islands first, so that an edge from this one reaches only the ops that need it.
            for island in nodes(ir, graph).into_iter().rev() {
                if is_island(ir, island) && needs_splitting(ir, island) {
                    break_up(ir, island, &predecessors);
                }
            }
        }
        Ok(())
    },
);

pub(super) static SPLIT_INTO_ISLAND_PER_OP: Pass = Pass::on_functions(
    "tf-executor-split-into-island-per-op",
    "Splits a graph's one island into one for each op, without any control edges",
    |ir, function, _| split_without_edges(ir, function),
);

/// For each op with side effects, those that must run just before it.
type Predecessors = FxHashMap<Op, Vec<Op>>;

fn predecessors(ir: &Ir, function: Op) -> Predecessors {
    let ops: Vec<Op> = ir
        .descendants(function)
        .into_iter()
        .filter(|&op| ir.dialect_name(op) == "tf" && ir.effect(op) != Effect::None)
        .collect();
    ops.windows(2).map(|pair| (pair[1], vec![pair[0]])).collect()
}

/// An empty island is given an op that does nothing, and is then as it should be.
fn needs_splitting(ir: &mut Ir, island: Op) -> bool {
    let Some(terminator) = ir.children(island).last() else { return false };
    if ir.previous(terminator).is_none() {
        let values = ir.operands(terminator).to_vec();
        let name = ["tf.NoOp", "tf.Identity", "tf.IdentityN"][values.len().min(2)];
        let state = OpState::of(name, &values).results(&ir.types(&values));
        let op = Builder::before(ir, terminator).build(state);
        let results = ir.results(op).to_vec();
        ir.set_operands(terminator, &results);
    }
    wrapped(ir, island).is_none()
}

/// Moves each op of `island` into one of its own, and returns the ops with their new islands.
fn split(ir: &mut Ir, island: Op) -> Vec<(Op, Op)> {
    let mut ops: Vec<Op> = ir.children(island).collect();
    let terminator = ops.pop();
    let mut pairs = Vec::new();
    for op in ops {
        let own = wrap(ir, op, &[]);
        ir.place(own, Position::Before(island));
        for (inner, outer) in ir.results(op).to_vec().into_iter().zip(ir.results(own).to_vec()) {
            ir.replace_uses_if(inner, outer, |ir, used| ir.parent(used.op) != Some(own));
        }
        pairs.push((op, own));
    }
    let yielded = terminator.map(|op| ir.operands(op).to_vec()).unwrap_or_default();
    for (result, value) in ir.results(island).to_vec().into_iter().zip(yielded) {
        ir.replace_uses(result, value);
    }
    pairs
}

fn break_up(ir: &mut Ir, island: Op, predecessors: &Predecessors) -> Option<()> {
    let (graph_body, done) = (ir.block(island)?, control_of(ir, island)?);
    let outputs = split_controls(ir, ir.results(island)).0;
    let mut readers: Vec<Op> = outputs
        .iter()
        .flat_map(|&value| ir.users(value))
        .filter_map(|op| ir.ancestor_in(graph_body, op))
        .collect();
    readers.sort_unstable();
    readers.dedup();
    // What the island only passes on, it still had to wait for.
    let passed_on = ir.yielded(ir.body(island)?).iter().filter_map(|&value| ir.defining_op(value));
    let passed_on = passed_on.filter(|&op| is_island(ir, op)).filter_map(|op| control_of(ir, op));
    let awaited: Vec<Value> = ir.operands(island).iter().copied().chain(passed_on).collect();
    let pairs = split(ir, island);

    let own: FxHashMap<Op, Op> = pairs.iter().copied().collect();
    let pieces: FxHashSet<Op> = own.values().copied().collect();
    let mut followed = FxHashSet::default();
    for &(op, piece) in &pairs {
        let earlier = predecessors.get(&op).into_iter().flatten().filter_map(|op| own.get(op));
        let earlier: Vec<Op> = earlier.copied().collect();
        let sources = inputs(ir, piece).into_iter().filter_map(|value| ir.defining_op(value));
        let sources: Vec<Op> = sources.filter(|source| pieces.contains(source)).collect();
        let controls: Vec<Value> =
            earlier.iter().filter_map(|&piece| control_of(ir, piece)).collect();
        ir.set_operands(
            piece,
            if earlier.is_empty() && sources.is_empty() { &awaited } else { &controls },
        );
        followed.extend(earlier);
        followed.extend(sources.into_iter().filter(|&source| !may_finish_late(ir, source)));
    }

    let orders_nothing =
        awaited.is_empty() && pairs.iter().all(|&(op, _)| ir.effect(op) == Effect::None);
    if ir.is_used(done) || !orders_nothing {
        let ends: Vec<Op> =
            pairs.iter().map(|pair| pair.1).filter(|piece| !followed.contains(piece)).collect();
        let end = if let [only] = ends[..] { only } else { join(ir, &ends, island) };
        let finished = control_of(ir, end)?;
        ir.replace_uses(done, finished);
        for reader in readers {
            if !inputs(ir, reader).into_iter().any(|value| ir.defining_op(value) == Some(end)) {
                ir.add_operand(reader, finished);
            }
        }
    }
    ir.erase(island);
    Some(())
}

/// TensorFlow inlines `If` and `While`, after which a result may be ready before the effects are.
fn may_finish_late(ir: &Ir, island: Op) -> bool {
    wrapped(ir, island).is_some_and(|op| {
        matches!(ir.name(op), "tf.If" | "tf.While" | "tf.Case") && !ir.flag(op, "is_stateless")
    })
}

/// An island before `anchor` that waits for all of `islands`.
fn join(ir: &mut Ir, islands: &[Op], anchor: Op) -> Op {
    let controls: Vec<Value> =
        islands.iter().filter_map(|&island| control_of(ir, island)).collect();
    let nothing = ir.create(OpState::new("tf.NoOp"), ir.loc(anchor).clone());
    let island = wrap(ir, nothing, &controls);
    ir.place(island, Position::Before(anchor));
    island
}

fn split_without_edges(ir: &mut Ir, function: Op) -> Result {
    let graph =
        only_graph(ir, function).ok_or("must hold one tf_executor.graph and nothing else")?;
    let (island, fetch) = match ir.children(graph).collect::<Vec<_>>()[..] {
        [island, fetch] if is_island(ir, island) => (island, fetch),
        _ => return Err(ir.error(graph, "must hold one island and nothing else")),
    };
    let data = split_controls(ir, ir.operands(fetch)).0.len();
    ir.retain_operands(fetch, |index| index < data);
    if needs_splitting(ir, island) {
        split(ir, island);
        ir.erase(island);
    }
    Ok(())
}
