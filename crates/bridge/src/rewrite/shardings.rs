//! Finding how each input and output of a cluster is sharded.

use super::annotate::{annotate, clusters};
use super::partitioned::{PARTITIONED_INPUT, PARTITIONED_OUTPUT};
use crate::topology::required;
use crate::variables::{assignment, variable_read};
use crate::{marks, sharding, wrappers};
use rustc_hash::FxHashSet;
use std::collections::VecDeque;
use tfmill_ir::{Attr, Block, Bytes, Ir, Op, Result, Type, Use, Value, require};
use tfmill_rewrite::Pass;
use tfmill_tf::signature::Trait;
use tfmill_tf_files::proto::{OpSharding, ShardingKind};
use tfmill_tf_flow::calls::CallSite;

pub(crate) static IDENTIFY: Pass = Pass::on_module(
    "tf-tpu-sharding-identification",
    "Works out the sharding of each input and output of a TPU cluster",
    |ir, module, _| {
        clusters(ir, module).into_iter().try_for_each(|(op, function)| identify(ir, op, function))
    },
);

type Found = Vec<Option<Bytes>>;

fn identify(ir: &mut Ir, cluster: Op, function: Op) -> Result {
    let cores: usize = required(ir, cluster, marks::CORES, "a count")?;
    for op in ir.reachable_symbols(&[function]).into_iter().flat_map(|it| ir.descendants(it)) {
        if ir.is(op, "tf.XlaSharding") && !sharding::is_consistent(ir, op) {
            return Err(ir.error(cluster, "holds a tf.XlaSharding whose two shardings differ"));
        }
        if let Some(core) = marks::logical_core(ir, op).filter(|&core| core >= cores as i64) {
            return Err(ir.error(op, format!("is pinned to core {core} of {cores}")));
        }
    }
    let (input_types, output_types) = ir.signature(function);
    let mut outside = (Found::new(), Found::new());
    for (&input, &ty) in ir.operands(cluster).iter().zip(input_types) {
        let join = ir.defined_by(variable_read(ir, input).unwrap_or(input), PARTITIONED_INPUT);
        outside.0.push(stated_at_boundary(ir, join, ty)?);
    }
    for (index, &ty) in output_types.iter().enumerate() {
        let split = ir.results(cluster).get(index).and_then(|&result| boundary_after(ir, result));
        outside.1.push(stated_at_boundary(ir, split, ty)?);
    }

    let (mut inputs, mut outputs) = outside.clone();
    for (found, &arg) in inputs.iter_mut().zip(ir.function_args(function)) {
        *found = found.take().or_else(|| search(ir, arg, towards_users));
    }
    for (found, &value) in outputs.iter_mut().zip(ir.returned(function)) {
        *found = found.take().or_else(|| search(ir, value, towards_producers));
    }
    share_between_aliases(ir, cluster, function, &mut inputs, &mut outputs)?;

    // One program for all cores needs each tensor on every core.
    let mut use_spmd = ir.flag(cluster, marks::USE_SPMD);
    let typed = inputs.iter().zip(input_types).chain(outputs.iter().zip(output_types));
    let mut decoded =
        typed.filter_map(|(found, &ty)| Some((sharding::decode(found.as_ref()?)?, ty)));
    if decoded
        .any(|(found, ty)| !fits(&found, ty) || (use_spmd && found.kind() == ShardingKind::Maximal))
    {
        (use_spmd, (inputs, outputs)) = (false, outside);
        share_between_aliases(ir, cluster, function, &mut inputs, &mut outputs)?;
        ir.set_attr(cluster, marks::USE_SPMD, false);
    }
    let default = if use_spmd { OpSharding::default() } else { sharding::on_core(0) };
    let complete = |found: Found| -> Vec<Attr> {
        found
            .into_iter()
            .map(|found| found.unwrap_or_else(|| sharding::encode(&default)).into())
            .collect()
    };
    let (inputs, outputs) = (complete(inputs), complete(outputs));
    for (index, sharding) in inputs.iter().enumerate() {
        annotate(ir, function, index, "mhlo.sharding", sharding.clone());
    }
    for (index, sharding) in outputs.iter().enumerate() {
        let attrs =
            ir.result_attrs(function, index).clone().with("mhlo.sharding", sharding.clone());
        ir.set_result_attrs(function, index, attrs);
    }
    ir.set_attr(cluster, marks::INPUT_SHARDINGS, inputs);
    ir.set_attr(cluster, marks::OUTPUT_SHARDINGS, outputs);
    Ok(())
}

fn fits(found: &OpSharding, ty: Type) -> bool {
    found.kind() != ShardingKind::Tiled
        || ty.rank().is_none_or(|rank| sharding::cuts(found).len() <= rank)
}

fn stated_at_boundary(ir: &Ir, op: Option<Op>, ty: Type) -> Result<Option<Bytes>> {
    let Some(op) = op else { return Ok(None) };
    let stated = sharding::stated(ir, op);
    if stated.as_ref().and_then(sharding::decode).is_some_and(|found| !fits(&found, ty)) {
        return Err(ir.error(op, format!("has a sharding of a higher rank than {ty}")));
    }
    Ok(stated)
}

/// The op that partitions `result`, or the partitioned variable that it is assigned to.
fn boundary_after(ir: &Ir, result: Value) -> Option<Op> {
    let outer = |&value: &Value| {
        let [used] = ir.uses(value) else { return None };
        let parallel = ir
            .parent(used.op)
            .filter(|&op| ir.is(op, wrappers::PARALLEL) && ir.next(used.op).is_none())?;
        let index = wrappers::returned(ir, parallel).iter().position(|&other| other == value)?;
        ir.results(parallel).get(index).copied()
    };
    let result = outer(&result).unwrap_or(result);
    match assignment(ir, result) {
        Some(assign) => ir.defined_by(ir.operand(assign, 0)?, PARTITIONED_INPUT),
        None => ir.single_user(result).filter(|&user| ir.is(user, PARTITIONED_OUTPUT)),
    }
}

/// A variable's new value overwrites the old one, core by core.
fn share_between_aliases(
    ir: &Ir,
    cluster: Op,
    function: Op,
    inputs: &mut Found,
    outputs: &mut Found,
) -> Result {
    for (index, input) in inputs.iter_mut().enumerate() {
        let alias =
            ir.arg_attrs(function, index).get(marks::ALIASED_RESULT).and_then(Attr::get::<usize>);
        if let Some(output) = alias.and_then(|alias| outputs.get_mut(alias)) {
            if input.as_ref().zip(output.as_ref()).is_some_and(|(a, b)| !sharding::agree(a, b)) {
                return Err(
                    ir.error(cluster, format!("updates its input {index} in another sharding"))
                );
            }
            *input = input.take().or(output.clone());
            *output = output.take().or(input.clone());
        }
    }
    Ok(())
}

/// Gives the sharding that is stated next to a value, or adds the values that are laid out like it.
type Step = fn(&Ir, Value, &mut Vec<Value>) -> Option<Bytes>;

fn search(ir: &Ir, start: Value, step: Step) -> Option<Bytes> {
    let (mut pending, mut seen) = (VecDeque::from([start]), FxHashSet::default());
    while let Some(value) = pending.pop_front() {
        let mut next = Vec::new();
        if let Some(found) = step(ir, value, &mut next) {
            return Some(found);
        }
        pending.extend(next.into_iter().filter(|&value| seen.insert(value)));
    }
    None
}

fn pinned(ir: &Ir, op: Op) -> Option<Bytes> {
    Some(sharding::encode(&sharding::on_core(marks::logical_core(ir, op)?)))
}

/// Whether `op` is elementwise, and is not known to broadcast `operand`.
fn keeps_layout(ir: &Ir, op: Op, operand: Value) -> bool {
    let (ty, result) = (ir.ty(operand), ir.result_type(op).unwrap_or(Type::NONE));
    let broadcasts = ir.operands(op).len() > 1
        && ty.is_static()
        && result.is_static()
        && ty.shape() != result.shape();
    let has = |kind| tfmill_tf::signature_of(ir, op).is_some_and(|signature| signature.has(kind));
    let copies = matches!(ir.name(op), "tf.Identity" | "tf.ReadVariableOp" | "tf.StopGradient")
        || (ir.is(op, "tf.XlaAllReduce") && ir.operand(op, 0) == Some(operand));
    !broadcasts
        && (copies
            || [Trait::SameType, Trait::SameShape, Trait::Broadcastable].into_iter().any(has))
}

fn towards_users(ir: &Ir, value: Value, next: &mut Vec<Value>) -> Option<Bytes> {
    for &used in ir.uses(value) {
        let stated = sharding::stated(ir, used.op).filter(|_| ir.is(used.op, "tf.XlaSharding"));
        if let Some(found) = stated.or_else(|| pinned(ir, used.op)) {
            return Some(found);
        }
        next.extend(passed_on(ir, value, used).into_iter().flatten());
    }
    None
}

/// The values that are laid out as `value` is, because of one of its uses.
fn passed_on(ir: &Ir, value: Value, used: Use) -> Option<Vec<Value>> {
    let (op, mut index) = (used.op, used.index());
    let lists: Vec<&[Value]> = match ir.name(op) {
        "tf.WhileRegion" => wrappers::bodies(ir, op).into_iter().map(|it| ir.args(it)).collect(),
        "tf.Yield" => {
            let owner = ir.parent(op)?;
            require!(yielding(ir, owner).contains(&ir.block(op)?));
            vec![ir.results(owner)]
        }
        "tf.IdentityN" => vec![ir.results(op)],
        _ if keeps_layout(ir, op, value) => return Some(vec![ir.result(op)?]),
        _ => {
            let site = CallSite::of(ir, op)?;
            index = index.checked_sub(site.first_input())?;
            site.functions.iter().map(|&function| ir.function_args(function)).collect()
        }
    };
    Some(lists.into_iter().filter_map(|values| values.get(index).copied()).collect())
}

/// The blocks of a branch or a loop that give its results.
fn yielding(ir: &Ir, op: Op) -> Vec<Block> {
    match ir.name(op) {
        "tf.WhileRegion" => Vec::from_iter(ir.region_body(op, 1)),
        "tf.IfRegion" | "tf.CaseRegion" => wrappers::bodies(ir, op),
        _ => Vec::new(),
    }
}

fn towards_producers(ir: &Ir, value: Value, next: &mut Vec<Value>) -> Option<Bytes> {
    let op = ir.defining_op(value)?;
    let stated = sharding::stated(ir, op).map(|whole| match sharding::decode(&whole) {
        Some(tuple) => tuple.elements.get(ir.position(value)).map_or(whole, sharding::encode),
        None => whole,
    });
    if let Some(found) = stated.or_else(|| pinned(ir, op)) {
        return Some(found);
    }
    next.extend(ir.operands(op).iter().filter(|&&operand| keeps_layout(ir, op, operand)));
    let mut lists: Vec<&[Value]> = yielding(ir, op).into_iter().map(|it| ir.yielded(it)).collect();
    lists.extend(ir.is(op, "tf.IdentityN").then(|| ir.operands(op)));
    if let Some(site) = CallSite::of(ir, op) {
        lists.extend(site.producers().iter().map(|&function| ir.returned(function)));
    }
    next.extend(lists.into_iter().filter_map(|values| values.get(ir.position(value))));
    None
}
