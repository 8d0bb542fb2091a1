//! Bringing constants and handles into the functions that they are passed to, where hoisting sees
//! what is done with them.

use tfmill_ir::{Builder, Ir, Mapping, Op, Origin, Value};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::calls::symbol_users;

type Callers = rustc_hash::FxHashMap<Op, Vec<Op>>;

pub(crate) static SINK_INVARIANT_OPS: Pass = Pass::on_module(
    "tfrt-sink-in-invariant-ops",
    "Copies constants, variables and tables into the functions that only one op passes them to",
    |ir, module, _| {
        let callers = symbol_users(ir, module);
        for function in ir.functions(module) {
            let Some(body) = ir.body(function) else { continue };
            for arg in ir.args(body).to_vec() {
                let is_needed =
                    ir.uses(arg).iter().any(|it| !only_passes_on(ir, it.op, it.index()));
                if let Some(source) = source(ir, &callers, arg).filter(|_| is_needed) {
                    let copy =
                        Builder::at_start(ir, body).insert_copy(source, &mut Mapping::default());
                    // A function's result keeps its type.
                    ir.replace_uses_if(arg, ir.results(copy)[0], |ir, it| ir.next(it.op).is_some());
                }
            }
        }
        Ok(())
    },
);

/// The position of the operand of `op` that becomes its functions' first argument.
fn first_input(ir: &Ir, op: Op) -> Option<usize> {
    match ir.name(op) {
        "tf.If" | "tf.Case" => Some(1),
        "tf.BatchFunction" => Some(0),
        _ => ir.callee(op).map(|_| 0),
    }
}

fn only_passes_on(ir: &Ir, op: Op, operand: usize) -> bool {
    ir.next(op).is_none() || first_input(ir, op).is_some_and(|first| operand >= first)
}

/// The one value that a private function's argument is ever given.
fn given(ir: &Ir, callers: &Callers, arg: Value) -> Option<Value> {
    let Origin::Argument(block, index) = ir.origin(arg) else { return None };
    let function =
        ir.block_owner(block).filter(|&op| ir.is(op, "func.func") && !ir.is_public(op))?;
    let (&caller, others) = callers.get(&function)?.split_first()?;
    tfmill_ir::require!(others.iter().all(|&other| other == caller));
    let value = ir.operand(caller, first_input(ir, caller)? + index)?;
    // A batched input is joined with other requests', so the function does not see it as it is.
    let batched = ir
        .get::<Vec<usize>>(caller, "operandSegmentSizes")
        .and_then(|sizes| sizes.first().copied());
    (index >= batched.unwrap_or(0) || tfmill_tf::data_type::is_resource(ir.ty(value)))
        .then_some(value)
}

fn source(ir: &Ir, callers: &Callers, arg: Value) -> Option<Op> {
    // A longer chain than there are functions is a recursion.
    let chain = std::iter::successors(Some(arg), |&value| given(ir, callers, value));
    let op = ir.defining_op(chain.take(callers.len() + 1).last()?)?;
    let is_shared = ir.str_attr(op, "shared_name").is_some_and(|name| !name.is_empty());
    (ir.is(op, "tf.Const")
        || (is_shared && matches!(ir.name(op), "tf.VarHandleOp" | "tf.HashTableV2")))
    .then_some(op)
}
