//! From `tf.TPUReplicatedInput` and `tf.TPUReplicatedOutput` to a `tf_device.replicate`.

use crate::wrappers::{bypass, end_of, place_after, unique};
use crate::{marks, replicate};
use tfmill_ir::{Attrs, Builder, Ir, Mapping, Name, Op, Position, Result, Value};

const INPUT: Name = "tf.TPUReplicatedInput";
const OUTPUT: Name = "tf.TPUReplicatedOutput";
const PARTITIONED_INPUT: Name = "tf.TPUPartitionedInputV2";
const PARTITIONED_OUTPUT: Name = "tf.TPUPartitionedOutputV2";

/// No pod has as many, and each one costs a result for every returned value.
const MAX_REPLICAS: i32 = 1 << 16;

/// Puts `cluster` in a replicate that takes over its replicated inputs and outputs.
pub(super) fn replicate(ir: &mut Ir, cluster: Op, replicas: i32) -> Result {
    if replicas > MAX_REPLICAS {
        return Err(ir.error(cluster, format!("cannot have {replicas} replicas")));
    }
    let (at, loc) = (place_after(ir, cluster), ir.loc(cluster).clone());
    let (replicate, body) = replicate::new(ir, at, replicas, Attrs::new(), loc);
    ir.place(cluster, end_of(ir, body));
    copy_partitioned_inputs(ir, cluster, replicate)?;
    take_inputs(ir, replicate)?;
    ir.results(cluster)
        .to_vec()
        .into_iter()
        .try_for_each(|result| give_output(ir, replicate, result))
}

fn replace_inside(ir: &mut Ir, replicate: Op, old: Value, new: Value) {
    ir.replace_uses_if(old, new, |ir, used| {
        used.op != replicate && ir.contains(replicate, used.op)
    });
}

/// Each replica joins the parts of its own input.
fn copy_partitioned_inputs(ir: &mut Ir, cluster: Op, replicate: Op) -> Result {
    let cores = ir.get::<usize>(cluster, marks::CORES).unwrap_or(1);
    for value in ir.captures(ir.regions(cluster)) {
        let Some(join) = ir.defined_by(value, PARTITIONED_INPUT) else { continue };
        let expected = if ir.flag(join, "is_packed") { 1 } else { cores };
        if ir.operands(join).len() != expected {
            return Err(ir.error(join, format!("needs {expected} operands for {cores} cores")));
        }
        let mut mapping = Mapping::default();
        Builder::before(ir, cluster).insert_copy(join, &mut mapping);
        replace_inside(ir, replicate, value, mapping.get(value));
        if ir.is_unused(join) {
            ir.erase(join);
        }
    }
    Ok(())
}

fn take_inputs(ir: &mut Ir, replicate: Op) -> Result {
    let captured = ir.captures(ir.regions(replicate));
    let mut inputs: Vec<Op> =
        captured.iter().filter_map(|&value| ir.defined_by(value, INPUT)).collect();
    inputs.sort_by_key(|&input| ir.flag(input, "is_packed"));
    let mut mirrored = Vec::new();
    for (index, input) in inputs.into_iter().enumerate() {
        let expected =
            if ir.flag(input, "is_packed") { 1 } else { replicate::count(ir, replicate) };
        let (operands, value) = (ir.operands(input).to_vec(), ir.results(input)[0]);
        if operands.len() != expected {
            return Err(
                ir.error(input, format!("needs {expected} operands, not {}", operands.len()))
            );
        }
        if let Some(arg) = replicate::add_input(ir, replicate, &operands, ir.ty(value)) {
            replace_inside(ir, replicate, value, arg);
        }
        mirrored.extend(ir.flag(input, "is_mirrored_variable").then_some(index));
    }
    if !mirrored.is_empty() {
        ir.set_attr(replicate, marks::MIRRORED, mirrored);
    }
    Ok(())
}

fn give_output(ir: &mut Ir, replicate: Op, result: Value) -> Result {
    let replicas = replicate::count(ir, replicate);
    let outputs = unique(ir.users(result).filter(|&user| ir.is(user, OUTPUT)));
    for &output in &outputs {
        if ir.results(output).len() != replicas {
            return Err(ir.error(output, format!("needs {replicas} results")));
        }
        partition_inside(ir, replicate, output, result)?;
    }
    let is_outside = |ir: &Ir, user| !ir.contains(replicate, user);
    if ir.users(result).any(|user| is_outside(ir, user)) {
        let copies = replicate::add_result(ir, replicate, result);
        for output in outputs {
            if !ir.is_erased(output) {
                ir.replace(output, &copies);
            }
        }
        ir.replace_uses_if(result, copies[0], |ir, used| is_outside(ir, used.op));
    }
    Ok(())
}

/// The op that partitions `value`, perhaps after copies.
fn partitioner(ir: &Ir, value: Value) -> Option<Op> {
    let next = |&op: &Op| ir.single_user(ir.result(op).filter(|_| ir.is(op, "tf.Identity"))?);
    std::iter::successors(ir.single_user(value), next)
        .last()
        .filter(|&op| ir.is(op, PARTITIONED_OUTPUT))
}

/// With one replica, drops the copies between a cluster and the ops that partition its results.
pub(super) fn partition_directly(ir: &mut Ir, cluster: Op) {
    for result in ir.results(cluster).to_vec() {
        let output = ir.single_user(result).filter(|&op| ir.is(op, OUTPUT));
        let Some(only) = output.and_then(|output| ir.result(output)) else { continue };
        let Some(split) = partitioner(ir, only) else { continue };
        while let Some(copy) = ir.operand(split, 0).and_then(|it| ir.defined_by(it, "tf.Identity"))
        {
            bypass(ir, copy);
        }
    }
}

/// If each replica's copy of `result` is partitioned, does that inside instead of `output`.
fn partition_inside(ir: &mut Ir, replicate: Op, output: Op, result: Value) -> Result {
    let splits: Vec<Op> =
        ir.results(output).iter().filter_map(|&copy| partitioner(ir, copy)).collect();
    let (Some(&first), Some(cluster)) = (splits.first(), ir.defining_op(result)) else {
        return Ok(());
    };
    let is_alike = |&split: &Op| ir.result_types(split) == ir.result_types(first);
    if splits.len() != ir.results(output).len() || !splits.iter().all(is_alike) {
        return Err(ir.error(first, "must be matched by a like op for every other replica"));
    }
    let inside = ir.clone_op(first, &mut Mapping::default());
    ir.set_operand(inside, 0, result);
    ir.place(inside, Position::After(cluster));
    for (core, part) in ir.results(inside).to_vec().into_iter().enumerate() {
        for (&split, copy) in splits.iter().zip(replicate::add_result(ir, replicate, part)) {
            ir.replace_uses(ir.results(split)[core], copy);
        }
    }
    for mut op in splits {
        while op != output {
            let producer = ir.operand(op, 0).and_then(|value| ir.defining_op(value));
            ir.erase(op);
            op = producer.unwrap_or(output);
        }
    }
    ir.erase(output);
    Ok(())
}

/// What is left of the boundary ops once the clusters are replicated only passes a value on.
pub(super) fn erase_boundary_ops(ir: &mut Ir, function: Op) -> Result {
    for op in ir.descendants(function).into_iter().rev() {
        if !matches!(ir.name(op), INPUT | OUTPUT) {
            continue;
        }
        match (ir.operands(op), ir.results(op)) {
            (&[value], [_]) => ir.replace(op, &[value]),
            // A constant is in no cluster, and the same in each replica.
            (&[value], copies) if ir.defined_by(value, "tf.Const").is_some() => {
                let copies = vec![value; copies.len()];
                ir.replace(op, &copies)
            }
            _ if ir.is_unused(op) => ir.erase(op),
            _ => return Err(ir.error(op, "is not at the boundary of a replicated cluster")),
        }
    }
    Ok(())
}
