//! The padding of windows, and the order of the axes that windows and paddings apply to.

use crate::build::{HloExpr, list};
use crate::{restated, sole_source};
use tfmill_hlo::attrs::{ints, padding};
use tfmill_hlo::dimensions::{inverse, others, pick};
use tfmill_hlo::window::{self, Axis};
use tfmill_ir::{Name, require};
use tfmill_kernels::window::{Padding, Window};
use tfmill_rewrite::{Pass, Rule};
use tfmill_tf::expr::{Expr, Site};

pub static COMMUTE_TRANSPOSES: Pass = Pass::rules(
    "transpose-commute-ops",
    "Moves a StableHLO or MHLO transpose behind the pad or reduce_window that reads it",
    &[COMMUTING],
);

const COMMUTING: &[Rule] =
    simplifications!["pad" => transpose_afterwards, "reduce_window" => transpose_afterwards];

/// The attributes of either op that have an entry for each axis.
const LISTS: &[Name] = &[
    "base_dilations",
    "edge_padding_high",
    "edge_padding_low",
    "interior_padding",
    "window_dilations",
    "window_dimensions",
    "window_strides",
];

/// `VALID` or `SAME`, if the padding along axes of these sizes is what that keyword gives.
pub fn padding_keyword(axes: &[Axis], sizes: &[i64]) -> Option<&'static str> {
    let is_same = |(axis, &input): (&Axis, &i64)| {
        let Axis { size, stride, dilation, .. } = *axis;
        Window { size, stride, dilation, padding: Padding::Same }.margins(input)
            == Some(axis.padding)
    };
    if axes.iter().all(|axis| axis.padding == (0, 0)) {
        return Some("VALID");
    }
    axes.iter().zip(sizes).all(is_same).then_some("SAME")
}

/// The op on `x`, which is its input with the axes in `order`. The result is turned back.
fn reordered<'g>(site: Site<'g>, x: Expr<'g>, order: &[i64]) -> Option<Expr<'g>> {
    let [_, value] = site.inputs().filter(|_| site.ty().quant().is_none())?;
    let ty = site.ty().with_shape(&pick(site.ty().shape()?, order)?);
    let mut op = restated(site, &[x, value]);
    for &name in LISTS {
        if let Some(entries) = site.read(|ir, op| ints(ir, op, name)) {
            op = op.attr(name, list(&pick(&entries, order)?));
        }
    }
    if let Some(amounts) = site.read(|ir, op| ints(ir, op, "padding")) {
        let margins: Vec<_> =
            amounts.as_chunks().0.iter().map(|&[low, high]| (low, high)).collect();
        op = op.attr("padding", padding(&pick(&margins, order)?));
    }
    Some(op.emit_as(ty).permuted(&inverse(order)))
}

fn transpose_afterwards(site: Site) -> Option<Expr> {
    let transpose = sole_source(site.operand(0)?, "transpose")?;
    let order = transpose.read(|ir, op| ints(ir, op, "permutation"))?;
    reordered(site, transpose.operand(0)?, &inverse(&order))
}

/// A window over two of four axes gets them in the middle, where pools have them.
pub(crate) fn pool_images(site: Site) -> Option<Expr> {
    let axes = site.read(window::of_reduction)?;
    let moving: Vec<i64> =
        (0..).zip(&axes).filter(|it| *it.1 != Axis::TRIVIAL).map(|it| it.0).collect();
    let (&[rows, columns], &[batch, features]) = (&moving[..], &others(axes.len(), &moving)[..])
    else {
        return None;
    };
    let order = [batch, rows, columns, features];
    require!(!order.is_sorted() && site.ty().is_float());
    reordered(site, site.operand(0)?.permuted(&order), &order)
}
