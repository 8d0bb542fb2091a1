//! Functions that take parts of a tensor.

use tfmill_ir::Type;
use tfmill_keras_files::Value;
use tfmill_tf::expr::{Expr, Size};

use super::shaping::indices;
use crate::call::{Call, Item};
use crate::row::{Row, row};
use crate::words::{extent, fixed, rank};
use crate::{Result, constants};

pub const ROWS: &[Row] = &[
    row!("GetItem" | "__operators__.getitem" => get_item).takes("x key|slice_spec"),
    row!("Slice" | "slice" => slice).takes("x start_indices|begin shape|size"),
    row!("Take" => take).takes("x indices"),
    row!("gather" | "compat.v1.gather" => gather).ignores("validate_indices"),
    row!("gather_nd" | "compat.v1.gather_nd" => gather_by_coordinates),
    row!("Split" | "split" => split)
        .takes("x indices_or_sections|num_or_size_splits")
        .ignores("num"),
    row!("Unstack" | "unstack" => unstack).ignores("num"),
    row!("Tril" => |call| triangle(&call, |distance, k| distance.less_equal(k))),
    row!("Triu" => |call| triangle(&call, |distance, k| distance.greater_equal(k))),
];

/// Each is a result of its own.
const MOST_PARTS: i64 = 1 << 16;

fn get_item(call: Call) -> Result<Expr> {
    match call.option("key") {
        Value::List(items) => subscript(call.tensor("x")?, items),
        item => subscript(call.tensor("x")?, std::slice::from_ref(item)),
    }
}

/// `x[items]`, with Python's basic indexing.
pub fn subscript<'g>(x: Expr<'g>, items: &[Item<'g>]) -> Result<Expr<'g>> {
    const MASKS: [&str; 5] =
        ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];
    let unfit = "tfmill takes only slices and single integers as its indices";
    let bound = |item: &Item<'g>, default| match (item, item.int()) {
        (Value::None, _) => Ok(Size::Known(default)),
        (_, Some(index)) => Ok(Size::Known(index.clamp(i32::MIN.into(), i64::from(i32::MAX) - 1))),
        (Value::Tensor(it), _) if it.value.rank() == Some(0) && it.value.ty().is_int() => {
            Ok(Size::Computed(it.value.to_index()))
        }
        _ => Err(unfit),
    };
    if items.len() > 32 {
        return Err(unfit.into());
    }
    let (mut bounds, mut masks) = ([const { Vec::new() }; 3], [0i64; 5]);
    for (at, item) in items.iter().enumerate() {
        let whole = [0, 0, 1].map(Size::Known);
        let (entries, flags) = match item {
            Value::Slice(parts) => {
                let entries = [bound(&parts[0], 0)?, bound(&parts[1], 0)?, bound(&parts[2], 1)?];
                (entries, [parts[0].is_none(), parts[1].is_none(), false, false, false])
            }
            Value::Ellipsis => (whole, [false, false, true, false, false]),
            Value::None => (whole, [false, false, false, true, false]),
            index => {
                let index = bound(index, 0)?;
                (
                    [index, crate::words::scaled(index, 1, 1), whole[2]],
                    [false, false, false, false, true],
                )
            }
        };
        bounds.iter_mut().zip(entries).for_each(|(all, entry)| all.push(entry));
        masks.iter_mut().zip(flags).for_each(|(mask, flag)| *mask |= i64::from(flag) << at);
    }
    let draft = x.op("tf.StridedSlice", &bounds.map(|entries| x.graph.sizes(&entries)));
    Ok(MASKS
        .into_iter()
        .zip(masks)
        .fold(draft, |draft, (name, mask)| draft.attr(name, mask))
        .emit())
}

fn slice(call: Call) -> Result<Expr> {
    let bounds = [indices(&call, "start_indices")?, indices(&call, "shape")?];
    Ok(call.tensor("x")?.apply("tf.Slice", &bounds))
}

/// A negative index counts from the end.
fn take(call: Call) -> Result<Expr> {
    let x = call.tensor("x")?;
    let x = if call.option("axis").is_none() { x.reshape(&[-1]) } else { x };
    let (axis, indices) = (call.axis("axis", x, 0)?, call.tensor_of("indices", Type::I32)?);
    let wrapped = indices.less(0.0).select(indices + call.graph.size(x.size(axis)), indices);
    Ok(x.gather(wrapped, axis))
}

fn gather(call: Call) -> Result<Expr> {
    let (x, batches) = (call.tensor("x")?, call.int("batch_dims", 0)?);
    let rest = [call.tensor("indices")?, call.graph.int(call.axis("axis", x, batches)?)];
    Ok(x.op("tf.GatherV2", &rest).attr("batch_dims", batches).emit())
}

fn gather_by_coordinates(call: Call) -> Result<Expr> {
    if call.int("batch_dims", 0)? != 0 {
        return Err(call.unfit("batch_dims"));
    }
    Ok(call.tensor("x")?.apply("tf.GatherNd", &[call.tensor("indices")?]))
}

/// A list gives TensorFlow the sizes of the parts, and Keras 3 the places between them.
fn split(call: Call) -> Result<Vec<Expr>> {
    const KEY: &str = "indices_or_sections";
    let x = call.tensor("x")?;
    let (axis, numbers) = (call.axis("axis", x, 0)?, call.ints(KEY)?);
    match numbers[..] {
        [count @ 1..=MOST_PARTS] if call.option(KEY).list().is_none() => {
            Ok(x.split(axis, count as usize))
        }
        _ if call.option(KEY).list().is_none() => Err(call.unfit(KEY)),
        _ => {
            let sizes =
                if call.is_keras_2() { numbers } else { between(&numbers, extent(x, axis)) };
            let rest = [call.graph.ints(&sizes), call.graph.int(axis)];
            Ok(x.op("tf.SplitV", &rest).emit_all(&vec![Type::unranked(x.element()); sizes.len()]))
        }
    }
}

/// The sizes of the parts between these places. The last takes what is left.
fn between(places: &[i64], length: i64) -> Vec<i64> {
    let from_front = |&place: &i64| match length {
        0.. if place < 0 => (place + length).max(0),
        0.. => place.min(length),
        _ => place,
    };
    let places: Vec<_> = [0].into_iter().chain(places.iter().map(from_front)).collect();
    places.array_windows().map(|[start, end]| end - start).chain([-1]).collect()
}

fn unstack(call: Call) -> Result<Vec<Expr>> {
    let x = call.tensor("x")?;
    let axis = call.axis("axis", x, 0)?;
    match fixed(x, axis)? {
        count @ 1..=MOST_PARTS => Ok(x.unpack(axis, count as usize)),
        count => Err(format!("it would have {count} results")),
    }
}

/// Keeps the elements whose column lies at a distance from their row that `is_kept`.
fn triangle<'g>(call: &Call<'g>, is_kept: fn(Expr<'g>, f64) -> Expr<'g>) -> Result<Expr<'g>> {
    let x = constants::tensor(call.graph, call.option("x"), None)
        .filter(|&x| rank(x).is_ok_and(|it| it > 1));
    let x = x.ok_or_else(|| call.unfit("x"))?;
    let distances = call.graph.iota(x.size(-1)) - call.graph.iota(x.size(-2)).expand_dims(1);
    Ok(is_kept(distances, call.int("k", 0)? as f64).select(x, x.scalar(0.0)))
}
