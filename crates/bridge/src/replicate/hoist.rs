//! Doing once what every replica would do alike.

use crate::rewrite::COMPILE;
use crate::variables::users_of_copies;
use crate::wrappers::{self, REPLICATE, inner_ops, is_within};
use crate::{devices, marks, replicate};
use tfmill_ir::{Builder, Effect, Ir, Op, OpState, Position, Result, Value};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_flow::support::needs;

pub(crate) static HOIST_INVARIANT_OPS: Pass = Pass::on_functions(
    "tf-replicate-invariant-op-hoisting",
    "Moves the ops that do not depend on the replica out of tf_device.replicate",
    hoist_invariant_ops,
);

pub(crate) static HOIST_BROADCAST_READ: Pass = Pass::on_functions(
    "tf-hoist-broadcast-read",
    "Reads a host variable once for all replicas",
    hoist_broadcast_reads,
);

pub(crate) static HOIST_INVARIANT_WRITES: Pass = Pass::on_functions(
    "tf-hoist-replicate-invariant-resource-writes",
    "Lets only the first replica's value be written to a variable that all replicas share",
    hoist_invariant_writes,
);

fn hoist_invariant_ops(ir: &mut Ir, function: Op, _: &mut Run) -> Result {
    for replicate in ir.find_all(function, REPLICATE) {
        for shape in ir.find_all(replicate, "tf.Shape") {
            use_first_replicas_shape(ir, replicate, shape);
        }
        for op in inner_ops(ir, replicate) {
            let is_invariant = needs(ir, op).iter().all(|&value| !is_within(ir, value, replicate));
            if is_invariant && !is_tied_to_replica(ir, replicate, op) {
                ir.place(op, Position::Before(replicate));
            }
        }
    }
    Ok(())
}

/// All replicas run one program, so their inputs have one shape.
fn use_first_replicas_shape(ir: &mut Ir, replicate: Op, shape: Op) -> Option<()> {
    let first = |ir: &Ir, arg| {
        tfmill_ir::require!(replicate::owner(ir, arg) == Some(replicate));
        replicate::inputs(ir, arg)?.first().copied()
    };
    tfmill_ir::require!(!replicate::is_placed_by_replica(ir, replicate, shape));
    let input = ir.operand(shape, 0)?;
    if let Some(first) = first(ir, input) {
        ir.set_operand(shape, 0, first);
        return Some(());
    }
    let read = ir.defined_by(input, "tf.ReadVariableOp")?;
    let handle = ir.operand(read, 0)?;
    tfmill_ir::require!(!is_touched_before(ir, handle, read, replicate));
    let (variable, ty) = (first(ir, handle)?, ir.result_type(shape)?);
    let hoisted =
        Builder::before(ir, shape).emit_as(ty, OpState::of("tf.VariableShape", &[variable]));
    ir.replace(shape, &[hoisted]);
    Some(())
}

/// Whether something in `replicate` may change the variable `handle` before `read`.
fn is_touched_before(ir: &Ir, handle: Value, read: Op, replicate: Op) -> bool {
    let Some(body) = ir.body(replicate) else { return true };
    let mut writers =
        users_of_copies(ir, handle).into_iter().filter(|&user| ir.effect(user) != Effect::Read);
    writers.any(|writer| match (ir.ancestor_in(body, writer), ir.ancestor_in(body, read)) {
        (Some(writer), Some(read)) => writer == read || ir.is_before(writer, read),
        _ => false,
    })
}

fn is_tied_to_replica(ir: &Ir, replicate: Op, op: Op) -> bool {
    replicate::is_placed_by_replica(ir, replicate, op)
        || ir.descendants(op).into_iter().chain([op]).any(|op| {
            ir.is(op, "tf._TPUDeviceOrdinalPlaceholder")
                || must_repeat(ir, op)
                || ir.is(op, wrappers::CLUSTER_FUNC)
                || ir
                    .operands(op)
                    .iter()
                    .any(|&value| writes_or_follows_write(ir, replicate, op, value))
        })
}

/// Each replica draws its own random numbers, for one. Only compiling is as good done once.
fn must_repeat(ir: &Ir, op: Op) -> bool {
    tfmill_tf::signature_of(ir, op).is_some()
        && ir.effect(op) == Effect::Write
        && !matches!(ir.name(op), COMPILE | "tf.TPUCompileSucceededAssert" | "tf.Yield")
}

fn writes_or_follows_write(ir: &Ir, replicate: Op, op: Op, operand: Value) -> bool {
    tfmill_tf::data_type::is_resource(ir.ty(operand))
        && (ir.effect(op) == Effect::Write || is_touched_before(ir, operand, op, replicate))
}

fn hoist_broadcast_reads(ir: &mut Ir, function: Op, _: &mut Run) -> Result {
    for replicate in ir.find_all(function, REPLICATE) {
        for read in inner_ops(ir, replicate) {
            let Some([handle]) = ir.inputs(read).filter(|_| ir.is(read, "tf.ReadVariableOp"))
            else {
                continue;
            };
            let is_on_host =
                marks::device_of(ir, handle).is_some_and(|name| devices::is_kind(name, "CPU"));
            if is_on_host
                && !replicate::is_placed_by_replica(ir, replicate, read)
                && !is_within(ir, handle, replicate)
                && !is_touched_before(ir, handle, read, replicate)
            {
                ir.place(read, Position::Before(replicate));
            }
        }
    }
    Ok(())
}

fn hoist_invariant_writes(ir: &mut Ir, function: Op, _: &mut Run) -> Result {
    for replicate in ir.find_all(function, REPLICATE) {
        let mut anchor = replicate;
        let is_final = |&write: &Op| is_final_shared_write(ir, replicate, write);
        for write in inner_ops(ir, replicate).into_iter().filter(is_final).collect::<Vec<_>>() {
            let Some([_, value]) = ir.inputs(write) else { continue };
            let copies = replicate::add_result(ir, replicate, value);
            ir.set_operand(write, 1, copies[0]);
            ir.place(write, Position::After(anchor));
            anchor = write;
        }
    }
    Ok(())
}

fn is_final_shared_write(ir: &Ir, replicate: Op, write: Op) -> bool {
    let (Some([handle, _]), Some(body)) = (ir.inputs(write), ir.body(replicate)) else {
        return false;
    };
    let mut accesses =
        users_of_copies(ir, handle).into_iter().filter_map(|user| ir.ancestor_in(body, user));
    ir.is(write, "tf.AssignVariableOp")
        && !is_within(ir, handle, replicate)
        && !replicate::is_placed_by_replica(ir, replicate, write)
        && accesses.all(|other| other == write || ir.is_before(other, write))
}
