//! Counting, reductions over segments, and scatters that combine.

use tfmill_ir::{Name, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use crate::formula::filled;
use crate::lower_tf::arrays::Slices;

pub static RULES: &[Rule] = formulas![
    "tf.Bincount" | "tf.DenseBincount" => bincount,
    "tf.UniqueWithCounts" => unique_with_counts,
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
pub(super) fn occurrences<'g>(ids: Expr<'g>, count: Expr<'g>) -> Expr<'g> {
    filled(ids, ids.graph.int(1)).apply("tf.UnsortedSegmentSum", &[ids, count])
}

fn unique_with_counts(op: Site) -> Option<[Expr; 3]> {
    let ([x], types) = (op.inputs()?, op.types());
    let [values, ids] = x.op("tf.Unique", &[]).emit_all(types.get(..2)?)[..] else { return None };
    let counts = occurrences(ids.cast(Type::I32), op.graph.size(values.size(0)));
    Some([values, ids, counts.cast(ids.element())])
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

/// `tf.UnsortedSegmentMax` or `Min`, for which an infinity counts. The op starts from the last finite
/// number, and would give that for a segment that holds only the infinity beyond it.
fn extreme<'g>(reduction: Name, x: Expr<'g>, ids: Expr<'g>, count: Expr<'g>) -> Expr<'g> {
    let reduced = x.apply(reduction, &[ids, count]);
    if !x.ty().is_float() {
        return reduced;
    }
    let infinity =
        x.scalar(if reduction.ends_with("Max") { -f64::INFINITY } else { f64::INFINITY });
    let others =
        x.not_equal(infinity).cast(Type::I32).apply("tf.UnsortedSegmentMax", &[ids, count]);
    others.greater(0.0).select(reduced, infinity)
}

/// The reduction that the name of `op` mentions, over the rows of `x` with each id.
fn reduce_segments<'g>(
    op: Site<'g>,
    x: Expr<'g>,
    ids: Expr<'g>,
    count: Option<Expr<'g>>,
) -> Option<Expr<'g>> {
    let ids = ids.to_index();
    let count = count.map_or_else(
        || (ids.reduce("tf.Max", op.graph.ints(&[0]), false) + 1.0).max(0.0),
        |it| it.cast(Type::I32),
    );
    let column = [vec![-1], vec![1; x.rank()?.checked_sub(1)?]].concat();
    let (reduce, sizes) =
        (|name: Name| x.apply(name, &[ids, count]), || occurrences(ids, count).reshape(&column));
    let unless_empty = |name| {
        if op.name().ends_with("V2") {
            reduce(name)
        } else {
            sizes().greater(0.0).select(extreme(name, x, ids, count), x.scalar(0.0))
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

pub fn sorted_segments(op: Site) -> Option<Expr> {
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
    let scattered =
        indices.to_index().op("tf.ScatterNd", &[updates, x.measure(Type::I32)]).emit_as(x.ty());
    Some(x.apply(combine, &[scattered]))
}

/// Each slice of the tensor joins the segment of its updates.
fn scatter_extreme<'g>(op: Site<'g>, reduction: Name) -> Option<Expr<'g>> {
    let (operands @ [x, ..], graph) = (op.inputs::<3>()?, op.graph);
    let Slices { numbers, updates, count, outer, inner } = Slices::of(operands)?;
    let rows = graph
        .concat(&[x.reshape_to(&[&[Size::Known(-1)], &inner[..]].concat()), updates], graph.int(0));
    let ids = graph.concat(&[graph.iota(Size::Computed(count)), numbers], graph.int(0));
    Some(extreme(reduction, rows, ids, count).reshape_to(&[outer, inner].concat()))
}

/// The scatter that multiplies, which TensorFlow lacks: a tensor, indices and updates.
pub fn scatter_product(operands @ [x, ..]: [Expr; 3]) -> Option<Expr> {
    let Slices { numbers, updates, count, outer, inner } = Slices::of(operands)?;
    let factors = updates.apply("tf.UnsortedSegmentProd", &[numbers, count]);
    Some(x * factors.reshape_to(&[outer, inner].concat()))
}
