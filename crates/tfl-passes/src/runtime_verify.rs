//! Checking that LiteRT can run a module.

use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{Pass, Run};

pub static RUNTIME_VERIFY: Pass = Pass::on_functions(
    "tfl-runtime-verify",
    "Reports each op whose types or ranks no LiteRT kernel takes",
    |ir, function, run| report(ir, function, run, tfmill_tfl::check_runtime),
);

pub static CHECK_INTEGER_LIMITS: Pass = Pass::on_functions(
    "tfl-check-integer-limits",
    "Reports each quantized op whose scales or sizes one of LiteRT's kernels gets wrong",
    |ir, function, run| report(ir, function, run, tfmill_tfl::check_integer_limits),
);

fn report(ir: &Ir, function: Op, run: &mut Run, check: fn(&Ir, Op) -> Result) -> Result {
    let ops = ir.descendants(function).into_iter();
    ops.filter_map(|op| check(ir, op).err()).for_each(|fault| run.report(fault));
    Ok(())
}
