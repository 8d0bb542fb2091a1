//! Functions that rearrange, join and pad.

use tfmill_ir::Type;
use tfmill_keras_files::Value;
use tfmill_tf::expr::{Expr, Size};

use crate::Result;
use crate::call::Call;
use crate::row::{Row, row};
use crate::words::{self, Words, all_axes, move_axis, rank, repeat, sizes};

pub const ROWS: &[Row] = &[
    row!("shape" | "compat.v1.shape" =>
        |call| Ok(call.tensor("x")?.measure(call.dtype("out_type")?.unwrap_or(Type::I32)))),
    row!("Reshape" => |call| shaped(&call, "tf.Reshape", "newshape")),
    row!("reshape" => |call| shaped(&call, "tf.Reshape", "shape")),
    row!("BroadcastTo" | "broadcast_to" => |call| shaped(&call, "tf.BroadcastTo", "shape")),
    row!("ensure_shape" => |call| call.tensor("x")).ignores("shape"),
    row!("Ravel" => |call| Ok(call.tensor("x")?.reshape(&[-1]))),
    row!("ExpandDims" | "expand_dims" | "compat.v1.expand_dims" => expand),
    row!("Squeeze" | "squeeze" | "compat.v1.squeeze" => squeeze),
    row!("Transpose" | "transpose" | "compat.v1.transpose" => transpose)
        .takes("x axes|perm")
        .ignores("conjugate"),
    row!("Swapaxes" => swap),
    row!("Moveaxis" =>
        |call| move_axis(call.tensor("x")?, call.int("source", 0)?, call.int("destination", 0)?)),
    row!("Flip" | "reverse" => flip),
    row!("Roll" | "roll" => roll),
    row!("Concatenate" | "concat" => concatenate).takes("x|xs"),
    row!("Append" => append).takes("x1 x2"),
    row!("Stack" | "stack" => |call| Ok(call.graph.pack(&call.operand_list("x")?, call.int("axis", 0)?))),
    row!("Tile" | "tile" => tile).takes("x repeats|multiples"),
    row!("Repeat" | "repeat" => repeat_each),
    row!("Pad" | "pad" | "compat.v1.pad" => pad).takes("x constant_values pad_width|paddings"),
    row!("fill" => |call| Ok(indices(&call, "x")?.apply("tf.Fill", &[call.tensor("value")?]))),
    row!("zeros" => |call| filled(&call, 0.0)),
    row!("ones" => |call| filled(&call, 1.0)),
    row!("range" => range),
];

/// Sizes or positions as a vector, of which some may be computed.
pub fn indices<'g>(call: &Call<'g>, key: &str) -> Result<Expr<'g>> {
    Ok(call.tensor_of(key, Type::I32)?.widened(1))
}

fn shaped<'g>(call: &Call<'g>, op: &'static str, key: &str) -> Result<Expr<'g>> {
    // Keras 3 called it so at first.
    let key = if call.option(key).is_none() { "new_shape" } else { key };
    Ok(call.tensor("x")?.apply(op, &[indices(call, key)?]))
}

fn expand(call: Call) -> Result<Expr> {
    let (x, given) = (call.tensor("x")?, call.ints("axis")?);
    let rank = rank(x)? + given.len();
    let mut axes = given.iter().map(|&it| words::axis(it, rank)).collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    Ok(axes.into_iter().fold(x, Expr::expand_dims))
}

fn squeeze(call: Call) -> Result<Expr> {
    let x = call.tensor("x")?;
    if call.option("axis").is_none() && !x.ty().is_static() {
        return Err("which axes it drops depends on open sizes: pin them with --input-shape".into());
    }
    Ok(x.without_axes(&call.axes("axis", x, &[])?))
}

fn transpose(call: Call) -> Result<Expr> {
    let x = call.tensor("x")?;
    let order = call.maybe_ints("axes")?.unwrap_or(all_axes(x)?.into_iter().rev().collect());
    let order = order.into_iter().map(|axis| words::axis(axis, rank(x)?));
    Ok(x.transpose(&order.collect::<Result<Vec<_>>>()?))
}

fn swap(call: Call) -> Result<Expr> {
    let x = call.tensor("x")?;
    let mut order = all_axes(x)?;
    order.swap(call.axis("axis1", x, 0)? as usize, call.axis("axis2", x, 0)? as usize);
    Ok(x.transpose(&order))
}

fn flip(call: Call) -> Result<Expr> {
    let x = call.tensor("x")?;
    Ok(x.flipped(&call.axes("axis", x, &all_axes(x)?)?))
}

fn roll(call: Call) -> Result<Expr> {
    Ok(call.tensor("x")?.apply("tf.Roll", &[indices(&call, "shift")?, indices(&call, "axis")?]))
}

fn concatenate(call: Call) -> Result<Expr> {
    join(&call, &call.operand_list("x")?)
}

fn append(call: Call) -> Result<Expr> {
    join(&call, &call.operands(["x1", "x2"])?)
}

fn join<'g>(call: &Call<'g>, parts: &[Expr<'g>]) -> Result<Expr<'g>> {
    match (parts, call.maybe_ints("axis")?.as_deref()) {
        ([only], Some(_)) => Ok(*only),
        (_, Some(&[axis])) => Ok(call.graph.concat(parts, call.graph.int(axis))),
        _ => Err(call.unfit("axis")),
    }
}

/// As in NumPy, the shorter of the shape and the repeats gains ones in front.
fn tile(call: Call) -> Result<Expr> {
    let (x, repeats) = (call.tensor("x")?, indices(&call, "repeats")?);
    let (rank, count) = (rank(x)? as i64, words::fixed(repeats, 0)?);
    let x = (rank..count.min(32)).fold(x, |x, _| x.expand_dims(0));
    let repeats = match call.option("repeats").tensors()[..] {
        [] => call
            .graph
            .ints(&[vec![1; (rank - count).max(0) as usize], call.ints("repeats")?].concat()),
        _ => repeats,
    };
    Ok(x.apply("tf.Tile", &[repeats]))
}

fn repeat_each(call: Call) -> Result<Expr> {
    let x = call.tensor("x")?;
    let x = if call.option("axis").is_none() { x.reshape(&[-1]) } else { x };
    let axis = call.axis("axis", x, 0)?;
    if call.option("repeats").tensors().is_empty() {
        return repeat(x, &[(axis, call.per_axis("repeats", 1, &[])?[0])]);
    }
    let (mut shape, at) = (sizes(x)?, axis as usize);
    let times = Size::Computed(call.tensor_of("repeats", Type::I32)?.reshape(&[]));
    let mut multiples = vec![Size::Known(1); shape.len() + 1];
    multiples[at + 1] = times;
    shape[at] = call.graph.product(&[shape[at], times]);
    Ok(x.expand_dims(axis + 1).apply("tf.Tile", &[call.graph.sizes(&multiples)]).reshape_to(&shape))
}

fn pad(call: Call) -> Result<Expr> {
    let (x, numbers) = (call.tensor("x")?, call.ints("pad_width")?);
    let margins = match numbers[..] {
        [all] => vec![(all, all); rank(x)?],
        [before, after] => vec![(before, after); rank(x)?],
        _ => numbers.as_chunks().0.iter().map(|&[before, after]| (before, after)).collect(),
    };
    let value = call.maybe("constant_values", Value::float)?.unwrap_or(0.0);
    match &*call.text("mode", "constant")?.to_ascii_uppercase() {
        "CONSTANT" => Ok(x.pad(&margins, value)),
        mode @ ("REFLECT" | "SYMMETRIC") => Ok(x.mirrored(&margins, mode)),
        _ => Err(call.unfit("mode")),
    }
}

fn filled<'g>(call: &Call<'g>, value: f64) -> Result<Expr<'g>> {
    let element = call.dtype("dtype")?.unwrap_or(Type::F32);
    Ok(indices(call, "x")?.apply("tf.Fill", &[call.graph.scalar(element, value)]))
}

fn range(call: Call) -> Result<Expr> {
    let given = ["x", "limit", "delta"].map(|key| !call.option(key).is_none());
    let [start, limit, delta] = match given {
        [_, false, false] => {
            call.operands(["x"]).map(|[end]| [end.scalar(0.0), end, end.scalar(1.0)])?
        }
        [_, false, true] => {
            call.operands(["x", "delta"]).map(|[end, by]| [end.scalar(0.0), end, by])?
        }
        [_, true, false] => {
            call.operands(["x", "limit"]).map(|[from, end]| [from, end, end.scalar(1.0)])?
        }
        [_, true, true] => call.operands(["x", "limit", "delta"])?,
    };
    let element = call.dtype("dtype")?.unwrap_or(start.element());
    Ok(start.cast(element).apply("tf.Range", &[limit.cast(element), delta.cast(element)]))
}
