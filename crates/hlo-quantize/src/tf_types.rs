//! TensorFlow's `qint8` and its kin, which are integers under another name.

use crate::retype::Retyping;
use tfmill_ir::{Attr, Builder, Ir, Op, OpState, Result, Type, Value};
use tfmill_rewrite::Pass;

pub static TF_TYPES_TO_INTEGERS: Pass = Pass::on_functions(
    "convert-tf-quant-types",
    "Turns qint8 and its kin into plain integers, with casts around the ops that need them",
    |ir, function, _| {
        decode_constants(ir, function)?;
        TO_INTEGERS.apply(ir, function)
    },
);

pub static VERIFY_LEGALIZATION: Pass = Pass::on_functions(
    "verify-quant-legalization",
    "Fails if an op still has quantized types",
    |ir, function, _| {
        let is_left =
            |&op: &Op| TO_INTEGERS.touches(ir, op) || crate::to_math::STORE.touches(ir, op);
        match ir.descendants(function).into_iter().find(is_left) {
            Some(op) => Err(ir.error(op, "still has quantized types")),
            None => Ok(()),
        }
    },
);

pub const TO_INTEGERS: Retyping = Retyping {
    element: |ty| ty.dtype().filter(|_| is_qint(ty)).map_or(ty, Type::from_dtype),
    is_pinned: |ir, op| needs_qints(ir, op) || is_adaptor(ir, op),
    stay_joined: |ir, from, to| ir.is(from, "tf.Cast") || ir.is(to, "tf.Cast"),
    cast,
};

pub fn is_qint(ty: Type) -> bool {
    ty.dialect_name().is_some() && ty.dtype().is_some_and(|dtype| dtype.is_int())
}

pub fn cast(b: &mut Builder, value: Value, ty: Type) -> Value {
    b.emit(OpState::of("tf.Cast", &[value]).attr("Truncate", false).result(ty))
}

/// TensorFlow has all such ops under names such as `Dequantize` and `UniformQuantizedDot`.
fn needs_qints(ir: &Ir, op: Op) -> bool {
    ir.dialect_name(op) == "tf" && ir.name(op).to_lowercase().contains("quantiz")
}

/// Whether `op` is already the cast between such an op and the plain types.
fn is_adaptor(ir: &Ir, op: Op) -> bool {
    let (true, Some(input), Some(result)) =
        (ir.is(op, "tf.Cast"), ir.operand(op, 0), ir.result(op))
    else {
        return false;
    };
    match (is_qint(ir.ty(input)), is_qint(ir.ty(result))) {
        (false, true) => ir.is_used(result) && ir.users(result).all(|user| needs_qints(ir, user)),
        (true, false) => ir.defining_op(input).is_some_and(|source| needs_qints(ir, source)),
        _ => false,
    }
}

/// TensorFlow writes the constants of these types as protobufs.
pub fn decode_constants(ir: &mut Ir, function: Op) -> Result {
    for op in ir.find_all(function, "tf.Const") {
        let (Some(ty), Some(value @ Attr::Opaque(..))) = (ir.result_type(op), ir.attr(op, "value"))
        else {
            continue;
        };
        if is_qint(ty) {
            let exact = |tensor: &_| Type::of(tensor).with_element(ty.element());
            let tensor = tfmill_tf_io::from_proto_attr(value)
                // A scalar stands for every element.
                .and_then(|it| {
                    ty.static_shape().map_or(Some(it.clone()), |to| it.broadcast_to(&to).ok())
                })
                .filter(|it| Some(it.dtype()) == ty.dtype() && exact(it).has_compatible_shape(ty))
                .ok_or_else(|| ir.error(op, "has elements that cannot be read"))?;
            ir.set_attr(op, "value", Attr::Dense(exact(&tensor), tensor));
        }
    }
    Ok(())
}
