//! Pools.

use crate::convolution::window_axes;
use tfmill_hlo::window::Axis;
use tfmill_hlo_passes::build::{HloExpr, accumulator, combining, with_body, with_window};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub const RULES: &[Rule] = formulas![
    "tf.AvgPool" | "tf.AvgPool3D" => average,
    "tf.MaxPool" | "tf.MaxPool3D" => maximum,
    "tf.MaxPoolGrad" | "tf.MaxPool3DGrad" => maximum_gradient,
];

fn axes(site: Site, x: Expr) -> Option<Vec<Axis>> {
    window_axes(site, &site.get::<Vec<i64>>("ksize")?, x.shape()?)
}

fn maximum(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    x.windowed("maximum", &axes(site, x)?)
}

/// Padding does not count.
fn average(site: Site) -> Option<Expr> {
    let [input] = site.inputs()?;
    let (x, axes) = (input.cast(accumulator(input.element())), axes(site, input)?);
    let counts = if axes.iter().all(|axis| axis.padding == (0, 0)) {
        x.scalar(axes.iter().map(|axis| axis.size as f64).product())
    } else {
        let moved = |(axis, &size): (&Axis, &i64)| if *axis == Axis::TRIVIAL { 1 } else { size };
        let shape: Vec<i64> = axes.iter().zip(x.shape()?).map(moved).collect();
        x.scalar(1.0).broadcast(&shape)?.windowed("add", &axes)?
    };
    Some((x.windowed("add", &axes)? / counts).cast(input.element()))
}

fn maximum_gradient(site: Site) -> Option<Expr> {
    let [x, _, gradient] = site.inputs()?;
    let draft =
        with_window(x.hlo("select_and_scatter", &[gradient, x.scalar(0.0)]), &axes(site, x)?);
    let draft = with_body(draft, &[x.element(); 2], |args| vec![args[0].compare("GE", args[1])]);
    Some(combining(draft, "add", x.element()).emit_as(x.ty()))
}
