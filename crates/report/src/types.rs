//! Types in the words of NumPy and TensorFlow.

use serde_json::{Value, json};
use tfmill_ir::{Signedness, Type, TypeKind};

/// Such as `float32`. For a quantized type, the integers that it is stored as.
pub fn element_name(ty: Type) -> String {
    let element = ty.element();
    let integer =
        |unsigned: bool, bits: u32| format!("{}int{bits}", if unsigned { "u" } else { "" });
    match element.kind() {
        TypeKind::Int(1, _) => "bool".into(),
        &TypeKind::Int(bits, sign) => integer(sign == Signedness::Unsigned, bits),
        TypeKind::Quant(quant) => integer(!quant.signed, quant.bits),
        TypeKind::Float(_) => element.to_string().replacen('f', "float", 1),
        &TypeKind::Complex(part) => {
            if part == Type::F64 { "complex128" } else { "complex64" }.into()
        }
        _ => match element.dialect_name() {
            Some(name) => name.rsplit('.').next().unwrap_or(name).into(),
            None => element.to_string(),
        },
    }
}

/// Of the scales of many channels, only their number and their extremes are told.
pub fn describe(ty: Type) -> Value {
    let quantization = ty.quant().and_then(|quant| {
        let grids = quant.grids();
        let scales = || grids.iter().map(|grid| grid.0);
        Some(json!({
            "axis": quant.axis(),
            "channels": grids.len(),
            "scales": [scales().reduce(f64::min), scales().reduce(f64::max)],
            "zeroPoint": grids.first()?.1,
            "range": [quant.range.0, quant.range.1],
        }))
    });
    json!({"dtype": element_name(ty), "shape": ty.shape(), "quantization": quantization})
}
