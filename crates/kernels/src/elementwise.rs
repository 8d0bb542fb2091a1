//! Element-wise functions. Floats are computed in double precision and rounded once.

use std::cmp::Ordering;

use tfmill_tensor::{BinaryOp, DType, Error, Scalar, Tensor, broadcast_shapes, ensure};

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Abs,
    Acos,
    Acosh,
    Asin,
    Asinh,
    Atan,
    Atanh,
    Ceil,
    Conj,
    Cos,
    Cosh,
    Elu,
    Erf,
    Erfc,
    Exp,
    Expm1,
    Floor,
    Imag,
    IsFinite,
    IsInf,
    IsNan,
    Lgamma,
    Log,
    Log1p,
    Neg,
    /// Logical for booleans, bitwise for integers.
    Not,
    Real,
    Reciprocal,
    Relu,
    Relu6,
    /// Halves go to the even neighbour.
    Round,
    Rsqrt,
    Sigmoid,
    Sign,
    Sin,
    Sinh,
    Softplus,
    Sqrt,
    Square,
    Tan,
    Tanh,
}

/// `And`, `Or` and `Xor` are logical for booleans and bitwise for integers. `Div` and `Mod`
/// truncate, as in C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    And,
    Atan2,
    Div,
    DivNoNan,
    FloorDiv,
    FloorMod,
    Max,
    Min,
    Mod,
    Mul,
    MulNoNan,
    Or,
    Pow,
    ShiftLeft,
    ShiftRight,
    SquaredDifference,
    Sub,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

fn undefined(op: &dyn std::fmt::Debug, operand: &Scalar) -> Error {
    Error::new(format!("{op:?} is not defined on {operand:?}"))
}

/// Applies `function` to matching elements of the broadcast operands, and to splats only once.
pub fn map(
    operands: &[&Tensor],
    dtype: DType,
    function: &dyn Fn(&[Scalar]) -> Result<Scalar>,
) -> Result<Tensor> {
    let shape =
        operands.iter().try_fold(Vec::new(), |shape, it| broadcast_shapes(&shape, it.shape()))?;
    if let Some(splats) = operands.iter().map(|it| it.as_splat()).collect::<Option<Vec<_>>>() {
        return Tensor::splat(dtype, &shape, function(&splats)?);
    }
    let operands = operands.iter().map(|it| it.broadcast_to(&shape)).collect::<Result<Vec<_>>>()?;
    let mut streams: Vec<_> = operands.iter().map(Tensor::iter).collect();
    let mut elements = Vec::new();
    Tensor::from_fn(dtype, &shape, &mut |_| {
        elements.clear();
        elements.extend(streams.iter_mut().filter_map(Iterator::next));
        function(&elements)
    })
}

pub fn unary(op: Unary, x: &Tensor) -> Result<Tensor> {
    let dtype = match (op, x.dtype()) {
        (Unary::Square, _) => return x.zip(BinaryOp::Mul, x),
        (Unary::Neg, dtype) if dtype.is_float() => {
            return x.zip(BinaryOp::Mul, &Tensor::splat(dtype, &[], Scalar::Int(-1))?);
        }
        (Unary::IsFinite | Unary::IsInf | Unary::IsNan, _) => DType::Bool,
        (Unary::Abs | Unary::Real | Unary::Imag, DType::C64) => DType::F32,
        (Unary::Abs | Unary::Real | Unary::Imag, DType::C128) => DType::F64,
        (_, dtype) => dtype,
    };
    map(&[x], dtype, &|x| op.apply(&x[0]).ok_or_else(|| undefined(&op, &x[0])))
}

impl Unary {
    fn apply(self, x: &Scalar) -> Option<Scalar> {
        Some(match (self, x) {
            (Self::IsFinite, Scalar::Float(x)) => Scalar::Bool(x.is_finite()),
            (Self::IsInf, Scalar::Float(x)) => Scalar::Bool(x.is_infinite()),
            (Self::IsNan, Scalar::Float(x)) => Scalar::Bool(x.is_nan()),
            (_, &Scalar::Float(x)) => Scalar::Float(self.float(x)?),
            (Self::Not, Scalar::Bool(x)) => Scalar::Bool(!x),
            (Self::Abs, Scalar::Complex(real, imaginary)) => Scalar::Float(real.hypot(*imaginary)),
            (Self::Real, &Scalar::Complex(part, _)) | (Self::Imag, &Scalar::Complex(_, part)) => {
                Scalar::Float(part)
            }
            (Self::Conj, &Scalar::Complex(real, imaginary)) => Scalar::Complex(real, -imaginary),
            (Self::Neg, Scalar::Complex(real, imaginary)) => Scalar::Complex(-real, -imaginary),
            _ => Scalar::Int(self.integer(wide(x)?)? as i64),
        })
    }

    fn integer(self, x: i128) -> Option<i128> {
        Some(match self {
            Self::Abs => x.abs(),
            Self::Neg => -x,
            Self::Not => !x,
            Self::Relu => x.max(0),
            Self::Relu6 => x.clamp(0, 6),
            Self::Round => x,
            Self::Sign => x.signum(),
            _ => return None,
        })
    }

    /// Uses `libm`, so that results do not depend on the platform.
    fn float(self, x: f64) -> Option<f64> {
        Some(match self {
            Self::Abs => x.abs(),
            Self::Acos => libm::acos(x),
            Self::Acosh => libm::acosh(x),
            Self::Asin => libm::asin(x),
            Self::Asinh => libm::asinh(x),
            Self::Atan => libm::atan(x),
            Self::Atanh => libm::atanh(x),
            Self::Ceil => x.ceil(),
            Self::Cos => libm::cos(x),
            Self::Cosh => libm::cosh(x),
            Self::Elu if x < 0.0 => libm::expm1(x),
            Self::Elu => x,
            Self::Erf => libm::erf(x),
            Self::Erfc => libm::erfc(x),
            Self::Exp => libm::exp(x),
            Self::Expm1 => libm::expm1(x),
            Self::Floor => x.floor(),
            Self::Lgamma => libm::lgamma(x),
            Self::Log => libm::log(x),
            Self::Log1p => libm::log1p(x),
            Self::Reciprocal => x.recip(),
            Self::Relu => x.clamp(0.0, f64::INFINITY),
            Self::Relu6 => x.clamp(0.0, 6.0),
            Self::Round => x.round_ties_even(),
            Self::Rsqrt => x.sqrt().recip(),
            Self::Sigmoid => (1.0 + libm::exp(-x)).recip(),
            Self::Sign if x == 0.0 => x,
            Self::Sign => x.signum(),
            Self::Sin => libm::sin(x),
            Self::Sinh => libm::sinh(x),
            Self::Softplus => x.max(0.0) + libm::log1p(libm::exp(-x.abs())),
            Self::Sqrt => x.sqrt(),
            Self::Tan => libm::tan(x),
            Self::Tanh => libm::tanh(x),
            _ => return None,
        })
    }
}

fn wide(x: &Scalar) -> Option<i128> {
    if let Scalar::UInt(x) = *x { Some(x.into()) } else { x.as_i64().map(i128::from) }
}

pub fn binary(op: Binary, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let dtype = a.dtype();
    ensure!(dtype == b.dtype(), "cannot combine {dtype:?} with {:?}", b.dtype());
    match op {
        Binary::Add => a.zip(BinaryOp::Add, b),
        Binary::Sub => a.zip(BinaryOp::Sub, b),
        Binary::Mul => a.zip(BinaryOp::Mul, b),
        Binary::Div => a.zip(BinaryOp::Div, b),
        Binary::Min => a.zip(BinaryOp::Min, b),
        Binary::Max => a.zip(BinaryOp::Max, b),
        Binary::SquaredDifference if !dtype.is_complex() => {
            unary(Unary::Square, &a.zip(BinaryOp::Sub, b)?)
        }
        // The quotient is rounded to the type before the floor is taken.
        Binary::FloorDiv if dtype.is_float() => unary(Unary::Floor, &a.zip(BinaryOp::Div, b)?),
        _ => map(&[a, b], dtype, &|x| {
            op.apply(dtype, &x[0], &x[1]).ok_or_else(|| undefined(&op, &x[1]))
        }),
    }
}

impl Binary {
    fn apply(self, dtype: DType, a: &Scalar, b: &Scalar) -> Option<Scalar> {
        Some(match (a, b) {
            (&Scalar::Float(a), &Scalar::Float(b)) => Scalar::Float(self.float(a, b)?),
            _ => Scalar::Int(self.integer(dtype, wide(a)?, wide(b)?)? as i64),
        })
    }

    fn float(self, a: f64, b: f64) -> Option<f64> {
        Some(match self {
            Self::Atan2 => libm::atan2(a, b),
            Self::DivNoNan | Self::MulNoNan if b == 0.0 => 0.0,
            Self::DivNoNan => a / b,
            Self::MulNoNan => a * b,
            Self::FloorMod if a % b != 0.0 && (a % b < 0.0) != (b < 0.0) => a % b + b,
            Self::FloorMod | Self::Mod => a % b,
            Self::Pow => libm::pow(a, b),
            _ => return None,
        })
    }

    fn integer(self, dtype: DType, a: i128, b: i128) -> Option<i128> {
        let shift = b.clamp(0, dtype.size() as i128 * 8 - 1);
        let floor_mod = || a.checked_rem(b).map(|rest| (rest + b) % b);
        Some(match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::FloorDiv => (a - floor_mod()?) / b,
            Self::FloorMod => floor_mod()?,
            Self::Mod => a.checked_rem(b)?,
            Self::Pow => a.wrapping_pow(b.try_into().ok()?),
            Self::ShiftLeft => a << shift,
            Self::ShiftRight => a >> shift,
            _ => return None,
        })
    }
}

/// The order of two elements of one type. NaNs and unequal complex numbers have none.
pub fn order(a: &Scalar, b: &Scalar) -> Option<Ordering> {
    match (a, b) {
        (Scalar::Float(a), Scalar::Float(b)) => a.partial_cmp(b),
        (Scalar::String(a), Scalar::String(b)) => Some(a.cmp(b)),
        (Scalar::Complex(..), _) => (a == b).then_some(Ordering::Equal),
        _ => Some(wide(a)?.cmp(&wide(b)?)),
    }
}

pub fn compare(comparison: Comparison, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    ensure!(a.dtype() == b.dtype(), "cannot compare {:?} with {:?}", a.dtype(), b.dtype());
    map(&[a, b], DType::Bool, &|x| {
        let order = order(&x[0], &x[1]);
        Ok(Scalar::Bool(match comparison {
            Comparison::Equal => order.is_some_and(Ordering::is_eq),
            Comparison::NotEqual => order.is_none_or(Ordering::is_ne),
            Comparison::Less => order.is_some_and(Ordering::is_lt),
            Comparison::LessEqual => order.is_some_and(Ordering::is_le),
            Comparison::Greater => order.is_some_and(Ordering::is_gt),
            Comparison::GreaterEqual => order.is_some_and(Ordering::is_ge),
        }))
    })
}

/// Picks from `a` where `condition` holds and from `b` elsewhere; all three broadcast.
pub fn select(condition: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    ensure!(a.dtype() == b.dtype(), "cannot select between {:?} and {:?}", a.dtype(), b.dtype());
    if let Some(condition_value) = condition.as_splat() {
        let shape = broadcast_shapes(&broadcast_shapes(a.shape(), b.shape())?, condition.shape())?;
        return if condition_value.is_true() { a } else { b }.broadcast_to(&shape);
    }
    map(&[condition, a, b], a.dtype(), &|x| Ok(x[if x[0].is_true() { 1 } else { 2 }].clone()))
}

pub fn complex(real: &Tensor, imaginary: &Tensor) -> Result<Tensor> {
    let dtype = if real.dtype() == DType::F64 { DType::C128 } else { DType::C64 };
    map(&[real, imaginary], dtype, &|x| Ok(Scalar::Complex(x[0].parts().0, x[1].parts().0)))
}

/// Reads the same bytes as another type. A narrower type adds a last axis, a wider one drops it.
pub fn bitcast(x: &Tensor, dtype: DType) -> Result<Tensor> {
    let plain = |dtype| !matches!(dtype, DType::String | DType::Bool | DType::I4);
    ensure!(plain(x.dtype()) && plain(dtype), "cannot bitcast {:?} to {dtype:?}", x.dtype());
    let mut shape = x.shape().to_vec();
    match x.dtype().size().cmp(&dtype.size()) {
        Ordering::Greater => shape.push(x.dtype().size() / dtype.size()),
        Ordering::Less => shape.truncate(x.rank().saturating_sub(1)),
        Ordering::Equal => {}
    }
    Tensor::from_bytes(dtype, &shape, x.bytes())
}
