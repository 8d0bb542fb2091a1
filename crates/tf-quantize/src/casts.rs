//! Round trips through a quantized type, by which a grid is stated.

pub use tfmill_ir::VOLATILE;
use tfmill_ir::{Attr, Builder, Ir, OpState, QuantType, Type, Value};

pub const QUANTIZE: &str = "quantization.qcast";
pub const DEQUANTIZE: &str = "quantization.dcast";
/// Between a quantized type and the integers that store it.
pub const STORAGE: &str = "quantization.scast";
pub const STATS: &str = "quantization.stats";

pub fn cast(b: &mut Builder, name: &'static str, value: Value, element: Type) -> Value {
    b.emit_as(b.ty(value).with_element(element), OpState::of(name, &[value]))
}

pub fn round_trip(b: &mut Builder, real: Value, quant: &QuantType, is_volatile: bool) -> Value {
    let quantized = cast(b, QUANTIZE, real, quant.clone().ty());
    if let Some(op) = b.defining_op(quantized).filter(|_| is_volatile) {
        b.set_attr(op, VOLATILE, Attr::Unit);
    }
    cast(b, DEQUANTIZE, quantized, b.element(real))
}

/// The quantized value that `real` is cast from.
pub fn source(ir: &Ir, real: Value) -> Option<Value> {
    ir.operand(ir.defined_by(real, DEQUANTIZE)?, 0)
}

pub fn source_type(ir: &Ir, real: Value) -> Option<&'static QuantType> {
    ir.ty(source(ir, real)?).quant()
}

/// What `real` was before a round trip that a pass chose.
pub fn unrounded(ir: &Ir, real: Value) -> Option<Value> {
    let cast = ir.defined_by(source(ir, real)?, QUANTIZE)?;
    ir.operand(cast, 0).filter(|_| ir.flag(cast, VOLATILE))
}
