//! Ops on more axes than their kernel takes, done on fewer.

use super::SUPPORTED_RANK;
use tfmill_ir::{DYNAMIC, Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

pub(crate) static RULES: &[Rule] = formulas![
    "tf.All" | "tf.Any" | "tf.Max" | "tf.Mean" | "tf.Min" | "tf.Prod" | "tf.Sum" => reduce,
    "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => batch_matmul,
    "tf.ConcatV2" => concat,
    "tf.MirrorPad" | "tf.Pad" | "tf.PadV2" => pad,
    "tf.Slice" => slice,
    "tf.Softmax" => softmax,
    "tf.Split" => split,
    "tf.Reciprocal" | "tf.Softplus" | "tf.Softsign" => elementwise,
    "tf.StridedSlice" => strided_slice,
];

fn many_sizes(x: Expr) -> Option<Vec<Size>> {
    x.sizes().filter(|sizes| sizes.len() > SUPPORTED_RANK)
}

/// Gives `x` one axis for each group of sizes.
fn join<'g>(x: Expr<'g>, groups: &[&[Size<'g>]]) -> Expr<'g> {
    let product = |group: &&[Size<'g>]| match shape::product(
        &group.iter().map(|size| size.or_open()).collect::<Vec<_>>(),
    ) {
        DYNAMIC => Size::Computed(
            group.iter().fold(x.graph.int(1), |product, &size| product * x.graph.size(size)),
        ),
        known => Size::Known(known),
    };
    x.reshape_to(&groups.iter().map(product).collect::<Vec<_>>())
}

/// `x` with `axis` as the middle one of three.
fn around<'g>(x: Expr<'g>, sizes: &[Size<'g>], axis: usize) -> Expr<'g> {
    join(x, &[&sizes[..axis], &sizes[axis..=axis], &sizes[axis + 1..]])
}

/// Runs `change` on each axis in turn, as the middle one of three. It returns its argument to
/// leave an axis alone.
fn axis_by_axis<'g>(
    mut x: Expr<'g>,
    change: &dyn Fn(Expr<'g>, usize) -> Option<Expr<'g>>,
) -> Option<Expr<'g>> {
    let mut sizes = many_sizes(x)?;
    for axis in 0..sizes.len() {
        let flat = around(x, &sizes, axis);
        let changed = change(flat, axis)?;
        if changed.value != flat.value {
            sizes[axis] = changed.size(1);
            x = changed;
        }
    }
    Some(x.reshape_to(&sizes))
}

/// These are lowered to arithmetic, which broadcasts only so far.
fn elementwise(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let sizes = many_sizes(x)?;
    Some(join(x, &[&sizes]).apply(site.name(), &[]).reshape_to(&sizes))
}

fn softmax(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let sizes = many_sizes(x)?;
    let (rows, classes) = sizes.split_at(sizes.len() - 1);
    Some(join(x, &[rows, classes]).apply("tf.Softmax", &[]).reshape_to(&sizes))
}

fn split(site: Site) -> Option<Vec<Expr>> {
    let [axis, x] = site.inputs()?;
    let mut sizes = many_sizes(x)?;
    let axis = shape::axis(axis.as_int()?, sizes.len()).ok()?;
    let parts = around(x, &sizes, axis).split(1, site.types().len());
    sizes[axis] = parts.first()?.size(1);
    Some(parts.into_iter().map(|part| part.reshape_to(&sizes)).collect())
}

fn reduce(site: Site) -> Option<Expr> {
    let [x, axes] = site.inputs()?;
    let sizes = many_sizes(x)?;
    let reduced = shape::axes(&axes.as_ints()?, sizes.len()).ok()?;
    let kept: Vec<usize> = (0..sizes.len()).filter(|axis| !reduced.contains(axis)).collect();
    let order: Vec<i64> = kept.iter().chain(&reduced).map(|&axis| axis as i64).collect();
    let [rows, columns] =
        [&kept, &reduced].map(|axes| axes.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>());
    let flat = join(x.transpose(&order), &[&rows, &columns]).reduce(
        site.name(),
        site.graph.ints(&[1]),
        false,
    );
    let with_ones = (0..sizes.len())
        .map(|axis| if kept.contains(&axis) { sizes[axis] } else { Size::Known(1) });
    Some(flat.reshape_to(&if site.flag("keep_dims") { with_ones.collect() } else { rows }))
}

fn concat(site: Site) -> Option<Expr> {
    let operands = site.operands();
    let (axis, parts) = operands.split_last()?;
    let mut sizes = many_sizes(*parts.first()?)?;
    let axis = shape::axis(axis.as_int()?, sizes.len()).ok()?;
    let flatten =
        |&part| Some(around(part, &many_sizes(part).filter(|own| own.len() == sizes.len())?, axis));
    let joined = site
        .graph
        .concat(&parts.iter().map(flatten).collect::<Option<Vec<_>>>()?, site.graph.int(1));
    sizes[axis] = joined.size(1);
    Some(joined.reshape_to(&sizes))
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
            site.redo(site.name(), &[&[x, margins], &operands[2..]].concat()).emit()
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

/// Broadcasts the batch axes and joins them into one. A plain matrix needs neither.
fn batch_matmul(site: Site) -> Option<Expr> {
    let [x, y] = site.inputs().filter(|[x, y]| x.rank().max(y.rank()) > Some(SUPPORTED_RANK))?;
    let graph = site.graph;
    let split = |operand: Expr<'_>| Some(operand.shape()?.split_last_chunk::<2>()?.0);
    let known = shape::broadcast(split(x)?, split(y)?).ok()?;
    let [own_x, own_y] = [x, y].map(|operand| operand.measure(Type::I32).slice(0, 0, Some(-2), 1));
    let common = own_x.apply("tf.BroadcastArgs", &[own_y]);
    let size = |(&size, axis)| {
        if size == DYNAMIC { Size::Computed(common.at(0, axis)) } else { Size::Known(size) }
    };
    let batch: Vec<Size> = known.iter().zip(0..).map(size).collect();
    let [x, y] = [x, y].map(|operand| {
        let [rows, columns] = [operand.size(-2), operand.size(-1)];
        let full = graph.sizes(&[&batch[..], &[rows, columns]].concat());
        match operand.rank() {
            Some(2) => operand,
            _ => join(operand.apply("tf.BroadcastTo", &[full]), &[&batch, &[rows], &[columns]]),
        }
    });
    let product = site.redo(site.name(), &[x, y]).emit_to(site.ty().element());
    Some(product.reshape_to(&[batch, vec![product.size(1), product.size(2)]].concat()))
}
