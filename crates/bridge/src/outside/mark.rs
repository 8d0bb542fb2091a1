//! Deciding which ops of a cluster run on the host.

use super::{has_strings, inputs, is_marked, is_on_host, unmark_within};
use crate::marks::OUTSIDE;
use crate::wrappers::{CLUSTER, inner_ops, is_within};
use tfmill_ir::{Ir, Op, Result, Value};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::data_type::is_variant;

pub(crate) static MARK: Pass = Pass::on_module(
    "tf-mark-ops-for-outside-compilation",
    "Marks the ops of a cluster that XLA cannot compile to run on the host",
    mark,
);

pub(crate) static EXPAND_HEAD: Pass = Pass::on_functions(
    "tf-tpu-host-computation-expansion",
    "Also marks the casts and copies that lead from a cluster's input to a host op",
    |ir, function, _| {
        for cluster in ir.find_all(function, CLUSTER) {
            for op in inner_ops(ir, cluster).into_iter().rev() {
                let is_unary = |op: Op| matches!(ir.name(op), "tf.Cast" | "tf.Identity");
                let source = |&value: &Value| {
                    ir.operand(ir.defining_op(value).filter(|&op| is_unary(op))?, 0)
                };
                let Some(result) = ir.result(op).filter(|_| is_unary(op) && !is_marked(ir, op))
                else {
                    continue;
                };
                let is_at_head = std::iter::successors(Some(result), source)
                    .any(|value| !is_within(ir, value, cluster));
                if is_at_head
                    && ir.is_used(result)
                    && ir.users(result).all(|user| is_on_host(ir, user))
                {
                    ir.set_attr(op, OUTSIDE, "");
                }
            }
        }
        Ok(())
    },
);

/// The ops that XLA has a kernel for, one a line.
const XLA_OPS: &str = include_str!("../../data/xla_ops.txt");

/// The ops that a later pass turns into those.
const LOWERED: &str = "BatchMatMulV3 CaseRegion IfRegion LegacyCall RecvTPUEmbeddingActivations \
    SendTPUEmbeddingGradients ToBool VarHandleOp WhileRegion XlaHostCompute XlaRecvFromHost \
    XlaSendToHost Yield _XlaHostComputeMlir InfeedDequeue InfeedDequeueTuple OutfeedEnqueue \
    OutfeedEnqueueTuple CrossReplicaSum AllToAll CollectivePermute InplaceAdd TensorListScatterIntoExistingList \
    GlobalIterId KthOrderStatistic MakeUnique TopKUnique";

/// How the names start of the ops for a TPU's embedding cores.
const EMBEDDING: [&str; 4] =
    ["XlaSparse", "XlaLocalSparse", "XlaRecvTPUEmbedding", "XlaSendTPUEmbedding"];

fn is_compilable(ir: &Ir, op: Op) -> bool {
    let Some(name) = ir.name(op).strip_prefix("tf.") else { return true };
    let mut types = ir.operand_types(op).into_iter().chain(ir.result_types(op));
    let is_known = XLA_OPS.lines().chain(LOWERED.split(' ')).any(|known| known == name)
        || EMBEDDING.iter().any(|start| name.starts_with(start));
    // XLA drops an assertion, message and all.
    matches!(name, "Assert" | "Yield") || (!types.any(has_strings) && is_known)
}

fn mark(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    for cluster in ir.find_all(module, CLUSTER) {
        let mut count = 0..;
        let mut mark = |ir: &mut Ir, op| {
            ir.set_attr(op, OUTSIDE, format!("auto{}", count.next().unwrap_or(0)))
        };
        if ir.flag(cluster, "allow_soft_placement") {
            for op in ir.descendants_post_order(cluster) {
                if !is_on_host(ir, op) && !is_compilable(ir, op) {
                    mark(ir, op);
                }
            }
        }
        // A variant cannot pass between host and device, so both of its ends go to the host.
        let mut pending: Vec<Op> =
            ir.descendants(cluster).into_iter().filter(|&op| is_marked(ir, op)).collect();
        while let Some(op) = pending.pop() {
            for other in variant_neighbors(ir, op) {
                if other != cluster
                    && ir.contains(cluster, other)
                    && ir.next(other).is_some()
                    && !is_on_host(ir, other)
                {
                    mark(ir, other);
                    pending.push(other);
                }
            }
        }
        for op in ir.descendants(cluster) {
            if is_marked(ir, op) {
                unmark_within(ir, op);
            } else if !is_on_host(ir, op) && !is_compilable(ir, op) {
                run.report(ir.error(
                    op,
                    "cannot be compiled; allow_soft_placement would run it on the host",
                ));
            }
        }
    }
    Ok(())
}

fn variant_neighbors(ir: &Ir, op: Op) -> Vec<Op> {
    let is_variant = |value: &Value| is_variant(ir.ty(*value));
    let producers =
        inputs(ir, op).into_iter().filter(is_variant).filter_map(|value| ir.defining_op(value));
    let users = ir.results(op).iter().copied().filter(is_variant).flat_map(|value| ir.users(value));
    producers.chain(users).collect()
}
