//! Batch normalization as a product and a sum, which can then be fused into a convolution.

use crate::build::{HloExpr, filled, list};
use tfmill_hlo::dimensions::{others, pick};
use tfmill_ir::{Ir, Op, Result, Scalar, Type, require};
use tfmill_rewrite::{Greedy, Pass, Rule, Run};
use tfmill_tf::expr::{Expr, Site};

pub static UNFUSE_BATCH_NORM: Pass = Pass::on_functions(
    "stablehlo-unfuse-batch-norm",
    "Spells out batch normalization and its gradient",
    unfuse,
);

pub static UNFUSE_MHLO_BATCH_NORM: Pass = Pass::on_functions(
    "unfuse-mhlo-batch-norm-pass",
    "Another name for stablehlo-unfuse-batch-norm",
    unfuse,
);

const RULES: &[Rule] = simplifications![
    "batch_norm_grad" => normalization_gradient,
    "batch_norm_inference" => inference,
    "batch_norm_training" => training,
];

fn unfuse(ir: &mut Ir, function: Op, run: &mut Run) -> Result {
    for op in ir.descendants(function) {
        if tfmill_hlo::is(ir, op, "batch_norm_inference") && loses_epsilon(ir, op) == Some(true) {
            run.report(ir.warning(op, "has an epsilon too small for its type, and is left whole"));
        }
    }
    Greedy::conversion(&[RULES]).run(ir, function)
}

fn loses_epsilon(ir: &Ir, op: Op) -> Option<bool> {
    let epsilon = Scalar::Float(ir.get(op, "epsilon")?);
    Some(epsilon.is_true() && !epsilon.cast(ir.result_type(op)?.dtype()?).is_true())
}

/// The axis of the features, and the values that are laid along it.
#[derive(Clone, Copy)]
struct Features<'g> {
    site: Site<'g>,
    x: Expr<'g>,
    axis: i64,
}

impl<'g> Features<'g> {
    /// `vectors` must have an entry for each feature.
    fn of(site: Site<'g>, vectors: &[Expr]) -> Option<Features<'g>> {
        require!(!site.read(loses_epsilon)?);
        let (x, axis) = (site.operand(0)?, site.get::<i64>("feature_index")?);
        let vector = x.ty().with_shape(&pick(x.shape()?, &[axis])?);
        require!(
            vectors.iter().all(|it| it.rank().is_some() && it.ty().has_compatible_shape(vector))
        );
        Some(Features { site, x, axis })
    }

    fn spread(self, vector: Expr<'g>) -> Option<Expr<'g>> {
        spread_like(vector, &[self.axis], self.x)
    }

    fn total(self, terms: Expr<'g>) -> Option<Expr<'g>> {
        terms.reduced("add", &others(self.x.rank()?, &[self.axis]))
    }

    /// Divides totals by the number of their terms.
    fn mean(self, totals: Expr<'g>) -> Option<Expr<'g>> {
        let sizes = pick(self.x.static_shape()?, &others(self.x.rank()?, &[self.axis]))?;
        let count = Scalar::Float(sizes.iter().map(|&size| size as f64).product());
        Some(apply("divide", totals, filled(self.site.graph, totals.ty(), count)?))
    }

    /// One over the standard deviation.
    fn precision(self, variance: Expr<'g>) -> Option<Expr<'g>> {
        let (graph, epsilon) = (self.site.graph, Scalar::Float(self.site.get("epsilon")?));
        // MHLO folds a broadcast constant, and StableHLO does not.
        let epsilon = match self.site.name().starts_with("mhlo") && variance.ty().is_static() {
            true => filled(graph, variance.ty(), epsilon)?,
            false => {
                spread_like(filled(graph, variance.ty().with_shape(&[]), epsilon)?, &[], variance)?
            }
        };
        Some(apply("add", variance, epsilon).hlo("rsqrt", &[]).emit())
    }
}

fn apply<'g>(mnemonic: &str, a: Expr<'g>, b: Expr) -> Expr<'g> {
    a.hlo(mnemonic, &[b]).emit()
}

/// Puts the axes of `x` at `axes` of the shape of `like`, which may be open.
fn spread_like<'g>(x: Expr<'g>, axes: &[i64], like: Expr<'g>) -> Option<Expr<'g>> {
    let broadcast = if like.ty().is_static() {
        x.hlo("broadcast_in_dim", &[])
    } else {
        let sizes = Type::tensor(&[like.rank()? as i64], Type::INDEX);
        x.hlo("dynamic_broadcast_in_dim", &[like.op("shape.shape_of", &[]).emit_as(sizes)])
    };
    Some(broadcast.attr("broadcast_dimensions", list(axes)).emit_as(like.ty()))
}

fn inference(site: Site) -> Option<Expr> {
    let [x, scale, offset, mean, variance] = site.inputs()?;
    let features = Features::of(site, &[scale, offset, mean, variance])?;
    let factor = apply("multiply", features.precision(variance)?, scale);
    let shift = apply("subtract", offset, apply("multiply", factor, mean));
    let scaled = apply("multiply", x, features.spread(factor)?);
    Some(apply("add", scaled, features.spread(shift)?))
}

fn training(site: Site) -> Option<[Expr; 3]> {
    let [x, scale, offset] = site.inputs()?;
    let features = Features::of(site, &[scale, offset])?;
    let mean = features.mean(features.total(x)?)?;
    let centered = apply("subtract", x, features.spread(mean)?);
    let variance = features.mean(features.total(apply("multiply", centered, centered))?)?;
    let factor = apply("multiply", features.precision(variance)?, scale);
    let scaled = apply("multiply", centered, features.spread(factor)?);
    Some([apply("add", scaled, features.spread(offset)?), mean, variance])
}

/// By the input, the scale and the offset.
fn normalization_gradient(site: Site) -> Option<[Expr; 3]> {
    let [x, scale, mean, variance, dy] = site.inputs()?;
    let features = Features::of(site, &[scale, mean, variance])?;
    require!(dy.ty() == x.ty());
    let precision = features.precision(variance)?;
    let centered = apply("subtract", x, features.spread(mean)?);
    let normalized = apply("multiply", centered, features.spread(precision)?);
    let by_scale = features.total(apply("multiply", dy, normalized))?;
    let by_offset = features.total(dy)?;
    let through_variance =
        apply("multiply", normalized, features.spread(features.mean(by_scale)?)?);
    let through_both = apply("add", through_variance, features.spread(features.mean(by_offset)?)?);
    let factor = features.spread(apply("multiply", precision, scale))?;
    Some([apply("multiply", apply("subtract", dy, through_both), factor), by_scale, by_offset])
}
