//! Making the inside of a cluster plain and complete.

use crate::marks::{self, DEVICE_TYPE, REPLICATION};
use crate::wrappers::{self, CLUSTER, LAUNCH, is_identity};
use tfmill_ir::{Ir, Op};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::calls::mentioned_functions;
use tfmill_tf_flow::control::sink_constants;

pub(crate) static CLEAN_UP_ATTRIBUTES: Pass = Pass::on_module(
    "tf-tpu-cleanup-cluster-attributes",
    "Removes cluster marks, devices and colocation from the ops inside clusters",
    |ir, module, _| {
        for cluster in ir.find_all(module, CLUSTER) {
            remove_marks(ir, cluster);
            ir.descendants(cluster).into_iter().for_each(|op| _ = ir.remove_attr(op, "_class"));
        }
        Ok(())
    },
);

pub(crate) static SINK_CONSTANTS: Pass = Pass::on_functions(
    "tf-device-constant-sinking",
    "Copies the constants that a cluster uses into it",
    |ir, function, _| {
        for cluster in ir.find_all(function, CLUSTER) {
            let regions = ir.regions(cluster).to_vec();
            let captured = ir.captures(&regions);
            sink_constants(ir, &regions);
            for value in captured {
                if let Some(op) = ir.defined_by(value, "tf.Const").filter(|&op| ir.is_unused(op)) {
                    ir.erase(op);
                }
            }
        }
        Ok(())
    },
);

pub(crate) static PRUNE_IDENTITIES: Pass = Pass::on_module(
    "tf-tpu-identity-pruning",
    "Removes the identities in clusters and in the functions that they call",
    |ir, module, _| {
        let clusters = ir.find_all(module, CLUSTER);
        let called: Vec<Op> = clusters.iter().flat_map(|&op| mentioned_functions(ir, op)).collect();
        for root in [clusters, ir.reachable_symbols(&called)].concat() {
            for op in ir.descendants(root) {
                if is_plain_copy(ir, op) {
                    wrappers::bypass(ir, op);
                }
            }
        }
        Ok(())
    },
);

/// A copy that pins its value to a core, or changes its type, says something.
fn is_plain_copy(ir: &Ir, op: Op) -> bool {
    is_identity(ir, op)
        && ir.operand_types(op) == ir.result_types(op)
        && crate::sharding::stated(ir, op).is_none()
        && marks::logical_core(ir, op).is_none_or(|core| core == 0)
}

/// Takes from the ops in `cluster` what the cluster now says for them.
pub(super) fn remove_marks(ir: &mut Ir, cluster: Op) {
    for op in ir.descendants(cluster) {
        ir.remove_attr(op, REPLICATION);
        ir.remove_attr(op, DEVICE_TYPE);
        if !ir.is(op, LAUNCH) && marks::logical_core(ir, op).is_none() {
            ir.remove_attr(op, "device");
        }
    }
}
