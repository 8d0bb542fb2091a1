//! Ops that make or rearrange whole tensors.

use crate::elementwise::is_numeric;
use crate::open_sizes::broadcast_to;
use tfmill_hlo_passes::build::{HloExpr, axis_of, iota, op, result_shape};
use tfmill_ir::require;
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.BroadcastTo" => |site| spread(site, input(site, 0)?, input(site, 1)?),
    "tf.Concat" | "tf.ConcatV2" => concatenate,
    "tf.DepthToSpace" | "tf.SpaceToDepth" => move_blocks,
    "tf.EnsureShape" | "tf.ExpandDims" | "tf.Reshape" | "tf.Squeeze" => reshape,
    "tf.FakeParam" => placeholder,
    "tf.Fill" => |site| spread(site, input(site, 1)?, input(site, 0)?),
    "tf.Pack" => pack,
    "tf.Pad" | "tf.PadV2" => pad,
    "tf.Range" => range,
    "tf.ReverseV2" => reverse,
    "tf.Tile" => tile,
    "tf.Transpose" => transpose,
];

pub const MIRRORS: &[Rule] =
    lowerings!["tf.MirrorPad" => mirror_pad, "tf.MirrorPadGrad" => mirror_pad_gradient];

fn input(site: Site, index: usize) -> Option<Expr> {
    site.operands().get(index).copied()
}

fn spread<'g>(site: Site, x: Expr<'g>, sizes: Expr) -> Option<Expr<'g>> {
    let shape = site.ty().shape().filter(|_| is_numeric(x.ty()))?;
    require!(x.rank()? <= shape.len() && sizes.shape()? == [shape.len() as i64]);
    Some(broadcast_to(x, sizes, shape))
}

/// Nothing may read it.
fn placeholder(site: Site) -> Option<Expr> {
    require!(is_numeric(site.ty()));
    site.graph.scalar(site.ty(), 0.0).broadcast(result_shape(site)?)
}

fn reshape(site: Site) -> Option<Expr> {
    Some(input(site, 0).filter(|x| x.ty().is_static())?.shaped(result_shape(site)?))
}

pub fn join<'g>(parts: &[Expr<'g>], axis: i64) -> Option<Expr<'g>> {
    let first = parts.first()?;
    require!(parts.iter().all(|part| part.rank().is_some()));
    Some(
        op(first.graph, "concatenate", parts)
            .attr("dimension", axis_of(axis, first.rank()?)?)
            .emit(),
    )
}

fn concatenate(site: Site) -> Option<Expr> {
    let operands = site.operands();
    let (axis, parts) =
        if site.name() == "tf.Concat" { operands.split_first()? } else { operands.split_last()? };
    join(parts, axis.as_int()?)
}

fn pack(site: Site) -> Option<Expr> {
    let mut shape = result_shape(site)?.to_vec();
    let axis = axis_of(site.get("axis")?, shape.len())?;
    shape[axis as usize] = 1;
    let part = |x: &Expr| x.ty().is_static().then(|| site.graph.expr(x.value).shaped(&shape));
    join(&site.operands().iter().map(part).collect::<Option<Vec<_>>>()?, axis)
}

fn margins(paddings: Expr, rank: usize) -> Option<Vec<(i64, i64)>> {
    let amounts = paddings.as_ints().filter(|amounts| amounts.len() == 2 * rank)?;
    Some(amounts.chunks(2).map(|pair| (pair[0], pair[1])).collect())
}

fn pad(site: Site) -> Option<Expr> {
    let x = input(site, 0)?;
    let (paddings, rank) = (input(site, 1)?, x.rank()?);
    let value = input(site, 2).unwrap_or_else(|| x.scalar(0.0));
    if let Some(margins) = margins(paddings, rank) {
        return Some(x.padded(&margins, value));
    }
    let rank = rank as i64;
    require!(paddings.shape()? == [rank, 2] && !site.ty().is_static());
    let amounts = paddings.permuted(&[1, 0]).shaped(&[2 * rank]);
    let (low, high) = (amounts.part(0, 0, rank)?, amounts.part(0, rank, 2 * rank)?);
    let gaps = low.scalar(0.0).broadcast(&[rank])?;
    Some(x.hlo("dynamic_pad", &[value, low, high, gaps]).emit_as(site.ty()))
}

fn mirror_pad(site: Site) -> Option<Expr> {
    let [mut x, paddings] = site.inputs()?;
    let edge = i64::from(site.says("mode", "REFLECT"));
    for (axis, (low, high)) in (0..).zip(margins(paddings, x.rank()?)?).filter(|it| it.1 != (0, 0))
    {
        let end = x.ty().dim(axis)? - edge;
        let (before, after) = (
            x.part(axis, edge, low.checked_add(edge)?)?,
            x.part(axis, end.checked_sub(high)?, end)?,
        );
        x = join(&[before.reversed(&[axis]), x, after.reversed(&[axis])], axis)?;
    }
    Some(x)
}

/// Folds the margins back onto what they mirror.
fn mirror_pad_gradient(site: Site) -> Option<Expr> {
    let [mut x, paddings] = site.inputs()?;
    let (edge, rank) = (i64::from(site.says("mode", "REFLECT")), x.rank()?);
    for (axis, (low, high)) in (0..).zip(margins(paddings, rank)?).filter(|it| it.1 != (0, 0)) {
        let end = x.ty().dim(axis)?.checked_sub(high)?;
        let middle = x.part(axis, low, end)?;
        let room = end - low - edge;
        require!(low.max(high) <= room);
        let folded = |start, limit, margin| {
            let mut margins = vec![(0, 0); rank];
            margins[axis as usize] = margin;
            Some(x.part(axis, start, limit)?.reversed(&[axis]).padded(&margins, x.scalar(0.0)))
        };
        x = middle
            + folded(0, low, (edge, room - low))?
            + folded(end, end + high, (room - high, edge))?;
    }
    Some(x)
}

fn range(site: Site) -> Option<Expr> {
    let [start, _, step] = site.inputs()?;
    Some(iota(site.graph, result_shape(site)?, 0, site.ty().element()) * step + start)
}

fn reverse(site: Site) -> Option<Expr> {
    let [x, axes] = site.inputs()?;
    let axes = shape::axes(&axes.as_ints()?, x.rank()?).ok()?;
    Some(x.reversed(&axes.into_iter().map(|axis| axis as i64).collect::<Vec<_>>()))
}

fn transpose(site: Site) -> Option<Expr> {
    let [x, order] = site.inputs()?;
    let order = shape::permutation(&order.as_ints()?, x.rank()?).ok()?;
    Some(x.permuted(&order.into_iter().map(|axis| axis as i64).collect::<Vec<_>>()))
}

fn tile(site: Site) -> Option<Expr> {
    let [x, counts] = site.inputs()?;
    let (shape, counts) = (x.static_shape()?, counts.as_ints()?);
    let pairs: Vec<i64> =
        counts.iter().zip(shape).flat_map(|(&count, &size)| [count, size]).collect();
    let axes: Vec<i64> = (0..shape.len() as i64).map(|axis| 2 * axis + 1).collect();
    Some(x.spread(&axes, &pairs)?.shaped(result_shape(site)?))
}

fn move_blocks(site: Site) -> Option<Expr> {
    let ([x], block) = (site.inputs()?, site.get::<i64>("block_size").filter(|&it| it > 0)?);
    let (from, to) = (x.static_shape()?, result_shape(site)?);
    let is_planar = site.says("data_format", "NCHW");
    let (split, order) = match (site.name() == "tf.DepthToSpace", is_planar, from, to) {
        (true, false, &[n, h, w, _], &[.., c]) => ([n, h, w, block, block, c], [0, 1, 3, 2, 4, 5]),
        (true, true, &[n, _, h, w], &[_, c, ..]) => {
            ([n, block, block, c, h, w], [0, 3, 4, 1, 5, 2])
        }
        (false, false, &[.., c], &[n, h, w, _]) => ([n, h, block, w, block, c], [0, 1, 3, 2, 4, 5]),
        (false, true, &[_, c, ..], &[n, _, h, w]) => {
            ([n, c, h, block, w, block], [0, 3, 5, 1, 2, 4])
        }
        _ => return None,
    };
    Some(x.shaped(&split).permuted(&order).shaped(to))
}
