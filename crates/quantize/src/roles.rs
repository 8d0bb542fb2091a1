//! What the quantizer makes of an op's role, and of its real operands.

use crate::keep_float::is_kept;
use tfmill_ir::{Ir, Op, QuantType, Type, Value, View};
use tfmill_tfl::element::{QI8, QI16};
use tfmill_tfl::{self as tfl, Spec};
pub use tfmill_tfl::{Layer, Role, fixed_type};

/// On a division whose divisor stays so far from zero that it cannot round to that.
pub const SAFE_DIVISOR: &str = "_tfl_safe_divisor";

/// `None` for an op that stays in float.
pub fn role(ir: &Ir, op: Op) -> Option<Role> {
    match ir.name(op) {
        _ if is_kept(ir, op) => None,
        tfl::Div::NAME if !ir.flag(op, SAFE_DIVISOR) => None,
        tfl::CustomTf::NAME => {
            let is_marked = ir.str_attr(op, "_tfl_quant_trait") == Some("fully_quantizable");
            is_marked.then_some(Role::Rescales)
        }
        _ => Role::of(ir, op),
    }
}

/// Whether `op` takes activations of this width at all.
pub fn has_kernel(ir: &Ir, op: Op, bits: u32) -> bool {
    let first = ir.operands(op).iter().position(|&value| is_real(ir, value));
    let input = Role::of(ir, op).and_then(Role::layer).map(|layer| layer.input).or(first);
    let elements = Spec::of(ir, op).zip(input).and_then(|(spec, input)| spec.takes.get(input));
    elements.is_none_or(|elements| elements & if bits == 16 { QI16 } else { QI8 } != 0)
}

/// Whether kernels of this width take the type for an activation.
pub fn is_activation_type(quant: &QuantType, bits: u32) -> bool {
    quant.signed
        && quant.bits == bits
        && quant.axis().is_none()
        && (bits == 8 || quant.is_symmetric())
}

pub fn is_real(ir: &Ir, value: Value) -> bool {
    ir.element(value) == Type::F32
}

/// The operands that hold real numbers, with their positions.
pub fn real_operands(ir: &Ir, op: Op) -> Vec<(usize, Value)> {
    ir.operands(op).iter().copied().enumerate().filter(|&(_, value)| is_real(ir, value)).collect()
}

pub fn real_results(ir: &Ir, op: Op) -> Vec<Value> {
    ir.results(op).iter().copied().filter(|&value| is_real(ir, value)).collect()
}
