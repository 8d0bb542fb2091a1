//! Keeping an index within its list. The op that writes a row moves a stray index back in, where
//! TensorFlow fails.

use tfmill_ir::{Block, Ir, Op, Origin, Value, require};
use tfmill_tf::expr::Expr;

/// No loop's condition joins more tests.
const MOST_TESTS: usize = 8;

/// `index` again, by ops that fail when they run unless it is from zero to below `length`.
pub fn checked<'g>(index: Expr<'g>, length: Expr<'g>) -> Expr<'g> {
    index + index.graph.ints(&[0]).apply("tf.Gather", &[index.floor_div(length)])
}

/// Whether `index` is sure to be from zero to below `rows`: a constant, or the counter of a loop.
pub fn is_below(ir: &Ir, index: Value, rows: i64) -> bool {
    match ir.const_int(index) {
        Some(index) => (0..rows).contains(&index),
        None => counter_end(ir, index).is_some_and(|end| end <= rows),
    }
}

/// A number that a counter stays below within its loop.
fn counter_end(ir: &Ir, counter: Value) -> Option<i64> {
    let Origin::Argument(body, at) = ir.origin(counter) else { return None };
    let repeat = ir.block_owner(body).filter(|&op| ir.is(op, "tf.WhileRegion"))?;
    require!(ir.region_body(repeat, 1) == Some(body));
    let (condition, start) = (ir.region_body(repeat, 0)?, counter_start(ir, repeat, body, at)?);
    let mut tests = vec![*ir.yielded(condition).first()?];
    let mut ends = Vec::new();
    for _ in 0..MOST_TESTS {
        let Some(test) = tests.pop().and_then(|test| ir.defining_op(test)) else { break };
        match (ir.name(test), ir.operands(test)) {
            ("tf.LogicalAnd", both) => tests.extend(both),
            ("tf.Less", &[tested, limit]) => {
                let other = ir.args(condition).iter().position(|&arg| arg == tested);
                let other_start = other.and_then(|other| counter_start(ir, repeat, body, other));
                let steps =
                    other_start.zip(ir.const_int(limit)).map(|(from, to)| to.saturating_sub(from));
                ends.extend(steps.map(|steps| start.saturating_add(steps)));
            }
            _ => {}
        }
    }
    ends.into_iter().min()
}

/// Where a value of a loop starts, if that is not below zero and each round adds one to it.
fn counter_start(ir: &Ir, repeat: Op, body: Block, at: usize) -> Option<i64> {
    let next = ir.defining_op(*ir.yielded(body).get(at)?)?;
    let [counter, step] =
        ir.inputs(next).filter(|_| matches!(ir.name(next), "tf.AddV2" | "tf.Add"))?;
    require!(counter == *ir.args(body).get(at)? && ir.const_int(step)? == 1);
    ir.const_int(ir.operand(repeat, at)?).filter(|&start| start >= 0)
}
