//! Sparse tensors: a row of coordinates for each value, and a shape.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use super::segments::occurrences;

pub static RULES: &[Rule] = formulas![
    "tf.SparseReshape" => reshape,
    "tf.SparseReorder" => reorder,
    "tf.SparseFillEmptyRows" => fill_empty_rows,
    "tf.SparseTensorDenseMatMul" => times_dense,
    "tf.CTCGreedyDecoder" => decode_greedily,
];

/// How far apart neighbours along each axis lie.
fn strides(shape: Expr) -> Option<Expr> {
    let mut strides = vec![shape.scalar(1.0)];
    for axis in (1..shape.ty().dim(0)?).rev() {
        strides.insert(0, strides[0] * shape.at(0, axis));
    }
    Some(shape.graph.pack(&strides, 0))
}

fn flat_places<'g>(coordinates: Expr<'g>, shape: Expr<'g>) -> Option<Expr<'g>> {
    Some((coordinates * strides(shape)?).sum(1))
}

/// The order that sorts `keys`, which are not negative, and keeps equal ones as they stand.
fn ascending(keys: Expr) -> Expr {
    // One more key, which comes first, since `TopKV2` fails on none in LiteRT.
    let keys = (-keys).pad(&[(0, 1)], 1.0);
    let types = [keys.ty(), keys.ty().with_element(Type::I32)];
    let order = keys.op("tf.TopKV2", &[keys.graph.size(keys.size(0))]).emit_all(&types)[1];
    order.slice(0, 1, None, 1)
}

fn reshape(op: Site) -> Option<[Expr; 2]> {
    let [coordinates, old, asked] = op.inputs()?;
    let [total, given] = [old, asked].map(|it| it.reduce("tf.Prod", op.graph.ints(&[0]), false));
    let new = asked.less(0.0).select(total.floor_div((-given).max(1.0)), asked);
    let (places, sizes) = (flat_places(coordinates, old)?.expand_dims(1), new.max(1.0));
    Some([places.floor_div(strides(sizes)?).floor_mod(sizes), new])
}

fn reorder(op: Site) -> Option<[Expr; 2]> {
    let [coordinates, values, shape] = op.inputs()?;
    let order = ascending(flat_places(coordinates, shape)?);
    Some([coordinates, values].map(|x| x.gather(order, 0)))
}

/// Adds an entry for each empty row, and sorts all by their row.
fn fill_empty_rows(op: Site) -> Option<[Expr; 4]> {
    let ([coordinates, values, shape, default], graph) = (op.inputs()?, op.graph);
    let rank = coordinates.ty().dim(1).or(shape.ty().dim(0)).filter(|&rank| rank > 0)?;
    require!(values.element() != Type::string());
    let rows = coordinates.at(1, 0).to_index();
    let is_empty = occurrences(rows, shape.at(0, 0).to_index()).equal(0.0);
    let empty = is_empty.apply("tf.Where", &[]);
    let fillers = graph.sizes(&[empty.size(0)]).apply("tf.Fill", &[default]);
    let coordinates =
        graph.concat(&[coordinates, empty.pad(&[(0, 0), (0, rank - 1)], 0.0)], graph.int(0));
    let order = ascending(coordinates.at(1, 0));
    let places = order.apply("tf.InvertPermutation", &[]).first_rows(graph.size(values.size(0)));
    let values = graph.concat(&[values, fillers], graph.int(0));
    Some([coordinates.gather(order, 0), values.gather(order, 0), is_empty, places.cast(Type::I64)])
}

fn times_dense(op: Site) -> Option<Expr> {
    let [coordinates, values, shape, dense] = op.inputs()?;
    require!(!values.ty().is_complex());
    let outer = i64::from(op.flag("adjoint_a"));
    let dense = if op.flag("adjoint_b") { dense.transpose(&[1, 0]) } else { dense };
    let terms = dense.gather(coordinates.at(1, 1 - outer), 0) * values.expand_dims(1);
    let segments = [coordinates.at(1, outer), shape.at(0, outer)].map(Expr::to_index);
    Some(terms.apply("tf.UnsortedSegmentSum", &segments))
}

/// The best class of each step, without blanks and repeats, and the cost of that path.
fn decode_greedily(op: Site) -> Option<[Expr; 4]> {
    let ([logits, lengths], graph) = (op.inputs()?, op.graph);
    let [steps, batch, classes] = <[Size; 3]>::try_from(logits.sizes()?).ok()?;
    let blank = match op.get::<i64>("blank_index")? {
        from_end @ ..0 => graph.size(classes) + from_end as f64,
        blank => graph.int(blank),
    };
    let best = logits.op("tf.ArgMax", &[graph.int(2)]).emit_to(Type::I32).transpose(&[1, 0]);
    let is_within = graph.iota(steps).less(lengths.expand_dims(1));
    let mut is_kept = is_within & best.not_equal(blank);
    if op.flag("merge_repeated") {
        is_kept =
            is_kept & best.not_equal(best.pad(&[(0, 0), (1, 0)], -1.0).slice(1, 0, Some(-1), 1));
    }
    let (kept, counts) = (is_kept.apply("tf.Where", &[]), is_kept.cast(Type::I32));
    let places = counts.op("tf.Cumsum", &[graph.int(1)]).attr("exclusive", true).emit();
    let [places, labels] = [places, best].map(|x| x.apply("tf.GatherNd", &[kept]).cast(Type::I64));
    let longest = counts.sum(1).reduce("tf.Max", graph.ints(&[0]), false).max(0.0);
    let scores = logits.reduce("tf.Max", graph.ints(&[2]), false).transpose(&[1, 0]);
    Some([
        graph.pack(&[kept.at(1, 0), places], 1),
        labels,
        graph.sizes(&[batch, Size::Computed(longest)]).cast(Type::I64),
        -is_within.select(scores, scores.scalar(0.0)).reduce("tf.Sum", graph.ints(&[1]), true),
    ])
}
