//! Narrowing private functions to the arguments and results that matter.

use crate::calls::{CallOrder, CallSite, Flow, symbol_users};
use crate::support::{cast, returns};
use tfmill_ir::{Builder, Ir, Op};
use tfmill_rewrite::Pass;

pub static REMOVE_UNUSED_ARGUMENTS: Pass = Pass::on_module(
    "tf-remove-unused-arguments",
    "Removes the arguments of private functions that are unused or only returned",
    |ir, module, _| {
        let mut users = symbol_users(ir, module);
        for function in CallOrder::of(ir, module).callees_first {
            let calls = users.remove(&function).unwrap_or_default();
            let is_call = |&op: &Op| {
                is_call_on_tpu(ir, op, function)
                    || CallSite::of(ir, op)
                        .is_some_and(|site| site.flow == Flow::Call && site.functions == [function])
            };
            if !ir.is_public(function) && ir.body(function).is_some() && calls.iter().all(is_call) {
                narrow(ir, function, &calls);
            }
        }
        Ok(())
    },
);

/// Such a call has the device's number as one more operand.
fn is_call_on_tpu(ir: &Ir, op: Op, function: Op) -> bool {
    let (inputs, outputs) = ir.signature(function);
    ir.is(op, "tf.TPUPartitionedCall")
        && ir.resolve(op, "f") == Some(function)
        && (ir.operands(op).len(), ir.results(op).len()) == (inputs.len() + 1, outputs.len())
}

fn narrow(ir: &mut Ir, function: Op, calls: &[Op]) {
    let exits = returns(ir, function);
    let passed_through = |index: usize| {
        let value = ir.operand(*exits.first()?, index)?;
        let is_same = exits.iter().all(|&exit| ir.operand(exit, index) == Some(value));
        ir.function_args(function).iter().position(|&arg| arg == value && is_same)
    };
    let sources: Vec<_> = (0..ir.signature(function).1.len()).map(passed_through).collect();
    let keeps_result = |index: usize| sources.get(index).is_none_or(Option::is_none);
    let Some(last_exit) = ir.function_return(function).filter(|exit| exits.contains(exit)) else {
        return;
    };
    for &exit in exits.iter().filter(|&&exit| exit != last_exit) {
        ir.retain_operands(exit, keeps_result);
    }
    ir.retain_function_results(function, keeps_result);
    for &call in calls {
        for (result, source) in ir.results(call).to_vec().into_iter().zip(&sources) {
            let Some(input) = source.and_then(|index| ir.operand(call, index)) else { continue };
            let ty = ir.ty(result);
            let input = cast(&mut Builder::before(ir, call), input, ty);
            ir.replace_uses(result, input);
        }
        ir.retain_results(call, keeps_result);
    }

    let used: Vec<bool> = ir.function_args(function).iter().map(|&arg| ir.is_used(arg)).collect();
    ir.retain_function_args(function, |index| used[index]);
    calls
        .iter()
        .for_each(|&call| ir.retain_operands(call, |index| used.get(index) != Some(&false)));
}
