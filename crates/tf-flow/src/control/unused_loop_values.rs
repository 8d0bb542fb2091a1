//! Removing the values that a loop carries for nothing.

use crate::support::{is_stateless, needs};
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, Origin, Traits, Value, require};
use tfmill_rewrite::Pass;

pub static REMOVE_UNUSED_WHILE_RESULTS: Pass = Pass::on_functions(
    "tf-remove-unused-while-results",
    "Removes the values of a WhileRegion that affect neither its used results nor any state",
    |ir, function, _| {
        for op in ir.find_all(function, "tf.WhileRegion").into_iter().rev() {
            remove_unused(ir, op);
        }
        Ok(())
    },
);

fn remove_unused(ir: &mut Ir, op: Op) -> Option<()> {
    let blocks = [ir.region_body(op, 0)?, ir.region_body(op, 1)?];
    let [cond, body] = blocks;
    let (&predicate, forwarded) = ir.yielded(cond).split_first()?;
    require!(forwarded.is_empty() || forwarded == ir.args(cond));
    let inner: Vec<Op> = ir.children(op).filter(|&op| !ir.has(op, Traits::TERMINATOR)).collect();

    let mut live_ops: FxHashSet<Op> =
        inner.iter().copied().filter(|&op| !is_stateless(ir, op)).collect();
    let mut live = vec![false; ir.results(op).len()];
    let mut pending: Vec<Value> = live_ops.iter().flat_map(|&op| needs(ir, op)).collect();
    pending.push(predicate);
    let carried = ir.results(op).iter().zip(ir.args(body));
    pending.extend(carried.filter(|(result, _)| ir.is_used(**result)).map(|(_, arg)| arg));
    while let Some(value) = pending.pop() {
        match ir.origin(value) {
            Origin::Argument(block, index) if blocks.contains(&block) && !*live.get(index)? => {
                live[index] = true;
                pending.push(*ir.yielded(body).get(index)?);
            }
            Origin::Result(source, _)
                if ir.parent(source) == Some(op) && live_ops.insert(source) =>
            {
                pending.extend(needs(ir, source));
            }
            _ => {}
        }
    }

    require!(live.contains(&false));
    inner.into_iter().rev().filter(|op| !live_ops.contains(op)).for_each(|op| ir.erase(op));
    ir.retain_loop_values(op, &live)
}
