//! Batch normalization and its gradient, and local response normalization.

use tfmill_hlo::dimensions::{others, pick};
use tfmill_hlo::window::Axis;
use tfmill_hlo_passes::build::HloExpr;
use tfmill_ir::{Attr, Type};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Draft, Expr, Site};
use tfmill_tf::image::Layout;

pub const RULES: &[Rule] = lowerings![
    "tf.FusedBatchNorm" | "tf.FusedBatchNormV2" | "tf.FusedBatchNormV3" => batch_norm,
    "tf.FusedBatchNormGrad" | "tf.FusedBatchNormGradV2" | "tf.FusedBatchNormGradV3" => gradient,
    "tf.LRN" => local_response,
];

fn feature_axis(site: Site, x: Expr) -> Option<i64> {
    Some(Layout::of(&site.graph.ir(), site.op, x.rank()?)?.channel_axis() as i64)
}

fn configured<'g>(site: Site, draft: Draft<'g>, axis: i64) -> Option<Draft<'g>> {
    Some(draft.attr("epsilon", site.get::<Attr>("epsilon")?).attr("feature_index", axis))
}

/// Adds the results that only hold scratch space. Nothing depends on what is in them.
fn with_scratch<'g>(site: Site<'g>, mut results: Vec<Expr<'g>>) -> Option<Vec<Expr<'g>>> {
    for scratch in site.results().get(results.len()..)? {
        results.push(match scratch.is_used() {
            true => scratch.scalar(0.0).broadcast(scratch.static_shape().unwrap_or(&[0]))?,
            false => site.operand(0)?,
        });
    }
    Some(results)
}

fn converted(x: Expr, element: Type) -> Expr {
    x.hlo("convert", &[]).emit_as(x.ty().with_element(element))
}

fn batch_norm(site: Site) -> Option<Vec<Expr>> {
    let [input, scale, offset, mean, variance] = site.inputs()?;
    let (x, axis) = (input.cast(scale.element()), feature_axis(site, input)?);
    if !site.flag("is_training") {
        let y = configured(
            site,
            x.hlo("batch_norm_inference", &[scale, offset, mean, variance]),
            axis,
        )?;
        return with_scratch(
            site,
            vec![y.emit_as(x.ty()).cast(input.element()), mean, variance, mean, variance],
        );
    }
    let count = shape::product(&pick(x.static_shape()?, &others(x.rank()?, &[axis]))?) as f64;
    let training = configured(site, x.hlo("batch_norm_training", &[scale, offset]), axis)?;
    let [y, batch_mean, batch_variance] = training.emit_all(&[x.ty(), scale.ty(), scale.ty()])[..]
    else {
        return None;
    };
    let unbiased = batch_variance * (count / (count - 1.0).max(1.0));
    let weight = site.get::<f32>("exponential_avg_factor").unwrap_or(1.0);
    let (mut new_mean, mut new_variance) = (batch_mean, unbiased);
    if weight != 1.0 {
        let [kept, taken] = [1.0 - weight, weight].map(|share| scale.scalar(share.into()));
        new_mean = kept * mean + taken * new_mean;
        new_variance = kept * variance + taken * new_variance;
    }
    with_scratch(
        site,
        vec![y.cast(input.element()), new_mean, new_variance, batch_mean, batch_variance],
    )
}

fn gradient(site: Site) -> Option<Vec<Expr>> {
    let [dy, input, scale, mean, variance, ..] = site.operands()[..] else { return None };
    let ([dy, x], axis) =
        ([dy, input].map(|it| converted(it, scale.element())), feature_axis(site, input)?);
    let mut results = if site.flag("is_training") {
        let draft = configured(site, x.hlo("batch_norm_grad", &[scale, mean, variance, dy]), axis)?;
        draft.emit_all(&[x.ty(), scale.ty(), scale.ty()])
    } else {
        let (shape, summed) = (x.shape()?, others(x.rank()?, &[axis]));
        let factor = (variance + site.get::<f64>("epsilon")?).rsqrt();
        let dx = dy * (scale * factor).spread(&[axis], shape)?;
        let centered = (dy * (x - mean.spread(&[axis], shape)?)).reduced("add", &summed)?;
        vec![dx, factor * centered, dy.reduced("add", &summed)?]
    };
    results[0] = converted(results[0], input.element());
    with_scratch(site, results)
}

fn local_response(site: Site) -> Option<Expr> {
    let ([x], radius) = (site.inputs()?, site.get::<i32>("depth_radius")? as i64);
    let mut axes = vec![Axis::TRIVIAL; x.rank()?];
    *axes.last_mut()? = Axis { size: 2 * radius + 1, padding: (radius, radius), ..Axis::TRIVIAL };
    let sums = (x * x).windowed("add", &axes)?;
    Some(
        x * (sums * site.get::<f64>("alpha")? + site.get::<f64>("bias")?)
            .pow(-site.get::<f64>("beta")?),
    )
}
