//! Passes that inspect a graph and change nothing.

use crate::analysis::ModuleAccesses;
use rustc_hash::FxHashMap;
use tfmill_ir::{Diagnostic, Ir, Op, Result};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::executor::{control_of, only_graph, wrapped};

pub static VERIFY_FOR_EXPORT: Pass = Pass::on_module(
    "tf-verify-for-export",
    "Checks that each function is one graph with one op in each island",
    |ir, module, _| {
        ir.functions(module).into_iter().try_for_each(|f| expect_exportable(ir, f).map(drop))
    },
);

pub static CHECK_CONTROL_DEPENDENCIES: Pass = Pass::on_module(
    "tf-executor-check-control-dependencies",
    "Warns of control edges that order ops whose effects do not conflict",
    |ir, module, run| {
        let accesses = ModuleAccesses::of(ir, module);
        for function in ir.functions(module) {
            let graph = expect_exportable(ir, function).map_err(|fault| {
                run.report(fault);
                Diagnostic::from("is not in the form whose control edges can be checked")
            })?;
            report_needless_paths(ir, function, graph, &accesses, run);
        }
        Ok(())
    },
);

/// The graph of a function that has the form of a GraphDef.
pub fn expect_exportable(ir: &Ir, function: Op) -> Result<Op> {
    let Some(graph) = only_graph(ir, function) else {
        let first = ir.children(function).next().filter(|&op| !ir.is(op, "tf_executor.graph"));
        return Err(match first {
            Some(op) => ir.error(op, "stands where the function's graph is expected"),
            None => ir.error(function, "must hold one graph and nothing else"),
        });
    };
    let is_crowded = |&op: &Op| ir.is(op, "tf_executor.island") && wrapped(ir, op).is_none();
    let crowded = ir.children(graph).find(is_crowded);
    crowded.map_or(Ok(graph), |island| Err(ir.error(island, "must wrap exactly one op")))
}

/// Nodes that only relay control, and so are looked through.
fn is_relay(ir: &Ir, node: Op) -> bool {
    let op = wrapped(ir, node);
    op.is_some_and(|op| matches!(ir.name(op), "tf.NoOp" | "tf.Identity" | "tf.IdentityN"))
}

fn report_needless_paths(ir: &Ir, function: Op, graph: Op, all: &ModuleAccesses, run: &mut Run) {
    let Some(aliases) = all.aliases(function) else { return };
    let is_end = |node| ir.is(node, "tf_executor.island") && !is_relay(ir, node);
    let mut paths = 0;
    for source in ir.children(graph).filter(|&node| is_end(node)) {
        let mut reached_from: FxHashMap<Op, Op> = FxHashMap::default();
        let mut pending = vec![source];
        while let Some(node) = pending.pop() {
            for next in control_of(ir, node).into_iter().flat_map(|control| ir.users(control)) {
                if reached_from.contains_key(&next) {
                    continue;
                }
                reached_from.insert(next, node);
                let accesses = |node| all.of_op(ir, aliases, node);
                if is_relay(ir, next) {
                    pending.push(next);
                } else if is_end(next) && !accesses(source).conflicts_with(&accesses(next)) {
                    let back =
                        std::iter::successors(Some(next), |op| reached_from.get(op).copied());
                    for (step, &op) in back.collect::<Vec<_>>().iter().rev().enumerate() {
                        let text = format!("is node {step} of the needless control path {paths}");
                        run.report(ir.warning(op, text));
                    }
                    paths += 1;
                }
            }
        }
    }
}
