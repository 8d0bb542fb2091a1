//! The verifiers of `tf_device` ops.

use super::Replicate;
use crate::verify::agree;
use tfmill_ir::{Ir, Op, Result, Type, Value, ensure};

pub(super) fn single_blocks(ir: &Ir, op: Op) -> Result {
    ensure!(!ir.regions(op).is_empty(), "needs a region");
    ensure!(ir.regions(op).iter().all(|&r| ir.blocks(r).len() == 1), "needs regions of one block");
    Ok(())
}

/// The types that the regions return, one region after the other.
fn returned(ir: &Ir, op: Op) -> Result<Vec<Type>> {
    let mut types = Vec::new();
    for block in ir.regions(op).iter().filter_map(|&region| ir.entry(region)) {
        let returns = ir.last(block).is_some_and(|last| ir.is(last, "tf_device.return"));
        ensure!(returns, "needs regions that end in 'tf_device.return'");
        types.extend(ir.types(ir.yielded(block)));
    }
    Ok(types)
}

pub(super) fn terminators(ir: &Ir, op: Op) -> Result {
    returned(ir, op).map(drop)
}

pub(super) fn parallel_results(ir: &Ir, op: Op) -> Result {
    agree(("results", &ir.result_types(op)), ("returned values", &returned(ir, op)?))
}

pub(super) fn replicate(ir: &Ir, op: Op) -> Result {
    single_blocks(ir, op)?;
    let view: Replicate = ir.view(op).ok_or("is malformed")?;
    let n = view.n;
    ensure!((2..=1 << 16).contains(&n), "needs from 2 to 65536 replicas, not {n}");
    for (alias, devices) in view.devices.iter().flat_map(|devices| devices.iter()) {
        let count = devices.get::<Vec<String>>().map(|devices| devices.len());
        ensure!(count == Some(n as usize), "needs the names of {n} devices for '{alias}'");
    }
    let replicated = view.replicated_inputs.len();
    ensure!(
        replicated.is_multiple_of(n as usize),
        "cannot share {replicated} inputs among {n} replicas"
    );
    let args: &[Value] = ir.body(op).map_or(&[], |body| ir.args(body));
    let groups = view.inputs().count();
    ensure!(groups == args.len(), "has {groups} groups of inputs but {} arguments", args.len());
    view.inputs().zip(args).try_for_each(|(inputs, &arg)| {
        agree(("inputs", &ir.types(inputs)), ("arguments", &vec![ir.ty(arg); inputs.len()]))
    })
}

pub(super) fn replicated_results(ir: &Ir, op: Op) -> Result {
    let (n, returned) = (ir.get::<usize>(op, "n").unwrap_or(1), returned(ir, op)?);
    let results = ir.result_types(op);
    let expected = returned.len().saturating_mul(n);
    ensure!(results.len() == expected, "needs {expected} results, not {}", results.len());
    let repeated: Vec<Type> = returned.iter().flat_map(|&ty| vec![ty; n]).collect();
    agree(("results", &results), ("returned values", &repeated))
}
