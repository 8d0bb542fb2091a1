//! Moving floats onto a grid and off it: with `tfl.quantize` where LiteRT has the type, and in
//! arithmetic where it has not.

use crate::codes::Codes;
use crate::grids::{carrier, dequantize, fills_storage, quantize};
use tfmill_ir::{Builder, Grid, Name, OpState, QuantType, Tensor, Type, Value, View};
use tfmill_tfl::{Maximum, Minimum};

pub fn as_float(b: &mut Builder, input: Value, element: Type) -> Value {
    if b.element(input) == element {
        return input;
    }
    b.emit_as(b.ty(input).with_element(element), OpState::of("stablehlo.convert", &[input]))
}

/// The floats of a constant, which stays in integers if a file can hold them so.
pub fn constant(b: &mut Builder, codes: &Codes) -> Option<Value> {
    Some(match carrier(&codes.quant) {
        Some(quant) => {
            let stored = codes.stored_as(quant)?.emit(b);
            dequantize(b, stored)
        }
        None => b.constant_in("stablehlo", codes.reals()?),
    })
}

/// The floats that `stored` stands for.
pub fn real(b: &mut Builder, stored: Value, quant: &QuantType) -> Option<Value> {
    if b.ty(stored).quant().is_none() {
        let steps = as_float(b, stored, Type::F32);
        return from_steps(b, steps, quant);
    }
    let is_constant = Codes::of(b, stored).is_some();
    let real = dequantize(b, stored);
    // Layers take signed bytes, and this tells them of the same grid in those.
    if quant.signed || is_constant { Some(real) } else { rounded(b, real, quant) }
}

/// The integers of floats that lie on their grid.
pub fn integers(b: &mut Builder, real: Value, quant: &QuantType) -> Option<Value> {
    match carrier(quant) {
        Some(carrier) => Some(quantize(b, real, &carrier)),
        None => plain_integers(b, real, quant),
    }
}

/// The same, in a type that tells of no grid.
pub fn plain_integers(b: &mut Builder, real: Value, quant: &QuantType) -> Option<Value> {
    let (steps, element) =
        (to_steps(b, real, quant)?, Type::from_dtype(quant.clone().ty().dtype()?));
    Some(b.emit_as(b.ty(real).with_element(element), OpState::of("stablehlo.convert", &[steps])))
}

pub fn rounded(b: &mut Builder, input: Value, quant: &QuantType) -> Option<Value> {
    if let Some(weights) = b.const_tensor(input) {
        return constant(b, &Codes { integers: quant.quantize(&weights)?, quant: quant.clone() });
    }
    let Some(signed) = carrier(quant).filter(|it| it.axis().is_none() || fills_storage(it)) else {
        let steps = to_steps(b, input, quant)?;
        return from_steps(b, steps, quant);
    };
    let signed = signed.with_sign(true);
    let whole = QuantType { range: QuantType::full_range(true, signed.bits), ..signed.clone() };
    let stored = quantize(b, input, &whole);
    let mut real = dequantize(b, stored);
    // A narrower range is cut out afterwards, so that the op before still gives integers.
    let ends = [
        (Maximum::NAME, signed.range.0, whole.range.0),
        (Minimum::NAME, signed.range.1, whole.range.1),
    ];
    for (name, end, _) in ends.into_iter().filter(|(_, end, limit)| end != limit) {
        let integers = Tensor::scalar(end).cast(whole.stored_dtype()).ok()?;
        let bound = constant(b, &Codes { integers, quant: whole.clone() })?;
        real = b.emit_as(b.ty(real), OpState::of(name, &[real, bound]));
    }
    Some(real)
}

/// `name` of `x` and one number for each grid.
fn with_grids(
    b: &mut Builder,
    name: Name,
    x: Value,
    quant: &QuantType,
    number: impl Fn(&Grid) -> f32,
) -> Option<Value> {
    let (numbers, mut shape): (Vec<f32>, _) = (quant.grids().iter().map(number).collect(), vec![]);
    if let Some(axis) = quant.axis() {
        shape = vec![1; b.rank(x)?.checked_sub(axis)?];
        *shape.first_mut()? = numbers.len();
    }
    let numbers = b.constant_in("tf", Tensor::from_vec(&shape, numbers));
    Some(b.emit_as(b.ty(x), OpState::of(name, &[x, numbers])))
}

/// The stored integers, as floats.
fn to_steps(b: &mut Builder, real: Value, quant: &QuantType) -> Option<Value> {
    // The float nearest to 2^31 - 1 lies beyond it.
    let (low, nearest) = (quant.range.0 as f32, quant.range.1 as f32);
    let high = if nearest as i128 > quant.range.1.into() { nearest.next_down() } else { nearest };
    let x = with_grids(b, "tf.RealDiv", real, quant, |grid| grid.0 as f32)?;
    let x = with_grids(b, "tf.AddV2", x, quant, |grid| grid.1 as f32)?;
    let x = with_grids(b, "tf.Maximum", x, quant, |_| low)?;
    let x = with_grids(b, "tf.Minimum", x, quant, |_| high)?;
    Some(b.emit_as(b.ty(x), OpState::of("tf.Round", &[x])))
}

fn from_steps(b: &mut Builder, steps: Value, quant: &QuantType) -> Option<Value> {
    let x = with_grids(b, "tf.Sub", steps, quant, |grid| grid.1 as f32)?;
    with_grids(b, "tf.Mul", x, quant, |grid| grid.0 as f32)
}
