//! Tensor arrays: a variable for the buffer, and one for each gradient that is asked for.

use super::buffer::{self, accumulate, load, store};
use super::walk::{Collection, Kind, Known, accesses};
use crate::calls::CallSite;
use tfmill_ir::{Attr, Builder, DType, Ir, Op, Result, Scalar, Tensor, Type, Value, ensure};

pub(super) static KIND: Kind =
    Kind { suffix: "tensorarray_decomposed", is_handle: true, lower, prepare };

/// Up to here, a scatter is one slice update for each index.
const MOST_UNROLLED: i64 = 16;

fn lower(b: &mut Builder, known: &mut Known, op: Op) -> Result<Option<Vec<Value>>> {
    let name = b.name(op);
    if !(name.starts_with("tf.TensorArray") && name.ends_with("V3")) {
        return Ok(None);
    }
    let operands = b.operands(op).to_vec();
    if let ("tf.TensorArrayV3", &[size]) = (name, &operands[..]) {
        return create(b, known, op, size).map(Some);
    }
    let (array, state) = known.operand(b, op, 0)?;
    Ok(Some(match (name, &operands[1..]) {
        ("tf.TensorArrayReadV3", &[index, _]) => {
            let (items, index) = (load(b, array), buffer::reshape(b, index, &[1]));
            vec![buffer::get(b, items, index)]
        }
        ("tf.TensorArrayWriteV3", &[index, item, flow]) => {
            let (items, index) = (load(b, array), buffer::reshape(b, index, &[1]));
            let old = state.accumulates.then(|| buffer::row(b, items, index));
            let row = buffer::reshape(b, item, &buffer::rows_shape(b, items, 1));
            let row = old.map_or(row, |old| accumulate(b, row, old));
            let items = buffer::set_row(b, items, index, row);
            store(b, array, items);
            vec![flow]
        }
        ("tf.TensorArrayGatherV3", &[indices, _]) => {
            let items = load(b, array);
            vec![buffer::gather(b, items, indices)]
        }
        ("tf.TensorArrayScatterV3", &[indices, rows, flow]) => {
            let items = load(b, array);
            let items = scatter(b, items, indices, rows, state.accumulates);
            store(b, array, items);
            vec![flow]
        }
        ("tf.TensorArrayConcatV3", _) => concat(b, array)?,
        ("tf.TensorArraySplitV3", &[value, _, flow]) => {
            let rows = buffer::reshape(b, value, content(b, array).shape().unwrap_or_default());
            let items = load(b, array);
            let items = accumulate(b, items, rows);
            store(b, array, items);
            vec![flow]
        }
        ("tf.TensorArraySizeV3", _) => vec![buffer::int(b, content(b, array).dim(0).unwrap_or(0))],
        ("tf.TensorArrayGradV3", &[flow]) => vec![gradient(b, known, array, op, op), flow],
        ("tf.TensorArrayCloseV3", _) => Vec::new(),
        _ => return Ok(None),
    }))
}

fn content(ir: &Ir, array: Value) -> Type {
    ir.ty(array).params().first().copied().unwrap_or(Type::NONE)
}

fn create(b: &mut Builder, known: &mut Known, op: Op, size: Value) -> Result<Vec<Value>> {
    ensure!(!b.flag(op, "dynamic_size"), "may grow without bound");
    let mut ops = b.result(op).map_or(Vec::new(), |handle| accesses(b, handle));
    ops.insert(0, op);
    let shape = ops.into_iter().find_map(|op| item_shape(b, op));
    let item =
        b.get::<Type>(op, "dtype").zip(shape).map(|(element, shape)| Type::tensor(&shape, element));
    let ty = buffer::sized(b, size, item)?;
    let array = zeroed(b, ty);
    Ok(vec![known.add(array, Collection::default()), b.constant_in("tf", Tensor::scalar(0f32))])
}

fn zeroed(b: &mut Builder, ty: Type) -> Value {
    let (items, array) = (buffer::zeros(b, ty), buffer::variable(b, ty));
    store(b, array, items);
    array
}

/// The static shape of an array's items, if this op on the array shows it.
fn item_shape(ir: &Ir, op: Op) -> Option<Vec<i64>> {
    let stated = match ir.attr(op, "element_shape") {
        Some(Attr::Shape(shape)) => shape.as_deref(),
        _ => None,
    };
    let seen = || match ir.name(op) {
        "tf.TensorArrayWriteV3" => ir.shape(ir.operand(op, 2)?),
        "tf.TensorArrayScatterV3" => ir.shape(ir.operand(op, 2)?)?.get(1..),
        "tf.TensorArrayGatherV3" => ir.result_type(op)?.shape()?.get(1..),
        _ => None,
    };
    let is_static = |shape: &&[i64]| shape.iter().all(|&size| size >= 0);
    stated.filter(is_static).or(seen().filter(is_static)).map(<[i64]>::to_vec)
}

/// An item is written once, so adding to its zeros is as good as setting it.
fn scatter(b: &mut Builder, items: Value, indices: Value, rows: Value, accumulates: bool) -> Value {
    if buffer::run_of(b, items, indices) == Some((0, buffer::capacity(b, items))) {
        return accumulate(b, items, rows);
    }
    let Some(count) = b.ty(indices).dim(0).filter(|&count| count <= MOST_UNROLLED) else {
        let operator = if accumulates { "tf.TensorScatterAdd" } else { "tf.TensorScatterUpdate" };
        return buffer::scatter(b, operator, [items, indices, rows]);
    };
    let row_shape = buffer::rows_shape(b, items, 1);
    let row_sizes = buffer::ints(b, &row_shape);
    (0..count).fold(items, |items, position| {
        let index = buffer::rows(b, indices, position, &[1]);
        let old = buffer::row(b, items, index);
        let mut begin = vec![0; row_shape.len()];
        begin[0] = position;
        let begin = buffer::ints(b, &begin);
        let new = b.apply("tf.Slice", &[rows, begin, row_sizes]);
        let sum = accumulate(b, old, new);
        buffer::set_row(b, items, index, sum)
    })
}

fn concat(b: &mut Builder, array: Value) -> Result<Vec<Value>> {
    let items = load(b, array);
    let &[count, length, ref rest @ ..] = buffer::shape(b, items) else {
        return Err("cannot join scalars".into());
    };
    let joined = buffer::reshape(b, items, &[&[count * length], rest].concat());
    let lengths = Tensor::splat(DType::I64, &[count as usize], Scalar::Int(length));
    Ok(vec![joined, b.constant_in("tf", lengths.map_err(|error| error.to_string())?)])
}

/// The gradient of `array` that the op `request` names. If there is none yet, it starts before
/// `user`, outside any region that `array` is not in.
fn gradient(ir: &mut Ir, known: &mut Known, array: Value, request: Op, user: Op) -> Value {
    let source = ir.str_attr(request, "source").unwrap_or_default().to_string();
    let gradients = &mut known.collections.entry(array).or_default().companions;
    let found = gradients.iter().find(|(name, _)| *name == source).map(|&(_, value)| value);
    let gradient = found.unwrap_or_else(|| {
        let anchor = ir.defining_block(array).and_then(|block| ir.ancestor_in(block, user));
        let ty = content(ir, array);
        let gradient = zeroed(&mut Builder::before(ir, anchor.unwrap_or(user)), ty);
        gradients.push((source, gradient));
        gradient
    });
    known
        .collections
        .entry(gradient)
        .or_insert(Collection { accumulates: true, ..Collection::default() });
    gradient
}

fn prepare(ir: &mut Ir, known: &mut Known, site: &CallSite) {
    for (index, array) in site.inputs(ir).to_vec().into_iter().enumerate() {
        let args = site.functions.iter().filter_map(|&f| ir.function_args(f).get(index));
        let args = args.filter(|_| known.has(array));
        let mut requests: Vec<Op> = args.flat_map(|&arg| accesses(ir, arg)).collect();
        requests.retain(|&op| ir.is(op, "tf.TensorArrayGradV3"));
        for request in requests {
            gradient(ir, known, array, request, site.op);
        }
    }
}
