//! Building ops on a buffer: a tensor of static shape whose rows are a collection's items.

use tfmill_ir::{Builder, Name, OpState, Result, Tensor, Type, Value};
use tfmill_tf::data_type;

/// An `i32` vector.
pub(super) fn ints(b: &mut Builder, values: &[i64]) -> Value {
    b.constant_in("tf", Tensor::vector(values.iter().map(|&value| value as i32).collect()))
}

pub(super) fn int(b: &mut Builder, value: i64) -> Value {
    b.constant_in("tf", Tensor::scalar(value as i32))
}

pub(super) fn shape(b: &Builder, buffer: Value) -> &'static [i64] {
    b.shape(buffer).unwrap_or_default()
}

pub(super) fn capacity(b: &Builder, buffer: Value) -> i64 {
    b.ty(buffer).dim(0).unwrap_or_default()
}

pub(super) fn item_shape(b: &Builder, buffer: Value) -> &'static [i64] {
    shape(b, buffer).get(1..).unwrap_or_default()
}

/// The shape of so many items.
pub(super) fn rows_shape(b: &Builder, buffer: Value, count: i64) -> Vec<i64> {
    [&[count], item_shape(b, buffer)].concat()
}

/// The type of a buffer for `count` items.
pub(super) fn sized(b: &Builder, count: Value, item: Option<Type>) -> Result<Type> {
    let item = item.filter(|item| item.is_static()).ok_or("needs items of a known shape")?;
    let count = b.const_int(count).filter(|&count| count >= 0);
    let count = count.ok_or("needs a constant bound on its number of items")?;
    let ty = item.with_shape(&[&[count], item.shape().unwrap_or_default()].concat());
    let is_addressable = ty.shape().into_iter().flatten().all(|&size| i32::try_from(size).is_ok());
    if is_addressable { Ok(ty) } else { Err("would need too large a buffer".into()) }
}

pub(super) fn zeros(b: &mut Builder, ty: Type) -> Value {
    let mut zero = int(b, 0);
    if ty.element() != Type::I32 {
        zero = b.emit_as(ty.with_shape(&[]), OpState::of("tf.Cast", &[zero]));
    }
    let shape = ints(b, ty.shape().unwrap_or_default());
    b.emit_as(ty, OpState::of("tf.BroadcastTo", &[zero, shape]))
}

pub(super) fn reshape(b: &mut Builder, value: Value, shape: &[i64]) -> Value {
    let (ty, sizes) = (b.ty(value).with_shape(shape), ints(b, shape));
    b.emit_as(ty, OpState::of("tf.Reshape", &[value, sizes]))
}

/// Moves an index or a length, which is a vector of one element, by one.
pub(super) fn step(b: &mut Builder, index: Value, operator: Name) -> Value {
    let one = ints(b, &[1]);
    b.apply(operator, &[index, one])
}

pub(super) fn accumulate(b: &mut Builder, x: Value, y: Value) -> Value {
    let operator = if b.element(x) == Type::BOOL { "tf.LogicalOr" } else { "tf.AddV2" };
    b.apply(operator, &[x, y])
}

/// `first`, and then `rest` if it is not empty.
fn prepend(b: &mut Builder, first: Value, rest: &[i64]) -> Value {
    if rest.is_empty() {
        return first;
    }
    let (rest, axis) = (ints(b, rest), int(b, 0));
    b.apply("tf.ConcatV2", &[first, rest, axis])
}

fn offsets(b: &mut Builder, buffer: Value, index: Value) -> Value {
    prepend(b, index, &vec![0; item_shape(b, buffer).len()])
}

/// The item at `index`, with a leading axis of size 1.
pub(super) fn row(b: &mut Builder, buffer: Value, index: Value) -> Value {
    let shape = rows_shape(b, buffer, 1);
    let (ty, sizes) = (b.ty(buffer).with_shape(&shape), ints(b, &shape));
    let begin = offsets(b, buffer, index);
    b.emit_as(ty, OpState::of("tf.Slice", &[buffer, begin, sizes]))
}

pub(super) fn get(b: &mut Builder, buffer: Value, index: Value) -> Value {
    let row = row(b, buffer, index);
    reshape(b, row, item_shape(b, buffer))
}

pub(super) fn set_row(b: &mut Builder, buffer: Value, index: Value, row: Value) -> Value {
    let (ty, begin) = (b.ty(buffer), offsets(b, buffer, index));
    b.emit_as(ty, OpState::of("tf.XlaDynamicUpdateSlice", &[buffer, row, begin]))
}

pub(super) fn set(b: &mut Builder, buffer: Value, index: Value, item: Value) -> Value {
    let row = reshape(b, item, &rows_shape(b, buffer, 1));
    set_row(b, buffer, index, row)
}

/// The part of `tensor` that has this shape and begins at the row `start`.
pub(super) fn rows(b: &mut Builder, tensor: Value, start: i64, shape: &[i64]) -> Value {
    let begin: Vec<i64> = (0..shape.len()).map(|axis| if axis == 0 { start } else { 0 }).collect();
    let (ty, begin, sizes) = (b.ty(tensor).with_shape(shape), ints(b, &begin), ints(b, shape));
    b.emit_as(ty, OpState::of("tf.Slice", &[tensor, begin, sizes]))
}

/// The first `length` items.
pub(super) fn prefix(b: &mut Builder, buffer: Value, length: Value) -> Value {
    let ty = b.ty(buffer).with_shape(&rows_shape(b, buffer, -1));
    let begin = ints(b, &vec![0; shape(b, buffer).len()]);
    let sizes = prepend(b, length, item_shape(b, buffer));
    b.emit_as(ty, OpState::of("tf.Slice", &[buffer, begin, sizes]))
}

/// The first index and the number of indices, if they are constants that count up within `buffer`.
pub(super) fn run_of(b: &Builder, buffer: Value, indices: Value) -> Option<(i64, i64)> {
    let indices = b.const_ints(indices).filter(|_| b.rank(indices) == Some(1))?;
    let (start, count) = (*indices.first()?, indices.len() as i64);
    let is_inside = (0..=capacity(b, buffer) - count).contains(&start);
    (is_inside && indices.into_iter().eq(start..start + count)).then_some((start, count))
}

pub(super) fn gather(b: &mut Builder, buffer: Value, indices: Value) -> Value {
    if let Some((start, count)) = run_of(b, buffer, indices) {
        return rows(b, buffer, start, &rows_shape(b, buffer, count));
    }
    let axis = int(b, 0);
    b.apply("tf.GatherV2", &[buffer, indices, axis])
}

/// `operator` is one of the `tf.TensorScatter` ops.
pub(super) fn scatter(
    b: &mut Builder,
    operator: Name,
    [buffer, indices, items]: [Value; 3],
) -> Value {
    let (ty, count) = (b.ty(buffer), b.ty(indices).dim(0).unwrap_or(-1));
    let indices = reshape(b, indices, &[count, 1]);
    b.emit_as(ty, OpState::of(operator, &[buffer, indices, items]).attr("bad_indices_policy", ""))
}

pub(super) fn variable(b: &mut Builder, content: Type) -> Value {
    b.emit_as(data_type::handle(content), OpState::new("tf.MlirLocalVarOp"))
}

pub(super) fn load(b: &mut Builder, variable: Value) -> Value {
    b.apply("tf.ReadVariableOp", &[variable])
}

pub(super) fn store(b: &mut Builder, variable: Value, value: Value) {
    b.build(OpState::of("tf.AssignVariableOp", &[variable, value]).results(&[]));
}
