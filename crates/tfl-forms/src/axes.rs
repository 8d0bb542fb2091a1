//! The same op on another view of its tensors: of four axes, with a batch of one.

use tfmill_ir::{Tensor, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::inspect::is_linear;
use tfmill_tfl::*;

pub static RULES: &[Rule] = formulas![
    Concatenation => concatenation,
    Slice => slice,
    Pad | PadV2 => pad,
    Transpose => merge_transposed_axes,
    Transpose => transpose_by_swaps,
    Softmax | LogSoftmax | L2Normalization => along_rows,
    _ => reduction,
    _ => elementwise,
    _ => broadcast_beforehand,
    BatchMatMul => one_batch_axis,
];

/// The shape of four axes in which `axis` is the third. Every target works along that one.
pub fn around(sizes: &[i64], axis: usize) -> [i64; 4] {
    [1, shape::product(&sizes[..axis]), sizes[axis], shape::product(&sizes[axis + 1..])]
}

/// Has `apply` change the size of one axis, which it sees as the third of four.
fn along<'g>(
    x: Expr<'g>,
    axis: usize,
    apply: impl FnOnce(Expr<'g>) -> Option<Expr<'g>>,
) -> Option<Expr<'g>> {
    let mut sizes = x.sizes()?.to_vec();
    require!(axis < sizes.len());
    let result = apply(x.reshape(&around(&sizes, axis))?)?;
    sizes[axis] = result.ty().dim(2)?;
    result.reshape(&sizes)
}

fn concatenation(site: Site, join: Concatenation) -> Option<Expr> {
    require!(site.read(is_linear));
    let axis = shape::axis(join.axis.into(), site.ty().rank()?).ok()?;
    let parts = site.operands().into_iter().filter(|part| part.ty().num_elements() != Some(0));
    let views = parts.map(|part| part.reshape(&around(part.sizes()?, axis)));
    site.graph.concat(&views.collect::<Option<Vec<_>>>()?, 2)?.reshape_like(site)
}

fn slice(site: Site, slice: Slice) -> Option<Expr> {
    let (starts, lengths) = (site.expr(slice.begin).as_ints()?, site.ty().shape()?);
    let mut ranges = starts.into_iter().zip(lengths).enumerate();
    ranges.try_fold(site.expr(slice.input), |x, (axis, (start, &length))| {
        along(x, axis, |view| view.slice(2, start, length))
    })
}

fn pad(site: Site) -> Option<Expr> {
    let [input, margins, ref filler @ ..] = site.operands()[..] else { return None };
    let margins = margins.as_tensor()?.to_vec::<i32>();
    let mut padded = margins.as_chunks().0.iter().enumerate().filter(|it| *it.1 != [0, 0]);
    padded.try_fold(input, |x, (axis, &[before, after])| {
        along(x, axis, |view| {
            let margins = Tensor::from_vec(&[4, 2], vec![0, 0, 0, 0, before, after, 0, 0]);
            Some(site.copy(&[&[view, site.graph.constant(margins)], filler].concat()).emit())
        })
    })
}

/// The sizes and the order of a transpose, without the axes of size 1, and with the axes that stay
/// together merged.
fn essence(site: Site, transpose: &Transpose) -> Option<(Vec<i64>, Vec<usize>)> {
    let sizes = site.expr(transpose.input).sizes()?;
    let order = shape::permutation(&site.expr(transpose.perm).as_ints()?, sizes.len()).ok()?;
    let kept: Vec<usize> = (0..sizes.len()).filter(|&axis| sizes[axis] > 1).collect();
    let order: Vec<_> = order.iter().filter_map(|axis| kept.binary_search(axis).ok()).collect();
    let runs: Vec<&[usize]> = order.chunk_by(|a, b| a + 1 == *b).collect();
    let mut sorted = runs.clone();
    sorted.sort_unstable();
    let merged = sorted.iter().map(|run| run.iter().map(|&at| sizes[kept[at]]).product());
    Some((merged.collect(), runs.iter().filter_map(|run| sorted.binary_search(run).ok()).collect()))
}

fn merge_transposed_axes(site: Site, transpose: Transpose) -> Option<Expr> {
    let (sizes, order) = essence(site, &transpose)?;
    site.expr(transpose.input).reshape(&sizes)?.transpose(&order)?.reshape_like(site)
}

/// Brings one axis after the other to its place, past the block of those in its way.
fn transpose_by_swaps(site: Site, transpose: Transpose) -> Option<Expr> {
    let (sizes, order) = essence(site, &transpose)?;
    let (mut x, mut current) = (site.expr(transpose.input), (0..sizes.len()).collect::<Vec<_>>());
    for (place, axis) in order.into_iter().enumerate() {
        let at = current.iter().position(|&own| own == axis)?;
        if at > place {
            let blocks = [0..place, place..at, at..at + 1, at + 1..current.len()];
            let view = blocks.map(|block| current[block].iter().map(|&axis| sizes[axis]).product());
            x = x.reshape(&view)?.transpose(&[0, 2, 1, 3])?;
            current[place..=at].rotate_right(1);
        }
    }
    x.reshape_like(site)
}

fn along_rows(site: Site) -> Option<Expr> {
    let x = site.operand(0)?;
    let (&width, rows) = x.sizes()?.split_last()?;
    let view = [1, 1, shape::product(rows), width];
    site.copy(&[x.reshape(&view)?]).emit_as(site.ty().with_shape(&view)).reshape_like(site)
}

/// One op for each run of neighbouring axes.
fn reduction(site: Site) -> Option<Expr> {
    require!(site.read(family) == Family::Reduction);
    let [mut x, axes] = site.inputs()?;
    let mut sizes = x.sizes()?.to_vec();
    let axes = shape::axes(&axes.as_ints()?, sizes.len()).ok()?;
    let runs: Vec<_> = axes.chunk_by(|a, b| a + 1 == *b).collect();
    // A sum on the way has no range of its own.
    require!(runs.len() == 1 || x.ty().quant().is_none());
    for run in runs {
        let (first, end) = (run[0], run[0] + run.len());
        let [outer, size, inner] =
            [&sizes[..first], &sizes[first..end], &sizes[end..]].map(shape::product);
        let step = site.copy(&[x.reshape(&[1, outer, size, inner])?, site.graph.ints(&[2])?]);
        let ty = site.ty().with_shape(&[1, outer, 1, inner]);
        x = step.attr(field!(Sum.keep_dims), true).emit_as(ty);
        sizes[first..end].fill(1);
    }
    x.reshape_like(site)
}

/// Merges the neighbouring axes along which the same operands broadcast.
fn elementwise(site: Site) -> Option<Expr> {
    require!(site.read(family) == Family::Elementwise);
    let (operands, result) = (site.operands(), site.result()?.sizes()?);
    let aligned = |operand: &Expr| {
        let own = operand.sizes()?;
        Some([&vec![1; result.len().checked_sub(own.len())?], own].concat())
    };
    let shapes = operands.iter().map(aligned).collect::<Option<Vec<_>>>()?;
    let axes: Vec<usize> = (0..result.len()).filter(|&axis| result[axis] > 1).collect();
    let alike = |&a: &usize, &b: &usize| shapes.iter().all(|it| (it[a] == 1) == (it[b] == 1));
    let merged = |sizes: &[i64]| -> Vec<i64> {
        axes.chunk_by(alike).map(|run| run.iter().map(|&axis| sizes[axis]).product()).collect()
    };
    let views = operands.into_iter().zip(&shapes).map(|(operand, sizes)| match operand.rank() {
        Some(0) => Some(operand),
        _ => operand.reshape(&merged(sizes)),
    });
    let views = views.collect::<Option<Vec<_>>>()?;
    site.copy(&views).emit_as(site.ty().with_shape(&merged(result))).reshape_like(site)
}

/// Operands of one shape are a list of numbers, however many axes they have.
fn broadcast_beforehand(site: Site) -> Option<Expr> {
    let result = site.result()?.sizes().filter(|sizes| sizes.len() > 4)?;
    require!(site.read(family) == Family::Elementwise && site.operands().len() > 1);
    let flat = [shape::product(result)];
    let operands = site.operands().into_iter().map(|operand| spread(operand, result, &flat));
    let operands = operands.collect::<Option<Vec<_>>>()?;
    site.copy(&operands).emit_as(site.ty().with_shape(&flat)).reshape_like(site)
}

/// `x`, broadcast to the sizes `whole` and seen with those of `view`.
fn spread<'g>(mut x: Expr<'g>, whole: &[i64], view: &[i64]) -> Option<Expr<'g>> {
    if x.sizes()? != whole {
        let shape = x.graph.ints(whole)?.value;
        x = x.graph.emit_as(x.ty().with_shape(whole), BroadcastTo { input: x.value, shape });
    }
    x.reshape(view)
}

fn one_batch_axis(site: Site, product: BatchMatMul) -> Option<Expr> {
    let (batch, matrix) = site.result()?.sizes()?.split_last_chunk::<2>()?;
    require!(batch.len() > 2);
    let count = [shape::product(batch)];
    let [x, y] = site.inputs()?.map(|operand| {
        let (own, matrix) = operand.sizes()?.split_last_chunk::<2>()?;
        match shape::product(own) {
            1 => operand.reshape(matrix),
            _ => spread(operand, &[batch, matrix].concat(), &[&count[..], matrix].concat()),
        }
    });
    let ty = site.ty().with_shape(&[&count[..], matrix].concat());
    site.graph.emit_as(ty, BatchMatMul { x: x?.value, y: y?.value, ..product }).reshape_like(site)
}
