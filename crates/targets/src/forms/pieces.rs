//! Ops that pick and join pieces of tensors, as reshapes, slices and concatenations.

use crate::emit::{Emit, is_linear, sizes};
use crate::micro::MOST_CONCATENATED;
use tfmill_ir::{Op, Query, Tensor, Type, Value, require};
use tfmill_kernels::{movement, shape};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

pub static RULES: &[Rule] = rules![
    "tfl.expand_dims" | "tfl.squeeze" => |rw, op| rw.as_root(rw.operand(op, 0)?),
    Concatenation => join_in_groups,
    Pack => pack,
    "tfl.unpack" | "tfl.split" | "tfl.split_v" => split,
    StridedSlice => plain_strided_slice,
    StridedSlice => strided_slice,
    Gather => gather,
    ReverseV2 => reverse,
    MirrorPad => mirror_pad,
    DynamicUpdateSlice => update_fixed_rows,
    DynamicUpdateSlice => update_one_row,
    DepthToSpace => depth_to_space,
    SpaceToBatchNd => pad_beforehand,
];

/// More slices for one op would cost more than they gain.
const MOST_PIECES: usize = 64;

/// The elements at `indices` along an axis, as one slice for each run of neighbours.
fn pick(rw: &mut Rewriter, input: Value, axis: usize, indices: &[i64]) -> Option<Value> {
    let runs: Vec<_> = indices.chunk_by(|a, b| a.checked_add(1) == Some(*b)).collect();
    require!(runs.len() <= MOST_PIECES);
    let slice = |run: &[i64]| rw.slice(input, axis, run[0], run.len() as i64);
    let parts = runs.into_iter().map(slice).collect::<Option<Vec<_>>>()?;
    rw.concat(&parts, axis)
}

fn join_in_groups(rw: &mut Rewriter, join: Concatenation) -> Option<Value> {
    let axis = shape::axis(join.axis.into(), rw.root_type().rank()?).ok()?;
    let mut parts = join.values;
    require!(parts.len() > MOST_CONCATENATED && is_linear(rw, rw.root()));
    while parts.len() > 1 {
        let groups = parts.chunks(MOST_CONCATENATED).map(|group| rw.concat(group, axis));
        parts = groups.collect::<Option<_>>()?;
    }
    parts.pop()
}

fn pack(rw: &mut Rewriter, pack: Pack) -> Option<Value> {
    let mut part = rw.root_type().shape()?.to_vec();
    let axis = shape::axis(pack.axis.into(), part.len()).ok()?;
    part[axis] = 1;
    let parts: Option<Vec<_>> = pack.values.iter().map(|&it| rw.reshape(it, &part)).collect();
    rw.concat(&parts?, axis)
}

fn split(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let (input, drops_axis) = (crate::table::data(rw, op)?, rw.is(op, "tfl.unpack"));
    let axis = match rw.name(op) {
        "tfl.split" => rw.const_int(rw.operand(op, 0)?)?,
        "tfl.split_v" => rw.const_int(rw.operand(op, 2)?)?,
        _ => rw.get(op, "axis")?,
    };
    let (axis, mut start) = (shape::axis(axis, rw.rank(input)?).ok()?, 0);
    let types = rw.result_types(op);
    let part = |ty: Type| {
        let length = if drops_axis { 1 } else { ty.dim(axis as i64)? };
        let part = rw.slice(input, axis, start, length)?;
        start += length;
        rw.reshape(part, ty.shape()?)
    };
    types.into_iter().map(part).collect()
}

/// The first index, the step and the count along each axis.
fn ranges(rw: &Rewriter, input: Value) -> Option<Vec<(i64, i64, i64)>> {
    let slice = strided_slice_of(&Query::new(rw, rw.root()))?.resolve(sizes(rw, input)?).ok()?;
    let range = |it: &tfmill_kernels::strided_slice::AxisSlice| {
        (it.len > 0).then_some((it.start?, if it.len == 1 { 1 } else { it.step? }, it.len))
    };
    slice.axes.iter().map(range).collect()
}

/// One entry for each axis, and a reshape for the axes that come and go.
fn plain_strided_slice(rw: &mut Rewriter, slice: StridedSlice) -> Option<Value> {
    let ranges = ranges(rw, slice.input)?;
    require!(ranges.len() <= 8);
    let list = |entry: fn(&(i64, i64, i64)) -> i64| ranges.iter().map(entry).collect::<Vec<_>>();
    let (input, counts) = (slice.input, list(|it| it.2));
    let (begin, ty) = (build::ints(rw, &list(|it| it.0))?, rw.ty(input).with_shape(&counts));
    let sliced = if ranges.iter().all(|it| it.1 == 1) {
        let size = build::ints(rw, &counts)?;
        rw.emit_as(ty, Slice { input, begin, size })
    } else {
        let ends = list(|&(start, step, count)| start + step * (count - 1) + step.signum());
        let plain = StridedSlice {
            input,
            begin,
            end: build::ints(rw, &ends)?,
            strides: build::ints(rw, &list(|it| it.1))?,
            begin_mask: 0,
            end_mask: ends.iter().zip(0..).map(|(&end, axis)| i32::from(end < 0) << axis).sum(),
            ellipsis_mask: 0,
            new_axis_mask: 0,
            shrink_axis_mask: 0,
            offset: false,
        };
        rw.emit_as(ty, plain)
    };
    rw.as_root(sliced)
}

fn strided_slice(rw: &mut Rewriter, slice: StridedSlice) -> Option<Value> {
    let mut value = slice.input;
    for (axis, (start, step, count)) in ranges(rw, value)?.into_iter().enumerate() {
        value = match step {
            1 => rw.slice(value, axis, start, count)?,
            _ => every_nth(rw, value, axis, (start, step, count))?,
        };
    }
    rw.as_root(value)
}

/// Where the axis divides into whole steps, they are one column of a matrix.
fn every_nth(
    rw: &mut Rewriter,
    input: Value,
    axis: usize,
    (start, step, count): (i64, i64, i64),
) -> Option<Value> {
    let mut sizes = sizes(rw, input)?.to_vec();
    if step < 0 || sizes[axis] != step * count {
        require!(count <= MOST_PIECES as i64);
        return pick(rw, input, axis, &(0..count).map(|at| start + at * step).collect::<Vec<_>>());
    }
    let [_, outer, _, inner] = crate::emit::around(&sizes, axis);
    let steps = rw.reshape(input, &[1, outer * count, step, inner])?;
    let column = rw.slice(steps, 2, start, 1)?;
    sizes[axis] = count;
    rw.reshape(column, &sizes)
}

fn gather(rw: &mut Rewriter, gather: Gather) -> Option<Value> {
    require!(gather.batch_dims == 0);
    let axis = shape::axis(gather.axis.into(), rw.rank(gather.params)?).ok()?;
    let picked = pick(rw, gather.params, axis, &rw.const_ints(gather.indices)?)?;
    rw.as_root(picked)
}

fn reverse(rw: &mut Rewriter, reverse: ReverseV2) -> Option<Value> {
    let sizes = sizes(rw, reverse.input)?;
    let axes = shape::axes(&rw.const_ints(reverse.axis)?, sizes.len()).ok()?;
    let backwards =
        |value, axis: usize| every_nth(rw, value, axis, (sizes[axis] - 1, -1, sizes[axis]));
    axes.into_iter().try_fold(reverse.input, backwards)
}

fn mirror_pad(rw: &mut Rewriter, pad: MirrorPad) -> Option<Value> {
    let (mut value, paddings) = (pad.input, rw.const_ints(pad.pad)?);
    for (axis, (&size, margins)) in sizes(rw, value)?.iter().zip(paddings.chunks(2)).enumerate() {
        require!(size <= 1 << 20);
        let (indices, symmetric) =
            (Tensor::vector((0..size).collect()), pad.mode == MirrorMode::Symmetric);
        let indices = movement::mirror_pad(&indices, margins, symmetric).ok()?;
        value = pick(rw, value, axis, &indices.to_i64s()?)?;
    }
    Some(value)
}

/// The rows of the operand and of the update, if the update spans all other axes.
fn rows(rw: &Rewriter, update: &DynamicUpdateSlice) -> Option<(i64, i64)> {
    let (&whole, rest) = rw.shape(update.operand)?.split_first()?;
    let (&part, own_rest) = rw.shape(update.update)?.split_first()?;
    (rest == own_rest && shape::is_static(rest) && 0 < part && part <= whole)
        .then_some((whole, part))
}

fn update_fixed_rows(rw: &mut Rewriter, update: DynamicUpdateSlice) -> Option<Value> {
    let (whole, part) = rows(rw, &update)?;
    let start = (*rw.const_ints(update.start_indices)?.first()?).clamp(0, whole - part);
    let before = rw.slice(update.operand, 0, 0, start);
    let after = rw.slice(update.operand, 0, start + part, whole - start - part);
    let parts: Vec<_> = [before, Some(update.update), after].into_iter().flatten().collect();
    rw.concat(&parts, 0)
}

/// Selects the update in the row whose number is the index.
fn update_one_row(rw: &mut Rewriter, update: DynamicUpdateSlice) -> Option<Value> {
    let (whole, part) = rows(rw, &update)?;
    require!(part == 1 && whole <= 1 << 20 && rw.element(update.start_indices) == Type::I32);
    let mut column = vec![1; rw.rank(update.operand)?];
    column[0] = whole as usize;
    let numbers = rw.constant(Tensor::from_vec(&column, (0..whole as i32).collect()));
    let index = rw.slice(update.start_indices, 0, 0, 1)?;
    let index = rw.with_number("tfl.maximum", index, 0.0)?;
    let index = rw.with_number("tfl.minimum", index, (whole - 1) as f64)?;
    let condition = rw.binary("tfl.equal", numbers, index);
    Some(rw.emit_as(rw.root_type(), SelectV2 { condition, x: update.update, y: update.operand }))
}

fn depth_to_space(rw: &mut Rewriter, op: DepthToSpace) -> Option<Value> {
    let &[batch, height, width, depth] = sizes(rw, op.input)? else { return None };
    let block = i64::from(op.block_size);
    let rows = rw.reshape(op.input, &[batch * height, width, block, depth / block])?;
    let swapped = build::transpose(rw, rows, &[0, 2, 1, 3])?;
    rw.as_root(swapped)
}

fn pad_beforehand(rw: &mut Rewriter, op: SpaceToBatchNd) -> Option<Value> {
    let (margins, rank) = (rw.const_tensor(op.paddings)?, rw.rank(op.input)?);
    let mut all = [vec![0, 0], margins.to_vec::<i32>()].concat();
    all.resize(2 * rank, 0);
    let padding = rw.constant(Tensor::from_vec(&[rank, 2], all));
    let input = rw.emit(Pad { input: op.input, padding });
    let paddings = rw.constant(Tensor::from_vec(margins.shape(), vec![0i32; margins.len()]));
    Some(rw.emit_as(rw.root_type(), SpaceToBatchNd { input, paddings, ..op }))
}
