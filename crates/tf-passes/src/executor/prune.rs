//! Removes the nodes of a graph that its fetches do not need.

use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op};
use tfmill_rewrite::{Pass, options};
use tfmill_tf::executor::{inputs, sink_of};

use super::{graphs, nodes};

options! {
    pub struct GraphPruningOptions {
        /// Names of ops to keep even if nothing needs them
        ops_to_preserve: Vec<String> = Vec::new(),
    }
}

pub static GRAPH_PRUNING: Pass<GraphPruningOptions> = Pass::on_functions(
    "tf-executor-graph-pruning",
    "Removes the nodes of a graph that its fetches do not need",
    |ir, function, run| {
        // A graph that was imported without outputs does not say what it is for.
        if ir.symbol_name(function) == Some("main")
            && !ir.attrs(function).contains("tf.entry_function")
        {
            return Ok(());
        }
        let preserved = &run.options.ops_to_preserve;
        let must_stay = |ir: &Ir, node| {
            ir.children(node)
                .map(|op| ir.name(op))
                .any(|name| preserved.iter().any(|it| it == name) || MUST_EXECUTE.contains(&name))
        };
        graphs(ir, function).into_iter().for_each(|graph| prune(ir, graph, &must_stay));
        Ok(())
    },
);

/// Ops that talk to another device, which waits for them.
const MUST_EXECUTE: [&str; 16] = [
    "tf.EnqueueTPUEmbeddingArbitraryTensorBatch",
    "tf.EnqueueTPUEmbeddingBatch",
    "tf.EnqueueTPUEmbeddingIntegerBatch",
    "tf.EnqueueTPUEmbeddingRaggedTensorBatch",
    "tf.EnqueueTPUEmbeddingSparseBatch",
    "tf.EnqueueTPUEmbeddingSparseTensorBatch",
    "tf.RecvTPUEmbeddingActivations",
    "tf.SendTPUEmbeddingGradients",
    "tf.XlaHostCompute",
    "tf.XlaRecvFromHost",
    "tf.XlaRecvTPUEmbeddingActivations",
    "tf.XlaSendTPUEmbeddingGradients",
    "tf.XlaSendToHost",
    "tf._InternalTestMustExecuteTrait_",
    "tf._XlaRecvAtHost",
    "tf._XlaSendFromHost",
];

/// Keeps what the fetch needs, and what the nodes that `must_stay` need.
pub(super) fn prune(ir: &mut Ir, graph: Op, must_stay: &dyn Fn(&Ir, Op) -> bool) {
    let (Some(body), nodes) = (ir.body(graph), nodes(ir, graph)) else { return };
    let mut pending: Vec<Op> = nodes.iter().copied().filter(|&node| must_stay(ir, node)).collect();
    pending.extend(ir.last(body));
    let mut live: FxHashSet<Op> = pending.iter().copied().collect();
    while let Some(node) = pending.pop().filter(|_| live.len() <= nodes.len()) {
        let sources = inputs(ir, node).into_iter().filter_map(|value| ir.defining_op(value));
        let sources = sources.chain(sink_of(ir, node)).filter(|&op| ir.block(op) == Some(body));
        pending.extend(sources.filter(|&op| live.insert(op)));
    }
    nodes.into_iter().filter(|node| !live.contains(node)).for_each(|node| ir.erase(node));
}
