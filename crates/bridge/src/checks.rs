//! Passes that change nothing: they check what a stage takes or gives, or count it.

pub(crate) mod inputs;

use crate::marks::OUTSIDE;
use crate::outside::is_marked;
use crate::wrappers::{CLUSTER, CLUSTER_FUNC, LAUNCH};
use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{AnyPass, Pass, Run};

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &COUNT_DYNAMIC_OPS,
    &VERIFY_CLUSTERING,
    &VERIFY_FOR_EXECUTOR,
    &VERIFY_NO_MARKERS,
    &inputs::VALIDATE_SESSION,
    &inputs::VALIDATE_TPU,
    &inputs::VALIDATE_XLA,
];

pub(crate) static VERIFY_CLUSTERING: Pass = Pass::on_functions(
    "verify-clustering-pass",
    "Checks that clustering left only TensorFlow's ops, none of them marked for the host",
    |ir, function, run| {
        report(ir, function, run, |ir, op| foreign(ir, op).or_else(|| still_marked(ir, op)))
    },
);

pub(crate) static VERIFY_FOR_EXECUTOR: Pass = Pass::on_functions(
    "verify-input-dialect-to-executor-pass",
    "Checks that all ops are TensorFlow's, and that every cluster has been rewritten",
    |ir, function, run| {
        let unrewritten =
            |ir: &Ir, op| ir.is(op, CLUSTER_FUNC).then(|| "must be rewritten before export".into());
        report(ir, function, run, |ir, op| foreign(ir, op).or_else(|| unrewritten(ir, op)))
    },
);

pub(crate) static VERIFY_NO_MARKERS: Pass = Pass::on_functions(
    "verify-no-outside-compilation-markers",
    "Checks that no op is still marked for the host, and that no cluster holds a launch",
    |ir, function, run| {
        let has_launch = |ir: &Ir, op| ir.is(op, CLUSTER) && !ir.find_all(op, LAUNCH).is_empty();
        report(ir, function, run, |ir, op| {
            still_marked(ir, op)
                .or_else(|| has_launch(ir, op).then(|| format!("still holds a {LAUNCH}")))
        })
    },
);

/// The ops whose shapes depend on data, so that XLA has to pad them to a bound.
const PADDED: &[&str] =
    &["tf.DynamicPartition", "tf.Unique", "tf.Where", "tf.XlaSetDynamicDimensionSize"];

static COUNT_DYNAMIC_OPS: Pass = Pass::on_functions(
    "input-lowering-metrics-pass",
    "Counts the ops that need XLA's dynamic padder, for -mlir-pass-statistics",
    |ir, function, run| {
        let mut names: Vec<&str> =
            ir.descendants(function).into_iter().map(|op| ir.name(op)).collect();
        names.retain(|name| PADDED.contains(name));
        names.iter().for_each(|name| run.count(name, 1));
        run.count("functions with dynamic ops", usize::from(!names.is_empty()));
        run.count("functions without dynamic ops", usize::from(names.is_empty()));
        Ok(())
    },
);

fn report(
    ir: &Ir,
    function: Op,
    run: &mut Run,
    fault: impl Fn(&Ir, Op) -> Option<String>,
) -> Result {
    for op in [function].into_iter().chain(ir.descendants(function)) {
        fault(ir, op).into_iter().for_each(|fault| run.report(ir.error(op, fault)));
    }
    Ok(())
}

fn foreign(ir: &Ir, op: Op) -> Option<String> {
    let dialect = ir.dialect_name(op);
    let is_known = matches!(dialect, "tf" | "tf_device" | "tf_executor" | "func" | "builtin");
    (!is_known).then(|| format!("is of the dialect {dialect}, which a graph cannot hold"))
}

fn still_marked(ir: &Ir, op: Op) -> Option<String> {
    is_marked(ir, op).then(|| format!("still has '{OUTSIDE}'"))
}
