//! Removes graphs and nodes that order nothing.

use tfmill_ir::{Ir, Op, Value, require};
use tfmill_rewrite::{Rewriter, Rule, replace_op, rules};

use super::{control_of, split_controls};

pub(super) static GRAPH: &[Rule] = rules!["tf_executor.graph" => dissolve_trivial_graph];
pub(super) static ISLAND: &[Rule] = rules!["tf_executor.island" => drop_empty_island];
pub(super) static CONTROL_TRIGGER: &[Rule] = rules![
    "tf_executor.ControlTrigger" => |rw, op| rw.operands(op).is_empty().then(|| erase_with_edges(rw, op))?,
];

/// Replaces a graph of islands by their ops, in the order in which they stand.
pub fn inline_graph(ir: &mut Ir, graph: Op) -> Option<()> {
    let body = ir.body(graph)?;
    for island in ir.ops(body).filter(|&op| ir.is(op, "tf_executor.island")).collect::<Vec<_>>() {
        let yielded = ir.inline_block(ir.body(island)?, &[], graph);
        for (result, value) in ir.results(island).to_vec().into_iter().zip(yielded) {
            ir.replace_uses(result, value);
        }
    }
    let fetched = split_controls(ir, ir.yielded(body)).0.to_vec();
    replace_op(ir, graph, &fetched);
    Some(())
}

fn dissolve_trivial_graph(rw: &mut Rewriter, graph: Op) -> Option<()> {
    let body = rw.body(graph)?;
    let first = rw.first(body)?;
    let is_one_island = rw.is(first, "tf_executor.island") && rw.next(first) == rw.last(body);
    require!(is_one_island || rw.last(body) == Some(first));
    inline_graph(rw, graph)
}

fn drop_empty_island(rw: &mut Rewriter, island: Op) -> Option<()> {
    let body = rw.body(island)?;
    require!(rw.first(body) == rw.last(body));
    let (controls, yielded) = (rw.operands(island).to_vec(), rw.yielded(body).to_vec());
    match (&controls[..], &yielded[..]) {
        ([], []) => return erase_with_edges(rw, island),
        ([_], []) => rw.replace(island, &controls),
        ([], [_]) if !rw.is_used(control_of(rw, island)?) => rw.replace(island, &yielded),
        _ => return None,
    }
    Some(())
}

/// Erases a node whose data is unused, and the control edges that leave it.
pub fn erase_with_edges(ir: &mut Ir, node: Op) -> Option<()> {
    let control = control_of(ir, node)?;
    for user in ir.users(control).collect::<Vec<_>>() {
        let others: Vec<Value> =
            ir.operands(user).iter().copied().filter(|&value| value != control).collect();
        ir.set_operands(user, &others);
    }
    ir.erase(node);
    Some(())
}
