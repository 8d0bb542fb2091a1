//! The ops whose result lies on the grid of their operands, or near it.

use tfmill_ir::{Builder, Ir, Op, OpState, Type, Value};

/// Whether it has one real operand, the first, and can compute on the bytes of that.
pub fn takes_bytes(ir: &Ir, op: Op) -> bool {
    matches!(ir.name(op), "tf.AvgPool" | "tf.MaxPool" | "tf.Reshape")
}

/// `op` anew, with these bytes for its leading operands.
pub fn on_bytes(b: &mut Builder, op: Op, bytes: &[Value]) -> Value {
    let cast = |b: &mut Builder, value: Value, element| {
        let state = OpState::of("tf.Cast", &[value]).attr("Truncate", false);
        b.emit_as(b.ty(value).with_element(element), state)
    };
    let mut operands = [bytes, &b.operands(op)[bytes.len()..]].concat();
    // There is no kernel that averages bytes.
    let averages = b.is(op, "tf.AvgPool");
    if averages {
        operands[0] = cast(b, operands[0], Type::F32);
    }
    let state = OpState::of(b.name(op), &operands).attrs(b.attrs(op).filtered(|name| name != "T"));
    let result = b.emit_as(b.ty(b.results(op)[0]).with_element(b.element(operands[0])), state);
    if !averages {
        return result;
    }
    let rounded = b.apply("tf.Round", &[result]);
    cast(b, rounded, Type::I8)
}
