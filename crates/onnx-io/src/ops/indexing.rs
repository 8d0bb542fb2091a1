//! Gathers, scatters and masks.

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "Compress" => compress,
    "Gather" Moves(0..1) => gather,
    "GatherElements" Moves(0..1) => gather_elements,
    "GatherND" Moves(0..1) => gather_nd,
    "NonZero" Compares(0..1) => non_zero,
    "OneHot" => one_hot,
    "ReverseSequence" => reverse_sequence,
    "Scatter" => scatter_elements,
    "ScatterElements" => scatter_elements,
    "ScatterND" => scatter_nd,
    "Trilu" => triangle,
];

fn gather<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([x, indices], axis) = (node.first()?, node.or("axis", 0)?);
    let axis = if x.rank().is_none() && (0..32).contains(&axis) { axis } else { x.axis(axis)? };
    let wrapped = indices.wrapped(x.size(axis))?;
    // Devices that lack a gather have a slice.
    Ok(
        match indices.as_int().filter(|it| indices.rank() == Some(0) && i32::try_from(*it).is_ok())
        {
            Some(index) if x.as_tensor().is_none() => x.at(axis, wrapped.as_int().unwrap_or(index)),
            _ => x.gather(wrapped, axis),
        },
    )
}

/// The place in the flattened `x` that each of the indices along `axis` stands for.
fn flat_places<'g>(x: Expr<'g>, indices: Expr<'g>, axis: i64) -> Result<Expr<'g>> {
    let (graph, sizes, rank) = (x.graph, x.dims()?, x.ranked()?);
    let indices = indices.narrowed().unwrap_or(indices).of_rank(sizes.len())?;
    let pitch = |axis: i64| graph.size(graph.product(&sizes[axis as usize + 1..]));
    let offset =
        |other: i64| (graph.iota(indices.size(other)) * pitch(other)).trailed(rank - 1 - other);
    let others = (0..rank).filter(|&other| other != axis && indices.ty().dim(other) != Some(1));
    Ok((indices.wrapped(sizes[axis as usize])? * pitch(axis))
        .plus(others.map(offset).reduce(|a, b| a + b)))
}

fn gather_elements<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, indices] = node.first()?;
    Ok(x.flat().gather(flat_places(x, indices, node.axis(x, 0)?)?, 0))
}

fn scatter_elements<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, indices, updates] = node.first()?;
    let places = flat_places(x, indices, node.axis(x, 0)?)?;
    Ok(scatter_rows(node, x.flat(), places.flat(), updates.flat())?.reshape_to(&x.dims()?))
}

/// `x` with the axes that the indices address made one, and each index as the number of a row.
/// The first `batch` axes of both go together.
fn as_rows<'g>(x: Expr<'g>, indices: Expr<'g>, batch: i64) -> Result<(Expr<'g>, Expr<'g>)> {
    let indices = indices.narrowed().unwrap_or(indices);
    let (graph, sizes, depth) = (x.graph, x.dims()?, indices.known(-1)?);
    let fits =
        (0..indices.ranked()?).contains(&batch) && depth > 0 && batch + depth <= x.ranked()?;
    ensure!(fits, "its indices do not fit its data");
    let (outer, inner) = sizes.split_at((batch + depth) as usize);
    let (shared, addressed) = outer.split_at(batch as usize);
    let entries = || graph.iota(graph.product(shared)).reshape_to(shared);
    let spread = indices.ranked()? - 1 - batch;
    let mut rows = (batch > 0).then(|| entries().trailed(spread));
    for (&size, at) in addressed.iter().zip(0..) {
        let index = indices.at(-1, at).wrapped(size)?;
        rows = Some(index.plus(rows.map(|rows| rows * graph.size(size))));
    }
    let x =
        if outer.len() == 1 { x } else { x.reshape_to(&[&[graph.product(outer)], inner].concat()) };
    Ok((x, rows.unwrap_or(indices)))
}

fn gather_nd<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, indices] = node.first()?;
    let (x, rows) = as_rows(x, indices, node.or("batch_dims", 0)?)?;
    Ok(x.gather(rows, 0))
}

fn scatter_nd<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, indices, updates] = node.first()?;
    let (table, rows) = as_rows(x, indices, 0)?;
    let mut sizes = table.dims()?;
    sizes[0] = rows.flat().size(0);
    Ok(scatter_rows(node, table, rows.flat(), updates.reshape_to(&sizes))?.reshape_to(&x.dims()?))
}

fn scatter_rows<'g>(
    node: &Node<'g>,
    x: Expr<'g>,
    rows: Expr<'g>,
    updates: Expr<'g>,
) -> Result<Expr<'g>> {
    let name = match node.choice("reduction", &["none", "add", "mul", "max", "min"])? {
        _ if updates.is_void() => return Ok(x),
        "none" => "tf.TensorScatterUpdate",
        "add" => "tf.TensorScatterAdd",
        "max" => "tf.TensorScatterMax",
        "min" => "tf.TensorScatterMin",
        _ => {
            return Ok(
                x * updates.apply("tf.UnsortedSegmentProd", &[rows, node.graph.size(x.size(0))])
            );
        }
    };
    Ok(x.apply(name, &[rows.expand_dims(1), updates]))
}

fn compress<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, condition] = node.first()?;
    let kept = condition.places().flat();
    Ok(match node.get("axis")? {
        Some(axis) => x.gather(kept, x.axis(axis)?),
        None => x.flat().gather(kept, 0),
    })
}

fn non_zero<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    let is_set = if x.element() == Type::BOOL { x } else { x.not_equal(0.0) };
    let is_set = if x.rank() == Some(0) { is_set.flat() } else { is_set };
    Ok(is_set.places().transpose(&[1, 0]).cast(Type::I64))
}

fn one_hot<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([indices, depth, values], graph) = (node.first()?, node.graph);
    let depth = match depth.as_splat() {
        Some(depth) => graph.int((depth as i64).clamp(0, i32::MAX.into())),
        None => depth.valid_index().lone(),
    };
    let indices = if indices.ty().is_int() { indices.index() } else { indices.cast(Type::I32) };
    let indices = if indices.is_natural() { indices } else { indices.wrapped(Computed(depth))? };
    let axis = tfmill_kernels::shape::axis(node.or("axis", -1)?, indices.ranked()? as usize + 1)?;
    let op = indices.op("tf.OneHot", &[depth, values.at(0, 1), values.at(0, 0)]);
    Ok(op.attr("axis", axis as i64).emit_to(values.element()))
}

fn reverse_sequence<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, lengths] = node.first()?;
    let axes = x.axes(&[node.or("time_axis", 0)?, node.or("batch_axis", 1)?])?;
    let op = x.op("tf.ReverseSequence", &[lengths.valid_index()]);
    Ok(op.attr("seq_dim", axes[0]).attr("batch_dim", axes[1]).emit())
}

/// For each element of a matrix, how far it lies to the right of the diagonal.
pub(super) fn diagonals(x: Expr) -> Result<Expr> {
    Ok(x.graph.iota(x.size(x.axis(-1)?)) - x.graph.iota(x.size(x.axis(-2)?)).expand_dims(1))
}

fn triangle<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    let edge = node.optional(1)?.map_or(node.graph.int(0), |edge| edge.index().lone());
    let test = if node.or("upper", true)? { "tf.GreaterEqual" } else { "tf.LessEqual" };
    Ok(x.only_if(diagonals(x)?.apply(test, &[edge]), 0.0))
}
