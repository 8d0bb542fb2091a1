//! One element, widened, and its encoding in each element type.

use bytemuck::pod_read_unaligned as read;
use bytes::Bytes;
use half::{bf16, f16};

use crate::DType;

/// An element of any type. Unsigned types read as `UInt`, signed ones as `Int`.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Bool(bool),
    Int(i64),
    UInt(u64),
    Float(f64),
    Complex(f64, f64),
    String(Bytes),
}

impl Scalar {
    /// The value of a boolean, or of an integer that fits.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            Self::UInt(value) => value.try_into().ok(),
            _ => None,
        }
    }

    /// The value of any real number, rounded if it is a large integer.
    pub fn as_f64(&self) -> Option<f64> {
        (!matches!(self, Self::Complex(..) | Self::String(_))).then(|| self.real())
    }

    /// Whether this is a number other than zero, or a string that is not empty.
    pub fn is_true(&self) -> bool {
        match self {
            Self::String(text) => !text.is_empty(),
            _ => self.parts() != (0.0, 0.0),
        }
    }

    /// Whether this is exactly the real number `value`. The two zeros are equal.
    pub fn is(&self, value: f64) -> bool {
        !matches!(self, Self::String(_)) && self.parts() == (value, 0.0)
    }

    /// The real and imaginary parts of a number.
    pub fn parts(&self) -> (f64, f64) {
        match *self {
            Self::Complex(real, imaginary) => (real, imaginary),
            _ => (self.real(), 0.0),
        }
    }

    /// The number as `dtype` holds it: floats round to nearest even and integers wrap around.
    pub fn cast(&self, dtype: DType) -> Self {
        if dtype == DType::String {
            return self.clone();
        }
        let bytes = &mut [0; 16][..dtype.size()];
        self.encode(dtype, bytes);
        Self::decode(dtype, bytes)
    }

    fn real(&self) -> f64 {
        match *self {
            Self::Bool(value) => u8::from(value).into(),
            Self::Int(value) => value as f64,
            Self::UInt(value) => value as f64,
            Self::Float(value) | Self::Complex(value, _) => value,
            Self::String(_) => 0.0,
        }
    }

    /// The low 64 bits of the integer part.
    pub(crate) fn low_bits(&self) -> u64 {
        match *self {
            Self::Int(value) => value as u64,
            Self::UInt(value) => value,
            _ => self.real() as i128 as u64,
        }
    }

    fn single(&self) -> f32 {
        match *self {
            Self::Int(value) => value as f32,
            Self::UInt(value) => value as f32,
            _ => narrow(self.real()),
        }
    }

    /// Writes a number into `out`, which holds exactly one element.
    pub(crate) fn encode(&self, dtype: DType, out: &mut [u8]) {
        let mut put = |bytes: &[u8]| out.copy_from_slice(bytes);
        let (real, imaginary) = self.parts();
        match dtype {
            DType::Bool => put(&[self.is_true().into()]),
            DType::I4 => put(&[((self.low_bits() as i8) << 4 >> 4) as u8]),
            DType::F16 => put(&f16::from_f32(round_to_odd(real)).to_le_bytes()),
            DType::BF16 => put(&bf16::from_f32(round_to_odd(real)).to_le_bytes()),
            DType::F32 => put(&self.single().to_le_bytes()),
            DType::F64 => put(&real.to_le_bytes()),
            DType::C64 => put(bytemuck::bytes_of(&[self.single(), imaginary as f32])),
            DType::C128 => put(bytemuck::bytes_of(&[real, imaginary])),
            // C leaves a number out of range undefined. Narrower types wrap in every kernel.
            DType::I32 if matches!(self, Self::Float(_)) => put(&(real as i32).to_le_bytes()),
            DType::I64 if matches!(self, Self::Float(_)) => put(&(real as i64).to_le_bytes()),
            _ => put(&self.low_bits().to_le_bytes()[..dtype.size()]),
        }
    }

    /// Reads the one element in `bytes`. A string reads as its index.
    pub(crate) fn decode(dtype: DType, bytes: &[u8]) -> Self {
        match dtype {
            DType::Bool => Self::Bool(bytes[0] != 0),
            DType::I4 | DType::I8 => Self::Int(read::<i8>(bytes).into()),
            DType::I16 => Self::Int(read::<i16>(bytes).into()),
            DType::I32 => Self::Int(read::<i32>(bytes).into()),
            DType::I64 => Self::Int(read(bytes)),
            DType::U8 => Self::UInt(bytes[0].into()),
            DType::U16 => Self::UInt(read::<u16>(bytes).into()),
            DType::U32 => Self::UInt(read::<u32>(bytes).into()),
            DType::U64 | DType::String => Self::UInt(read(bytes)),
            DType::F16 => Self::Float(read::<f16>(bytes).into()),
            DType::BF16 => Self::Float(read::<bf16>(bytes).into()),
            DType::F32 => Self::Float(widen(read(bytes))),
            DType::F64 => Self::Float(read(bytes)),
            DType::C64 => {
                let [real, imaginary] = read::<[f32; 2]>(bytes);
                Self::Complex(real.into(), imaginary.into())
            }
            DType::C128 => {
                let [real, imaginary] = read::<[f64; 2]>(bytes);
                Self::Complex(real, imaginary)
            }
        }
    }
}

/// The bits that the fraction of an `f64` has more than that of an `f32`.
const EXTRA_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
const FRACTION: u32 = (1 << (f32::MANTISSA_DIGITS - 1)) - 1;

/// As `f64::from`, which would set the quiet bit of a NaN. This keeps every bit.
pub fn widen(value: f32) -> f64 {
    if !value.is_nan() {
        return value.into();
    }
    let (sign, fraction) =
        (u64::from(value.to_bits() >> 31), u64::from(value.to_bits() & FRACTION));
    f64::from_bits(sign << 63 | f64::INFINITY.to_bits() | fraction << EXTRA_BITS)
}

/// As `as f32`, and the inverse of [`widen`].
pub fn narrow(value: f64) -> f32 {
    let (sign, fraction) =
        ((value.to_bits() >> 63) as u32, (value.to_bits() >> EXTRA_BITS) as u32 & FRACTION);
    match value.is_nan() && fraction != 0 {
        true => f32::from_bits(sign << 31 | f32::INFINITY.to_bits() | fraction),
        false => value as f32,
    }
}

/// Narrows so that a second rounding, to 16 bits, gives what a single one would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if !nearest.is_finite() || f64::from(nearest) == value || nearest.to_bits() & 1 == 1 {
        nearest
    } else if f64::from(nearest) < value {
        nearest.next_up()
    } else {
        nearest.next_down()
    }
}
