//! Checking that LiteRT can run a module.

use tfmill_rewrite::Pass;

pub static RUNTIME_VERIFY: Pass = Pass::on_functions(
    "tfl-runtime-verify",
    "Reports each op whose types or ranks no LiteRT kernel takes",
    |ir, function, run| {
        let ops = ir.descendants(function).into_iter();
        ops.filter_map(|op| tfmill_tfl::check_runtime(ir, op).err()).for_each(|it| run.report(it));
        Ok(())
    },
);
