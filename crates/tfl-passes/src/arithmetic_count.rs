//! An estimate of the work that each op does.

use tfmill_rewrite::Pass;
use tfmill_tfl::cost;

pub static ARITHMETIC_COUNT: Pass = Pass::on_functions(
    "tfl-get-arithmetic-count",
    "Notes on each op how many arithmetic operations it takes, or -1 if a size is open",
    |ir, function, _| {
        for op in ir.descendants(function) {
            if let Some(count) = cost::operations(ir, op) {
                ir.set_attr(op, "_arithmetic_count", count);
            }
        }
        Ok(())
    },
);
