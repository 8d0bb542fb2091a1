//! Faults in a graph that would otherwise show up late, and far from their cause.

use crate::clustering::xla::entry_functions;
use crate::marks::{self, DEVICE_TYPE, LEGACY_REPLICATION, is_input, is_output};
use crate::outside::{has_strings, is_marked};
use crate::sharding;
use crate::wrappers::{ISLAND, is_identity};
use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::executor::wrapped;
use tfmill_tf_files::proto::ShardingKind;
use tfmill_tf_flow::calls::{CallSite, mentioned_functions};

pub(crate) static VALIDATE_TPU: Pass = Pass::on_module(
    "tf-tpu-validate-inputs",
    "Checks the marks, boundary ops and shardings of a graph's TPU computations",
    validate_tpu,
);

pub(crate) static VALIDATE_SESSION: Pass = Pass::on_module(
    "tf-tpu-validate-session-inputs",
    "Warns of what the bridge does not support in a TensorFlow 1 graph",
    |ir, module, run| {
        ir.descendants(module).into_iter().for_each(|op| warn_of_unsupported(ir, op, run));
        Ok(())
    },
);

pub(crate) static VALIDATE_XLA: Pass = Pass::on_module(
    "tf-xla-validate-inputs",
    "Checks that no entry function calls another, or is itself marked to be compiled",
    |ir, module, _| {
        let entries = entry_functions(ir, module);
        for &entry in &entries {
            if ir.attr(entry, DEVICE_TYPE).is_some() {
                return Err(
                    ir.error(entry, "is an entry function, so only its calls can be compiled")
                );
            }
            if ir
                .reachable_symbols(&mentioned_functions(ir, entry))
                .iter()
                .any(|op| entries.contains(op))
            {
                return Err(ir.error(entry, "calls an entry function"));
            }
        }
        Ok(())
    },
);

fn warn_of_unsupported(ir: &Ir, op: Op, run: &mut Run) {
    if ir.is(op, "tf.InfeedDequeueTuple") && marks::logical_core(ir, op) == Some(0) {
        run.report(ir.warning(op, "cannot be pinned to a core"));
    }
    let is_node = ir.parent(op).is_some_and(|graph| ir.is(graph, "tf_executor.graph"));
    if is_node && !ir.is(op, ISLAND) && ir.next(op).is_some() {
        run.report(
            ir.warning(op, "is TensorFlow 1 control flow, which the bridge does not support"),
        );
    }
}

fn cluster_of(ir: &Ir, op: Op) -> Option<&str> {
    ir.str_attr(op, LEGACY_REPLICATION)
}

fn validate_tpu(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    let all = ir.find_all(module, "tf.TPUReplicateMetadata");
    let metadata = |op| {
        all.iter()
            .copied()
            .find(|&own| cluster_of(ir, own).is_some() && cluster_of(ir, own) == cluster_of(ir, op))
    };
    for node in ir.descendants(module) {
        warn_of_unsupported(ir, node, run);
        let Some(op) = wrapped(ir, node) else { continue };
        if ir.str_attr(op, DEVICE_TYPE) == Some("TPU")
            && ir.attr(op, marks::REPLICATION).is_none()
            && cluster_of(ir, op).is_none()
        {
            return Err(ir.error(op, "is for a TPU, but in no replicated computation"));
        }
        if cluster_of(ir, op) == Some("") {
            return Err(ir.error(op, format!("has an empty '{LEGACY_REPLICATION}'")));
        }
        if let Some(metadata) = metadata(op) {
            check_sharding(ir, op, ir.get(metadata, marks::CORES).unwrap_or(1), run)?;
            if !is_marked(ir, op) && !ir.flag(metadata, "allow_soft_placement") {
                check_strings(ir, op, run)?;
            }
        }
        let data = tfmill_tf::executor::split_controls(ir, ir.results(node)).0;
        for user in data
            .iter()
            .flat_map(|&value| ir.users(value))
            .filter(|&user| ir.dialect_name(user) == "tf")
        {
            check_edge(ir, op, user, run)?;
            match (metadata(op), metadata(user)) {
                (_, Some(metadata)) if is_input(ir, op) => {
                    check_count(ir, op, ir.operands(op).len(), metadata)?
                }
                (Some(metadata), _) if is_output(ir, user) => {
                    check_count(ir, user, ir.results(user).len(), metadata)?
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn check_edge(ir: &Ir, op: Op, user: Op, run: &mut Run) -> Result {
    match (cluster_of(ir, op), cluster_of(ir, user)) {
        _ if ir.is(op, "tf.Const") => {}
        (Some(from), Some(to)) if from != to => {
            return Err(
                ir.error(user, format!("is in '{to}' but directly uses a value of '{from}'"))
            );
        }
        (Some(from), None) if !is_output(ir, user) => {
            run.report(
                ir.warning(
                    user,
                    format!("uses a value of '{from}' that is not one of its outputs"),
                ),
            );
        }
        (None, None)
            if ir.is(op, "tf.TPUReplicatedInput")
                && !is_input(ir, user)
                && !is_output(ir, user) =>
        {
            return Err(ir.error(
                op,
                format!("is used by a {} outside of any TPU computation", ir.name(user)),
            ));
        }
        (None, None) if ir.is(user, "tf.TPUReplicatedOutput") && !is_input(ir, op) => {
            return Err(ir.error(user, "needs a value from a TPU computation"));
        }
        _ => {}
    }
    Ok(())
}

fn check_count(ir: &Ir, op: Op, count: usize, metadata: Op) -> Result {
    let name = if ir.name(op).contains("Replicated") { "num_replicas" } else { marks::CORES };
    let expected = if ir.flag(op, "is_packed") { 1 } else { ir.get(metadata, name).unwrap_or(1) };
    if count == expected {
        Ok(())
    } else {
        Err(ir.error(op, format!("needs {expected} values, not {count}")))
    }
}

/// `op` has to run on the TPU. A string that it only hands on may still end at the host.
fn check_strings(ir: &Ir, op: Op, run: &mut Run) -> Result {
    let mut types = ir.operand_types(op).into_iter().chain(ir.result_types(op));
    let is_exempt =
        matches!(ir.name(op), "tf.Assert" | "tf.Const") || CallSite::of(ir, op).is_some();
    if types.any(has_strings) && !is_exempt {
        let fault = "is in a TPU computation, which has no strings";
        if !is_identity(ir, op) {
            return Err(
                ir.error(op, format!("{fault}; allow_soft_placement would run it on the host"))
            );
        }
        run.report(ir.warning(op, fault));
    }
    Ok(())
}

fn check_sharding(ir: &Ir, op: Op, cores: i64, run: &mut Run) -> Result {
    let Some(stated) = sharding::stated(ir, op).or_else(|| ir.get(op, "sharding")) else {
        return Ok(());
    };
    let Some(whole) = sharding::decode(&stated) else {
        run.report(ir.warning(op, "has a sharding that cannot be read"));
        return Ok(());
    };
    if whole.kind() == ShardingKind::Tuple && whole.elements.len() != ir.results(op).len() {
        return Err(ir.error(op, "needs one sharding for each result"));
    }
    let mut used = whole.elements.iter().chain([&whole]).filter_map(sharding::cores).flatten();
    match used.find(|core| !(0..cores).contains(core)) {
        Some(core) => Err(ir.error(op, format!("is sharded onto core {core} of {cores}"))),
        None => Ok(()),
    }
}
