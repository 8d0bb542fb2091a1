//! The convolutions that no builtin takes, as one product of all patches with the kernel: those of
//! integers, of volumes in groups, and of no spatial axis or more than three.

use crate::convolution::for_image;
use crate::site::{HloSite, known, transposed};
use crate::windows::taps;
use tfmill_hlo::dimensions::{Convolution, Dot, inverse};
use tfmill_hlo::window::{self, Axis};
use tfmill_hlo_passes::build::{DIALECT, HloExpr};
use tfmill_ir::require;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const COMPLETING: &[Rule] = lowerings!["convolution" => by_patches];

fn by_patches(site: Site) -> Option<Expr> {
    let ([input, kernel], graph) = (site.inputs()?, site.graph);
    let (layout, axes) = (site.read(Convolution::of)?, site.read(window::of_convolution)?);
    let groups: i64 = site.get("feature_group_count")?;
    let has_builtin = site.ty().is_float() && matches!((axes.len(), groups), (1 | 2, _) | (3, 1));
    require!(!has_builtin && site.get("batch_group_count") == Some(1));

    let mut kernel = transposed(kernel, &layout.kernel);
    let &[.., inputs, outputs] = kernel.static_shape()? else { return None };
    require!(inputs > 0 && outputs > 0 && outputs % groups == 0);
    let reversal = site.ints("window_reversal").unwrap_or_default();
    for (axis, _) in (0..).zip(reversal).filter(|it| it.1 == 1) {
        kernel = kernel.apply("tf.ReverseV2", &[graph.ints(&[axis])]);
    }
    let image = transposed(input, &layout.input);
    let taps = taps(image, &for_image(&axes, Axis::TRIVIAL, |axis| *axis), image.scalar(0.0))?;
    let rows: Vec<Expr> = taps.iter().map(|tap| tap.reshape(&[-1, groups, inputs])).collect();
    let numbers = Dot {
        lhs_batching_dimensions: vec![1],
        rhs_batching_dimensions: vec![1],
        lhs_contracting_dimensions: vec![2],
        rhs_contracting_dimensions: vec![0],
    };
    let patches = if let [only] = rows[..] { only } else { graph.concat(&rows, graph.int(2)) };
    let product = patches.hlo("dot_general", &[kernel.reshape(&[-1, groups, outputs / groups])]);
    let product = product.attr(Dot::ATTR, numbers.attr(DIALECT)).emit_to(site.ty().element());
    let sizes = [taps[0].sizes()?.split_last()?.1, &known(&[outputs])].concat();
    Some(transposed(product.transpose(&[1, 0, 2]).reshape_to(&sizes), &inverse(&layout.output)))
}
