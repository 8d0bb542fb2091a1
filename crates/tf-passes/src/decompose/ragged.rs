//! Ragged tensors: flat values, and for each ragged axis the splits at which its rows start.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use super::segments::occurrences;

pub static RULES: &[Rule] = formulas![
    "tf.RaggedTensorToTensor" => to_padded,
    "tf.RaggedTensorToSparse" => to_sparse,
    "tf.RaggedGather" => gather,
    "tf.RaggedRange" => ranges,
];

/// The rows of one ragged axis.
#[derive(Clone, Copy)]
struct Rows<'g> {
    /// In `i32`: where each row starts, and where the last ends.
    splits: Expr<'g>,
}

impl<'g> Rows<'g> {
    fn of_splits(splits: Expr<'g>) -> Self {
        Rows { splits: splits.cast(Type::I32) }
    }

    fn of_lengths(lengths: Expr<'g>) -> Self {
        Rows { splits: lengths.pad(&[(1, 0)], 0.0).apply("tf.Cumsum", &[lengths.graph.int(0)]) }
    }

    fn count(self) -> Expr<'g> {
        self.splits.graph.size(self.splits.size(0)) - 1.0
    }

    fn total(self) -> Expr<'g> {
        self.splits.at(0, -1)
    }

    fn lengths(self) -> Expr<'g> {
        self.splits.slice(0, 1, None, 1) - self.splits.slice(0, 0, Some(-1), 1)
    }

    fn longest(self) -> Expr<'g> {
        self.lengths().reduce("tf.Max", self.splits.graph.ints(&[0]), false).max(0.0)
    }

    /// For each value, its row and its place in that.
    fn coordinates(self) -> [Expr<'g>; 2] {
        let (graph, total) = (self.splits.graph, self.total());
        let starts = occurrences(self.splits, total + 1.0);
        let rows = starts.apply("tf.Cumsum", &[graph.int(0)]).first_rows(total) - 1.0;
        [rows, graph.iota(Size::Computed(total)) - self.splits.gather(rows, 0)]
    }
}

/// The ragged axes that `RaggedTensorToTensor` describes by splits or by the row of each value.
fn partitions<'g>(op: Site<'g>, tensors: &[Expr<'g>]) -> Option<Vec<Rows<'g>>> {
    let (mut axes, mut count) = (Vec::new(), None);
    for (kind, &tensor) in op.get::<Vec<String>>("row_partition_types")?.iter().zip(tensors) {
        let rows = match kind.as_str() {
            "FIRST_DIM_SIZE" => {
                count = Some(tensor.cast(Type::I32).reshape(&[]));
                continue;
            }
            "ROW_SPLITS" => Rows::of_splits(tensor),
            "VALUE_ROWIDS" => Rows::of_lengths(occurrences(tensor.cast(Type::I32), count?)),
            _ => return None,
        };
        count = Some(rows.total());
        axes.push(rows);
    }
    Some(axes)
}

/// Works out, axis by axis, which value each place takes. A place past the end of its row takes the
/// one after the last: an empty row, and in the end the default value.
fn to_padded(op: Site) -> Option<Expr> {
    let (operands, graph) = (op.operands(), op.graph);
    let [shape, values, default, ref tensors @ ..] = operands[..] else { return None };
    let (axes, inner) =
        (partitions(op, tensors)?, values.sizes()?.split_off(1.min(values.rank()?)));
    let rank = axes.len() + 1 + inner.len();
    let shape = if shape.rank()? == 0 { graph.ints(&vec![-1; rank]) } else { shape };
    let known = shape.as_ints();
    for (axis, size) in (axes.len() + 1..).zip(&inner) {
        require!([-1, size.or_open()].contains(known.as_ref()?.get(axis)?));
    }
    require!(values.element() != Type::string());
    let places_along = |axis: usize, natural| {
        let asked = || shape.at(0, axis as i64).cast(Type::I32);
        graph.iota(match known.as_ref().and_then(|sizes| sizes.get(axis)) {
            Some(..0) => Size::Computed(natural),
            Some(&size) => Size::Known(size),
            None => Size::Computed(asked().less(0.0).select(natural, asked())),
        })
    };
    let count = axes.first()?.count();
    let mut sources = places_along(0, count).min(count);
    for (axis, rows) in (1..).zip(axes) {
        let starts = rows.splits.gather(sources, 0).expand_dims(-1);
        let lengths = rows.lengths().pad(&[(0, 1)], 0.0).gather(sources, 0).expand_dims(-1);
        let places = places_along(axis, rows.longest());
        sources = places.less(lengths).select(starts + places, rows.total());
    }
    let one_row = graph.sizes(&[&[Size::Known(1)], &inner[..]].concat());
    let padded = graph.concat(&[values, default.apply("tf.BroadcastTo", &[one_row])], graph.int(0));
    Some(padded.op("tf.GatherV2", &[sources, graph.int(0)]).emit_as(op.ty()))
}

fn to_sparse(op: Site) -> Option<[Expr; 3]> {
    let (operands, graph) = (op.operands(), op.graph);
    let (&values, splits) = operands.split_last().filter(|(values, _)| values.rank() == Some(1))?;
    let mut sizes = vec![Rows::of_splits(*splits.first()?).count()];
    let mut columns = Vec::new();
    for rows in splits.iter().copied().map(Rows::of_splits) {
        let [row, place] = rows.coordinates();
        columns = columns.into_iter().map(|column: Expr| column.gather(row, 0)).collect();
        columns.extend(columns.is_empty().then_some(row));
        columns.push(place);
        sizes.push(rows.longest());
    }
    Some([graph.pack(&columns, 1).cast(Type::I64), values, graph.pack(&sizes, 0).cast(Type::I64)])
}

/// The chosen rows of each axis name those of the next.
fn gather(op: Site) -> Option<Vec<Expr>> {
    let [ref splits @ .., values, indices] = op.operands()[..] else { return None };
    let (graph, element, sizes) = (op.graph, op.ty().element(), indices.sizes()?);
    require!(!sizes.is_empty());
    let uniform = |axis: usize| {
        let count = graph.size(graph.product(&sizes[..axis]));
        (graph.iota(Size::Computed(count + 1.0)) * graph.size(sizes[axis])).cast(element)
    };
    let mut results: Vec<Expr> = (1..sizes.len()).map(uniform).collect();
    let mut sources = indices.reshape(&[-1]);
    for all in splits.iter().copied().map(Rows::of_splits) {
        let chosen = Rows::of_lengths(all.lengths().gather(sources, 0));
        let [row, place] = chosen.coordinates();
        sources = all.splits.gather(sources, 0).gather(row, 0) + place;
        results.push(chosen.splits.cast(element));
    }
    results.push(values.gather(sources, 0));
    Some(results)
}

fn ranges(op: Site) -> Option<[Expr; 2]> {
    let [starts, limits, steps] = op.inputs().filter(|[starts, _, _]| starts.ty().is_int())?;
    let lengths = (-(starts - limits).floor_div(steps)).max(0.0).cast(Type::I32).reshape(&[-1]);
    let rows = Rows::of_lengths(lengths);
    let [row, place] = rows.coordinates();
    let [starts, steps] =
        [starts, steps].map(|x| Some(if x.rank()? == 0 { x } else { x.gather(row, 0) }));
    Some([rows.splits.cast(op.ty().element()), starts? + place.cast(limits.element()) * steps?])
}
