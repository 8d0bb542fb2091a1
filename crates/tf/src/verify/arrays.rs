//! The checks of array ops that a table cannot state.

use super::{Subject, merged, same_size};
use crate::data_type::{are_compatible, is_ref};
use tfmill_ir::{DYNAMIC, Result, Type, bail, ensure};
use tfmill_kernels::shape;

/// The most entries that the masks of a strided slice can describe.
const MOST_SLICE_ENTRIES: i64 = 31;

pub(super) fn count(s: Subject, port: &str, least: usize, most: usize) -> Result {
    let count = s.values(port).len();
    ensure!(count >= least, "needs {least} or more tensors as '{port}', not {count}");
    ensure!(count <= most, "takes at most {most} tensors as '{port}', not {count}");
    Ok(())
}

/// One result for each operand.
pub(super) fn paired(s: Subject) -> Result {
    let (operands, results) = (s.ir.operands(s.op).len(), s.ir.results(s.op).len());
    ensure!(operands == results, "has {operands} operands but {results} results");
    Ok(())
}

pub(super) fn same_type(s: Subject, a: &str, b: &str) -> Result {
    if let Some((first, second)) = s.ty(a).zip(s.ty(b)) {
        ensure!(are_compatible(first, second), "has {first} for '{a}' but {second} for '{b}'");
    }
    Ok(())
}

pub(super) fn same_elements(s: Subject, a: &str, b: &str) -> Result {
    if let Some((first, second)) = s.ty(a).zip(s.ty(b)) {
        let fits = are_compatible(first, first.with_element(second.element()));
        ensure!(fits, "has other elements in '{a}' than in '{b}'");
    }
    Ok(())
}

pub(super) fn bitcast(s: Subject) -> Result {
    let widths = ["input", "output"].map(|port| Some(s.ty(port)?.dtype()?.size() as i64));
    match widths {
        [Some(from @ 1..), Some(to)] if from < to => {
            s.expect_rank("input", 1, usize::MAX)?;
            same_size(s.dim("input", -1), Some(to / from), "the last axis and the ratio of widths")
        }
        _ => Ok(()),
    }
}

pub(super) fn identity(s: Subject) -> Result {
    let Some((input, output)) = s.ty("input").zip(s.ty("output")) else { return Ok(()) };
    let fits =
        are_compatible(input.element(), output.element()) && (is_ref(input) || !is_ref(output));
    ensure!(fits, "cannot make a {output} of a {input}");
    Ok(())
}

pub(super) fn one_subtype(s: Subject) -> Result {
    ensure!(
        s.ty("input").is_none_or(|ty| ty.params().len() <= 1),
        "needs the handle of one tensor"
    );
    Ok(())
}

pub(super) fn var_handle(s: Subject) -> Result {
    let is_typed = s.ty("resource").is_none_or(|ty| ty.params().len() == 1);
    ensure!(is_typed, "must say in its result type which one tensor the variable holds");
    Ok(())
}

pub(super) fn broadcast_gradient(s: Subject) -> Result {
    let Some((a, b)) = s.ints("s0").zip(s.ints("s1")) else { return Ok(()) };
    let Ok(joint) = shape::broadcast(&a, &b) else { bail!("cannot broadcast {a:?} with {b:?}") };
    for (sizes, port) in [(&a, "r0"), (&b, "r1")] {
        let ones = sizes.iter().filter(|&&size| size == 1).count();
        let reduced = if a == b { 0 } else { joint.len() - sizes.len() + ones };
        same_size(s.dim(port, 0), Some(reduced as i64), "a result's length and its axes")?;
    }
    Ok(())
}

pub(super) fn reshape(s: Subject) -> Result {
    let open = s.ints("shape").into_iter().flatten().filter(|&size| size == DYNAMIC).count();
    ensure!(open <= 1, "can work out one size of -1, not {open}");
    let [before, after] = ["tensor", "output"].map(|port| s.ty(port).and_then(Type::num_elements));
    same_size(before, after, "the numbers of elements")?;
    if s.ints("shape").is_some_and(|sizes| sizes.contains(&0)) {
        return Ok(());
    }
    s.expect_fit().and_then(|()| s.expect_inferred())
}

/// `input` and `output` have one axis for each entry of `vector`.
fn same_rank(s: Subject, input: &str, vector: &str, output: &str) -> Result {
    let [before, after] = [input, output].map(|port| s.rank(port).map(|rank| rank as i64));
    same_size(before, after, "the ranks of the operand and the result")?;
    same_size(before, s.dim(vector, 0), &format!("the rank and the length of '{vector}'"))?;
    s.expect_fit()?;
    s.ints(vector).map_or(Ok(()), |_| s.expect_inferred())
}

pub(super) fn transpose(s: Subject) -> Result {
    same_rank(s, "x", "perm", "y")
}

pub(super) fn tile(s: Subject) -> Result {
    same_rank(s, "input", "multiples", "output")
}

pub(super) fn slice(s: Subject) -> Result {
    let (begin, sizes) = (s.ints("begin").unwrap_or_default(), s.ints("size").unwrap_or_default());
    for (axis, &start) in begin.iter().enumerate() {
        let end = start.saturating_add(sizes.get(axis).map_or(0, |&size| size.max(0)));
        let size = s.dim("input", axis as i64).unwrap_or(end);
        ensure!(end <= size, "reaches to {end} on axis {axis}, which has size {size}");
    }
    for (axis, &length) in sizes.iter().enumerate() {
        let size = s.dim("input", axis as i64).unwrap_or(length);
        ensure!(length <= size, "takes {length} from axis {axis}, which has size {size}");
    }
    same_rank(s, "input", "begin", "output")
}

pub(super) fn squeeze(s: Subject) -> Result {
    s.attr_ints("squeeze_dims").into_iter().try_for_each(|axis| s.expect_axis(axis, "input", 0))
}

pub(super) fn pack(s: Subject) -> Result {
    s.expect_axis(s.attr_int("axis"), "values", 1)
}

pub(super) fn unpack(s: Subject) -> Result {
    let (axis, results) = (s.attr_int("axis"), s.values("output").len() as i64);
    s.expect_axis(axis, "value", 0)?;
    same_size(s.dim("value", axis), Some(results), "the axis and the number of results")
}

pub(super) fn concat(s: Subject, axis: &str) -> Result {
    let shapes: Vec<_> = s.values("values").iter().filter_map(|&value| s.ir.shape(value)).collect();
    let Some(first) = shapes.first() else { return Ok(()) };
    ensure!(shapes.iter().all(|shape| shape.len() == first.len()), "needs values of one rank");
    let differs = |&axis: &usize| merged(shapes.iter().map(|shape| &shape[axis..=axis])).is_none();
    let joined = s.int(axis).and_then(|axis| shape::axis(axis, first.len()).ok());
    let differing: Vec<usize> = (0..first.len()).filter(differs).collect();
    let fits = joined.map_or(differing.len() <= 1, |axis| differing.iter().all(|&a| a == axis));
    ensure!(fits, "needs values that differ only along the axis that it joins");
    Ok(())
}

pub(super) fn concat_offset(s: Subject) -> Result {
    let shapes = s.values("shape").len();
    count(s, "shape", 2, usize::MAX).and_then(|()| count(s, "offset", shapes, shapes))
}

pub(super) fn split_sizes(s: Subject) -> Result {
    let results = s.values("output").len() as i64;
    same_size(s.dim("size_splits", 0), Some(results), "the numbers of sizes and of results")?;
    s.expect_fit()
}

pub(super) fn strided_slice(s: Subject) -> Result {
    let length = |port| s.ints(port).map(|ints| ints.len() as i64).or_else(|| s.dim(port, 0));
    let lengths: Vec<i64> = ["begin", "end", "strides"].into_iter().filter_map(length).collect();
    for &length in &lengths {
        ensure!(length <= MOST_SLICE_ENTRIES, "takes at most {MOST_SLICE_ENTRIES} bounds");
        ensure!(length == lengths[0], "needs 'begin', 'end' and 'strides' of one length");
    }
    ensure!(!s.ints("strides").unwrap_or_default().contains(&0), "cannot have a stride of 0");
    ensure!(s.attr_int("ellipsis_mask").count_ones() <= 1, "can have only one ellipsis");
    Ok(())
}

pub(super) fn gather(s: Subject) -> Result {
    let from_start = |index: i64, port| match index {
        ..0 => s.rank(port).map(|rank| index + rank as i64),
        _ => Some(index),
    };
    let batch_dims = s.attr_int("batch_dims");
    if let Some(rank) = s.rank("indices").map(|rank| rank as i64) {
        ensure!((-rank..=rank).contains(&batch_dims), "has more batch axes than 'indices' has");
    }
    let axis = s.int("axis").and_then(|axis| from_start(axis, "params"));
    if let Some((axis, batch_dims)) = axis.zip(from_start(batch_dims, "indices")) {
        ensure!(axis >= batch_dims, "cannot gather along {axis}, which is a batch axis");
    }
    Ok(())
}

pub(super) fn scatter(s: Subject) -> Result {
    let depth = s.dim("indices", -1).and_then(|depth| usize::try_from(depth).ok());
    s.expect_rank("tensor", depth.unwrap_or(0), usize::MAX)
}

/// What follows `prefix` in `shape`.
fn after_prefix<'a>(shape: &'a [i64], prefix: &[i64]) -> Option<&'a [i64]> {
    let (head, tail) = shape.split_at_checked(prefix.len())?;
    shape::merge(head, prefix).is_ok().then_some(tail)
}

pub(super) fn segments(s: Subject) -> Result {
    let Some((data, ids)) = s.shape("data").zip(s.shape("segment_ids")) else { return Ok(()) };
    ensure!(after_prefix(data, ids).is_some(), "needs data whose shape starts as that of the ids");
    Ok(())
}

pub(super) fn dynamic_stitch(s: Subject) -> Result {
    count(s, "indices", 1, usize::MAX)?;
    let mut items = Vec::new();
    for (&indices, &data) in s.values("indices").iter().zip(s.values("data")) {
        let Some((indices, data)) = s.ir.shape(indices).zip(s.ir.shape(data)) else { continue };
        let item = after_prefix(data, indices);
        items.push(item.ok_or("needs data whose shapes start as those of the indices")?);
    }
    let item = merged(items.iter().copied()).ok_or("needs items of one shape")?;
    let known: Option<Vec<_>> = s.values("indices").iter().map(|&v| s.ir.const_ints(v)).collect();
    let mut rows = DYNAMIC;
    if let Some(mut indices) = known.map(|known| known.concat()) {
        indices.sort_unstable();
        indices.dedup();
        rows = indices.len() as i64;
        ensure!(indices.into_iter().eq(0..rows), "needs indices that run from 0 without a gap");
    }
    if let Some(result) = s.ty("merged").filter(|_| !items.is_empty()) {
        let expected = result.with_shape(&[&[rows], &item[..]].concat());
        ensure!(expected.has_compatible_shape(result), "gives {expected}, not {result}");
    }
    Ok(())
}

pub(super) fn select(s: Subject) -> Result {
    let Some(condition) = s.shape("condition") else { return Ok(()) };
    for data in ["t", "e"].into_iter().filter_map(|port| s.shape(port)) {
        let rest = after_prefix(data, condition);
        let fits = rest.is_some_and(|rest| rest.is_empty() || condition.len() <= 1);
        ensure!(fits, "needs a condition that is a scalar, or has one entry per row or element");
    }
    Ok(())
}

pub(super) fn parse_example(s: Subject) -> Result {
    let dense_shapes = s.ir.attr(s.op, "dense_shapes").and_then(|shapes| shapes.as_array());
    let sparse = usize::try_from(s.attr_int("num_sparse")).unwrap_or(0);
    let groups: [(usize, &[&str]); 3] = [
        (sparse, &["sparse_indices", "sparse_values", "sparse_shapes"]),
        (dense_shapes.unwrap_or_default().len(), &["dense_defaults", "dense_values"]),
        (s.values("ragged_values").len(), &["ragged_row_splits"]),
    ];
    for (features, ports) in groups {
        ports.iter().try_for_each(|port| count(s, port, features, features))?;
    }
    Ok(())
}
