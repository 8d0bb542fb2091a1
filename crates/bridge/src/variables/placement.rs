//! Accessing a variable from the right core.

use super::merge::precedes;
use super::{assignment, users_of_copies};
use crate::rewrite::{EXECUTE_AND_UPDATE, launches_of};
use crate::schedule::between;
use crate::wrappers::{self, LAUNCH, PARALLEL, REPLICATE, bodies, end_of, launch, skip_identities};
use crate::{devices, marks, replicate};
use tfmill_ir::{Ir, Op, Value};
use tfmill_rewrite::Pass;

pub(crate) static COLOCATE_PACKED: Pass = Pass::on_functions(
    "tf-tpu-colocate-composite-resource-ops",
    "Puts the reads and writes of a packed variable on the TPU that updates it",
    |ir, function, _| {
        for (on_tpu, execute) in launches_of(ir, function, EXECUTE_AND_UPDATE) {
            colocate(ir, on_tpu, execute);
        }
        Ok(())
    },
);

pub(crate) static SINK_WRITES: Pass = Pass::on_functions(
    "tf-tpu-parallel-execute-sink-resource-write",
    "Moves the assignment of a parallel branch's result into that branch",
    |ir, function, _| {
        ir.find_all(function, PARALLEL).into_iter().for_each(|parallel| sink_writes(ir, parallel));
        Ok(())
    },
);

fn colocate(ir: &mut Ir, on_tpu: Op, execute: Op) -> Option<()> {
    let replicate = wrappers::enclosing(ir, on_tpu, REPLICATE)?;
    let alias = marks::device(ir, on_tpu)?.to_string();
    tfmill_ir::require!(
        replicate::devices(ir, replicate, &alias)?.iter().all(|name| devices::is_kind(name, "TPU"))
    );
    let mut packed: Vec<Value> =
        ir.operands(execute).iter().map(|&input| skip_identities(ir, input)).collect();
    packed.retain(|&input| replicate::inputs(ir, input).is_some_and(|inputs| inputs.len() == 1));
    for op in ir.descendants(replicate) {
        let is_access = matches!(ir.name(op), "tf.ReadVariableOp" | "tf.AssignVariableOp");
        let is_packed =
            ir.operand(op, 0).is_some_and(|handle| packed.contains(&skip_identities(ir, handle)));
        if is_access && is_packed && wrappers::enclosing(ir, op, LAUNCH).is_none() {
            wrappers::enclose(ir, launch(&alias), op);
        }
    }
    Some(())
}

fn sink_writes(ir: &mut Ir, parallel: Op) {
    let can_sink = |&assign: &Op| {
        let handle = ir.operands(assign)[0];
        let users = users_of_copies(ir, handle);
        let touches = |op: Op| users.iter().any(|&user| ir.contains(op, user));
        precedes(ir, handle, parallel)
            && ir.block(assign) == ir.block(parallel)
            && !between(ir, parallel, assign).into_iter().any(touches)
    };
    let assigns: Vec<_> = ir
        .results(parallel)
        .iter()
        .map(|&result| assignment(ir, result).filter(can_sink))
        .collect();
    if assigns.iter().all(Option::is_none) {
        return;
    }
    wrappers::open(ir, parallel);
    let mut assigns = assigns.into_iter();
    for branch in bodies(ir, parallel) {
        let mut kept = Vec::new();
        for (value, assign) in ir.yielded(branch).to_vec().into_iter().zip(&mut assigns) {
            match assign {
                Some(assign) => ir.place(assign, end_of(ir, branch)),
                None => kept.push(value),
            }
        }
        wrappers::set_returned(ir, branch, &kept);
    }
    wrappers::close(ir, parallel);
}
