//! `mhlo-optimize`: fewer products, reshapes and paddings.

use crate::build::{DIALECT, HloExpr, op};
use tfmill_hlo::attrs::ints;
use tfmill_hlo::dimensions::{Dot, others};
use tfmill_hlo::is;
use tfmill_ir::{Attr, Type, require};
use tfmill_rewrite::{Pass, Rule};
use tfmill_tf::expr::{Expr, Site};

pub static OPTIMIZE: Pass = Pass::rules(
    "mhlo-optimize",
    "Merges paddings and joined products, and removes the reshapes around a product",
    &[RULES],
);

const RULES: &[Rule] = simplifications![
    "concatenate" => join_before_multiplying,
    "dot" => generalize,
    "pad" => merge_paddings,
    "reshape" => multiply_unflattened,
];

/// The op called `name` that makes `x` for its only user.
fn sole_source<'g>(x: Expr<'g>, name: &str) -> Option<Site<'g>> {
    x.producer().filter(|site| x.has_one_use() && is(&x.graph.ir(), site.op, name))
}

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
