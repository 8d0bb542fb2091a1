//! Between a graph of islands and a plain list of ops.

use tfmill_ir::{Builder, Ir, Op, OpState, Position, Result};
use tfmill_rewrite::Pass;
use tfmill_tf::executor::{control, inline_graph, only_graph};

use super::{is_island, nodes};

pub static EXECUTOR_TO_FUNCTIONAL: Pass = Pass::on_functions(
    "tf-executor-to-functional-conversion",
    "Lifts the ops of islands out of their graphs",
    |ir, function, _| lift_graphs(ir, function),
);

pub static FUNCTIONAL_TO_EXECUTOR: Pass = Pass::on_functions(
    "tf-functional-to-executor-conversion",
    "Puts the body of each function into a graph of one island",
    |ir, function, _| {
        wrap_body(ir, function);
        Ok(())
    },
);

fn lift_graphs(ir: &mut Ir, function: Op) -> Result {
    for graph in ir.find_all(function, "tf_executor.graph") {
        if let Some(node) = nodes(ir, graph).into_iter().find(|&node| !is_island(ir, node)) {
            return Err(ir.error(node, "cannot be lifted out of its graph: only islands can"));
        }
        inline_graph(ir, graph);
    }
    Ok(())
}

/// Leaves alone a function that is a graph already, or that has several blocks.
fn wrap_body(ir: &mut Ir, function: Op) -> Option<()> {
    let &[body] = ir.blocks(ir.regions(function)[0]) else { return None };
    tfmill_ir::require!(only_graph(ir, function).is_none());
    let terminator = ir.last(body)?;
    let (returned, types) = (ir.operands(terminator).to_vec(), ir.operand_types(terminator));
    let (island_region, island_body) = ir.new_body(&[]);
    while let Some(op) = ir.first(body).filter(|&op| op != terminator) {
        ir.place(op, Position::End(island_body));
    }
    let (graph_region, graph_body) = ir.new_body(&[]);
    let mut builder = Builder::before(ir, terminator);
    builder.inside(island_body).build(OpState::of("tf_executor.yield", &returned));
    let island = OpState::new("tf_executor.island").region(island_region).results(&types);
    let island = builder.inside(graph_body).build(island.result(control()));
    // With no results to wait for, the graph waits for the island itself.
    let fetched = builder.results(island)[..types.len().max(1)].to_vec();
    builder.inside(graph_body).build(OpState::of("tf_executor.fetch", &fetched));
    let graph =
        builder.build(OpState::new("tf_executor.graph").region(graph_region).results(&types));
    let results = ir.results(graph).to_vec();
    ir.set_operands(terminator, &results);
    Some(())
}
