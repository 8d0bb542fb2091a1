//! Counting, reductions over segments, and scatters that combine.

use tfmill_ir::{Name, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use crate::formula::filled;
use crate::lower_tf::arrays::Slices;

pub static RULES: &[Rule] = formulas![
    "tf.Bincount" | "tf.DenseBincount" => bincount,
    "tf.HistogramFixedWidth" => histogram,
    "tf.SegmentMean" | "tf.SegmentMax" | "tf.SegmentMin" | "tf.SegmentProd" => sorted_segments,
    "tf.SegmentSumV2" | "tf.SegmentProdV2" | "tf.SegmentMaxV2" | "tf.SegmentMinV2" => counted_segments,
    "tf.SparseSegmentSum" | "tf.SparseSegmentMean" | "tf.SparseSegmentSqrtN" | "tf.SparseSegmentSumWithNumSegments"
        | "tf.SparseSegmentMeanWithNumSegments" | "tf.SparseSegmentSqrtNWithNumSegments" => sparse_segments,
    "tf.TensorScatterAdd" => |op| scatter_sum(op, "tf.AddV2"),
    "tf.TensorScatterSub" => |op| scatter_sum(op, "tf.Sub"),
    "tf.TensorScatterMax" => |op| scatter_extreme(op, "tf.UnsortedSegmentMax"),
    "tf.TensorScatterMin" => |op| scatter_extreme(op, "tf.UnsortedSegmentMin"),
];

/// How often each of the ids below `count` occurs. Negative ids are left out.
fn occurrences<'g>(ids: Expr<'g>, count: Expr<'g>) -> Expr<'g> {
    filled(ids, ids.graph.int(1)).apply("tf.UnsortedSegmentSum", &[ids, count])
}

fn bincount(op: Site) -> Option<Expr> {
    let ([values, size, weights], graph) = (op.inputs()?, op.graph);
    let (is_counted, size) = (values.less(size), size.cast(Type::I32));
    let (mut ids, mut count) = (values.cast(Type::I32), size);
    let rows = (op.name() == "tf.DenseBincount" && values.rank()? == 2).then(|| values.size(0));
    if let Some(rows) = rows {
        (ids, count) = (ids + (graph.iota(rows) * size).expand_dims(1), size * graph.size(rows));
    }
    let ids = is_counted.select(ids, graph.int(-1)).reshape(&[-1]);
    let bins = match weights.ty().num_elements() {
        _ if op.flag("binary_output") => occurrences(ids, count).min(1.0).cast(weights.element()),
        Some(0) => occurrences(ids, count).cast(weights.element()),
        _ => {
            require!(weights.rank()? == values.rank()?);
            weights.reshape(&[-1]).apply("tf.UnsortedSegmentSum", &[ids, count])
        }
    };
    Some(rows.map_or(bins, |rows| {
        bins.apply("tf.Reshape", &[graph.sizes(&[rows, Size::Computed(size)])])
    }))
}

fn histogram(op: Site) -> Option<Expr> {
    let [values, range, count] = op.inputs()?;
    let (low, high, bins) = (range.at(0, 0), range.at(0, 1), count.cast(values.element()));
    let bin =
        ((values.reshape(&[-1]).max(low).min(high) - low) * bins / (high - low)).min(bins - 1.0);
    Some(occurrences(bin.cast(Type::I32), count).cast(op.ty().element()))
}

/// The reduction that the name of `op` mentions, over the rows of `x` with each id.
fn reduce_segments<'g>(
    op: Site<'g>,
    x: Expr<'g>,
    ids: Expr<'g>,
    count: Option<Expr<'g>>,
) -> Option<Expr<'g>> {
    let ids = ids.cast(Type::I32);
    let count = count.map_or_else(
        || (ids.reduce("tf.Max", op.graph.ints(&[0]), false) + 1.0).max(0.0),
        |it| it.cast(Type::I32),
    );
    let column = [vec![-1], vec![1; x.rank()?.checked_sub(1)?]].concat();
    let (reduce, sizes) =
        (|name: Name| x.apply(name, &[ids, count]), || occurrences(ids, count).reshape(&column));
    let unless_empty = |name| {
        let extreme = reduce(name);
        if op.name().ends_with("V2") {
            extreme
        } else {
            sizes().greater(0.0).select(extreme, x.scalar(0.0))
        }
    };
    Some(match op.name() {
        name if name.contains("Max") => unless_empty("tf.UnsortedSegmentMax"),
        name if name.contains("Min") => unless_empty("tf.UnsortedSegmentMin"),
        name if name.contains("Prod") => reduce("tf.UnsortedSegmentProd"),
        name if name.contains("Mean") => {
            reduce("tf.UnsortedSegmentSum") / sizes().max(1.0).cast(x.element())
        }
        name if name.contains("SqrtN") => {
            reduce("tf.UnsortedSegmentSum") * sizes().max(1.0).cast(x.element()).rsqrt()
        }
        _ => reduce("tf.UnsortedSegmentSum"),
    })
}

fn sorted_segments(op: Site) -> Option<Expr> {
    let [x, ids] = op.inputs()?;
    reduce_segments(op, x, ids, None)
}

fn counted_segments(op: Site) -> Option<Expr> {
    let [x, ids, count] = op.inputs()?;
    reduce_segments(op, x, ids, Some(count))
}

fn sparse_segments(op: Site) -> Option<Expr> {
    let [x, rows, ids, ref count @ ..] = op.operands()[..] else { return None };
    reduce_segments(op, x.gather(rows, 0), ids, count.first().copied())
}

fn scatter_sum<'g>(op: Site<'g>, combine: Name) -> Option<Expr<'g>> {
    let [x, indices, updates] = op.inputs()?;
    let scattered = indices
        .cast(Type::I32)
        .op("tf.ScatterNd", &[updates, x.measure(Type::I32)])
        .emit_as(x.ty());
    Some(x.apply(combine, &[scattered]))
}

/// Each slice of the tensor joins the segment of its updates.
fn scatter_extreme<'g>(op: Site<'g>, reduction: Name) -> Option<Expr<'g>> {
    let (operands @ [x, ..], graph) = (op.inputs::<3>()?, op.graph);
    let Slices { numbers, updates, count, outer, inner } = Slices::of(operands)?;
    let rows = graph
        .concat(&[x.reshape_to(&[&[Size::Known(-1)], &inner[..]].concat()), updates], graph.int(0));
    let ids = graph.concat(&[graph.iota(Size::Computed(count)), numbers], graph.int(0));
    Some(rows.apply(reduction, &[ids, count]).reshape_to(&[outer, inner].concat()))
}
