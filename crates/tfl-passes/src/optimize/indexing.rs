//! Cheaper ways to pick elements.

use tfmill_ir::{DYNAMIC, Ir, Op, Query, Tensor, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

use crate::matching::*;

pub static RULES: &[Rule] = rules![
    GatherNd => gather_every_row,
    GatherNd => gather_adjacent_rows,
    GatherNd | Transpose => upscale_by_repeating,
    ScatterNd => scatter_every_row,
    Gather => gather_before_widening,
    StridedSlice => plain_slice,
    TopKV2 => take_fewer,
    Equal => one_hot_by_comparison,
    Cast => cast_one_hot,
];

/// Two gathers, and a transpose before, between and after them.
const MOST_UPSCALING_OPS: usize = 5;

/// Whether `value` is the constant 0, 1, 2... of this shape.
fn counts_up(ir: &Ir, value: Value, shape: &[i64]) -> bool {
    let ascends = |ints: Vec<i64>| ints.into_iter().zip(0..).all(|(found, index)| found == index);
    ir.shape(value) == Some(shape) && ir.const_ints(value).is_some_and(ascends)
}

fn every_row(rw: &Rewriter, value: Value, indices: Value) -> Option<Value> {
    (has_root_type(rw, value) && counts_up(rw, indices, &[rw.ty(value).dim(0)?, 1]))
        .then_some(value)
}

fn gather_every_row(rw: &mut Rewriter, gather: GatherNd) -> Option<Value> {
    every_row(rw, gather.params, gather.indices)
}

/// gather_nd(x, [[2], [3], [4]])  =>  x[2:5]
fn gather_adjacent_rows(rw: &mut Rewriter, gather: GatherNd) -> Option<Value> {
    let (rows, sizes) = (rw.const_ints(gather.indices)?, rw.shape(gather.params)?);
    let (&first, &last, count) = (rows.first()?, rows.last()?, rows.len() as i64);
    require!(rw.shape(gather.indices)? == [count, 1] && shape::is_static(sizes));
    require!(first >= 0 && last < *sizes.first()? && rows.iter().copied().eq(first..=last));
    let begin = build::ints(rw, &[vec![first], vec![0; sizes.len() - 1]].concat())?;
    let size = build::ints(rw, &[&[count], &sizes[1..]].concat())?;
    let sliced = rw.emit_as(rw.root_type(), Slice { input: gather.params, begin, size });
    check_runtime(rw, rw.defining_op(sliced)?).ok().map(|()| sliced)
}

fn scatter_every_row(rw: &mut Rewriter, scatter: ScatterNd) -> Option<Value> {
    every_row(rw, scatter.updates, scatter.indices)
}

/// The input of the gather that makes `value` by taking each row several times, and how often.
fn repeated_rows(ir: &Ir, value: Value) -> Option<(Value, i64)> {
    let GatherNd { params, indices } = ir.def_as(value)?;
    let (rows, &[taken, 1]) = (ir.ty(params).dim(0)?, ir.shape(indices)?) else { return None };
    let times = taken.checked_div(rows).filter(|&times| times > 1 && times * rows == taken)?;
    let mut indices = ir.const_ints(indices)?.into_iter().zip(0..);
    indices.all(|(row, at)| row == at / times).then_some((params, times))
}

/// Gathers that repeat the rows and the columns of images, each of which a transpose brings to the
/// front, are a resize to the nearest neighbour.
fn upscale_by_repeating(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let &[_, height, width, _] = rw.root_type().shape().filter(|it| shape::is_static(it))? else {
        return None;
    };
    // For each axis of the result: the axis of `x` that it comes from, and how often that repeats.
    let (mut x, mut order, mut factors) = (rw.result(op)?, [0, 1, 2, 3], [1; 4]);
    for step in 0..MOST_UPSCALING_OPS {
        if step > 0 && !rw.has_one_use(x) {
            break;
        } else if let Some((input, moved)) = transposed(rw, x).filter(|it| it.1.len() == 4) {
            (x, order) = (input, order.map(|axis| moved[axis]));
        } else if let Some((input, times)) = repeated_rows(rw, x) {
            factors[order.iter().position(|&axis| axis == 0)?] *= times;
            x = input;
        } else {
            break;
        }
    }
    require!(matches!(factors, [1, down, across, 1] if down > 1 && across > 1));
    // Images that come in another layout are for `tfl-layout` to turn.
    let sizes = rw.shape(x)?;
    require!(order.iter().filter(|&&axis| sizes[axis] != 1).is_sorted());
    let input = build::reshape(rw, x, &order.map(|axis| sizes[axis]))?;
    let size = build::ints(rw, &[height, width])?;
    // The kernel multiplies by an inexact ratio, which only the middle of a pixel is safe from.
    let half_pixel_centers = !factors.iter().all(|&factor| (factor as u64).is_power_of_two());
    let resize = ResizeNearestNeighbor { input, size, align_corners: false, half_pixel_centers };
    let resized = rw.emit_as(rw.root_type(), resize);
    check_runtime(rw, rw.defining_op(resized)?).ok().map(|()| resized)
}

/// gather(cast(x))  =>  cast(gather(x)), which moves narrower elements.
fn gather_before_widening(rw: &mut Rewriter, gather: Gather) -> Option<Value> {
    let params = rw.single_use_def::<Cast>(gather.params)?.input;
    require!(rw.ty(params).dtype()?.size() < rw.root_type().dtype()?.size());
    let input =
        rw.emit_as(rw.root_type().with_element(rw.element(params)), Gather { params, ..gather });
    check_runtime(rw, rw.defining_op(input)?).ok()?;
    Some(rw.emit_as(rw.root_type(), Cast { input }))
}

/// A strided slice that keeps every axis and skips nothing is a slice, which delegates know better.
fn plain_slice(rw: &mut Rewriter, slice: StridedSlice) -> Option<Value> {
    let resolved =
        strided_slice_of(&Query::new(rw, rw.root()))?.resolve(rw.shape(slice.input)?).ok()?;
    require!(slice.new_axis_mask == 0 && slice.shrink_axis_mask == 0 && rw.root_type().is_static());
    let starts = resolved
        .axes
        .iter()
        .map(|axis| axis.start.filter(|_| axis.step == Some(1) && axis.len > 0));
    let begin = build::ints(rw, &starts.collect::<Option<Vec<_>>>()?)?;
    let size = build::ints(rw, &resolved.shape())?;
    let sliced = rw.emit(Slice { input: slice.input, begin, size });
    check_runtime(rw, rw.defining_op(sliced)?).ok().map(|()| sliced)
}

/// top_k(x, 10)[..., :5]  =>  top_k(x, 5), if that is all that anything takes.
fn take_fewer(rw: &mut Rewriter, top: TopKV2) -> Option<()> {
    let (results, (_, leading)) =
        (rw.results(rw.root()).to_vec(), rw.shape(top.input)?.split_last()?);
    let slices: Vec<Op> = results.iter().flat_map(|&result| rw.users(result)).collect();
    let taken = |&op: &Op| {
        let slice: Slice = rw.view(op).filter(|slice: &Slice| results.contains(&slice.input))?;
        let mut sizes = rw.const_ints(slice.size)?;
        let count = sizes.pop().filter(|&count| count > 0)?;
        let is_whole =
            sizes.iter().zip(leading).all(|(&size, &whole)| size == whole || size == DYNAMIC);
        (is_whole && rw.const_splat(slice.begin)? == 0.0).then_some(count)
    };
    let count = taken(slices.first()?)?;
    require!(slices.iter().all(|slice| taken(slice) == Some(count)));
    let k = pseudo_constant(rw, Tensor::scalar(i32::try_from(count).ok()?));
    let shape = [leading, &[count]].concat();
    let types: Vec<Type> = results.iter().map(|&result| rw.ty(result).with_shape(&shape)).collect();
    let fewer = rw.build(with_operands(rw, rw.root(), &[(1, k)]).results(&types));
    for slice in slices {
        let replacement = rw.results(fewer)[rw.position(rw.operands(slice)[0])];
        tfmill_rewrite::replace_op(rw, slice, &[replacement]);
    }
    Some(())
}

/// x[..., None] == [0, 1, 2]  =>  one_hot(x, 3)
fn one_hot_by_comparison(rw: &mut Rewriter, equal: Equal) -> Option<Value> {
    let ((&1, leading), depth) = (rw.shape(equal.x)?.split_last()?, rw.root_type().dim(-1)?) else {
        return None;
    };
    require!(
        !leading.is_empty() && rw.element(equal.x) == Type::I32 && counts_up(rw, equal.y, &[depth])
    );
    let indices = build::reshape(rw, equal.x, leading)?;
    let depth = rw.constant(Tensor::scalar(i32::try_from(depth).ok()?));
    let [on_value, off_value] = [true, false].map(|value| rw.constant(Tensor::scalar(value)));
    Some(rw.emit(OneHot { indices, depth, on_value, off_value, axis: -1 }))
}

/// cast(one_hot(x, on, off))  =>  one_hot(x, cast(on), cast(off))
fn cast_one_hot(rw: &mut Rewriter, cast: Cast) -> Option<Value> {
    let (one_hot, dtype) = (rw.single_use_def::<OneHot>(cast.input)?, rw.root_type().dtype()?);
    let mut converted =
        |value| Some(rw.const_tensor(value)?.cast(dtype).ok()?).map(|it| rw.constant(it));
    let (on_value, off_value) = (converted(one_hot.on_value)?, converted(one_hot.off_value)?);
    let result = rw.emit_as(rw.root_type(), OneHot { on_value, off_value, ..one_hot });
    check_runtime(rw, rw.defining_op(result)?).ok().map(|()| result)
}
