//! Arithmetic, comparisons and logic.

use std::f64::consts::{LN_2, LN_10};

use tfmill_ir::{Name, Type};
use tfmill_tf::expr::Expr;

use crate::Result;
use crate::call::Call;
use crate::row::{Row, row};
use crate::words::Words;

/// A function of one operand of any type.
macro_rules! unary {
    ($($name:literal)|+ => $op:literal) => {
        row!($($name)|+ => |call| Ok(call.tensor("x")?.then($op)))
    };
}

/// A function of one float.
macro_rules! real {
    ($($name:literal)|+ => $op:literal) => {
        row!($($name)|+ => |call| Ok(real(&call)?.then($op)))
    };
}

macro_rules! binary {
    ($($name:literal)|+ => $op:literal) => {
        row!($($name)|+ => |call| binary(&call, $op)).takes(PAIR)
    };
}

const PAIR: &str = "x|x1 y|x2|other";

pub const ROWS: &[Row] = &[
    binary!("Add" | "__operators__.add" | "math.add" => "tf.AddV2"),
    binary!("Subtract" | "math.subtract" => "tf.Sub"),
    binary!("Multiply" | "math.multiply" => "tf.Mul"),
    row!("Divide" | "TrueDivide" | "math.truediv" | "math.divide" | "realdiv" => divide)
        .takes(PAIR),
    binary!("DivideNoNan" | "math.divide_no_nan" => "tf.DivNoNan"),
    binary!("FloorDivide" | "math.floordiv" | "compat.v1.floor_div" => "tf.FloorDiv"),
    binary!("Mod" | "math.floormod" => "tf.FloorMod"),
    binary!("Power" | "math.pow" => "tf.Pow"),
    binary!("Maximum" | "math.maximum" => "tf.Maximum"),
    binary!("Minimum" | "math.minimum" => "tf.Minimum"),
    binary!("math.squared_difference" => "tf.SquaredDifference"),
    row!("Arctan2" => |call| binary(&call, "tf.Atan2")).takes(PAIR),
    row!("math.atan2" => |call| call.operands(["y", "x"]).map(|[y, x]| y.apply("tf.Atan2", &[x])))
        .takes("y x"),
    binary!("Equal" | "math.equal" | "__operators__.eq" => "tf.Equal"),
    binary!("NotEqual" | "math.not_equal" | "__operators__.ne" => "tf.NotEqual"),
    binary!("Greater" | "math.greater" => "tf.Greater"),
    binary!("GreaterEqual" | "math.greater_equal" => "tf.GreaterEqual"),
    binary!("Less" | "math.less" => "tf.Less"),
    binary!("LessEqual" | "math.less_equal" => "tf.LessEqual"),
    row!("LogicalAnd" | "math.logical_and" => |call| logical(&call, "tf.LogicalAnd")).takes(PAIR),
    row!("LogicalOr" | "math.logical_or" => |call| logical(&call, "tf.LogicalOr")).takes(PAIR),
    row!("LogicalXor" | "math.logical_xor" => |call| logical(&call, "tf.NotEqual")).takes(PAIR),
    row!("LogicalNot" | "math.logical_not" => |call| Ok(!call.tensor_of("x", Type::BOOL)?)),
    unary!("Abs" | "Absolute" | "math.abs" => "tf.Abs"),
    unary!("Negative" | "math.negative" => "tf.Neg"),
    unary!("Sign" | "math.sign" => "tf.Sign"),
    unary!("Square" | "math.square" => "tf.Square"),
    real!("Arccos" | "math.acos" => "tf.Acos"),
    real!("Arccosh" | "math.acosh" => "tf.Acosh"),
    real!("Arcsin" | "math.asin" => "tf.Asin"),
    real!("Arcsinh" | "math.asinh" => "tf.Asinh"),
    real!("Arctan" | "math.atan" => "tf.Atan"),
    real!("Arctanh" | "math.atanh" => "tf.Atanh"),
    real!("Ceil" | "math.ceil" => "tf.Ceil"),
    real!("Cos" | "math.cos" => "tf.Cos"),
    real!("Cosh" | "math.cosh" => "tf.Cosh"),
    real!("Erf" | "math.erf" => "tf.Erf"),
    real!("Erfc" | "math.erfc" => "tf.Erfc"),
    real!("Exp" | "math.exp" => "tf.Exp"),
    real!("Expm1" | "math.expm1" => "tf.Expm1"),
    real!("Floor" | "math.floor" => "tf.Floor"),
    real!("Isfinite" | "math.is_finite" => "tf.IsFinite"),
    real!("Isinf" | "math.is_inf" => "tf.IsInf"),
    real!("Isnan" | "math.is_nan" => "tf.IsNan"),
    real!("Log" | "math.log" => "tf.Log"),
    real!("Log1p" | "math.log1p" => "tf.Log1p"),
    real!("Reciprocal" | "math.reciprocal" => "tf.Reciprocal"),
    real!("Rsqrt" | "math.rsqrt" => "tf.Rsqrt"),
    real!("Sin" | "math.sin" => "tf.Sin"),
    real!("Sinh" | "math.sinh" => "tf.Sinh"),
    real!("Sqrt" | "math.sqrt" => "tf.Sqrt"),
    real!("Tan" | "math.tan" => "tf.Tan"),
    real!("Tanh" | "math.tanh" => "tf.Tanh"),
    row!("Exp2" => |call| Ok((real(&call)? * LN_2).exp())),
    row!("Log2" => |call| Ok(real(&call)?.log() / LN_2)),
    row!("Log10" => |call| Ok(real(&call)?.log() / LN_10)),
    row!("Round" | "math.round" => round),
    row!("Clip" | "clip_by_value" => clip).takes("x x_min|clip_value_min x_max|clip_value_max"),
    row!("Where" | "where" => choose).takes("condition x1|x x2|y"),
    row!("math.add_n" => sum_of_all),
    row!("Cast" | "cast" => cast).takes("x dtype"),
    row!("Array" | "ConvertToTensor" | "convert_to_tensor" => cast)
        .ignores("sparse ragged dtype_hint"),
    row!("Copy" | "StopGradient" | "identity" | "stop_gradient" => |call| call.tensor("x"))
        .takes("x|variable"),
    row!("ZerosLike" | "zeros_like" | "compat.v1.zeros_like" => |call| filled_like(&call, 0.0))
        .ignores("optimize"),
    row!("OnesLike" | "ones_like" | "compat.v1.ones_like" => |call| filled_like(&call, 1.0))
        .ignores("optimize"),
    row!("FullLike" => |call| filled_like(&call, call.number("fill_value", 0.0)?))
        .takes("x fill_value"),
];

/// The first operand as a float.
pub fn real<'g>(call: &Call<'g>) -> Result<Expr<'g>> {
    let x = call.tensor("x")?;
    Ok(if x.ty().is_float() { x } else { x.cast(Type::F32) })
}

fn binary<'g>(call: &Call<'g>, op: Name) -> Result<Expr<'g>> {
    let [x, y] = call.operands(["x", "y"])?;
    Ok(match op {
        "tf.Mul" if x.element() == Type::BOOL => x & y,
        "tf.AddV2" if x.element() == Type::BOOL => x | y,
        _ => x.apply(op, &[y]),
    })
}

fn logical<'g>(call: &Call<'g>, op: Name) -> Result<Expr<'g>> {
    Ok(call.tensor_of("x", Type::BOOL)?.apply(op, &[call.tensor_of("y", Type::BOOL)?]))
}

/// Integers are divided as floats, which in TensorFlow are wide enough to hold them.
fn divide(call: Call) -> Result<Expr> {
    let [x, y] = call.operands(["x", "y"])?;
    let element = match x.element() {
        element if element.is_float() => element,
        element if call.is_keras_2() && [Type::I32, Type::I64].contains(&element) => Type::F64,
        _ => Type::F32,
    };
    Ok(x.cast(element).apply("tf.RealDiv", &[y.cast(element)]))
}

fn round(call: Call) -> Result<Expr> {
    let x = call.tensor("x")?;
    Ok(match call.int("decimals", 0)? {
        0.. if !x.ty().is_float() => x,
        0 => x.then("tf.Round"),
        digits @ 1.. => {
            (x * 10f64.powi(digits as i32)).then("tf.Round") / 10f64.powi(digits as i32)
        }
        _ => return Err(call.unfit("decimals")),
    })
}

fn clip(call: Call) -> Result<Expr> {
    let [x, low, high] = call.operands(["x", "x_min", "x_max"])?;
    Ok(x.min(high).max(low))
}

fn choose(call: Call) -> Result<Expr> {
    let [then, otherwise] = call.operands(["x1", "x2"])?;
    Ok(call.tensor_of("condition", Type::BOOL)?.select(then, otherwise))
}

fn sum_of_all(call: Call) -> Result<Expr> {
    call.operand_list("x")?.into_iter().reduce(|a, b| a + b).ok_or_else(|| call.unfit("x"))
}

fn cast(call: Call) -> Result<Expr> {
    call.dtype("dtype")?.map_or_else(|| call.tensor("x"), |element| call.tensor_of("x", element))
}

fn filled_like<'g>(call: &Call<'g>, value: f64) -> Result<Expr<'g>> {
    let x = call.tensor("x")?;
    let ty = x.ty().with_element(call.dtype("dtype")?.unwrap_or(x.element()));
    Ok(x.measure(Type::I32).op("tf.Fill", &[call.graph.scalar(ty.element(), value)]).emit_as(ty))
}
