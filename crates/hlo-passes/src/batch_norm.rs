//! Batch normalization as a product and a sum, which can then be fused into a convolution.

use crate::build::{HloExpr, filled, list};
use tfmill_ir::{Ir, Op, Result, Scalar, Type, require};
use tfmill_rewrite::{Greedy, Pass, Rule, Run};
use tfmill_tf::expr::{Expr, Site};

pub static UNFUSE_BATCH_NORM: Pass =
    Pass::on_functions("stablehlo-unfuse-batch-norm", "Spells out batch_norm_inference", unfuse);

pub static UNFUSE_MHLO_BATCH_NORM: Pass = Pass::on_functions(
    "unfuse-mhlo-batch-norm-pass",
    "Another name for stablehlo-unfuse-batch-norm",
    unfuse,
);

const RULES: &[Rule] = simplifications!["batch_norm_inference" => inference];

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

fn inference(site: Site) -> Option<Expr> {
    let [x, scale, offset, mean, variance] = site.inputs()?;
    require!(!loses_epsilon(&site.graph.ir(), site.op)?);
    let (shape, axis) = (x.static_shape()?, site.get::<i64>("feature_index")?);
    require!(variance.shape()? == [x.ty().dim(axis).filter(|_| axis >= 0)?]);
    let epsilon = Scalar::Float(site.get("epsilon")?);
    // MHLO folds a broadcast constant, and StableHLO does not.
    let epsilon = match site.name().starts_with("mhlo") {
        true => filled(site.graph, variance.ty(), epsilon)?,
        false => (filled(site.graph, Type::tensor(&[], x.element()), epsilon)?
            .hlo("broadcast_in_dim", &[]))
        .attr("broadcast_dimensions", list(&[]))
        .emit_as(variance.ty()),
    };
    let factor = variance.hlo("add", &[epsilon]).emit().hlo("rsqrt", &[]).emit();
    let factor = factor.hlo("multiply", &[scale]).emit();
    let shift = offset.hlo("subtract", &[factor.hlo("multiply", &[mean]).emit()]).emit();
    let scaled = x.hlo("multiply", &[factor.spread(&[axis], shape)?]).emit();
    Some(scaled.hlo("add", &[shift.spread(&[axis], shape)?]).emit())
}
