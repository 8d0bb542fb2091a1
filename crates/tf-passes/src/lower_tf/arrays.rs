//! Ops that make or rearrange tensors.

use tfmill_ir::require;
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use crate::formula::{binary, filled, size_as};

pub static RULES: &[Rule] = formulas![
    "tf.Fill" => |op| binary(op, |shape, value| value.apply("tf.BroadcastTo", &[shape])),
    "tf.Empty" => empty,
    "tf.ZerosLike" => |op| fill_like(op, 0.0),
    "tf.OnesLike" => |op| fill_like(op, 1.0),
    "tf.Size" => size,
    "tf.Pack" => pack,
    "tf.Pad" => pad,
    "tf.Roll" => roll,
    "tf.MatrixBandPart" => band_part,
    "tf.InvertPermutation" => invert_permutation,
    "tf.DynamicStitch" | "tf.ParallelDynamicStitch" => stitch,
    "tf.TensorScatterUpdate" => scatter_update,
];

pub const SCATTER_AS_SUM: &[Rule] = formulas!["tf.ScatterNd" => scatter];

/// Up to this many rows are stitched one by one, and more by a gather.
const MOST_UNPACKED_ROWS: usize = 16;

fn empty(op: Site) -> Option<Expr> {
    let [shape] = op.inputs().filter(|_| op.ty().dtype().is_some())?;
    Some(op.graph.scalar(op.ty(), 0.0).apply("tf.BroadcastTo", &[shape]))
}

fn fill_like(op: Site, value: f64) -> Option<Expr> {
    let [x] = op.inputs().filter(|_| op.ty().dialect_name().is_none())?;
    Some(filled(x, x.scalar(value)))
}

fn size(op: Site) -> Option<Expr> {
    let sizes = op.inputs::<1>()?[0].measure(op.ty().element());
    Some(sizes.reduce("tf.Prod", sizes.scalar(0.0), false))
}

fn pack(op: Site) -> Option<Expr> {
    let axis = op.graph.long(op.get("axis")?);
    let parts: Vec<_> =
        op.operands().into_iter().map(|part| part.apply("tf.ExpandDims", &[axis])).collect();
    Some(op.graph.concat(&parts, axis))
}

fn pad(op: Site) -> Option<Expr> {
    let [x, paddings] = op.inputs().filter(|_| op.ty().dialect_name().is_none())?;
    Some(x.apply("tf.PadV2", &[paddings, x.scalar(0.0)]))
}

fn roll(op: Site) -> Option<Expr> {
    let [mut x, shifts, axes] = op.inputs()?;
    let (shape, graph) = (x.static_shape().filter(|shape| !shape.contains(&0))?, op.graph);
    for (shift, axis) in shifts.as_ints()?.into_iter().zip(axes.as_ints()?) {
        let axis = shape::axis(axis, shape.len()).ok()?;
        let part = |start: i64, len: i64| {
            let (mut begin, mut size) = (vec![0; shape.len()], shape.to_vec());
            (begin[axis], size[axis]) = (start, len);
            x.apply("tf.Slice", &[graph.longs(&begin), graph.longs(&size)])
        };
        let wrapped = shift.rem_euclid(shape[axis]);
        if wrapped != 0 {
            let kept = shape[axis] - wrapped;
            x = graph.concat(&[part(kept, wrapped), part(0, kept)], graph.int(axis as i64));
        }
    }
    Some(x)
}

fn band_part(op: Site) -> Option<Expr> {
    let [x, lower, upper] = op.inputs()?;
    let first = x.rank()?.checked_sub(2)? as i64;
    let [rows, columns] = [first, first + 1].map(|axis| size_as(x, x.size(axis), lower.element()));
    let (lower, upper) =
        (lower.less(0.0).select(rows, lower), upper.less(0.0).select(columns, upper));
    let [rows, columns] =
        [rows, columns].map(|end| end.scalar(0.0).apply("tf.Range", &[end, end.scalar(1.0)]));
    let below = rows.expand_dims(-1) - columns;
    Some(
        (below.less_equal(lower) & below.greater_equal(-upper))
            .select(x, x.apply("tf.ZerosLike", &[])),
    )
}

fn invert_permutation(op: Site) -> Option<Expr> {
    let [permutation] = op.inputs()?;
    require!(permutation.rank()? == 1);
    let (len, element) = (permutation.size(0), permutation.element());
    let places = op.graph.iota(len).cast(element);
    Some(
        permutation
            .expand_dims(-1)
            .apply("tf.ScatterNd", &[places, op.graph.sizes(&[len]).cast(element)]),
    )
}

fn stitch(op: Site) -> Option<Expr> {
    let (graph, operands) = (op.graph, op.operands());
    let (indices, data) = operands.split_at(operands.len() / 2);
    let item = data
        .first()?
        .shape()?
        .get(indices.first()?.rank()?..)
        .filter(|item| shape::is_static(item))?;
    let indices: Vec<Vec<i64>> =
        indices.iter().map(|part| part.as_ints()).collect::<Option<_>>()?;
    let places = indices.concat();
    // Later rows win, and a row that none names would hold whatever was in memory.
    let mut sources =
        vec![
            None;
            usize::try_from(*places.iter().max()?).ok().filter(|&last| last < places.len())? + 1
        ];
    for (source, &place) in places.iter().enumerate() {
        *sources.get_mut(usize::try_from(place).ok()?)? = Some(source as i64);
    }
    let sources: Vec<i64> = sources.into_iter().collect::<Option<_>>()?;

    let parts = data.iter().zip(&indices).filter(|(_, indices)| !indices.is_empty());
    let parts = parts.map(|(part, indices)| {
        let sizes = [&[indices.len() as i64], item].concat();
        let open = if item.contains(&0) { sizes.clone() } else { [&[-1], item].concat() };
        let rows = part.op("tf.Reshape", &[graph.longs(&open)]);
        (rows.emit_as(part.ty().with_shape(&sizes)), indices.len())
    });
    if places.len() > MOST_UNPACKED_ROWS {
        let parts: Vec<_> = parts.map(|(part, _)| part).collect();
        let rows = if let [only] = parts[..] { only } else { graph.concat(&parts, graph.int(0)) };
        return Some(rows.gather(graph.ints(&sources), 0));
    }
    let rows: Vec<_> = parts.flat_map(|(part, count)| part.unpack(0, count)).collect();
    Some(
        graph.pack(&sources.into_iter().map(|source| rows[source as usize]).collect::<Vec<_>>(), 0),
    )
}

fn scatter(op: Site) -> Option<Expr> {
    let [indices, updates, shape] = op.inputs().filter(|_| op.ty().dialect_name().is_none())?;
    Some(
        shape
            .apply("tf.Fill", &[updates.scalar(0.0)])
            .apply("tf.TensorScatterAdd", &[indices, updates]),
    )
}

/// The slices that a scatter into a tensor addresses, numbered in order.
pub(crate) struct Slices<'g> {
    /// The number of the slice of each update, as a vector.
    pub numbers: Expr<'g>,
    /// The updates, one for each number.
    pub updates: Expr<'g>,
    /// How many slices there are.
    pub count: Expr<'g>,
    /// The sizes of the axes that the indices address, and those of a slice.
    pub outer: Vec<Size<'g>>,
    pub inner: Vec<Size<'g>>,
}

impl<'g> Slices<'g> {
    pub fn of([x, indices, updates]: [Expr<'g>; 3]) -> Option<Self> {
        let depth = usize::try_from(indices.ty().dim(-1)?)
            .ok()
            .filter(|depth| (1..=x.rank().unwrap_or(0)).contains(depth))?;
        require!(
            indices.rank()? >= 2 && updates.rank()? + depth + 1 == indices.rank()? + x.rank()?
        );
        let (graph, mut outer) = (x.graph, x.sizes()?);
        let inner = outer.split_off(depth);
        let mut strides = vec![graph.int(1)];
        for &size in outer.iter().rev() {
            strides.insert(0, strides[0] * graph.size(size));
        }
        let indices = indices.to_index();
        let numbers =
            if depth == 1 { indices } else { (indices * graph.pack(&strides[1..], 0)).sum(-1) }
                .reshape(&[-1]);
        let updates = updates.reshape_to(&[&[Size::Known(-1)], &inner[..]].concat());
        Some(Slices { numbers, updates, count: strides[0], outer, inner })
    }
}

/// Finds the last update of each slice. Adding up updates would be wrong for repeated indices,
/// and masking by multiplication for infinities.
fn scatter_update(op: Site) -> Option<Expr> {
    let operands @ [x, ..] = op.inputs::<3>()?;
    let Slices { numbers, updates, count, outer, inner } = Slices::of(operands)?;
    let order = op.graph.iota(numbers.size(0));
    let last = order.apply("tf.UnsortedSegmentMax", &[numbers, count]).reshape_to(&outer);
    let is_updated =
        last.greater_equal(0.0).reshape_to(&[outer, vec![Size::Known(1); inner.len()]].concat());
    // A gather needs a row to take, even if there are no updates.
    let margins =
        [vec![(0, i64::from(updates.ty().dim(0) < Some(1)))], vec![(0, 0); inner.len()]].concat();
    Some(is_updated.select(updates.pad(&margins, 0.0).gather(last.max(0.0), 0), x))
}
