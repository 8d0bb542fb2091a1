//! Batch normalization as a product and a sum, which later fuse into the layer before.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas![
    "tf.FusedBatchNorm" | "tf.FusedBatchNormV2" | "tf.FusedBatchNormV3" => batch_norm,
    "tf.FusedBatchNormGrad" | "tf.FusedBatchNormGradV2" | "tf.FusedBatchNormGradV3" => gradient,
];

/// A mean of more standard deviations is subtracted before scaling, lest two large products cancel.
const FARTHEST_FOLDED_MEAN: f64 = 64.0;

fn batch_norm(site: Site) -> Option<Vec<Expr>> {
    let [x, scale, offset, stored_mean, stored_variance] = site.inputs()?;
    let mut results = site.results();
    let rank = x.rank()? as i64;
    let channels_first = site.get::<String>("data_format")?.starts_with("NC");
    let channels = x.ty().dim(if channels_first { 1 } else { -1 });
    require!(
        x.element() == Type::F32
            && rank > 2
            && channels.zip(scale.ty().dim(0)).is_none_or(|(a, b)| a == b)
    );
    require!(!results.iter().skip(3).any(|reserved| reserved.is_used()));

    let x = if channels_first {
        x.transpose(&[vec![0], (2..rank).collect(), vec![1]].concat())
    } else {
        x
    };
    let (mean, variance) =
        if site.flag("is_training") { moments(x, rank) } else { (stored_mean, stored_variance) };
    let factor = scale * (variance + site.get::<f64>("epsilon")?).apply("tf.Rsqrt", &[]);
    // Two infinite products would give NaN.
    let scales = scale.as_tensor().and_then(|scale| scale.to_f64s()).unwrap_or_default();
    let y = match is_near_zero(site, mean, variance) {
        Some(true) if scales.iter().all(|scale| scale.is_finite()) => {
            x * factor + (offset - mean * factor)
        }
        _ => (x - mean) * factor + offset,
    };
    results[0] = if channels_first {
        y.transpose(&[vec![0, rank - 1], (1..rank - 1).collect()].concat())
    } else {
        y
    };

    if results[1].is_used() || results[2].is_used() {
        (results[1], results[2]) = match site.flag("is_training") {
            true => (
                moving(site, stored_mean, mean)?,
                moving(site, stored_variance, unbiased(x, variance, rank))?,
            ),
            false => (mean, variance),
        };
    }
    Some(results)
}

fn is_near_zero(site: Site, mean: Expr, variance: Expr) -> Option<bool> {
    let (means, epsilon) = (mean.as_tensor()?.to_f64s()?, site.get::<f64>("epsilon")?);
    let mut channels = means.into_iter().zip(variance.as_tensor()?.to_f64s()?);
    Some(
        channels.all(|(mean, variance)| {
            mean.abs() <= FARTHEST_FOLDED_MEAN * (variance + epsilon).sqrt()
        }),
    )
}

/// In training, the moments are taken from `x` anew, so that the forward op needs to keep nothing.
fn gradient(site: Site) -> Option<Vec<Expr>> {
    let [dy, x, scale, stored_mean, stored_variance, ..] = site.operands()[..] else { return None };
    let (rank, graph) = (x.rank()? as i64, site.graph);
    require!(x.element() == Type::F32 && rank > 2);
    let channels_first = site.get::<String>("data_format")?.starts_with("NC");
    let to_last = [vec![0], (2..rank).collect(), vec![1]].concat();
    let [dy, x] = [dy, x].map(|it| if channels_first { it.transpose(&to_last) } else { it });
    let is_training = site.flag("is_training");
    let (mean, variance) =
        if is_training { moments(x, rank) } else { (stored_mean, stored_variance) };
    let inverse_deviation = (variance + site.get::<f64>("epsilon")?).rsqrt();
    let normalized = (x - mean) * inverse_deviation;
    let axes = graph.ints(&(0..rank - 1).collect::<Vec<_>>());
    let (over_batch, weighted) = (|name, it| Expr::reduce(it, name, axes, false), dy * normalized);
    let free = match is_training {
        true => dy - over_batch("tf.Mean", dy) - normalized * over_batch("tf.Mean", weighted),
        false => dy,
    };
    let dx = free * (scale * inverse_deviation);
    let to_first = [vec![0, rank - 1], (1..rank - 1).collect()].concat();
    let dx = if channels_first { dx.transpose(&to_first) } else { dx };
    let nothing = graph.constant(tfmill_ir::Tensor::vector(Vec::<f32>::new()));
    Some(vec![dx, over_batch("tf.Sum", weighted), over_batch("tf.Sum", dy), nothing, nothing])
}

fn moments(x: Expr, rank: i64) -> (Expr, Expr) {
    let axes = x.graph.ints(&(0..rank - 1).collect::<Vec<_>>());
    let mean = x.reduce("tf.Mean", axes, false);
    (mean, x.apply("tf.SquaredDifference", &[mean]).reduce("tf.Mean", axes, false))
}

/// Bessel's correction.
fn unbiased<'g>(x: Expr<'g>, variance: Expr<'g>, rank: i64) -> Expr<'g> {
    let sizes = (0..rank - 1).map(|axis| x.graph.size(x.size(axis)).cast(Type::F32));
    let count = sizes.fold(x.scalar(1.0), |count, size| count * size);
    variance * (count / (count - 1.0).apply("tf.Maximum", &[x.scalar(1.0)]))
}

fn moving<'g>(site: Site<'g>, old: Expr<'g>, new: Expr<'g>) -> Option<Expr<'g>> {
    let rate: f64 = site.get("exponential_avg_factor")?;
    Some(if rate == 1.0 { new } else { old * (1.0 - rate) + new * rate })
}
