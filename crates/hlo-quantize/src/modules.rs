//! Taking functions out of the `tf.XlaCallModule`s that hold them.

use crate::call::lifted;
use tfmill_hlo_io::call_module::{ENTRY, FROM_MODULE};
use tfmill_ir::{Builder, Ir, Op, OpState, Result, Tensor, require};
use tfmill_rewrite::{Pass, inline_call};
use tfmill_tf_quantize::spot::QUANT_TRAIT;

/// The name that a spot's function had before serializing made it `main`.
pub const ORIGINAL_ENTRY: &str = "_original_entry_function";

pub static TO_CALL: Pass = Pass::on_module(
    "tf-stablehlo-xla-call-module-to-call",
    "Turns the XlaCallModule of each lifted spot into a func.call",
    |ir, module, _| for_each_call(ir, module, call_plainly),
);

pub static UNWRAP: Pass = Pass::on_module(
    "tf-stablehlo-unwrap-xla-call-module-op",
    "Inlines each deserialized XlaCallModule that is not a spot, for the CPU if it has a choice",
    |ir, module, _| for_each_call(ir, module, unwrap),
);

pub static RESTORE_NAMES: Pass = Pass::on_module(
    "tf-stablehlo-restore-function-name",
    "Gives the function of each deserialized spot the name that it was lifted under",
    |ir, module, _| for_each_call(ir, module, restore_name),
);

fn for_each_call(ir: &mut Ir, module: Op, edit: fn(&mut Ir, Op) -> Option<()>) -> Result {
    for call in ir.find_all(module, "tf.XlaCallModule") {
        edit(ir, call);
    }
    Ok(())
}

fn call_plainly(ir: &mut Ir, op: Op) -> Option<()> {
    lifted(ir, op)?;
    let state = OpState::of("func.call", ir.operands(op)).results(&ir.result_types(op));
    let state = state.attr("callee", ir.attr(op, ENTRY)?.clone());
    let call = Builder::before(ir, op).build(state);
    let results = ir.results(call).to_vec();
    ir.replace(op, &results);
    Some(())
}

fn unwrap(ir: &mut Ir, call: Op) -> Option<()> {
    let function = ir.resolve(call, ENTRY).filter(|&it| ir.flag(it, FROM_MODULE))?;
    require!(!ir.attrs(call).contains(QUANT_TRAIT) && !ir.contains(function, call));
    let platforms: Vec<String> = ir.get(call, "platforms").unwrap_or_default();
    let operands = ir.operands(call).to_vec();
    if platforms.len() > 1 {
        let cpu = platforms.iter().position(|name| name.eq_ignore_ascii_case("cpu")).unwrap_or(0);
        let index =
            Tensor::scalar(cpu as i32).cast(ir.signature(function).0.first()?.dtype()?).ok()?;
        let index = Builder::before(ir, call).constant_in("stablehlo", index);
        ir.set_operands(call, &[&[index], &operands[..]].concat());
    }
    if inline_call(ir, call, function, false).is_none() {
        ir.set_operands(call, &operands);
    }
    Some(())
}

fn restore_name(ir: &mut Ir, call: Op) -> Option<()> {
    let (function, name) = (ir.resolve(call, ENTRY)?, ir.str_attr(call, ORIGINAL_ENTRY)?);
    require!(ir.symbol_name(function) != Some(name) && !name.is_empty());
    ir.rename_symbol(function, ir.unique_symbol_name(call, name));
    Some(())
}
