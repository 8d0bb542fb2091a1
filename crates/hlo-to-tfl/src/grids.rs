//! Which of StableHLO's quantized types LiteRT has, and how their scales relate.

use tfmill_ir::{Builder, QuantType, Result, Type, Value, ensure, require};
use tfmill_tfl::{Dequantize, Quantize};

/// Checks that the grids of a quantized type mean something.
pub fn check(ty: Type) -> Result {
    let Some(quant) = ty.quant() else { return Ok(()) };
    let (grids, (low, high)) = (quant.grids(), QuantType::full_range(quant.signed, quant.bits));
    let count = quant.axis().map_or(Some(1), |axis| ty.dim(axis as i64));
    ensure!(count == Some(grids.len() as i64), "has the wrong number of scales in {ty}");
    for (scale, zero_point) in grids {
        ensure!(
            scale > 0.0 && (scale as f32).is_normal(),
            "needs scales that float32 holds in {ty}"
        );
        ensure!((low..=high).contains(&zero_point), "has a zero point out of range in {ty}");
    }
    Ok(())
}

/// The type in which a `.tflite` holds the same integers: bytes, or 16 bits around zero.
pub fn carrier(quant: &QuantType) -> Option<QuantType> {
    let bits = if quant.bits <= 8 { 8 } else { 16 };
    let is_centered = quant.signed && quant.is_symmetric() && quant.axis().is_none();
    require!(bits == 8 || (quant.bits <= 16 && is_centered));
    Some(QuantType { bits, expressed: Some(Type::F32), ..quant.clone() })
}

/// The quantization of `ty`, if LiteRT has that very type.
pub fn native(ty: Type) -> Option<&'static QuantType> {
    ty.quant().filter(|&quant| check(ty).is_ok() && carrier(quant).as_ref() == Some(quant))
}

/// Kernels saturate at the ends of their storage, and know of no narrower range.
pub fn fills_storage(quant: &QuantType) -> bool {
    quant.range == QuantType::full_range(quant.signed, quant.bits)
}

/// Whether `ty` holds signed bytes on one grid, as layers take and give them.
pub fn is_activation(ty: Type) -> bool {
    native(ty).is_some_and(|it| it.signed && it.bits == 8 && it.axis().is_none())
}

pub fn scales(quant: &QuantType) -> Vec<f64> {
    quant.grids().iter().map(|grid| grid.0).collect()
}

/// The scales of the products of an input on one grid with each channel of the weights.
pub fn product_scales(input: &QuantType, weights: &QuantType) -> Option<Vec<f64>> {
    let [input] = scales(input)[..] else { return None };
    Some(scales(weights).iter().map(|scale| scale * input).collect())
}

/// Whether two lists of scales are the same, where a single one stands for all.
pub fn agree(a: &[f64], b: &[f64]) -> bool {
    /// Exporters multiply scales in single precision, and text may give only seven digits.
    const TOLERANCE: f64 = 2e-6;
    let mut pairs = a.iter().cycle().zip(b.iter().cycle()).take(a.len().max(b.len()));
    (a.len() == b.len() || a.len().min(b.len()) == 1)
        && pairs.all(|(a, b)| (a / b - 1.0).abs() <= TOLERANCE)
}

pub fn quantize(b: &mut Builder, input: Value, quant: &QuantType) -> Value {
    let qtype = b.ty(input).with_element(quant.clone().ty());
    b.emit_as(qtype, Quantize { input, qtype })
}

pub fn dequantize(b: &mut Builder, input: Value) -> Value {
    b.emit_as(b.ty(input).with_element(Type::F32), Dequantize { input })
}
