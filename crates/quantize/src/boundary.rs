//! Integer inputs and outputs.

use crate::roles::is_real;
use crate::round_trip::{VOLATILE, quantize, source, target_type};
use tfmill_ir::{Builder, Ir, Op, QuantType, Result, Value, bail, require};
use tfmill_rewrite::{Pass, PassOption, Run, erase_dead_ops};

pub static MODIFY_IO_NODES: Pass = Pass::on_functions(
    "tfl-modify-io-nodes",
    "Makes entry functions take and give integers where they quantize and dequantize",
    modify,
)
.options(&[PassOption::new(
    "test-io-types",
    "float32,float32",
    "The types of inputs and of outputs: float32, int8, uint8 or int16",
)]);

/// The type to have at the boundary, given the one inside.
type Outer<'a> = &'a dyn Fn(&QuantType) -> Option<QuantType>;

fn modify(ir: &mut Ir, function: Op, run: &mut Run) -> Result {
    let storage = |name: &str| {
        Ok::<_, tfmill_ir::Diagnostic>(match name {
            "float32" => None,
            "int8" => Some((true, 8)),
            "uint8" => Some((false, 8)),
            "int16" => Some((true, 16)),
            _ => bail!("cannot have inputs or outputs of '{name}'"),
        })
    };
    let [inputs, outputs] = run.options.list("test-io-types")[..] else {
        bail!("needs one type for inputs and one for outputs");
    };
    let outer = |storage: Option<(bool, u32)>| {
        move |inner: &QuantType| {
            let (signed, bits) = storage?;
            (inner.bits == bits && inner.axis().is_none()).then(|| inner.with_sign(signed))
        }
    };
    let (inputs, outputs) = (outer(storage(inputs)?), outer(storage(outputs)?));
    if is_entry(ir, function) {
        retype(ir, function, &inputs, &outputs);
    }
    Ok(())
}

pub fn entries(ir: &Ir) -> Vec<Op> {
    ir.functions(ir.module()).into_iter().filter(|&function| is_entry(ir, function)).collect()
}

fn is_entry(ir: &Ir, function: Op) -> bool {
    ir.attrs(function).contains("tf.entry_function") || ir.symbol_name(function) == Some("main")
}

/// Makes a function take and give the very integers that it computes with.
pub fn strip_adaptors(ir: &mut Ir, function: Op) {
    let same = |inner: &QuantType| Some(inner.clone());
    retype(ir, function, &same, &same);
}

fn retype(ir: &mut Ir, function: Op, inputs: Outer, outputs: Outer) {
    for input in ir.function_args(function).to_vec() {
        retype_input(ir, input, inputs);
    }
    for index in 0..ir.returned(function).len() {
        retype_output(ir, function, index, outputs);
    }
    erase_dead_ops(ir, function);
    ir.sync_signature(function);
}

fn retype_input(ir: &mut Ir, input: Value, outer: Outer) -> Option<()> {
    let inner = target_type(ir, input).filter(|_| is_real(ir, input))?;
    let outer = outer(inner)?;
    let is_same = outer == *inner;
    ir.set_type(input, ir.ty(input).with_element(outer.ty()));
    for user in ir.users(input).collect::<Vec<_>>() {
        if is_same {
            ir.replace(user, &[input]);
        } else {
            ir.remove_attr(user, VOLATILE);
        }
    }
    Some(())
}

fn retype_output(ir: &mut Ir, function: Op, index: usize, outer: Outer) -> Option<()> {
    let (end, output) = (ir.function_return(function)?, ir.returned(function)[index]);
    let mut stored = source(ir, output)?;
    // Float ops that share the value have no use for its rounding.
    let is_shared = ir.users(output).any(|user| user != end && !ir.is(user, "tfl.quantize"));
    let is_optional = ir.defining_op(stored).is_some_and(|op| ir.flag(op, VOLATILE));
    require!(!(is_shared && is_optional) || is_entry(ir, function));
    let inner = ir.ty(stored).quant()?;
    let outer = outer(inner)?;
    if outer != *inner {
        stored = quantize(&mut Builder::before(ir, end), stored, &outer);
    }
    ir.set_operand(end, index, stored);
    Some(())
}
