//! StableHLO's calls to kernels that the application supplies.

use tfmill_ir::{Attr, Op, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tfl_escape::custom_op;

pub static LEGALIZE_CUSTOM_CALLS: Pass = Pass::on_functions(
    "tfl-legalize-custom-calls",
    "Turns each StableHLO or MHLO call to a target named custom_call.* into a custom op",
    |ir, function, _| Greedy::conversion(&[RULES]).run(ir, function),
);

const RULES: &[Rule] = rules!["stablehlo.custom_call" | "mhlo.custom_call" => custom_call];

/// The op's options are the bytes of the call's configuration, so that must be a string.
fn custom_call(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let code: String = rw.get(op, "call_target_name")?;
    require!(code.starts_with("custom_call.") && rw.attr(op, "mhlo.backend_config").is_none());
    let options = match rw.attr(op, "backend_config") {
        None => Vec::new(),
        Some(Attr::Str(bytes)) => bytes.to_vec(),
        Some(_) => return None,
    };
    let (operands, types) = (rw.operands(op).to_vec(), rw.result_types(op));
    Some(custom_op(rw, &code, options, &operands, &types))
}
