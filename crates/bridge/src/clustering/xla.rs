//! Clusters for XLA on a CPU or a GPU, where a call marks what is compiled.

use super::outline::FUNCTION_NAME;
use crate::marks::{self, DEVICE_TYPE};
use crate::wrappers::{self, CLUSTER};
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, OpState, Result};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_flow::calls::mentioned_functions;

pub(crate) static FORM_CLUSTERS: Pass = Pass::on_module(
    "tf-xla-cluster-formation",
    "Puts each outermost call that must be compiled in a cluster",
    form_clusters,
);

pub(crate) static INLINE_CLUSTERS: Pass = Pass::on_module(
    "tf-xla-inline-device-ops",
    "Replaces each cluster by the ops in it",
    |ir, module, _| {
        ir.find_all(module, CLUSTER)
            .into_iter()
            .for_each(|cluster| wrappers::dissolve(ir, cluster));
        Ok(())
    },
);

/// The functions that a session runs.
pub(crate) fn entry_functions(ir: &Ir, module: Op) -> Vec<Op> {
    let mut functions = ir.functions(module);
    functions.retain(|&function| {
        let marks = ["tf.entry_function", tfmill_tf::saved_model::INITIALIZER_TYPE];
        marks.iter().any(|mark| ir.attr(function, mark).is_some())
    });
    functions
}

fn form_clusters(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let mut entries = entry_functions(ir, module);
    if entries.is_empty() {
        entries = ir.functions(module).into_iter().filter(|&op| ir.is_public(op)).collect();
    }
    let mut seen: FxHashSet<Op> = entries.iter().copied().collect();
    let mut pending = entries.clone();
    while let Some(function) = pending.pop() {
        for op in ir.descendants(function) {
            if !ir.regions(op).is_empty() || wrappers::enclosing(ir, op, CLUSTER).is_some() {
                continue;
            }
            match ir.callee(op).filter(|_| ir.attr(op, DEVICE_TYPE).is_some()) {
                Some(callee) => {
                    enclose_call(ir, op, callee);
                    // Inlined, it would lose the device that its caller puts it on.
                    if !entries.contains(&function) {
                        ir.set_attr(function, "tf._noinline", true);
                    }
                }
                None => pending
                    .extend(mentioned_functions(ir, op).into_iter().filter(|&f| seen.insert(f))),
            }
        }
    }
    Ok(())
}

fn enclose_call(ir: &mut Ir, call: Op, callee: Op) {
    let is_placed = marks::device(ir, call).is_some();
    let attrs =
        ir.attrs(call).filtered(|name| name == DEVICE_TYPE || (name == "device" && is_placed));
    let cluster = OpState::new(CLUSTER).attrs(attrs).attr("allow_soft_placement", true);
    let name = ir.symbol_name(callee).unwrap_or_default();
    wrappers::enclose(ir, cluster.attr(FUNCTION_NAME, name), call);
}
