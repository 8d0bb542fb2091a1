//! Removing the barriers that kept optimizations apart, for which LiteRT has no operator.

use tfmill_rewrite::Pass;

pub static CLEANUP_BARRIERS: Pass = Pass::on_functions(
    "tfl-cleanup-optimization-barrier",
    "Replaces each stablehlo.optimization_barrier by its operands",
    |ir, function, _| {
        for op in ir.find_all(function, "stablehlo.optimization_barrier") {
            let operands = ir.operands(op).to_vec();
            ir.replace(op, &operands);
        }
        Ok(())
    },
);
