//! The same op on another view of its tensors: of four axes, with a batch of one.

use crate::emit::{Emit, around, is_linear, like, sizes};
use tfmill_ir::{Op, Tensor, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{
    BatchMatMul, BroadcastTo, Concatenation, Family, Slice, Transpose, build, family,
};

pub static RULES: &[Rule] = rules![
    Concatenation => concatenation,
    Slice => slice,
    "tfl.pad" | "tfl.padv2" => pad,
    Transpose => merge_transposed_axes,
    Transpose => transpose_by_swaps,
    "tfl.softmax" | "tfl.log_softmax" | "tfl.l2_normalization" => along_rows,
    _ => reduction,
    _ => elementwise,
    _ => broadcast_beforehand,
    BatchMatMul => one_batch_axis,
];

/// Has `apply` change the size of one axis, which it sees as the third of four.
fn along(
    rw: &mut Rewriter,
    input: Value,
    axis: usize,
    apply: impl FnOnce(&mut Rewriter, Value) -> Option<Value>,
) -> Option<Value> {
    let mut sizes = sizes(rw, input)?.to_vec();
    require!(axis < sizes.len());
    let view = rw.reshape(input, &around(&sizes, axis))?;
    let result = apply(rw, view)?;
    sizes[axis] = rw.ty(result).dim(2)?;
    rw.reshape(result, &sizes)
}

fn concatenation(rw: &mut Rewriter, join: Concatenation) -> Option<Value> {
    require!(is_linear(rw, rw.root()));
    let axis = shape::axis(join.axis.into(), rw.root_type().rank()?).ok()?;
    let mut parts = join.values;
    parts.retain(|&part| rw.ty(part).num_elements() != Some(0));
    let view = |part| rw.reshape(part, &around(sizes(rw, part)?, axis));
    let parts = parts.into_iter().map(view).collect::<Option<Vec<_>>>()?;
    let joined = rw.concat(&parts, 2)?;
    rw.as_root(joined)
}

fn slice(rw: &mut Rewriter, slice: Slice) -> Option<Value> {
    let (starts, lengths) = (rw.const_ints(slice.begin)?, rw.root_type().shape()?);
    let mut ranges = starts.into_iter().zip(lengths).enumerate();
    ranges.try_fold(slice.input, |value, (axis, (start, &length))| {
        along(rw, value, axis, |rw, view| rw.slice(view, 2, start, length))
    })
}

fn pad(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let mut operands = rw.operands(op).to_vec();
    let margins = rw.const_tensor(*operands.get(1)?)?.to_vec::<i32>();
    let mut padded = margins.as_chunks().0.iter().enumerate().filter(|it| *it.1 != [0, 0]);
    padded.try_fold(operands[0], |value, (axis, &[before, after])| {
        along(rw, value, axis, |rw, view| {
            let margins = Tensor::from_vec(&[4, 2], vec![0, 0, 0, 0, before, after, 0, 0]);
            (operands[0], operands[1]) = (view, rw.constant(margins));
            Some(rw.emit(like(rw, op, &operands)))
        })
    })
}

/// The sizes and the order of a transpose, without the axes of size 1, and with the axes that stay
/// together merged.
fn essence(rw: &Rewriter, transpose: &Transpose) -> Option<(Vec<i64>, Vec<usize>)> {
    let sizes = sizes(rw, transpose.input)?;
    let order = shape::permutation(&rw.const_ints(transpose.perm)?, sizes.len()).ok()?;
    let kept: Vec<usize> = (0..sizes.len()).filter(|&axis| sizes[axis] > 1).collect();
    let order: Vec<_> = order.iter().filter_map(|axis| kept.binary_search(axis).ok()).collect();
    let runs: Vec<&[usize]> = order.chunk_by(|a, b| a + 1 == *b).collect();
    let mut sorted = runs.clone();
    sorted.sort_unstable();
    let merged = sorted.iter().map(|run| run.iter().map(|&at| sizes[kept[at]]).product());
    Some((merged.collect(), runs.iter().filter_map(|run| sorted.binary_search(run).ok()).collect()))
}

fn merge_transposed_axes(rw: &mut Rewriter, transpose: Transpose) -> Option<Value> {
    let (sizes, order) = essence(rw, &transpose)?;
    let view = rw.reshape(transpose.input, &sizes)?;
    let transposed = build::transpose(rw, view, &order)?;
    rw.as_root(transposed)
}

/// Brings one axis after the other to its place, past the block of those in its way.
fn transpose_by_swaps(rw: &mut Rewriter, transpose: Transpose) -> Option<Value> {
    let (sizes, order) = essence(rw, &transpose)?;
    let (mut value, mut current) = (transpose.input, (0..sizes.len()).collect::<Vec<_>>());
    for (place, axis) in order.into_iter().enumerate() {
        let at = current.iter().position(|&own| own == axis)?;
        if at > place {
            let blocks = [0..place, place..at, at..at + 1, at + 1..current.len()];
            let view = blocks.map(|block| current[block].iter().map(|&axis| sizes[axis]).product());
            let view = rw.reshape(value, &view)?;
            value = build::transpose(rw, view, &[0, 2, 1, 3])?;
            current[place..=at].rotate_right(1);
        }
    }
    rw.as_root(value)
}

fn along_rows(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let input = rw.operand(op, 0)?;
    let (&width, rows) = sizes(rw, input)?.split_last()?;
    let view = [1, 1, shape::product(rows), width];
    let input = rw.reshape(input, &view)?;
    let result = rw.emit_as(rw.root_type().with_shape(&view), like(rw, op, &[input]));
    rw.as_root(result)
}

/// One op for each run of neighbouring axes.
fn reduction(rw: &mut Rewriter, op: Op) -> Option<Value> {
    require!(family(rw, op) == Family::Reduction);
    let [mut value, axes] = rw.inputs(op)?;
    let mut sizes = sizes(rw, value)?.to_vec();
    let axes = shape::axes(&rw.const_ints(axes)?, sizes.len()).ok()?;
    let runs: Vec<_> = axes.chunk_by(|a, b| a + 1 == *b).collect();
    // A sum on the way has no range of its own.
    require!(runs.len() == 1 || rw.ty(value).quant().is_none());
    for run in runs {
        let (first, end) = (run[0], run[0] + run.len());
        let [outer, size, inner] =
            [&sizes[..first], &sizes[first..end], &sizes[end..]].map(shape::product);
        let operands = [rw.reshape(value, &[1, outer, size, inner])?, build::ints(rw, &[2])?];
        let ty = rw.root_type().with_shape(&[1, outer, 1, inner]);
        value = rw.emit_as(ty, like(rw, op, &operands).attr("keep_dims", true));
        sizes[first..end].fill(1);
    }
    rw.as_root(value)
}

/// Merges the neighbouring axes along which the same operands broadcast.
fn elementwise(rw: &mut Rewriter, op: Op) -> Option<Value> {
    require!(family(rw, op) == Family::Elementwise);
    let (operands, result) = (rw.operands(op).to_vec(), sizes(rw, rw.result(op)?)?);
    let aligned = |&operand: &Value| {
        let own = sizes(rw, operand)?;
        Some([&vec![1; result.len().checked_sub(own.len())?], own].concat())
    };
    let shapes = operands.iter().map(aligned).collect::<Option<Vec<_>>>()?;
    let axes: Vec<usize> = (0..result.len()).filter(|&axis| result[axis] > 1).collect();
    let alike = |&a: &usize, &b: &usize| shapes.iter().all(|it| (it[a] == 1) == (it[b] == 1));
    let merged = |sizes: &[i64]| -> Vec<i64> {
        axes.chunk_by(alike).map(|run| run.iter().map(|&axis| sizes[axis]).product()).collect()
    };
    let view = |(&operand, sizes): (&Value, &Vec<i64>)| match rw.rank(operand) {
        Some(0) => Some(operand),
        _ => rw.reshape(operand, &merged(sizes)),
    };
    let views = operands.iter().zip(&shapes).map(view).collect::<Option<Vec<_>>>()?;
    let computed = rw.emit_as(rw.root_type().with_shape(&merged(result)), like(rw, op, &views));
    rw.as_root(computed)
}

/// Operands of one shape are a list of numbers, however many axes they have.
fn broadcast_beforehand(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let result = sizes(rw, rw.result(op)?).filter(|sizes| sizes.len() > 4)?;
    require!(family(rw, op) == Family::Elementwise && rw.operands(op).len() > 1);
    let flat = [shape::product(result)];
    let operands = rw.operands(op).to_vec().into_iter().map(|it| spread(rw, it, result, &flat));
    let operands = operands.collect::<Option<Vec<_>>>()?;
    let computed = rw.emit_as(rw.root_type().with_shape(&flat), like(rw, op, &operands));
    rw.as_root(computed)
}

/// `input`, broadcast to the sizes `whole` and seen with those of `view`.
fn spread(rw: &mut Rewriter, mut input: Value, whole: &[i64], view: &[i64]) -> Option<Value> {
    if sizes(rw, input)? != whole {
        let shape = build::ints(rw, whole)?;
        input = rw.emit_as(rw.ty(input).with_shape(whole), BroadcastTo { input, shape });
    }
    rw.reshape(input, view)
}

fn one_batch_axis(rw: &mut Rewriter, product: BatchMatMul) -> Option<Value> {
    let (batch, matrix) = sizes(rw, rw.result(rw.root())?)?.split_last_chunk::<2>()?;
    require!(batch.len() > 2);
    let count = [shape::product(batch)];
    let [x, y] = [product.x, product.y].map(|operand| {
        let (own, matrix) = sizes(rw, operand)?.split_last_chunk::<2>()?;
        match shape::product(own) {
            1 => rw.reshape(operand, matrix),
            _ => spread(rw, operand, &[batch, matrix].concat(), &[&count[..], matrix].concat()),
        }
    });
    let ty = rw.root_type().with_shape(&[&count[..], matrix].concat());
    let joined = rw.emit_as(ty, BatchMatMul { x: x?, y: y?, ..product });
    rw.as_root(joined)
}
