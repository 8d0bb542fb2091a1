//! Slicing and padding.

use crate::site::{HloSite, fits_i32, reshaped, setting, splat};
use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};

pub const RULES: &[Rule] = lowerings![
    "dynamic_pad" => dynamic_pad,
    "dynamic_slice" => |site| dynamic_slice(site, false),
    "dynamic_update_slice" => dynamic_update_slice,
    "pad" => pad,
    "real_dynamic_slice" => real_dynamic_slice,
    "slice" => slice,
];

pub const COMPLETING: &[Rule] = lowerings!["dynamic_slice" => |site| dynamic_slice(site, true)];

fn slice(site: Site) -> Option<Expr> {
    let ([x], graph) = (site.inputs()?, site.graph);
    let list = |name| Some(graph.longs(&site.ints(name)?));
    let bounds = [list("start_indices")?, list("limit_indices")?, list("strides")?];
    Some(x.apply("tf.StridedSlice", &bounds))
}

fn real_dynamic_slice(site: Site) -> Option<Expr> {
    let [x, start, limit, strides] = site.inputs()?;
    require!(start.ty().is_int());
    Some(
        x.op("tf.StridedSlice", &[start, limit, strides].map(|it| it.cast(Type::I32)))
            .emit_as(site.ty()),
    )
}

/// A slice that would reach outside is moved back in. With `is_complete`, so is one that starts
/// beyond `i32`, and the sizes have the type of the starts, as LiteRT needs.
fn dynamic_slice(site: Site, is_complete: bool) -> Option<Expr> {
    let (graph, operands, sizes) = (site.graph, site.operands(), site.ints("slice_sizes")?);
    let (&x, starts) = operands.split_first()?;
    if starts.is_empty() {
        return Some(x);
    }
    require!(starts.len() == sizes.len());
    let zero = graph.int(0);
    let start = |(axis, start): (usize, &Expr)| {
        let start = graph.expr(start.value);
        let start = if is_complete {
            start.to_index()
        } else {
            start.op("tf.Cast", &[]).emit_to(Type::I32)
        };
        let last = match x.size(axis as i64) {
            Size::Known(size) => graph.int(size - sizes[axis]),
            Size::Computed(size) => size - sizes[axis] as f64,
        };
        start.min(last).max(zero)
    };
    let starts = graph.pack(&starts.iter().enumerate().map(start).collect::<Vec<_>>(), 0);
    let sizes = if is_complete { graph.ints(&sizes) } else { graph.longs(&sizes) };
    Some(x.op("tf.Slice", &[starts, sizes]).emit_as(site.ty()))
}

fn dynamic_update_slice(site: Site) -> Option<Expr> {
    let [x, update, ref starts @ ..] = site.operands()[..] else { return None };
    if starts.is_empty() {
        return Some(update);
    }
    let starts: Vec<_> = starts.iter().map(|start| start.cast(Type::I32)).collect();
    Some(
        x.op("tf.XlaDynamicUpdateSlice", &[update, site.graph.pack(&starts, 0)]).emit_as(site.ty()),
    )
}

/// Adds `value` before and after each axis, or crops where an amount is negative.
pub fn pad_or_crop<'g>(x: Expr<'g>, margins: &[(i64, i64)], value: Expr<'g>) -> Option<Expr<'g>> {
    let graph = x.graph;
    let added: Vec<i64> =
        margins.iter().flat_map(|&(low, high)| [low.max(0), high.max(0)]).collect();
    let mut padded = x;
    if added.iter().any(|&amount| amount > 0) {
        let amounts = graph.constant_in("arith", Tensor::from_vec(&[margins.len(), 2], added));
        padded = match splat(value).map(f64::to_bits) {
            Some(0) => x.apply("tf.Pad", &[amounts]),
            _ => x.apply("tf.PadV2", &[amounts, value]),
        };
    }
    crop(padded, margins, |list| setting(graph, list))
}

/// Takes away the margins that are negative. `constant` makes the bounds of the slice.
pub fn crop<'g>(
    x: Expr<'g>,
    margins: &[(i64, i64)],
    constant: impl Fn(&[i64]) -> Expr<'g>,
) -> Option<Expr<'g>> {
    let cuts: Vec<_> = margins.iter().map(|&(low, high)| (-low.min(0), -high.min(0))).collect();
    require!(cuts.iter().all(|&(low, high)| fits_i32(&[low, high])));
    if cuts.iter().all(|&cut| cut == (0, 0)) {
        return Some(x);
    }
    let Some(shape) = x.static_shape() else {
        let cuts = (0..).zip(cuts).filter(|entry| entry.1 != (0, 0));
        return Some(
            cuts.fold(x, |x, (axis, (low, high))| {
                x.slice(axis, low, (high > 0).then_some(-high), 1)
            }),
        );
    };
    let starts: Vec<i64> = cuts.iter().map(|cut| cut.0).collect();
    let sizes: Vec<i64> = shape.iter().zip(&cuts).map(|(size, cut)| size - cut.0 - cut.1).collect();
    require!(sizes.iter().all(|&size| size >= 0));
    Some(x.apply("tf.Slice", &[constant(&starts), constant(&sizes)]))
}

/// Puts so many of `value` between the elements along each axis.
pub fn spread<'g>(mut x: Expr<'g>, gaps: &[i64], value: Expr<'g>) -> Option<Expr<'g>> {
    require!(fits_i32(gaps));
    for (axis, &gap) in gaps.iter().enumerate().filter(|entry| *entry.1 > 0) {
        let (mut sizes, mut margins) = (x.sizes()?, vec![(0, 0); gaps.len() + 1]);
        sizes[axis] = x.graph.product(&[sizes[axis], Size::Known(gap + 1)]);
        margins[axis + 1] = (0, gap);
        let padded = pad_or_crop(x.expand_dims(axis as i64 + 1), &margins, value)?;
        x = reshaped(padded, &sizes).slice(axis as i64, 0, Some(-gap), 1);
    }
    Some(x)
}

fn pad(site: Site) -> Option<Expr> {
    let [x, value] = site.inputs()?;
    let margins: Vec<_> =
        site.ints("edge_padding_low")?.into_iter().zip(site.ints("edge_padding_high")?).collect();
    require!(x.rank()? == margins.len());
    pad_or_crop(spread(x, &site.ints("interior_padding")?, value)?, &margins, value)
}

fn dynamic_pad(site: Site) -> Option<Expr> {
    let [x, value, low, high, interior] = site.inputs()?;
    let gaps = interior.as_ints().filter(|gaps| Some(gaps.len()) == x.rank())?;
    let [low, high] = [low, high].map(|amounts| amounts.cast(Type::I32));
    let amounts = site.graph.pack(&[low, high], 1).max(0.0);
    let padded = spread(x, &gaps, value)?.apply("tf.PadV2", &[amounts, value]);
    let sizes = padded.measure(Type::I32) + low.min(0.0) + high.min(0.0);
    Some(padded.op("tf.Slice", &[-low.min(0.0), sizes]).emit_as(site.ty()))
}
