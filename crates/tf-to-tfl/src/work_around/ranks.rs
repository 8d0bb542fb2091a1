//! Ops on more axes than their kernel takes, done on fewer.

use tfmill_ir::require;
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas![
    "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => batch_matmul,
    "tf.Pad" | "tf.PadV2" => pad,
    "tf.Slice" => slice,
    "tf.StridedSlice" => strided_slice,
];

/// The kernels of all these ops take this many axes.
const SUPPORTED_RANK: usize = 5;

/// Runs `change` on each axis in turn, as the middle one of three. It returns its argument to
/// leave an axis alone.
fn axis_by_axis<'g>(
    mut x: Expr<'g>,
    change: &dyn Fn(Expr<'g>, usize) -> Option<Expr<'g>>,
) -> Option<Expr<'g>> {
    let mut sizes = x.sizes().filter(|sizes| sizes.len() > SUPPORTED_RANK)?;
    let graph = x.graph;
    let product =
        |sizes: &[_]| sizes.iter().fold(graph.int(1), |product, &size| product * graph.size(size));
    for axis in 0..sizes.len() {
        let parts = [product(&sizes[..axis]), graph.size(sizes[axis]), product(&sizes[axis + 1..])];
        let known: Vec<i64> = sizes.iter().map(|size| size.or_open()).collect();
        let known =
            [shape::product(&known[..axis]), known[axis], shape::product(&known[axis + 1..])];
        let flat = x.op("tf.Reshape", &[graph.pack(&parts, 0)]).emit_as(x.ty().with_shape(&known));
        let changed = change(flat, axis)?;
        if changed.value != flat.value {
            sizes[axis] = changed.size(1);
            x = changed;
        }
    }
    Some(x.reshape_to(&sizes))
}

fn pad(site: Site) -> Option<Expr> {
    let operands = site.operands();
    let amounts = operands.get(1)?.as_ints()?;
    axis_by_axis(operands[0], &|x, axis| {
        let &[before, after] = amounts.get(2 * axis..2 * axis + 2)? else { return None };
        let margins = site.graph.ints(&[0, 0, before, after, 0, 0]).reshape(&[3, 2]);
        Some(if before == 0 && after == 0 {
            x
        } else {
            x.apply(site.name(), &[&[margins], &operands[2..]].concat())
        })
    })
}

fn slice(site: Site) -> Option<Expr> {
    let [x, begin, size] = site.inputs()?;
    let (begin, size) = (begin.as_ints()?, size.as_ints()?);
    axis_by_axis(x, &|x, axis| {
        let (&begin, &size) = (begin.get(axis)?, size.get(axis)?);
        let is_whole = begin == 0 && (size == -1 || x.ty().dim(1) == Some(size));
        Some(if is_whole {
            x
        } else {
            x.slice(1, begin, (size >= 0).then(|| begin.saturating_add(size)), 1)
        })
    })
}

fn strided_slice(site: Site) -> Option<Expr> {
    let [x, begin, end, strides] = site.inputs()?;
    let bounds = [begin.as_ints()?, end.as_ints()?, strides.as_ints()?];
    let bit = |mask, axis: usize| site.get::<i64>(mask).map_or(0, |mask| mask >> axis & 1);
    require!(bounds.iter().all(|bounds| Some(bounds.len()) == x.rank() && bounds.len() < 32));
    require!(site.get("ellipsis_mask") == Some(0) && site.get("new_axis_mask") == Some(0));
    let sliced = axis_by_axis(x, &|x, axis| {
        let [begin, end, step] = bounds.each_ref().map(|bounds| bounds[axis]);
        let (from_edge, to_edge) = (bit("begin_mask", axis), bit("end_mask", axis));
        if bit("shrink_axis_mask", axis) == 1 {
            return Some(x.slice(1, begin, (begin != -1).then(|| begin.saturating_add(1)), 1));
        }
        let bounds =
            [[0, begin, 0], [0, end, 0], [1, step, 1]].map(|bounds| site.graph.longs(&bounds));
        let slice = x.op("tf.StridedSlice", &bounds).attr("begin_mask", 0b101 | from_edge << 1);
        Some(if (from_edge, to_edge, step) == (1, 1, 1) {
            x
        } else {
            slice.attr("end_mask", 0b101 | to_edge << 1).emit()
        })
    })?;
    let shrunk: Vec<i64> = (0..bounds[0].len())
        .filter(|&axis| bit("shrink_axis_mask", axis) == 1)
        .map(|axis| axis as i64)
        .collect();
    Some(if shrunk.is_empty() {
        sliced
    } else {
        sliced.op("tf.Squeeze", &[]).attr("squeeze_dims", shrunk).emit()
    })
}

/// Broadcasts the batch axes and joins them into one.
fn batch_matmul(site: Site) -> Option<Expr> {
    let result = site.results()[0].static_shape().filter(|sizes| sizes.len() > SUPPORTED_RANK)?;
    let batch = &result[..result.len() - 2];
    let flatten = |x| {
        let matrix = Expr::static_shape(x)?.last_chunk::<2>()?;
        let expanded = x.apply("tf.BroadcastTo", &[site.graph.ints(&[batch, matrix].concat())]);
        Some(expanded.reshape(&[shape::product(batch), matrix[0], matrix[1]]))
    };
    let [x, y] = site.inputs()?;
    Some(
        site.redo(site.name(), &[flatten(x)?, flatten(y)?])
            .emit_to(site.ty().element())
            .reshape(result),
    )
}
