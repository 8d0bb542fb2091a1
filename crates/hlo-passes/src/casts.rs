//! The casts that a conversion between dialects leaves where their types meet.

use tfmill_ir::{Name, Op, Value};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};

const CAST: Name = "builtin.unrealized_conversion_cast";

pub static RECONCILE_CASTS: Pass = Pass::on_module(
    "reconcile-unrealized-casts",
    "Removes conversion casts that lead back to the types they started from",
    |ir, module, _| {
        Greedy { erase_dead: false, ..Greedy::conversion(&[RULES]) }.run(ir, module)?;
        for cast in ir.find_all(module, CAST).into_iter().rev() {
            if ir.is_unused(cast) {
                ir.erase(cast);
            }
        }
        Ok(())
    },
);

const RULES: &[Rule] = rules!["builtin.unrealized_conversion_cast" => round_trip];

fn round_trip(rw: &mut Rewriter, cast: Op) -> Option<Vec<Value>> {
    let earlier = |&op: &Op| {
        rw.defined_by(rw.operand(op, 0)?, CAST).filter(|&it| rw.results(it) == rw.operands(op))
    };
    // The bound is for graph regions, where casts can form a cycle.
    let mut chain = std::iter::successors(Some(cast), earlier).take(rw.op_capacity());
    let first = chain.find(|&op| rw.operand_types(op) == rw.result_types(cast))?;
    (rw.operands(first) != rw.results(cast)).then(|| rw.operands(first).to_vec())
}
