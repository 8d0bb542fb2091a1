//! Gathering the ops of each TPU computation in a cluster.

use super::{tidy, tpu_replicas};
use crate::marks::{self, DEVICE_TYPE, REPLICATION};
use crate::schedule::{Dependencies, move_after, sort};
use crate::wrappers::{CLUSTER, block_ops, enclose_at, place_after, unique};
use std::collections::BTreeMap;
use tfmill_ir::{Attrs, Block, Ir, Name, Op, OpState, Result, intern};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_flow::analysis::ModuleAccesses;

const METADATA: Name = "tf.TPUReplicateMetadata";

/// What later passes read from a cluster, and a graph may leave at its default.
const DEFAULTED: &[Name] =
    &[marks::CORES, marks::USE_SPMD, "device_assignment", "step_marker_location", "topology"];

pub(crate) static FORM_CLUSTERS: Pass = Pass::on_module(
    "tf-tpu-cluster-formation",
    "Gathers the ops of each TPU computation in a cluster, and replicates that",
    form_clusters,
);

fn form_clusters(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    // Equal constants may have been merged, so their marks prove nothing.
    for constant in ir.find_all(module, "tf.Const") {
        ir.remove_attr(constant, REPLICATION);
        ir.remove_attr(constant, DEVICE_TYPE);
    }
    let mut work = Vec::new();
    for function in ir.functions(module) {
        let blocks =
            unique(ir.find_all(function, METADATA).into_iter().filter_map(|op| ir.block(op)));
        let take = |block| Ok((block, take_metadata(ir, block)?));
        work.push((function, blocks.into_iter().map(take).collect::<Result<Vec<_>>>()?));
    }
    let accesses = ModuleAccesses::of(ir, module);
    for (function, blocks) in work {
        let order = Dependencies::of(ir, function, &accesses);
        for (block, metadata) in blocks {
            for (name, members) in members_by_cluster(ir, function, block)? {
                match metadata.get(name) {
                    Some(attrs) => form_cluster(ir, members, attrs.clone(), &order, run)?,
                    None => {
                        run.report(ir.warning(function, format!("has no {METADATA} for '{name}'")))
                    }
                }
            }
        }
        tpu_replicas::erase_boundary_ops(ir, function)?;
    }
    Ok(())
}

/// Erases the metadata ops of `block`, and returns their attributes by cluster.
fn take_metadata(ir: &mut Ir, block: Block) -> Result<BTreeMap<Name, Attrs>> {
    let mut metadata = BTreeMap::new();
    for op in block_ops(ir, block) {
        if !ir.is(op, METADATA) {
            continue;
        }
        let name = ir.str_attr(op, REPLICATION).filter(|name| !name.is_empty());
        let name =
            intern(name.ok_or_else(|| ir.error(op, format!("needs a name in '{REPLICATION}'")))?);
        let mut attrs = ir.attrs(op).filtered(|name| name != "name").with(DEVICE_TYPE, "TPU");
        attrs.extend(DEFAULTED.iter().filter_map(|&name| Some((name, ir.attr(op, name)?.clone()))));
        if metadata.insert(name, attrs).is_some() {
            return Err(ir.error(op, format!("is the second one for '{name}'")));
        }
        ir.erase(op);
    }
    Ok(metadata)
}

fn members_by_cluster(ir: &Ir, function: Op, block: Block) -> Result<Vec<(Name, Vec<Op>)>> {
    let mut marked = block_ops(ir, block);
    let is_for_tpu = |op| ir.str_attr(op, DEVICE_TYPE) == Some("TPU");
    for &op in marked.iter().filter(|&&op| ir.attr(op, REPLICATION).is_some() || is_for_tpu(op)) {
        marks::check(ir, op)?;
    }
    let kinds = marked.iter().filter_map(|&op| ir.str_attr(op, DEVICE_TYPE));
    if let [a, b, ..] = unique(kinds.filter(|kind| !kind.is_empty()))[..] {
        return Err(ir.error(function, format!("has clusters for both {a} and {b} in one block")));
    }
    marked.retain(|&op| is_for_tpu(op));
    let name = |&op: &Op| ir.str_attr(op, REPLICATION).map(intern);
    let members = |cluster| marked.iter().copied().filter(|op| name(op) == Some(cluster)).collect();
    Ok(unique(marked.iter().filter_map(name))
        .into_iter()
        .map(|name| (name, members(name)))
        .collect())
}

fn form_cluster(
    ir: &mut Ir,
    mut members: Vec<Op>,
    mut attrs: Attrs,
    order: &Dependencies,
    run: &mut Run,
) -> Result {
    sort(ir, &mut members);
    let (first, last) = (members[0], members[members.len() - 1]);
    let replicas = attrs.remove("num_replicas").and_then(|count| count.get::<i32>());
    let replicas = replicas.filter(|&count| count >= 1);
    let replicas = replicas.ok_or_else(|| ir.error(first, "is in a cluster without replicas"))?;

    // An op that both follows and precedes the cluster loses an edge, but never one of data.
    let data = Dependencies::default();
    let (uses_results, gives_inputs) =
        (data.dependents(ir, &members, last), data.prerequisites(ir, &members));
    let prerequisites = order.prerequisites(ir, &members);
    let mut later = order.dependents(ir, &members, last);
    for &op in later.iter().filter(|op| prerequisites.contains(op)) {
        run.report(
            ir.warning(op, "must run both before and after a cluster that it is not part of"),
        );
        if uses_results.contains(&op) && gives_inputs.contains(&op) {
            return Err(ir.error(op, "uses a result of the cluster that it computes an input of"));
        }
    }
    later.retain(|op| !prerequisites.contains(op) || uses_results.contains(op));
    move_after(ir, &later, last);

    let cluster =
        enclose_at(ir, place_after(ir, last), OpState::new(CLUSTER).attrs(attrs), &members);
    tidy::remove_marks(ir, cluster);
    if replicas > 1 {
        return tpu_replicas::replicate(ir, cluster, replicas);
    }
    tpu_replicas::partition_directly(ir, cluster);
    Ok(())
}
