//! Inputs for when the user gives none. They are the same every time.

use crate::{Error, Signature};
use tfmill_ir::{DType, Ir, Op, Scalar, Tensor, Value};

/// No input is made larger than this.
const MOST_ELEMENTS: usize = 1 << 28;

pub fn inputs(ir: &Ir, signature: &Signature, function: Op) -> Result<Vec<Tensor>, Error> {
    let mut state = 1;
    let input = |(port, &value): (&crate::Port, &Value)| {
        let made = input(ir, value, &mut || next(&mut state));
        made.ok_or_else(|| {
            Error::new(format!("cannot make up the input '{}': give --input", port.name))
        })
    };
    signature.inputs.iter().zip(ir.function_args(function)).map(input).collect()
}

/// A number in `[0, 1)` from a linear congruential generator.
fn next(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    (*state >> 11) as f64 / (1u64 << 53) as f64
}

fn input(ir: &Ir, value: Value, random: &mut dyn FnMut() -> f64) -> Option<Tensor> {
    let (ty, open) = (ir.ty(value), |axis| if axis == 0 { 1 } else { 32 });
    let sizes = ty.shape()?.iter().enumerate();
    let shape: Vec<usize> =
        sizes.map(|(axis, &size)| size.try_into().unwrap_or(open(axis))).collect();
    tfmill_ir::require!(tfmill_tensor::element_count(&shape).ok()? <= MOST_ELEMENTS);
    let dtype = if ty.quant().is_some() { DType::F32 } else { ty.dtype()? };
    let (low, high) = calibrated_range(ir, value).unwrap_or((-1.0, 1.0));
    let element = &mut |_| {
        Ok(match dtype {
            DType::String => Scalar::String(["a", "the", "word"][(random() * 3.0) as usize].into()),
            DType::U8 => Scalar::Float(random() * 256.0),
            // Bell-shaped, since the ends of a calibrated range are rare.
            _ if dtype.is_float() || dtype.is_complex() => {
                Scalar::Float(low + (high - low) * (random() + random() + random()) / 3.0)
            }
            // These serve as indices, masks and counts alike.
            _ => Scalar::Int((random() * 2.0) as i64),
        })
    };
    Tensor::from_fn(dtype, &shape, element).ok()
}

fn calibrated_range(ir: &Ir, input: Value) -> Option<(f64, f64)> {
    let quant = ir.ty(input).quant().or_else(|| ir.result_type(ir.single_user(input)?)?.quant())?;
    let &(scale, zero_point) = quant.grids().first()?;
    let real = |stored: i64| (stored as f64 - zero_point as f64) * scale;
    Some((real(quant.range.0), real(quant.range.1)))
}
