//! Integer inputs and outputs.

use crate::roles::is_real;
use crate::round_trip::{VOLATILE, quantize, source, target_type};
use tfmill_ir::{Builder, Ir, Op, QuantType, Result, Value, View, require};
use tfmill_rewrite::{OptionValue, Pass, Run, choices, erase_dead_ops, options};
use tfmill_tfl as tfl;

/// What an entry function takes or gives where it has real numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EndType {
    Float32,
    Int8,
    Uint8,
    Int16,
}

choices!(EndType { "float32" => Float32, "int8" => Int8, "uint8" => Uint8, "int16" => Int16 });

impl EndType {
    /// The type to have at the boundary in place of `inner`, if integers of its width are wanted.
    fn around(self, inner: &QuantType) -> Option<QuantType> {
        let bits = match self {
            EndType::Float32 => return None,
            EndType::Int8 | EndType::Uint8 => 8,
            EndType::Int16 => 16,
        };
        let is_signed = self != EndType::Uint8;
        (inner.bits == bits && inner.axis().is_none()).then(|| inner.with_sign(is_signed))
    }
}

#[derive(Clone, Copy)]
pub struct EndTypes {
    pub inputs: EndType,
    pub outputs: EndType,
}

impl OptionValue for EndTypes {
    fn parse(text: &str) -> Result<EndTypes, String> {
        match Vec::parse(text)?[..] {
            [inputs, outputs] => Ok(EndTypes { inputs, outputs }),
            _ => Err("it needs one type for inputs and one for outputs".into()),
        }
    }

    fn show(&self) -> String {
        vec![self.inputs, self.outputs].show()
    }
}

options! {
    pub struct ModifyIoNodesOptions {
        /// The types of inputs and of outputs: float32, int8, uint8 or int16
        types as "test-io-types": EndTypes =
            EndTypes { inputs: EndType::Float32, outputs: EndType::Float32 },
    }
}

pub static MODIFY_IO_NODES: Pass<ModifyIoNodesOptions> = Pass::on_functions(
    "tfl-modify-io-nodes",
    "Makes entry functions take and give integers where they quantize and dequantize",
    modify,
);

/// The type to have at the boundary, given the one inside.
type Outer<'a> = &'a dyn Fn(&QuantType) -> Option<QuantType>;

fn modify(ir: &mut Ir, function: Op, run: &mut Run<ModifyIoNodesOptions>) -> Result {
    let EndTypes { inputs, outputs } = run.options.types;
    if is_entry(ir, function) {
        retype(ir, function, &|inner| inputs.around(inner), &|inner| outputs.around(inner));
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
    let is_shared = ir.users(output).any(|user| user != end && !ir.is(user, tfl::Quantize::NAME));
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
