//! The syntax of types.

use super::{Float, List};
use crate::{DYNAMIC, FloatKind, QuantParams, QuantType, Real, Signedness, Type, TypeKind};
use std::fmt::{Display, Formatter, Result};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.kind() {
            TypeKind::None => f.write_str("none"),
            TypeKind::Index => f.write_str("index"),
            TypeKind::Int(bits, Signedness::Signless) => write!(f, "i{bits}"),
            TypeKind::Int(bits, Signedness::Signed) => write!(f, "si{bits}"),
            TypeKind::Int(bits, Signedness::Unsigned) => write!(f, "ui{bits}"),
            TypeKind::Float(FloatKind::F16) => f.write_str("f16"),
            TypeKind::Float(FloatKind::BF16) => f.write_str("bf16"),
            TypeKind::Float(FloatKind::F32) => f.write_str("f32"),
            TypeKind::Float(FloatKind::F64) => f.write_str("f64"),
            TypeKind::Complex(part) => write!(f, "complex<{part}>"),
            TypeKind::Quant(quant) => quant.fmt(f),
            TypeKind::Tensor { shape, element, encoding } => {
                f.write_str("tensor<")?;
                write_shape(f, shape.as_deref())?;
                f.write_str(if self.rank() == Some(0) { "" } else { "x" })?;
                element.fmt(f)?;
                encoding.iter().try_for_each(|encoding| write!(f, ", {encoding}"))?;
                f.write_str(">")
            }
            TypeKind::Tuple(items) => write!(f, "tuple<{}>", List(items)),
            TypeKind::Function { inputs, results } => match &**results {
                [result] if result.as_function().is_none() => {
                    write!(f, "({}) -> {result}", List(inputs))
                }
                _ => write!(f, "({}) -> ({})", List(inputs), List(results)),
            },
            TypeKind::Dialect { name, params } if params.is_empty() => write!(f, "!{name}"),
            TypeKind::Dialect { name, params } => write!(f, "!{name}<{}>", List(params)),
            TypeKind::Opaque(text) => f.write_str(text),
        }
    }
}

/// `2x?x3`, or `*` for an unknown rank.
pub(super) fn write_shape(f: &mut Formatter, shape: Option<&[i64]>) -> Result {
    let Some(shape) = shape else { return f.write_str("*") };
    shape.iter().enumerate().try_for_each(|(axis, &size)| {
        f.write_str(if axis == 0 { "" } else { "x" })?;
        if size == DYNAMIC { f.write_str("?") } else { size.fmt(f) }
    })
}

impl Display for QuantType {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let kind = if self.params == QuantParams::Any { "any" } else { "uniform" };
        write!(f, "!quant.{kind}<{}{}", if self.signed { 'i' } else { 'u' }, self.bits)?;
        if self.range != QuantType::full_range(self.signed, self.bits) {
            write!(f, "<{}:{}>", self.range.0, self.range.1)?;
        }
        self.expressed.iter().try_for_each(|expressed| write!(f, ":{expressed}"))?;
        let write_pair = |f: &mut Formatter, (scale, zero_point): (&Real, &i64)| {
            Float(scale.0, FloatKind::F64).fmt(f)?;
            if *zero_point == 0 { Ok(()) } else { write!(f, ":{zero_point}") }
        };
        match &self.params {
            QuantParams::Any => {}
            QuantParams::PerTensor { scale, zero_point } => {
                f.write_str(", ")?;
                write_pair(f, (scale, zero_point))?;
            }
            QuantParams::PerAxis { axis, scales, zero_points } => {
                write!(f, ":{axis}, {{")?;
                for (index, pair) in scales.iter().zip(zero_points).enumerate() {
                    f.write_str(if index == 0 { "" } else { "," })?;
                    write_pair(f, pair)?;
                }
                f.write_str("}")?;
            }
        }
        f.write_str(">")
    }
}
