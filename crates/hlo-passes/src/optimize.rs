//! `mhlo-optimize`: fewer products, reshapes and paddings.

use crate::build::{DIALECT, HloExpr, op};
use crate::{sole_source, source};
use tfmill_hlo::attrs::ints;
use tfmill_hlo::dimensions::{Dot, others, pick};
use tfmill_ir::{Attr, Type, require};
use tfmill_rewrite::{Pass, Rule};
use tfmill_tf::expr::{Expr, Site};

pub static OPTIMIZE: Pass = Pass::rules(
    "mhlo-optimize",
    "Merges paddings, slices and joined products, and removes reshapes around products and broadcasts",
    &[RULES],
);

const RULES: &[Rule] = simplifications![
    "concatenate" => join_before_multiplying,
    "concatenate" => rejoin_slices,
    "dot" => generalize,
    "dot_general" => multiply_in_batches,
    "pad" => merge_paddings,
    "reshape" => multiply_unflattened,
    "reshape" => broadcast_last,
];

/// A product with the precision of `like`.
fn product<'g>(like: Site<'g>, operands: [Expr<'g>; 2], numbers: &Dot, ty: Type) -> Expr<'g> {
    let attrs = like.graph.ir().attrs(like.op).clone();
    op(like.graph, "dot_general", &operands)
        .attrs(attrs)
        .attr(Dot::ATTR, numbers.attr(DIALECT))
        .emit_as(ty)
}

fn generalize(site: Site) -> Option<Expr> {
    let [lhs, rhs] = site.inputs()?;
    let numbers = Dot {
        lhs_contracting_dimensions: vec![lhs.rank()? as i64 - 1],
        rhs_contracting_dimensions: vec![0],
        ..Dot::default()
    };
    Some(product(site, [lhs, rhs], &numbers, site.ty()))
}

/// reshape(dot(reshape(x), y))  =>  dot(x, y), if the reshapes only merge and restore the rows.
fn multiply_unflattened(site: Site) -> Option<Expr> {
    let dot = sole_source(site.inputs::<1>()?[0], "dot_general")?;
    let ([flat, rhs], mut numbers) = (dot.inputs()?, Dot::of(&site.graph.ir(), dot.op)?);
    let [x] = sole_source(flat, "reshape")?.inputs()?;
    let (shape, flat, batch) =
        (x.static_shape()?, flat.static_shape()?, numbers.lhs_batching_dimensions.len());
    require!(numbers.lhs_batching_dimensions.iter().copied().eq(0..batch as i64));
    require!(numbers.lhs_contracting_dimensions == [flat.len() as i64 - 1] && shape.len() > batch);
    require!(shape[..batch] == flat[..batch] && shape.last() == flat.last());
    let columns = dot.ty().shape()?.get(flat.len() - 1..)?;
    require!(site.ty().shape()? == [&shape[..shape.len() - 1], columns].concat());
    numbers.lhs_contracting_dimensions = vec![shape.len() as i64 - 1];
    Some(product(dot, [x, rhs], &numbers, site.ty()))
}

/// dot(x, reshape(y))  =>  dot(x, y), if the reshape only drops batch axes of size 1 that `x` has too.
fn multiply_in_batches(site: Site) -> Option<Expr> {
    let ([x, matrix], numbers) = (site.inputs()?, site.read(Dot::of)?);
    let [y] = sole_source(matrix, "reshape")?.inputs()?;
    let (batch, last) = (y.rank()?.checked_sub(2).filter(|&it| it > 0)?, y.rank()? as i64 - 1);
    let is_batched =
        |it: Expr| Some(it.rank() == y.rank() && it.shape()?[..batch] == vec![1; batch]);
    require!(is_batched(x)? && is_batched(y)? && y.shape()?[batch..] == *matrix.static_shape()?);
    require!(numbers.lhs_batching_dimensions.is_empty());
    require!(numbers.lhs_contracting_dimensions == [last]);
    let numbers = Dot {
        lhs_batching_dimensions: others(batch, &[]),
        rhs_batching_dimensions: others(batch, &[]),
        rhs_contracting_dimensions: vec![numbers.rhs_contracting_dimensions[0] + batch as i64],
        ..numbers
    };
    Some(product(site, [x, y], &numbers, site.ty()))
}

/// reshape(broadcast(x))  =>  broadcast(reshape(x)), if the reshape only drops axes of size 1.
fn broadcast_last(site: Site) -> Option<Expr> {
    let broadcast = sole_source(site.inputs::<1>()?[0], "broadcast_in_dim")?;
    let ([x], wide) = (broadcast.inputs()?, broadcast.result()?.static_shape()?);
    let (own, shape) = (x.static_shape()?, site.result()?.static_shape()?);
    let long = |shape: &[i64]| -> Vec<i64> {
        (0..).zip(shape).filter(|it| *it.1 != 1).map(|it| it.0).collect()
    };
    let (before, after) = (long(wide), long(shape));
    require!(shape.len() < wide.len() && pick(wide, &before) == pick(shape, &after));
    let places = pick(&broadcast.read(|ir, op| ints(ir, op, "broadcast_dimensions"))?, &long(own))?;
    let moved = |place: &i64| Some(after[before.iter().position(|it| it == place)?]);
    let axes: Vec<i64> = places.iter().map(moved).collect::<Option<_>>()?;
    x.shaped(&pick(own, &long(own))?).spread(&axes, shape)
}

/// concatenate(slice(x), slice(x))  =>  slice(x), if each starts where the one before it ends.
fn rejoin_slices(site: Site) -> Option<Expr> {
    let axis: usize = site.get("dimension")?;
    let part = |x| {
        let slice = source(x, "slice")?;
        let list = |name| slice.read(|ir, op| ints(ir, op, name));
        require!(list("strides")?.iter().all(|&step| step == 1));
        Some((slice.operand(0)?, list("start_indices")?, list("limit_indices")?))
    };
    let mut parts = site.operands().into_iter().map(part);
    let (x, starts, mut limits) = parts.next()??;
    for part in parts {
        let (whole, from, to) = part?;
        let mut expected = starts.clone();
        *expected.get_mut(axis)? = limits[axis];
        require!(whole.value == x.value && from == expected);
        limits = to;
    }
    Some(x.sliced(&starts, &limits, &vec![1; starts.len()]))
}

/// concatenate(dot(a, y), dot(b, y))  =>  dot(concatenate(a, b), y). Along a batch axis, both
/// operands are joined.
fn join_before_multiplying(site: Site) -> Option<Expr> {
    let dots: Vec<Site> = site
        .operands()
        .into_iter()
        .map(|x| sole_source(x, "dot_general"))
        .collect::<Option<_>>()?;
    let pairs: Vec<[Expr; 2]> = dots.iter().map(|dot| dot.inputs()).collect::<Option<_>>()?;
    let (first, [lhs, rhs]) = (*dots.first()?, *pairs.first()?);
    let attrs = |dot: &Site| site.graph.ir().attrs(dot.op).clone();
    require!(dots.iter().all(|dot| attrs(dot) == attrs(&first)));
    let is_alike = |x: &Expr, like: Expr| {
        x.ty().is_static() && (x.element(), x.rank()) == (like.element(), like.rank())
    };
    require!(pairs.iter().all(|[a, b]| is_alike(a, lhs) && is_alike(b, rhs)));
    let (numbers, axis) = (Dot::of(&site.graph.ir(), first.op)?, site.get::<usize>("dimension")?);
    let join = |side: usize, axis: i64| {
        let parts: Vec<Expr> = pairs.iter().map(|pair| pair[side]).collect();
        let shapes: Vec<&[i64]> = parts.iter().map(|part| part.shape()).collect::<Option<_>>()?;
        tfmill_kernels::shape::concat(&shapes, axis).ok()?;
        Some(op(site.graph, "concatenate", &parts).attr("dimension", axis).emit())
    };
    let batch = &numbers.lhs_batching_dimensions;
    let operands = match batch.get(axis) {
        Some(&own) => [join(0, own)?, join(1, *numbers.rhs_batching_dimensions.get(axis)?)?],
        None => {
            require!(pairs.iter().all(|pair| pair[1].value == rhs.value));
            let rows =
                others(lhs.rank()?, &[&batch[..], &numbers.lhs_contracting_dimensions].concat());
            [join(0, *rows.get(axis - batch.len())?)?, rhs]
        }
    };
    Some(product(first, operands, &numbers, site.ty()))
}

/// pad(pad(x))  =>  pad(x), unless the outer one pads where the inner one has cropped.
fn merge_paddings(site: Site) -> Option<Expr> {
    let [padded, value] = site.inputs()?;
    let inner = sole_source(padded, "pad")?;
    let [x, inner_value] = inner.inputs()?;
    let constant = |x: Expr| x.producer()?.get::<Attr>("value");
    require!(value.value == inner_value.value || constant(value)? == constant(inner_value)?);
    let amounts = |name| {
        let [first, second] = [inner, site].map(|pad| ints(&site.graph.ir(), pad.op, name));
        Some(first?.into_iter().zip(second?))
    };
    require!(amounts("interior_padding")?.all(|gaps| gaps == (0, 0)));
    let sums = |name| -> Option<Vec<i64>> {
        amounts(name)?
            .map(|(first, second)| first.checked_add(second).filter(|_| first >= 0 || second <= 0))
            .collect()
    };
    let margins: Vec<_> =
        sums("edge_padding_low")?.into_iter().zip(sums("edge_padding_high")?).collect();
    Some(x.padded(&margins, value))
}
