//! Giving the ops that prepare embedding batches the key of the program that will use them.

use crate::rewrite::COMPILE;
use crate::schedule::{Dependencies, sink_past};
use crate::wrappers::{self, LAUNCH};
use tfmill_ir::{Ir, Op, OpState, Position, Result};
use tfmill_rewrite::Pass;

pub(crate) static PROGRAM_KEY: Pass = Pass::on_functions(
    "tf-embedding-program-key",
    "Passes the compiled program's key to the ops that prepare embedding batches",
    |ir, function, _| {
        let mut ops = ir.descendants(function);
        ops.retain(|&op| {
            ["mini_batch_splits", "mini_batch_in_csr"]
                .iter()
                .any(|name| ir.attr(op, name).is_some())
        });
        ops.retain(|&op| !ir.operands(op).is_empty());
        ops.iter().try_for_each(|&op| pass_key(ir, op, &ops))
    },
);

fn pass_key(ir: &mut Ir, op: Op, all: &[Op]) -> Result {
    let nearest =
        ir.ancestors(op).take_while(|&outer| !ir.is(outer, "func.func")).find_map(|outer| {
            let block = ir.block(outer)?;
            let mut held =
                ir.ops(block).flat_map(|sibling| [vec![sibling], ir.descendants(sibling)].concat());
            Some((outer, block, held.find(|&other| ir.is(other, COMPILE))?))
        });
    let Some((mut carrier, block, compile)) = nearest else { return Ok(()) };
    let key = ir.results(compile).get(1).copied().and_then(|key| wrappers::expose(ir, key, block));
    let (Some(key), Some(source)) = (key, ir.ancestor_in(block, compile)) else {
        return Err(ir.error(op, "cannot reach the key of its program"));
    };
    if ir.is_before(carrier, source) {
        if ir.is(carrier, LAUNCH) {
            carrier = split_off(ir, carrier, all).unwrap_or(carrier);
        }
        if !sink_past(ir, carrier, source) {
            return Err(ir.error(op, "needs the key of a program whose compilation waits for it"));
        }
    }
    ir.set_operand(op, 0, key);
    Ok(())
}

/// Moves those of `ops` that are in `launch`, and what uses them, into a launch after it.
fn split_off(ir: &mut Ir, launch: Op, ops: &[Op]) -> Option<Op> {
    let body = ir.body(launch)?;
    let seeds = wrappers::unique(ops.iter().filter_map(|&op| ir.ancestor_in(body, op)));
    let users = Dependencies::default().dependents(ir, &seeds, ir.last(body)?);
    let mut moved = wrappers::block_ops(ir, body);
    moved.retain(|op| seeds.contains(op) || users.contains(op));
    wrappers::return_only(ir, launch, &[]);
    let state = OpState::new(LAUNCH).attrs(ir.attrs(launch).clone());
    let second = wrappers::enclose_at(ir, Position::After(launch), state, &moved);
    wrappers::return_only(ir, launch, &wrappers::escaping(ir, body));
    Some(second)
}
