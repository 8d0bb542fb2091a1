//! Telling the compiler what is known of a cluster's arguments.

use crate::variables::{assignment, variable_read};
use crate::wrappers::{CLUSTER_FUNC, REPLICATE, enclosing, is_within, skip_identities};
use crate::{marks, replicate};
use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Ir, Name, Op, Value};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::calls::{copy_function, symbol};

pub(crate) static PARAMETER_REPLICATION: Pass = Pass::on_module(
    "tf-annotate-parameter-replication",
    "Marks the arguments of a cluster's function that are equal in all replicas",
    |ir, module, _| {
        for (cluster, function) in clusters(ir, module) {
            let Some(replicate) = enclosing(ir, cluster, REPLICATE) else { continue };
            for (index, input) in ir.operands(cluster).to_vec().into_iter().enumerate() {
                let input = skip_identities(ir, input);
                let source =
                    variable_read(ir, input).map_or(input, |handle| skip_identities(ir, handle));
                if !is_within(ir, input, replicate) || replicate::is_mirrored(ir, source) {
                    annotate(ir, function, index, marks::SAME_IN_REPLICAS, true.into());
                }
            }
        }
        Ok(())
    },
);

pub(crate) static MARK_ALIASES: Pass = Pass::on_module(
    "tf-device-mark-input-output-aliases",
    "Marks the argument and the result of a cluster that are one variable's old and new value",
    |ir, module, _| {
        for (cluster, function) in clusters(ir, module) {
            let read: Vec<_> =
                ir.operands(cluster).iter().map(|&input| variable_read(ir, input)).collect();
            let target = |&result: &Value| ir.operand(assignment(ir, result)?, 0);
            let written: Vec<_> = ir.results(cluster).iter().map(target).collect();
            for &handle in written.iter().flatten() {
                // The program overwrites the old value, so nothing else may want that.
                let input =
                    only(&read, handle).filter(|&it| ir.has_one_use(ir.operands(cluster)[it]));
                if let (Some(input), Some(output)) = (input, only(&written, handle)) {
                    annotate(ir, function, input, marks::ALIASED_RESULT, output.into());
                }
            }
        }
        Ok(())
    },
);

/// Where `handle` stands, if it does just once.
fn only(handles: &[Option<Value>], handle: Value) -> Option<usize> {
    let first = handles.iter().position(|&other| other == Some(handle))?;
    (!handles[first + 1..].contains(&Some(handle))).then_some(first)
}

/// Each outlined cluster with its function. One that shared it gets a copy, since what holds for
/// the arguments of one cluster need not hold for another's.
pub(crate) fn clusters(ir: &mut Ir, module: Op) -> Vec<(Op, Op)> {
    let mut seen = FxHashSet::default();
    let clusters = ir.find_all(module, CLUSTER_FUNC).into_iter();
    let with_function = |cluster| {
        let mut function = ir.resolve(cluster, "func")?;
        if !seen.insert(function) {
            let name = ir.symbol_name(function)?.to_string();
            function = copy_function(ir, function, &name);
            ir.set_attr(cluster, "func", symbol(ir, function));
        }
        Some((cluster, function))
    };
    clusters.filter_map(with_function).collect()
}

/// Sets an attribute of a function's argument, if it has that argument.
pub(super) fn annotate(ir: &mut Ir, function: Op, index: usize, name: Name, value: Attr) {
    if index < ir.signature(function).0.len() {
        let attrs = ir.arg_attrs(function, index).clone().with(name, value);
        ir.set_arg_attrs(function, index, attrs);
    }
}
