//! The functions that reductions, sorts and scatters apply to elements.

use crate::codes::Codes;
use tfmill_ir::{Ir, Op, require};

/// Whether `op` is part of the function that its parent applies to elements.
pub fn is_in_combiner(ir: &Ir, op: Op) -> bool {
    ir.parent(op).is_some_and(|parent| has_combiner(ir, parent))
}

pub fn has_combiner(ir: &Ir, op: Op) -> bool {
    tfmill_hlo::is_hlo(ir, op) && !matches!(tfmill_hlo::mnemonic(ir, op), "while" | "if" | "case")
}

/// The infinity that does as well as the initial value of a maximum or a minimum, which is so if
/// that is the end of the operand's range.
pub fn neutral_extreme(ir: &Ir, op: Op) -> Option<f32> {
    let ([input, initial], body) = (ir.inputs(op)?, ir.body(op)?);
    let (&[a, b], &[result]) = (ir.args(body), ir.yielded(body)) else { return None };
    let (inner, codes) = (ir.defining_op(result)?, Codes::of(ir, initial)?);
    require!(ir.operands(inner) == [a, b] || ir.operands(inner) == [b, a]);
    require!(ir.element(input) == ir.element(initial) && ir.element(input) == ir.element(result));
    require!(ir.result_type(op)?.element() == ir.element(input));
    let own = codes.integers.cast(ir.ty(initial).dtype()?).ok()?;
    let code = own.as_splat()?.as_i64()?;
    match tfmill_hlo::mnemonic(ir, inner) {
        "maximum" if code <= codes.quant.range.0 => Some(f32::NEG_INFINITY),
        "minimum" if code >= codes.quant.range.1 => Some(f32::INFINITY),
        _ => None,
    }
}
