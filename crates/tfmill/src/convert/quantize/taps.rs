//! Checking a model as far as its custom ops, which tfmill cannot run. What goes into them, such as
//! a detector's boxes and scores, counts as further outputs.

use crate::Signature;
use tfmill_ir::{Ir, Op, Type};

/// An operand of a custom op.
pub struct Tap {
    op: Op,
    index: usize,
}

/// Those of a function in the float module.
pub fn all(ir: &Ir, function: Op) -> Vec<Tap> {
    let customs = ir.children(function).filter(|&op| ir.is(op, "tfl.custom"));
    let taps =
        customs.flat_map(|op| (0..ir.operands(op).len()).map(move |index| Tap { op, index }));
    let is_computed = |tap: &Tap| {
        let value = ir.operands(tap.op)[tap.index];
        let is_foreign = ir.defined_by(value, "tfl.custom").is_some();
        ir.element(value) == Type::F32 && ir.constant_attr(value).is_none() && !is_foreign
    };
    taps.filter(is_computed).collect()
}

/// The name of each output, and then of each tap.
pub fn names(ir: &Ir, signature: &Signature, taps: &[Tap]) -> Vec<String> {
    let name = |tap: &Tap| {
        format!("input {} of {}", tap.index, ir.str_attr(tap.op, "custom_code").unwrap_or_default())
    };
    signature.outputs.iter().map(|port| port.name.clone()).chain(taps.iter().map(name)).collect()
}

/// Has the function return its taps too, in the float module or in one made from that.
pub fn expose(ir: &mut Ir, function: Op, taps: &[Tap]) -> Option<()> {
    let end = ir.function_return(function)?;
    for tap in taps {
        tfmill_ir::require!(!ir.is_erased(tap.op));
        ir.add_operand(end, ir.operand(tap.op, tap.index)?);
    }
    Some(())
}
