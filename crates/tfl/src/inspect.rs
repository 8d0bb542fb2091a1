//! What an op or a value is, however it is spelled.

use tfmill_ir::{Ir, Op, Tensor, Value};
use tfmill_kernels::shape;

use crate::{
    ACTIVATION, Activation, Family, Property, QConst, Split, SplitV, Unpack, data, family,
};

/// The name of an attribute, which the compiler checks against a view: `field!(Conv2d.padding)`.
#[macro_export]
macro_rules! field {
    ($view:ident.$field:ident) => {{
        let _ = std::mem::offset_of!($crate::$view, $field);
        stringify!($field)
    }};
}

/// What `value` is a reshape of, or else itself.
pub fn unshaped(ir: &Ir, value: Value) -> Value {
    let source = |&value: &Value| {
        ir.operand(ir.defining_op(value).filter(|&op| family(ir, op) == Family::Reshape)?, 0)
    };
    std::iter::successors(Some(value), source).last().unwrap_or(value)
}

/// The numbers of a constant, whether it is quantized or not.
pub fn real_constant(ir: &Ir, value: Value) -> Option<Tensor> {
    match ir.def_as::<QConst>(value) {
        Some(stored) => ir.ty(value).quant()?.dequantize(stored.value.as_tensor()?),
        None => ir.const_tensor(value),
    }
}

/// Whether the file holds the value's elements.
pub fn is_stored(ir: &Ir, value: Value) -> bool {
    ir.constant_attr(value).is_some()
        || ir.defining_op(value).is_some_and(|op| Property::Stored.holds(ir, op))
}

/// Whether no activation is fused into `op`.
pub fn is_linear(ir: &Ir, op: Op) -> bool {
    ir.get(op, ACTIVATION).is_none_or(|it: Activation| it == Activation::None)
}

/// The axis along which `op` splits or unpacks its data, counted from the front.
pub fn split_axis(ir: &Ir, op: Op) -> Option<usize> {
    let axis = match (ir.view(op), ir.view(op)) {
        (Some(Split { split_dim, .. }), _) | (_, Some(SplitV { split_dim, .. })) => {
            ir.const_int(split_dim)?
        }
        _ => ir.view::<Unpack>(op)?.axis.into(),
    };
    shape::axis(axis, ir.rank(data(ir, op)?)?).ok()
}
