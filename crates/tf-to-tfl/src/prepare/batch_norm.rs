//! Batch normalization as a product and a sum, which later fuse into the layer before.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] =
    formulas!["tf.FusedBatchNorm" | "tf.FusedBatchNormV2" | "tf.FusedBatchNormV3" => batch_norm];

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
    let y = x * factor + (offset - mean * factor);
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
