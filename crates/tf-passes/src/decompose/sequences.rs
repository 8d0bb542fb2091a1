//! Scans, searches and other ops along one axis.

use tfmill_ir::{Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

use crate::formula::{binary, size_as};

pub static RULES: &[Rule] = formulas![
    "tf.Cumprod" => |op| scan(op, 1.0, |a, b| a * b),
    "tf.CumulativeLogsumexp" => |op| scan(op, f64::NEG_INFINITY, log_add_exp),
    "tf.EuclideanNorm" => euclidean_norm,
    "tf.Cross" => cross,
    "tf.Roll" => roll,
    "tf.LinSpace" => linear_space,
    "tf.LowerBound" => |op| count_sorted(op, "tf.Less"),
    "tf.UpperBound" => |op| count_sorted(op, "tf.LessEqual"),
    "tf.InTopK" | "tf.InTopKV2" => in_top_k,
    "tf.DynamicPartition" => partition,
    "tf.ConjugateTranspose" => |op| binary(op, conjugate_transpose),
];

/// Each round doubles the number of elements that a place has taken in.
fn scan<'g>(
    op: Site<'g>,
    identity: f64,
    combine: fn(Expr<'g>, Expr<'g>) -> Expr<'g>,
) -> Option<Expr<'g>> {
    let [mut x, axis] = op.inputs()?;
    let rank = x.rank()?;
    let axis = shape::axis(axis.as_int()?, rank).ok()?;
    let len = x.ty().dim(axis as i64).filter(|&len| len > 0)?;
    let delayed = |x: Expr<'g>, by: i64| {
        let mut margins = vec![(0, 0); rank];
        let (start, margin) = if op.flag("reverse") { (by, (0, by)) } else { (0, (by, 0)) };
        margins[axis] = margin;
        x.pad(&margins, identity).slice(axis as i64, start, Some(start + len), 1)
    };
    if op.flag("exclusive") {
        x = delayed(x, 1);
    }
    let reaches = (0..31).map(|round| 1 << round).take_while(|&reach| reach < len);
    Some(reaches.fold(x, |x, reach| combine(x, delayed(x, reach))))
}

fn log_add_exp<'g>(a: Expr<'g>, b: Expr<'g>) -> Expr<'g> {
    // Equal infinities have no difference.
    let gap = a.equal(b).select(a.scalar(0.0), (a - b).abs());
    a.max(b) + (-gap).exp().log1p()
}

fn euclidean_norm(op: Site) -> Option<Expr> {
    let [x, axes] = op.inputs().filter(|_| op.ty().is_float())?;
    Some((x * x).reduce("tf.Sum", axes, op.flag("keep_dims")).sqrt())
}

fn cross(op: Site) -> Option<Expr> {
    let [a, b] = op.inputs()?;
    let last = a.rank()? as i64 - 1;
    let [next, previous] = [[1, 2, 0], [2, 0, 1]].map(|order| op.graph.ints(&order));
    Some(
        a.gather(next, last) * b.gather(previous, last)
            - a.gather(previous, last) * b.gather(next, last),
    )
}

fn roll(op: Site) -> Option<Expr> {
    let [x, shifts, axes] = op.inputs()?;
    let (rank, is_list) = (x.rank()?, shifts.rank()? > 0);
    (0..).zip(axes.as_ints()?).try_fold(x, |x, (index, axis)| {
        let axis = shape::axis(axis, rank).ok()? as i64;
        let (shift, size) = (if is_list { shifts.at(0, index) } else { shifts }, x.size(axis));
        let sources = (op.graph.iota(size).cast(shift.element()) - shift).floor_mod(size_as(
            x,
            size,
            shift.element(),
        ));
        Some(x.gather(sources, axis))
    })
}

fn linear_space(op: Site) -> Option<Expr> {
    let [start, stop, count] = op.inputs()?;
    let steps =
        count.scalar(0.0).apply("tf.Range", &[count, count.scalar(1.0)]).cast(start.element());
    Some(steps * ((stop - start) / (count - 1.0).max(1.0).cast(start.element())) + start)
}

/// How many elements of its sorted row compare so with each value.
fn count_sorted<'g>(op: Site<'g>, comparison: &'static str) -> Option<Expr<'g>> {
    let [sorted, values] = op.inputs()?;
    let passed = sorted.expand_dims(1).apply(comparison, &[values.expand_dims(2)]);
    Some(passed.cast(Type::I32).sum(2).cast(op.ty().element()))
}

/// Ties count as inside. A row with an infinity or a NaN, or a class out of range, does not.
fn in_top_k(op: Site) -> Option<Expr> {
    let operands = op.operands();
    let (&scores, &classes) = operands.first().zip(operands.get(1))?;
    let k =
        operands.get(2).map(|k| k.cast(Type::I32)).or_else(|| Some(op.graph.int(op.get("k")?)))?;
    require!(scores.rank()? == 2);
    let last_axis = op.graph.ints(&[1]);
    let is_class = classes.to_index().expand_dims(1).equal(op.graph.iota(scores.size(1)));
    let score =
        is_class.select(scores, scores.scalar(f64::NEG_INFINITY)).reduce("tf.Max", last_axis, true);
    let is_finite = scores.abs().less(f64::INFINITY).reduce("tf.All", last_axis, false);
    Some(
        scores.greater(score).cast(Type::I32).sum(1).less(k)
            & is_finite
            & is_class.reduce("tf.Any", last_axis, false),
    )
}

fn partition(op: Site) -> Option<Vec<Expr>> {
    let [x, parts] = op.inputs()?;
    let (x, parts) =
        if parts.rank()? == 0 { (x.expand_dims(0), parts.expand_dims(0)) } else { (x, parts) };
    let part = |number: usize| {
        x.apply("tf.GatherNd", &[parts.equal(number as f64).apply("tf.Where", &[])])
    };
    Some((0..op.types().len()).map(part).collect())
}

fn conjugate_transpose<'g>(x: Expr<'g>, permutation: Expr<'g>) -> Expr<'g> {
    if x.ty().is_complex() { x.apply("tf.Conj", &[]) } else { x }
        .apply("tf.Transpose", &[permutation])
}
