//! Values that are already cut into a part for each core when they reach a cluster.

use crate::variables::assignment;
use crate::wrappers::{self, CLUSTER_FUNC, PARALLEL};
use crate::{marks, sharding};
use tfmill_ir::{Builder, Ir, Mapping, Name, Op, OpState, Result, Type, Value};
use tfmill_rewrite::Pass;
use tfmill_tf_files::proto::ShardingKind;

pub(crate) const PARTITIONED_INPUT: Name = "tf.TPUPartitionedInputV2";
pub(crate) const PARTITIONED_OUTPUT: Name = "tf.TPUPartitionedOutputV2";

/// No replica has as many cores.
const MAX_CORES: usize = 1 << 16;

pub(crate) static UPGRADE: Pass = Pass::on_functions(
    "tf-tpu-partitioned-op-conversion",
    "Turns tf.TPUPartitionedInput and tf.TPUPartitionedOutput into their V2 forms",
    |ir, function, _| ir.descendants(function).into_iter().try_for_each(|op| upgrade(ir, op)),
);

pub(crate) static REORDER_INPUTS: Pass = Pass::on_functions(
    "tf-tpu-reorder-replicate-partitioned-inputs",
    "Turns a replicated input of partitioned values into a partitioned input of replicated ones",
    |ir, function, _| {
        let metadata = ir.find_all(function, "tf.TPUReplicateMetadata");
        let cores = metadata.first().and_then(|&op| ir.get(op, marks::CORES));
        let inputs = ir.find_all(function, "tf.TPUReplicatedInput");
        inputs.into_iter().try_for_each(|input| reorder(ir, input, cores))
    },
);

pub(crate) static PARTITION_RESOURCES: Pass = Pass::on_functions(
    "tf-tpu-resource-partition",
    "Reads and writes each core's part of a partitioned variable by itself",
    |ir, function, _| {
        for cluster in ir.find_all(function, CLUSTER_FUNC) {
            if ir.flag(cluster, marks::USE_SPMD) {
                let anchor =
                    ir.parent(cluster).filter(|&op| ir.is(op, PARALLEL)).unwrap_or(cluster);
                ir.results(anchor)
                    .to_vec()
                    .into_iter()
                    .try_for_each(|result| write_parts(ir, cluster, result))?;
                ir.operands(cluster)
                    .to_vec()
                    .into_iter()
                    .try_for_each(|input| read_parts(ir, cluster, anchor, input))?;
            }
        }
        Ok(())
    },
);

fn upgrade(ir: &mut Ir, op: Op) -> Result {
    let (name, parts) = match ir.name(op) {
        "tf.TPUPartitionedInput" => (PARTITIONED_INPUT, ir.operands(op).len()),
        "tf.TPUPartitionedOutput" => (PARTITIONED_OUTPUT, ir.results(op).len()),
        _ => return Ok(()),
    };
    let mut dims = Vec::new();
    if let Some(axis) = ir.get::<usize>(op, "partition_dim") {
        let ty = ir.operand(op, 0).map_or(Type::NONE, |value| ir.ty(value));
        let ty = ty.params().first().copied().unwrap_or(ty);
        let rank = ty.rank().filter(|&rank| axis < rank);
        let rank =
            rank.ok_or_else(|| ir.error(op, format!("cannot cut {ty} along the axis {axis}")))?;
        dims = (0..rank).map(|at| if at == axis { parts } else { 1 }).collect();
    }
    ir.remove_attr(op, "partition_dim");
    ir.set_attr(op, "partition_dims", dims);
    ir.rename(op, name);
    Ok(())
}

/// The operand of `join` for each core.
fn parts(ir: &Ir, join: Op, cores: Option<usize>) -> Result<Vec<Value>> {
    match (ir.operands(join), cores) {
        (&[packed], Some(cores @ 1..MAX_CORES)) if ir.flag(join, "is_packed") => {
            Ok(vec![packed; cores])
        }
        _ if ir.flag(join, "is_packed") => {
            Err(ir.error(join, "is packed, but the number of cores is not known"))
        }
        (parts, Some(cores)) if parts.len() != cores => {
            Err(ir.error(join, format!("needs {cores} operands, not {}", parts.len())))
        }
        (parts, _) => Ok(parts.to_vec()),
    }
}

fn reorder(ir: &mut Ir, input: Op, mut cores: Option<usize>) -> Result {
    let joins: Vec<Op> = ir
        .operands(input)
        .iter()
        .filter_map(|&value| ir.defined_by(value, PARTITIONED_INPUT))
        .collect();
    let Some(&first) = joins.first() else { return Ok(()) };
    if joins.len() != ir.operands(input).len() {
        return Err(ir.error(input, "needs all of its operands partitioned, or none"));
    }
    let mut by_replica = Vec::new();
    for &join in &joins {
        let differs = |name: &&str| ir.attr(join, name) != ir.attr(first, name);
        if let Some(name) = ["is_packed", "partition_dims"].into_iter().find(differs) {
            return Err(ir.error(join, format!("needs the same '{name}' as the first replica's")));
        }
        if sharding::stated(ir, join) != sharding::stated(ir, first) {
            return Err(ir.error(input, "needs operands with one sharding"));
        }
        by_replica.push(parts(ir, join, cores)?);
        cores = Some(by_replica[0].len());
    }
    let is_shared =
        ir.flag(first, "is_packed") && by_replica.iter().all(|parts| *parts == by_replica[0]);
    if is_shared {
        by_replica.truncate(1);
        ir.set_attr(input, "is_packed", true);
    }
    let (attrs, join_attrs) =
        (ir.attrs(input).clone(), ir.attrs(first).filtered(|name| name != "N"));
    let b = &mut Builder::before(ir, input);
    let mut of_core = |core: usize| {
        let copies: Vec<Value> = by_replica.iter().map(|parts| parts[core]).collect();
        b.emit_as(
            b.ty(copies[0]),
            OpState::of("tf.TPUReplicatedInput", &copies).attrs(attrs.clone()),
        )
    };
    let by_core: Vec<Value> = (0..by_replica[0].len()).map(&mut of_core).collect();
    let join = OpState::of(PARTITIONED_INPUT, &by_core).attrs(join_attrs).attr("is_packed", false);
    let joined = b.emit_as(b.root_type(), join);
    ir.replace(input, &[joined]);
    wrappers::unique(joins).into_iter().for_each(|join| erase_if_unused(ir, join));
    Ok(())
}

fn erase_if_unused(ir: &mut Ir, op: Op) {
    if ir.is_unused(op) {
        ir.erase(op);
    }
}

/// The op that joins the parts of the variable that `access` uses, if their types are known.
fn partitioned_variable(ir: &Ir, access: Op) -> Option<Op> {
    let join = ir.defined_by(ir.operand(access, 0)?, PARTITIONED_INPUT)?;
    ir.operand_types(join).iter().all(|ty| ty.params().len() == 1).then_some(join)
}

fn write_parts(ir: &mut Ir, cluster: Op, result: Value) -> Result {
    let Some(assign) = assignment(ir, result) else { return Ok(()) };
    let Some(join) = partitioned_variable(ir, assign) else { return Ok(()) };
    let handles = parts(ir, join, ir.get(cluster, marks::CORES))?;
    let types: Vec<Type> = handles.iter().map(|&handle| ir.ty(handle).params()[0]).collect();
    let attrs = ir
        .attrs(join)
        .filtered(|name| name == "partition_dims" || name.starts_with("_XlaSharding"));
    let b = &mut Builder::before(ir, assign);
    let split = b.build(OpState::of(PARTITIONED_OUTPUT, &[result]).results(&types).attrs(attrs));
    for (handle, part) in handles.into_iter().zip(b.results(split).to_vec()) {
        let copy = b.insert_copy(assign, &mut Mapping::default());
        b.set_operands(copy, &[handle, part]);
    }
    ir.erase(assign);
    erase_if_unused(ir, join);
    Ok(())
}

fn read_parts(ir: &mut Ir, cluster: Op, anchor: Op, input: Value) -> Result {
    let read = ir.defined_by(input, "tf.ReadVariableOp").filter(|&read| !ir.is_erased(read));
    let Some((read, join)) = read.and_then(|read| Some((read, partitioned_variable(ir, read)?)))
    else {
        return Ok(());
    };
    let is_on_host = |ir: &Ir, user| user != cluster && ir.contains(anchor, user);
    if ir.users(input).any(|user| is_on_host(ir, user)) {
        let stated = sharding::stated(ir, join).and_then(|bytes| sharding::decode(&bytes));
        let is_packed = |&handle: &Value| {
            marks::device_of(ir, handle).is_some_and(|name| name.contains("COMPOSITE"))
        };
        if stated.is_some_and(|found| found.kind() != ShardingKind::Replicated)
            || ir.operands(join).iter().any(is_packed)
        {
            return Err(
                ir.error(join, "is used on the host, which needs whole and unpacked copies")
            );
        }
    }
    let handles = ir.operands(join).to_vec();
    let b = &mut Builder::before(ir, read);
    let mut read_part = |&handle: &Value| {
        b.emit_as(b.ty(handle).params()[0], OpState::of("tf.ReadVariableOp", &[handle]))
    };
    let values: Vec<Value> = handles.iter().map(&mut read_part).collect();
    let joined = b.emit_as(
        b.root_type(),
        OpState::of(PARTITIONED_INPUT, &values).attrs(b.attrs(join).clone()),
    );
    if let Some(&first) = values.first() {
        ir.replace_uses_if(input, first, |ir, used| is_on_host(ir, used.op));
    }
    ir.replace_uses_if(input, joined, |_, used| used.op == cluster);
    erase_if_unused(ir, read);
    erase_if_unused(ir, join);
    Ok(())
}
