//! Tensor lists: a buffer and a length, both plain values.

use super::buffer;
use super::walk::{Collection, Kind, Known};
use tfmill_ir::{Builder, Op, OpState, Result, Tensor, Type, Value, bail, ensure};

pub(super) static KIND: Kind =
    Kind { suffix: "tensorlist_decomposed", is_handle: false, lower, prepare: |_, _, _| {} };

fn lower(b: &mut Builder, known: &mut Known, op: Op) -> Result<Option<Vec<Value>>> {
    let operands = b.operands(op).to_vec();
    let on_list = operands.first().is_some_and(|list| known.has(*list));
    let (items, length, is_fixed) = match (b.name(op), &operands[..]) {
        ("tf.EmptyTensorList", &[shape, bound]) => {
            let items = blank(b, op, shape, bound)?;
            (items, 0, false)
        }
        ("tf.TensorListReserve", &[shape, count]) => {
            let items = blank(b, op, shape, count)?;
            (items, buffer::capacity(b, items), true)
        }
        ("tf.TensorListFromTensor", &[tensor, _]) => {
            ensure!(
                b.ty(tensor).is_static() && b.rank(tensor) > Some(0),
                "needs a tensor of a known shape"
            );
            (b.apply("tf.Identity", &[tensor]), buffer::capacity(b, tensor), true)
        }
        (name, _) if on_list || name.starts_with("tf.TensorList") => return access(b, known, op),
        _ => return Ok(None),
    };
    let length = buffer::ints(b, &[length]);
    Ok(Some(vec![known.add(items, Collection { is_fixed, ..Collection::with_length(length) })]))
}

fn blank(b: &mut Builder, op: Op, shape: Value, count: Value) -> Result<Value> {
    let declared = b.result_type(op).and_then(|list| list.params().first().copied());
    let declared = declared.ok_or("must say in its result type what it holds")?;
    let given = b.const_ints(shape).filter(|_| b.rank(shape) == Some(1));
    let item = given.map_or(Some(declared), |sizes| declared.refine(declared.with_shape(&sizes)));
    let ty = buffer::sized(b, count, item)?;
    Ok(buffer::zeros(b, ty))
}

fn access(b: &mut Builder, known: &mut Known, op: Op) -> Result<Option<Vec<Value>>> {
    let (items, list) = known.operand(b, op, 0)?;
    let length = list.length()?;
    let operands = b.operands(op).to_vec();
    Ok(Some(match (b.name(op), &operands[1..]) {
        ("tf.TensorListPushBack", &[item]) => {
            ensure!(!list.is_fixed, "cannot push onto a list that fills its buffer");
            let items = buffer::set(b, items, length, item);
            vec![known.add(items, Collection::with_length(buffer::step(b, length, "tf.AddV2")))]
        }
        ("tf.TensorListPopBack", _) => {
            let items = b.apply("tf.Identity", &[items]);
            let last = buffer::step(b, length, "tf.Sub");
            vec![known.add(items, Collection::with_length(last)), buffer::get(b, items, last)]
        }
        ("tf.TensorListGetItem", &[index, _]) => {
            let index = buffer::reshape(b, index, &[1]);
            vec![buffer::get(b, items, index)]
        }
        ("tf.TensorListSetItem", &[index, item]) => {
            ensure!(
                !b.flag(op, "resize_if_index_out_of_bounds"),
                "may grow its list without bound"
            );
            let index = buffer::reshape(b, index, &[1]);
            vec![known.add(buffer::set(b, items, index, item), list)]
        }
        ("tf.TensorListGather", &[indices, _]) => vec![buffer::gather(b, items, indices)],
        ("tf.TensorListScatterIntoExistingList", &[rows, indices]) => {
            let items = buffer::scatter(b, "tf.TensorScatterUpdate", [items, indices, rows]);
            vec![known.add(items, list)]
        }
        ("tf.TensorListStack", _) => {
            let is_full = list.is_fixed || b.root_type().dim(0) == Some(buffer::capacity(b, items));
            vec![if is_full { known.plain(b, items) } else { buffer::prefix(b, items, length) }]
        }
        ("tf.TensorListLength", _) if list.is_fixed => {
            vec![buffer::int(b, buffer::capacity(b, items))]
        }
        ("tf.TensorListLength", _) => vec![buffer::reshape(b, length, &[])],
        ("tf.TensorListElementShape", _) => {
            let sizes = buffer::item_shape(b, items);
            vec![match b.root_type().element() == Type::I64 {
                true => b.constant_in("tf", Tensor::vector(sizes.to_vec())),
                false => buffer::ints(b, sizes),
            }]
        }
        ("tf.AddN" | "tf.ZerosLike", others) => {
            let ty = b.ty(items);
            ensure!(others.iter().all(|&other| b.ty(other) == ty), "needs lists of one size");
            let state = OpState::of(b.name(op), &operands);
            vec![known.add(b.emit_as(ty, state), list)]
        }
        (name, _) if name.starts_with("tf.TensorList") => bail!("has no decomposition"),
        _ => return Ok(None),
    }))
}
