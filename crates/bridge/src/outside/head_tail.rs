//! Host ops that can run wholly before or after their cluster, and so need no channel to it.

use super::{inputs, is_marked, unmark_within};
use crate::embedding::is_embedding;
use crate::topology::Host;
use crate::wrappers::{self, CLUSTER, enclose_at, inner_ops, is_within, launch, returned, unique};
use tfmill_ir::{Ir, Op, Position, Result, Value};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::analysis::{EffectOrder, ModuleAccesses};

pub(crate) static EXTRACT_HEAD_AND_TAIL: Pass = Pass::on_module(
    "tf-extract-head-tail-outside-compilation",
    "Moves the host ops at the start and the end of a cluster into launches before and after it",
    |ir, module, _| {
        let accesses = ModuleAccesses::of(ir, module);
        for function in ir.functions(module) {
            let order = EffectOrder::of(ir, function, &accesses);
            for cluster in ir.find_all(function, CLUSTER) {
                extract_head(ir, cluster, &order)?;
                extract_tail(ir, cluster, &order)?;
            }
        }
        Ok(())
    },
);

/// The nearest ops in one direction whose effects keep their order with those of `op`. The embedding
/// engine has queues of its own, which order its ops.
fn neighbors<'a>(ir: &Ir, op: Op, next: impl Fn(Op) -> &'a [Op]) -> Vec<Op> {
    let mut found = if is_embedding(ir, op) { Vec::new() } else { next(op).to_vec() };
    while let Some(index) = found.iter().position(|&other| is_embedding(ir, other)) {
        let beyond = next(found.swap_remove(index));
        found = unique([&found, beyond].concat());
    }
    found
}

fn extract_head(ir: &mut Ir, cluster: Op, order: &EffectOrder) -> Result {
    let mut head = Vec::new();
    for op in inner_ops(ir, cluster) {
        let is_ready = |value: Value| {
            !is_within(ir, value, cluster)
                || ir.defining_op(value).is_some_and(|op| head.contains(&op))
        };
        if is_marked(ir, op)
            && inputs(ir, op).into_iter().all(is_ready)
            && neighbors(ir, op, |op| order.predecessors(op)).iter().all(|it| head.contains(it))
        {
            head.push(op);
        }
    }
    if !head.is_empty() {
        let host = launch(&Host::of(ir, cluster, 0)?.device);
        let launch = enclose_at(ir, Position::Before(cluster), host, &head);
        unmark_within(ir, launch);
    }
    Ok(())
}

fn extract_tail(ir: &mut Ir, cluster: Op, order: &EffectOrder) -> Result {
    let Some(body) = ir.body(cluster) else { return Ok(()) };
    let (mut tail, mut results) = (Vec::new(), returned(ir, cluster));
    for op in inner_ops(ir, cluster).into_iter().rev() {
        let users = ir.results(op).iter().flat_map(|&result| ir.users(result));
        let mut later = users
            .chain(neighbors(ir, op, |op| order.successors(op)))
            .filter_map(|op| ir.ancestor_in(body, op));
        if is_marked(ir, op)
            && later.all(|other| tail.contains(&other) || Some(other) == ir.last(body))
        {
            tail.insert(0, op);
            results.extend(inputs(ir, op));
        }
    }
    if !tail.is_empty() {
        let host = launch(&Host::of(ir, cluster, 0)?.device);
        wrappers::return_only(ir, cluster, &[]);
        let launch = enclose_at(ir, Position::After(cluster), host, &tail);
        unmark_within(ir, launch);
        results = unique(results);
    }
    results.retain(|&value| is_within(ir, value, cluster));
    wrappers::return_only(ir, cluster, &results);
    Ok(())
}
