//! Functions along axes.

use tfmill_ir::{Name, Type};
use tfmill_keras_files::Value;
use tfmill_tf::expr::Expr;

use super::elementwise::real;
use crate::Result;
use crate::call::Call;
use crate::row::{Row, row};
use crate::words::{Words, all_axes, along, rank};

pub const ROWS: &[Row] = &[
    row!("Sum" | "math.reduce_sum" => |call| reduce(&call, counted(&call)?, "tf.Sum")),
    row!("Prod" | "math.reduce_prod" => |call| reduce(&call, counted(&call)?, "tf.Prod")),
    row!("Mean" | "Average" => |call| reduce(&call, real(&call)?, "tf.Mean")).takes("x weights"),
    row!("math.reduce_mean" => |call| reduce(&call, call.tensor("x")?, "tf.Mean")),
    row!("Max" | "Amax" | "math.reduce_max" => |call| reduce(&call, call.tensor("x")?, "tf.Max")),
    row!("Min" | "Amin" | "math.reduce_min" => |call| reduce(&call, call.tensor("x")?, "tf.Min")),
    row!("All" | "math.reduce_all" => |call| reduce(&call, call.tensor_of("x", Type::BOOL)?, "tf.All")),
    row!("Any" | "math.reduce_any" => |call| reduce(&call, call.tensor_of("x", Type::BOOL)?, "tf.Any")),
    row!("Var" | "math.reduce_variance" => |call| variance(&call)),
    row!("Std" | "math.reduce_std" => |call| Ok(variance(&call)?.sqrt())),
    row!("Moments" | "nn.moments" => moments).ignores("synchronized"),
    row!("Logsumexp" | "math.reduce_logsumexp" => log_of_sum_of_powers),
    row!("Norm" | "norm" | "compat.v1.norm" => norm),
    row!("Argmax" | "math.argmax" => |call| position(&call, "tf.ArgMax")),
    row!("Argmin" | "math.argmin" => |call| position(&call, "tf.ArgMin")),
    row!("Cumsum" | "math.cumsum" => |call| running(&call, "tf.Cumsum")),
    row!("Cumprod" | "math.cumprod" => |call| running(&call, "tf.Cumprod")),
    row!("TopK" | "math.top_k" => |call| Ok(top(call.tensor("x")?, call.graph.int(call.int("k", 1)?))))
        .ignores("sorted is_stable index_type"),
    row!("Sort" | "sort" => sort),
];

/// Keras 3 adds and multiplies narrow integers and booleans in 32 bits.
fn counted<'g>(call: &Call<'g>) -> Result<Expr<'g>> {
    let x = call.tensor("x")?;
    let is_narrow = !x.ty().is_float() && x.element().dtype().is_some_and(|it| it.size() < 4);
    let own = if is_narrow && !call.is_keras_2() { Type::I32 } else { x.element() };
    Ok(x.cast(call.dtype("dtype")?.unwrap_or(own)))
}

fn reduce<'g>(call: &Call<'g>, x: Expr<'g>, op: Name) -> Result<Expr<'g>> {
    Ok(x.over(op, &call.axes("axis", x, &all_axes(x)?)?, call.flag("keepdims", false)?))
}

fn variance<'g>(call: &Call<'g>) -> Result<Expr<'g>> {
    let x = real(call)?;
    let mean = x.over("tf.Mean", &call.axes("axis", x, &all_axes(x)?)?, true);
    reduce(call, x.apply("tf.SquaredDifference", &[mean]), "tf.Mean")
}

fn moments(call: Call) -> Result<Vec<Expr>> {
    let x = real(&call)?;
    let (axes, keeps) = (call.axes("axes", x, &all_axes(x)?)?, call.flag("keepdims", false)?);
    let (mean, variance) = x.moments(&axes);
    Ok([mean, variance].map(|it| if keeps { it } else { it.without_axes(&axes) }).into())
}

fn log_of_sum_of_powers(call: Call) -> Result<Expr> {
    let x = real(&call)?;
    let axes = call.axes("axis", x, &all_axes(x)?)?;
    // A finite shift, so that infinities give infinities.
    let shift = x.over("tf.Max", &axes, true).clamped(f32::MIN.into(), f32::MAX.into());
    let y = (x - shift).exp().over("tf.Sum", &axes, true).log() + shift;
    Ok(if call.flag("keepdims", false)? { y } else { y.without_axes(&axes) })
}

/// The norms of vectors, and Frobenius'.
fn norm(call: Call) -> Result<Expr> {
    let x = real(&call)?;
    let is_vector =
        call.maybe_ints("axis")?.map_or(call.is_keras_2() || rank(x)? == 1, |it| it.len() == 1);
    match (call.option("ord"), call.option("ord").float()) {
        (Value::None, _) => Ok(reduce(&call, x * x, "tf.Sum")?.sqrt()),
        (Value::Text(name), _) if name == "euclidean" || name == "fro" => {
            Ok(reduce(&call, x * x, "tf.Sum")?.sqrt())
        }
        (_, Some(2.0)) if is_vector => Ok(reduce(&call, x * x, "tf.Sum")?.sqrt()),
        (_, Some(1.0)) if is_vector => reduce(&call, x.abs(), "tf.Sum"),
        (_, Some(f64::INFINITY)) if is_vector => reduce(&call, x.abs(), "tf.Max"),
        _ => Err(call.unfit("ord")),
    }
}

/// The operand and one of its axes. Without an axis Keras 3 flattens, and TensorFlow takes the first.
fn with_axis<'g>(call: &Call<'g>, x: Expr<'g>) -> Result<(Expr<'g>, i64)> {
    let x = if call.option("axis").is_none() && !call.is_keras_2() { x.reshape(&[-1]) } else { x };
    Ok((x, call.axis("axis", x, 0)?))
}

fn position<'g>(call: &Call<'g>, op: Name) -> Result<Expr<'g>> {
    let whole = call.tensor("x")?;
    let (x, axis) = with_axis(call, whole)?;
    let element =
        call.dtype("output_type")?.unwrap_or(if call.is_keras_2() { Type::I64 } else { Type::I32 });
    let found = x.op(op, &[call.graph.int(axis)]).emit_to(element);
    Ok(if call.flag("keepdims", false)? {
        found.expand_dims(axis).widened(rank(whole)?)
    } else {
        found
    })
}

fn running<'g>(call: &Call<'g>, op: Name) -> Result<Expr<'g>> {
    let (x, axis) = with_axis(call, counted(call)?)?;
    Ok((x.op(op, &[call.graph.int(axis)]))
        .attr("exclusive", call.flag("exclusive", false)?)
        .attr("reverse", call.flag("reverse", false)?)
        .emit())
}

/// The largest values along the last axis, and their indices.
fn top<'g>(x: Expr<'g>, count: Expr<'g>) -> Vec<Expr<'g>> {
    x.op("tf.TopKV2", &[count]).emit_all(&[x.element(), Type::I32].map(Type::unranked))
}

fn sort(call: Call) -> Result<Expr> {
    if !call.is_keras_2() && call.option("axis").is_none() {
        return Err(call.unfit("axis"));
    }
    let (x, is_descending) = (call.tensor("x")?, call.text("direction", "")? == "DESCENDING");
    along(x, call.axis("axis", x, -1)?, |x| {
        let sorted = top(x, x.graph.size(x.size(-1)))[0];
        if is_descending { sorted } else { sorted.flipped(&[-1]) }
    })
}
