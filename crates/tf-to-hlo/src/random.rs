//! Random numbers from the device's own state. They have TensorFlow's distributions, but no seed
//! decides them.

use crate::reductions::best;
use std::f64::consts::FRAC_1_SQRT_2;
use tfmill_hlo::attrs::enum_attr;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, accumulator};
use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.Multinomial" => multinomial,
    "tf.ParameterizedTruncatedNormal" | "tf.TruncatedNormal" => truncated_normal,
    "tf.RandomShuffle" => shuffle,
    "tf.RandomStandardNormal" => |site| standard(site, "NORMAL", &asked_shape(site)?, site.ty()),
    "tf.RandomUniform" => |site| standard(site, "UNIFORM", &asked_shape(site)?, site.ty()),
    "tf.RandomUniformInt" => integers,
];

fn asked_shape(site: Site) -> Option<Vec<i64>> {
    site.operand(0)?.as_ints().filter(|shape| shape.iter().all(|&size| size >= 0))
}

fn draw<'g>(distribution: &str, a: Expr<'g>, b: Expr<'g>, shape: &[i64]) -> Expr<'g> {
    let distribution = enum_attr(DIALECT, "rng_distribution", distribution);
    let draft = a.hlo("rng", &[b, a.graph.longs(shape)]).attr("rng_distribution", distribution);
    draft.emit_as(a.ty().with_shape(shape))
}

/// The distribution with the parameters 0 and 1.
fn standard<'g>(site: Site<'g>, distribution: &str, shape: &[i64], ty: Type) -> Option<Expr<'g>> {
    require!(ty.is_float());
    Some(draw(distribution, site.graph.scalar(ty, 0.0), site.graph.scalar(ty, 1.0), shape))
}

fn integers(site: Site) -> Option<Expr> {
    let [_, low, high] = site.inputs()?;
    Some(draw("UNIFORM", low, high, &asked_shape(site)?))
}

/// The quantile of a uniform share between those of the limits.
fn truncated_normal<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let (shape, element) = (asked_shape(site)?, accumulator(site.ty().element()));
    let uniform = standard(site, "UNIFORM", &shape, element)?;
    let mut parameters = [0.0, 1.0, -2.0, 2.0].map(|number| uniform.scalar(number));
    for (parameter, given) in parameters.iter_mut().zip(&site.operands()[1..]) {
        // A vector has a value for each row.
        let axes = &[0][..given.rank()?.min(1)];
        *parameter = given.cast(element).spread(axes, &shape)?;
    }
    let [mean, deviation, low, high] = parameters;
    // Shares near 1 have few digits, so a range above the mean is mirrored.
    let deviation = low.greater(mean).select(-deviation, deviation);
    let share = |x: Expr<'g>| ((mean - x) / deviation * FRAC_1_SQRT_2).apply("tf.Erfc", &[]) * 0.5;
    let (from, to) = (share(low), share(high));
    let drawn = mean + (from + (to - from) * uniform).apply("tf.Ndtri", &[]) * deviation;
    Some(drawn.max(low).min(high).cast(site.ty().element()))
}

/// The largest logit after adding Gumbel's noise.
fn multinomial(site: Site) -> Option<Expr> {
    let [logits, count] = site.inputs()?;
    let &[rows, classes] = logits.static_shape()? else { return None };
    let shape = [rows, count.as_int().filter(|&count| count >= 0)?, classes];
    let uniform = standard(site, "UNIFORM", &shape, Type::F32)?.max(f64::from(f32::MIN_POSITIVE));
    let noisy = logits.cast(Type::F32).expand_dims(1) - (-uniform.log()).log();
    Some(noisy.op("tf.ArgMax", &[site.graph.int(2)]).emit_to(site.ty().element()))
}

/// Sorts the rows by keys so long that ties are rare.
fn shuffle(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let Some(&rows) = x.static_shape()?.first() else { return Some(x) };
    let [low, high] = [0.0, 2f64.powi(62)].map(|limit| site.graph.scalar(Type::I64, limit));
    Some(x.gather(best(draw("UNIFORM", low, high, &[rows]), rows, "LT", Type::I32)?[1], 0))
}
