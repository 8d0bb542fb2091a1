//! The element-wise steps that a recipe can hold.

use half::vec::HalfFloatVecExt;
use half::{bf16, f16};

use crate::{DType, Scalar, vectorized};

/// Integers wrap around and divide towards zero. `Min` and `Max` propagate NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
}

impl BinaryOp {
    /// Combines two numbers of one kind, at full width. An integer divided by zero gives zero.
    pub fn apply(self, lhs: &Scalar, rhs: &Scalar) -> Scalar {
        let right = rhs.low_bits();
        match *lhs {
            Scalar::Int(a) => Scalar::Int(self.integer(a.into(), (right as i64).into()) as i64),
            Scalar::UInt(a) => Scalar::UInt(self.integer(a.into(), right.into()) as u64),
            Scalar::Bool(a) => Scalar::Bool(self.integer(a.into(), right.into()) != 0),
            Scalar::Complex(..) => self.complex(lhs.parts(), rhs.parts()),
            _ => Scalar::Float(self.float(lhs.parts().0, rhs.parts().0)),
        }
    }

    fn integer(self, a: i128, b: i128) -> i128 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a.checked_div(b).unwrap_or(0),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }

    fn float(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min if a.is_nan() || a <= b => a,
            Self::Max if a.is_nan() || a >= b => a,
            Self::Min | Self::Max => b,
        }
    }

    fn complex(self, (a, b): (f64, f64), (c, d): (f64, f64)) -> Scalar {
        match self {
            Self::Mul => Scalar::Complex(a * c - b * d, a * d + b * c),
            Self::Div => {
                let norm = c * c + d * d;
                Scalar::Complex((a * c + b * d) / norm, (b * c - a * d) / norm)
            }
            _ => Scalar::Complex(self.float(a, c), self.float(b, d)),
        }
    }

    /// `lhs = lhs op rhs` on dense elements.
    pub(crate) fn apply_in_place(self, dtype: DType, lhs: &mut [u8], rhs: &[u8]) {
        match (dtype, self) {
            (DType::F32, Self::Add) => zip_f32(lhs, rhs, |a, b| a + b),
            (DType::F32, Self::Sub) => zip_f32(lhs, rhs, |a, b| a - b),
            (DType::F32, Self::Mul) => zip_f32(lhs, rhs, |a, b| a * b),
            (DType::F32, Self::Div) => zip_f32(lhs, rhs, |a, b| a / b),
            _ => {
                let size = dtype.size();
                for (a, b) in lhs.chunks_exact_mut(size).zip(rhs.chunks_exact(size)) {
                    let result = self.apply(&Scalar::decode(dtype, a), &Scalar::decode(dtype, b));
                    result.encode(dtype, a);
                }
            }
        }
    }
}

fn zip_f32(lhs: &mut [u8], rhs: &[u8], op: impl Fn(f32, f32) -> f32) {
    vectorized(
        #[inline(always)]
        |_| {
            for (a, b) in lhs.as_chunks_mut().0.iter_mut().zip(rhs.as_chunks().0) {
                *a = op(f32::from_le_bytes(*a), f32::from_le_bytes(*b)).to_le_bytes();
            }
        },
    );
}

/// How elements change their type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Conversion {
    pub from: DType,
    /// The range to round into, where a plain cast would truncate.
    pub rounding: Option<(i64, i64)>,
}

impl Conversion {
    pub fn apply(self, source: &[u8], to: DType, out: &mut [u8]) {
        let Some((low, high)) = self.rounding else { return convert(self.from, source, to, out) };
        if (self.from, to) == (DType::F32, DType::I8)
            || (self.from, to, low < 0) == (DType::F32, DType::I4, true)
        {
            // Adding this leaves the nearest integer in the lowest bits, and vectorizes.
            const ROUNDER: f32 = 12_582_912.0;
            let (low, high) = (low as f32, high as f32);
            return map(source, out, move |x| {
                let x = f32::from_le_bytes(x);
                let x = if x > low { x } else { low };
                [((if x < high { x } else { high }) + ROUNDER).to_bits() as u8]
            });
        }
        for (x, y) in source.chunks_exact(self.from.size()).zip(out.chunks_exact_mut(to.size())) {
            let nearest = Scalar::decode(self.from, x).parts().0.round_ties_even() as i64;
            Scalar::Int(nearest.max(low).min(high)).encode(to, y);
        }
    }
}

/// Casts dense elements.
fn convert(from: DType, source: &[u8], to: DType, out: &mut [u8]) {
    let single = f32::from_le_bytes;
    match (from, to) {
        (DType::F16, DType::F32) => {
            map(source, out, |x| f16::from_le_bytes(x).to_f32().to_le_bytes())
        }
        (DType::BF16, DType::F32) => {
            map(source, out, |x| bf16::from_le_bytes(x).to_f32().to_le_bytes())
        }
        (DType::F32, DType::F16) => {
            // Only whole slices are converted with vector instructions.
            let singles: Vec<f32> = source.as_chunks().0.iter().map(|&x| single(x)).collect();
            let halves: Vec<f16> = Vec::from_f32_slice(&singles);
            out.copy_from_slice(bytemuck::cast_slice(&halves));
        }
        (DType::F64, DType::F32) => {
            map(source, out, |x| (f64::from_le_bytes(x) as f32).to_le_bytes())
        }
        (DType::I8 | DType::I4, DType::F32) => {
            map(source, out, |x| f32::from(i8::from_le_bytes(x)).to_le_bytes())
        }
        _ => {
            for (x, y) in source.chunks_exact(from.size()).zip(out.chunks_exact_mut(to.size())) {
                Scalar::decode(from, x).encode(to, y);
            }
        }
    }
}

fn map<const FROM: usize, const TO: usize>(
    source: &[u8],
    out: &mut [u8],
    op: impl Fn([u8; FROM]) -> [u8; TO] + Copy,
) {
    vectorized(
        #[inline(always)]
        |_| {
            // Of its own copy the compiler knows that no store changes it.
            let own = op;
            for (x, y) in source.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
                *y = own(*x);
            }
        },
    );
}
