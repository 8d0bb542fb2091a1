//! Pools.

use crate::convolution::window_axes;
use tfmill_hlo::window::Axis;
use tfmill_hlo_passes::build::{
    HloExpr, accumulator, combining, list, result_shape, with_body, with_window,
};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.AvgPool" | "tf.AvgPool3D" => average,
    "tf.AvgPool3DGrad" | "tf.AvgPoolGrad" => average_gradient,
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

/// How many elements each window has on an image of this shape. Padding does not count.
fn counts<'g>(like: Expr<'g>, image: &[i64], axes: &[Axis]) -> Option<Expr<'g>> {
    if axes.iter().all(|axis| axis.padding == (0, 0)) {
        return Some(like.scalar(axes.iter().map(|axis| axis.size as f64).product()));
    }
    let moved = |(axis, &size): (&Axis, &i64)| if *axis == Axis::TRIVIAL { 1 } else { size };
    let shape: Vec<i64> = axes.iter().zip(image).map(moved).collect();
    like.scalar(1.0).broadcast(&shape)?.windowed("add", axes)
}

fn average(site: Site) -> Option<Expr> {
    let [input] = site.inputs()?;
    let (x, axes) = (input.cast(accumulator(input.element())), axes(site, input)?);
    let counts = counts(x, x.shape()?, &axes)?;
    Some((x.windowed("add", &axes)? / counts).cast(input.element()))
}

/// Spreads the windows' shares out by the stride, and sums those that reach each element.
fn average_gradient(site: Site) -> Option<Expr> {
    let ([_, gradient], image) = (site.inputs()?, result_shape(site)?);
    let axes = window_axes(site, &site.get::<Vec<i64>>("ksize")?, image)?;
    let (wide, sizes) = (gradient.cast(accumulator(gradient.element())), gradient.static_shape()?);
    let shares = wide / counts(wide, image, &axes)?;
    let high = |(axis, (&size, &whole)): (&Axis, (&i64, &i64))| {
        whole + axis.padding.0 - (size - 1).saturating_mul(axis.stride) - 1
    };
    let high: Vec<i64> = axes.iter().zip(sizes.iter().zip(image)).map(high).collect();
    let field = |read: fn(&Axis) -> i64| list(&axes.iter().map(read).collect::<Vec<_>>());
    let spread = (shares.hlo("pad", &[wide.scalar(0.0)]))
        .attr("edge_padding_low", field(|axis| axis.size - 1 - axis.padding.0))
        .attr("edge_padding_high", list(&high))
        .attr("interior_padding", field(|axis| axis.stride - 1));
    let dense: Vec<Axis> = axes.iter().map(|it| Axis { size: it.size, ..Axis::TRIVIAL }).collect();
    Some(spread.emit().windowed("add", &dense)?.cast(gradient.element()))
}

fn maximum_gradient(site: Site) -> Option<Expr> {
    let [x, _, gradient] = site.inputs()?;
    let draft =
        with_window(x.hlo("select_and_scatter", &[gradient, x.scalar(0.0)]), &axes(site, x)?);
    let draft = with_body(draft, &[x.element(); 2], |args| vec![args[0].compare("GE", args[1])]);
    Some(combining(draft, "add", x.element()).emit_as(x.ty()))
}
