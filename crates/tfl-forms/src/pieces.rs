//! Ops that pick and join pieces of tensors, as reshapes, slices and concatenations.

use crate::axes::around;
use tfmill_ir::{Query, Tensor, Type, View, require};
use tfmill_kernels::strided_slice::AxisSlice;
use tfmill_kernels::{movement, shape};
use tfmill_rewrite::Rule;
use tfmill_targets::MOST_CONCATENATED;
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::inspect::{is_linear, split_axis};
use tfmill_tfl::*;

pub static RULES: &[Rule] = formulas![
    ExpandDims | Squeeze => as_reshape,
    Concatenation => join_in_groups,
    Pack => pack,
    Unpack | Split | SplitV => split,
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
fn pick<'g>(x: Expr<'g>, axis: usize, indices: &[i64]) -> Option<Expr<'g>> {
    let runs: Vec<_> = indices.chunk_by(|a, b| a.checked_add(1) == Some(*b)).collect();
    require!(runs.len() <= MOST_PIECES);
    let parts = runs.into_iter().map(|run| x.slice(axis, run[0], run.len() as i64));
    x.graph.concat(&parts.collect::<Option<Vec<_>>>()?, axis)
}

fn as_reshape(site: Site) -> Option<Expr> {
    site.operand(0)?.reshape_like(site)
}

fn join_in_groups(site: Site, join: Concatenation) -> Option<Expr> {
    let axis = shape::axis(join.axis.into(), site.ty().rank()?).ok()?;
    let mut parts = site.operands();
    require!(parts.len() > MOST_CONCATENATED && site.read(is_linear));
    while parts.len() > 1 {
        let groups = parts.chunks(MOST_CONCATENATED).map(|group| site.graph.concat(group, axis));
        parts = groups.collect::<Option<_>>()?;
    }
    parts.pop()
}

fn pack(site: Site, pack: Pack) -> Option<Expr> {
    let mut part = site.ty().shape()?.to_vec();
    let axis = shape::axis(pack.axis.into(), part.len()).ok()?;
    part[axis] = 1;
    let parts: Option<Vec<_>> = site.operands().iter().map(|x| x.reshape(&part)).collect();
    site.graph.concat(&parts?, axis)
}

fn split(site: Site) -> Option<Vec<Expr>> {
    let (whole, axis) = (site.expr(site.read(data)?), site.read(split_axis)?);
    let mut start = 0;
    let part = |ty: Type| {
        let length = if site.name() == Unpack::NAME { 1 } else { ty.dim(axis as i64)? };
        let part = whole.slice(axis, start, length)?;
        start += length;
        part.reshape(ty.shape()?)
    };
    site.types().into_iter().map(part).collect()
}

/// The indices that are taken along one axis.
#[derive(Clone, Copy)]
struct Stride {
    start: i64,
    step: i64,
    count: i64,
}

fn strides(site: Site, input: Expr) -> Option<Vec<Stride>> {
    let slice = site.read(|ir, op| strided_slice_of(&Query::new(ir, op)))?;
    let stride = |axis: &AxisSlice| {
        require!(axis.len > 0);
        let step = if axis.len == 1 { 1 } else { axis.step? };
        Some(Stride { start: axis.start?, step, count: axis.len })
    };
    slice.resolve(input.sizes()?).ok()?.axes.iter().map(stride).collect()
}

/// One entry for each axis, and a reshape for the axes that come and go.
fn plain_strided_slice(site: Site, StridedSlice { input, .. }: StridedSlice) -> Option<Expr> {
    let (graph, strides) = (site.graph, strides(site, site.expr(input))?);
    require!(strides.len() <= 8);
    let list = |entry: fn(&Stride) -> i64| strides.iter().map(entry).collect::<Vec<_>>();
    let counts = list(|it| it.count);
    let ty = site.expr(input).ty().with_shape(&counts);
    let begin = graph.ints(&list(|it| it.start))?.value;
    let sliced = if strides.iter().all(|it| it.step == 1) {
        graph.emit_as(ty, Slice { input, begin, size: graph.ints(&counts)?.value })
    } else {
        let ends = list(|it| it.start + it.step * (it.count - 1) + it.step.signum());
        let plain = StridedSlice {
            input,
            begin,
            end: graph.ints(&ends)?.value,
            strides: graph.ints(&list(|it| it.step))?.value,
            begin_mask: 0,
            end_mask: ends.iter().zip(0..).map(|(&end, axis)| i32::from(end < 0) << axis).sum(),
            ellipsis_mask: 0,
            new_axis_mask: 0,
            shrink_axis_mask: 0,
            offset: false,
        };
        graph.emit_as(ty, plain)
    };
    sliced.reshape_like(site)
}

fn strided_slice(site: Site, slice: StridedSlice) -> Option<Expr> {
    let mut x = site.expr(slice.input);
    for (axis, stride) in strides(site, x)?.into_iter().enumerate() {
        x = match stride.step {
            1 => x.slice(axis, stride.start, stride.count)?,
            _ => every_nth(x, axis, stride)?,
        };
    }
    x.reshape_like(site)
}

/// Where the axis divides into whole steps, they are one column of a matrix.
fn every_nth(x: Expr, axis: usize, Stride { start, step, count }: Stride) -> Option<Expr> {
    let mut sizes = x.sizes()?.to_vec();
    if step < 0 || sizes[axis] != step * count {
        require!(count <= MOST_PIECES as i64);
        return pick(x, axis, &(0..count).map(|at| start + at * step).collect::<Vec<_>>());
    }
    let [_, outer, _, inner] = around(&sizes, axis);
    sizes[axis] = count;
    x.reshape(&[1, outer * count, step, inner])?.slice(2, start, 1)?.reshape(&sizes)
}

fn gather(site: Site, gather: Gather) -> Option<Expr> {
    require!(gather.batch_dims == 0);
    let [table, indices] = site.inputs()?;
    let axis = shape::axis(gather.axis.into(), table.rank()?).ok()?;
    pick(table, axis, &indices.as_ints()?)?.reshape_like(site)
}

fn reverse(site: Site, _: ReverseV2) -> Option<Expr> {
    let [input, axes] = site.inputs()?;
    let sizes = input.sizes()?;
    shape::axes(&axes.as_ints()?, sizes.len()).ok()?.into_iter().try_fold(input, |x, axis| {
        every_nth(x, axis, Stride { start: sizes[axis] - 1, step: -1, count: sizes[axis] })
    })
}

fn mirror_pad(site: Site, pad: MirrorPad) -> Option<Expr> {
    let (mut x, paddings) = (site.expr(pad.input), site.expr(pad.pad).as_ints()?);
    for (axis, (&size, margins)) in x.sizes()?.iter().zip(paddings.chunks(2)).enumerate() {
        require!(size <= 1 << 20);
        let (indices, symmetric) =
            (Tensor::vector((0..size).collect()), pad.mode == MirrorMode::Symmetric);
        let indices = movement::mirror_pad(&indices, margins, symmetric).ok()?;
        x = pick(x, axis, &indices.to_i64s()?)?;
    }
    Some(x)
}

/// The rows of the operand and of the update, if the update spans all other axes.
fn rows(operand: Expr, update: Expr) -> Option<(i64, i64)> {
    let (&whole, rest) = operand.shape()?.split_first()?;
    let (&part, own_rest) = update.shape()?.split_first()?;
    (rest == own_rest && shape::is_static(rest) && 0 < part && part <= whole)
        .then_some((whole, part))
}

fn update_fixed_rows(site: Site, _: DynamicUpdateSlice) -> Option<Expr> {
    let [operand, update, starts] = site.inputs()?;
    let (whole, part) = rows(operand, update)?;
    let start = (*starts.as_ints()?.first()?).clamp(0, whole - part);
    let before = operand.slice(0, 0, start);
    let after = operand.slice(0, start + part, whole - start - part);
    let parts: Vec<_> = [before, Some(update), after].into_iter().flatten().collect();
    site.graph.concat(&parts, 0)
}

/// Selects the update in the row whose number is the index.
fn update_one_row(site: Site, _: DynamicUpdateSlice) -> Option<Expr> {
    let [operand, update, starts] = site.inputs()?;
    let (whole, part) = rows(operand, update)?;
    require!(part == 1 && whole <= 1 << 20 && starts.element() == Type::I32);
    let mut column = vec![1; operand.rank()?];
    column[0] = whole as usize;
    let numbers = site.graph.constant(Tensor::from_vec(&column, (0..whole as i32).collect()));
    let index = starts.slice(0, 0, 1)?.max(0.0).min((whole - 1) as f64);
    let condition = numbers.equal(index).value;
    Some(site.graph.emit_as(site.ty(), SelectV2 { condition, x: update.value, y: operand.value }))
}

fn depth_to_space(site: Site, op: DepthToSpace) -> Option<Expr> {
    let (x, block) = (site.expr(op.input), i64::from(op.block_size));
    let &[batch, height, width, depth] = x.sizes()? else { return None };
    let rows = x.reshape(&[batch * height, width, block, depth / block])?;
    rows.transpose(&[0, 2, 1, 3])?.reshape_like(site)
}

fn pad_beforehand(site: Site, op: SpaceToBatchNd) -> Option<Expr> {
    let graph = site.graph;
    let (margins, rank) = (site.expr(op.paddings).as_tensor()?, site.expr(op.input).rank()?);
    let mut all = [vec![0, 0], margins.to_vec::<i32>()].concat();
    all.resize(2 * rank, 0);
    let padding = graph.constant(Tensor::from_vec(&[rank, 2], all)).value;
    let input = graph.emit(Pad { input: op.input, padding }).value;
    let none = graph.constant(Tensor::from_vec(margins.shape(), vec![0i32; margins.len()]));
    Some(graph.emit_as(site.ty(), SpaceToBatchNd { input, paddings: none.value, ..op }))
}
