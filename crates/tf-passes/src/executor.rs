//! Passes over `tf_executor` graphs: into plain functions, and back.

mod coarsen;
mod functionalize;
mod lift;
mod prune;
mod switch_fold;

use tfmill_ir::{Ir, Op, Value};
use tfmill_rewrite::AnyPass;
use tfmill_tf::executor::wrapped;

pub use coarsen::ISLAND_COARSENING;
pub use functionalize::FUNCTIONALIZE_CONTROL_FLOW;
pub use lift::{EXECUTOR_TO_FUNCTIONAL, FUNCTIONAL_TO_EXECUTOR};
pub use prune::GRAPH_PRUNING;
pub use switch_fold::SWITCH_FOLD;

pub static PASSES: &[&dyn AnyPass] = &[
    &ISLAND_COARSENING,
    &EXECUTOR_TO_FUNCTIONAL,
    &FUNCTIONAL_TO_EXECUTOR,
    &FUNCTIONALIZE_CONTROL_FLOW,
    &functionalize::GRAPH_OPTIMIZATION,
    &GRAPH_PRUNING,
    &SWITCH_FOLD,
];

/// The graphs directly inside a function.
fn graphs(ir: &Ir, function: Op) -> Vec<Op> {
    ir.children(function).filter(|&op| ir.is(op, "tf_executor.graph")).collect()
}

/// The ops of a graph but for its fetch.
fn nodes(ir: &Ir, graph: Op) -> Vec<Op> {
    ir.children(graph).filter(|&op| !ir.is(op, "tf_executor.fetch")).collect()
}

fn is_island(ir: &Ir, op: Op) -> bool {
    ir.is(op, "tf_executor.island")
}

/// What `value` is a copy of, if its island is just an identity.
fn copied(ir: &Ir, value: Value) -> Option<Value> {
    let op = wrapped(ir, ir.defining_op(value)?)?;
    let is_copy = matches!(ir.name(op), "tf.Identity" | "tf.PlaceholderWithDefault");
    ir.operand(op, 0).filter(|_| is_copy && ir.position(value) == 0)
}

fn skip_copies(ir: &Ir, value: Value) -> Value {
    std::iter::successors(Some(value), |&value| copied(ir, value)).last().unwrap_or(value)
}

/// The constant op that gives `value` whenever it is not dead.
fn constant_behind(ir: &Ir, mut value: Value) -> Option<Op> {
    loop {
        value = skip_copies(ir, value);
        let node = ir.defining_op(value)?;
        if !ir.is(node, "tf_executor.Switch") && !ir.flag(node, "is_constant") {
            return wrapped(ir, node).filter(|&op| ir.is(op, "tf.Const"));
        }
        value = ir.operand(node, 0)?;
    }
}
