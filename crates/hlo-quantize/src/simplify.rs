//! Before lifting: bringing layers into the form in which they are spots.

use crate::layout::transposed;
use tfmill_hlo::attrs::ints;
use tfmill_hlo::dimensions::{Convolution, inverse, pick};
use tfmill_hlo_passes::build::{DIALECT, HloExpr, filled, list};
use tfmill_ir::{Op, Scalar, Tensor, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tensor::BinaryOp;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static PREPARE_LIFTING: Pass = Pass::on_functions(
    "stablehlo-prepare-lifting",
    "Folds batch normalization into convolutions, and makes each bias one broadcast of a constant",
    |ir, function, _| Greedy::conversion(&[RULES]).run(ir, function),
);

const RULES: &[Rule] = formulas![
    "stablehlo.batch_norm_inference" => fold_batch_norm,
    "stablehlo.broadcast_in_dim" => merge_broadcasts,
    "stablehlo.reshape" => reshape_constant,
    "stablehlo.transpose" => transpose_broadcast,
];

pub static REMOVE_SHARDINGS: Pass = Pass::on_functions(
    "tf-stablehlo-remove-sharding-custom-call",
    "Removes the custom calls that only say how a value is spread over devices",
    |ir, function, _| Greedy::conversion(&[SHARDINGS]).run(ir, function),
);

const SHARDINGS: &[Rule] = rules!["stablehlo.custom_call" => remove_sharding];

pub static UNFUSE_BATCH_NORM: Pass = Pass::on_functions(
    "tf-stablehlo-unfuse-mhlo-batch-norm",
    "Spells out MHLO's batch_norm_inference in the order of its definition",
    |ir, function, _| {
        let first_new = ir.op_capacity();
        Greedy::conversion(&[UNFUSE]).run(ir, function)?;
        for op in ir.descendants(function).into_iter().filter(|op| op.index() >= first_new) {
            tfmill_hlo::change_dialect(ir, op, "mhlo");
        }
        Ok(())
    },
);

const UNFUSE: &[Rule] = formulas!["mhlo.batch_norm_inference" => unfuse_batch_norm];

fn remove_sharding(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    require!(rw.str_attr(op, "call_target_name")? == "Sharding");
    (rw.operand_types(op) == rw.result_types(op)).then(|| rw.operands(op).to_vec())
}

/// The operand and the axes of the broadcast that makes `x`.
fn broadcast_from(x: Expr) -> Option<(Expr, Vec<i64>)> {
    let site = x.defined_by("stablehlo.broadcast_in_dim").filter(|_| x.ty().quant().is_none())?;
    Some((site.operand(0)?, site.read(|ir, op| ints(ir, op, "broadcast_dimensions"))?))
}

fn broadcast<'g>(x: Expr<'g>, axes: &[i64], ty: Type) -> Expr<'g> {
    x.hlo("broadcast_in_dim", &[]).attr("broadcast_dimensions", list(axes)).emit_as(ty)
}

fn merge_broadcasts(site: Site) -> Option<Expr> {
    let (inner, second) = broadcast_from(site.result()?)?;
    let (source, first) = broadcast_from(inner)?;
    Some(broadcast(source, &pick(&second, &first)?, site.ty()))
}

fn transpose_broadcast(site: Site) -> Option<Expr> {
    let (inner, order) = site.read(|ir, op| transposed(ir, ir.result(op)?))?;
    let (source, axes) = broadcast_from(site.expr(inner)).filter(|_| site.ty().is_static())?;
    Some(broadcast(source, &pick(&inverse(&order), &axes)?, site.ty()))
}

fn reshape_constant(site: Site) -> Option<Expr> {
    let tensor = site.operand(0)?.as_tensor().filter(|_| site.ty().is_float())?;
    Some(site.graph.constant_in(DIALECT, tensor.reshape(&site.ty().static_shape()?).ok()?))
}

/// batch_norm(x + bias)  =>  x * factor + shift, with the factor in the weights of a convolution
fn fold_batch_norm(site: Site) -> Option<Expr> {
    let [x, parameters @ ..] = site.inputs::<5>()?;
    let (axis, epsilon) = (site.get::<i64>("feature_index")?, site.get::<f64>("epsilon")?);
    let count = x.ty().dim(axis).filter(|_| axis >= 0 && x.element() == Type::F32)?;
    let numbers = |it: Expr| it.as_tensor().filter(|it| it.dims() == [count])?.to_f64s();
    let [scale, offset, mean, variance] = parameters.map(numbers);
    let (scale, offset, mean, variance) = (scale?, offset?, mean?, variance?);
    let unbiased =
        x.made_by("stablehlo.add").filter(|_| x.has_one_use()).and_then(|[sums, bias]| {
            Some((sums, numbers(broadcast_from(bias).filter(|it| it.1 == [axis])?.0)?))
        });
    let (x, bias) = unbiased.unwrap_or((x, vec![0.0; scale.len()]));
    let channel = |at: usize| {
        let factor = scale[at] / (variance[at] + epsilon).sqrt();
        (factor as f32, (offset[at] + (bias[at] - mean[at]) * factor) as f32)
    };
    let (factor, shift): (Vec<f32>, Vec<f32>) = (0..scale.len()).map(channel).unzip();
    require!(factor.iter().chain(&shift).all(|number| number.is_finite()));
    let [factor, shift] = [factor, shift].map(Tensor::vector);
    let folded = scale_weights(x, &factor, axis);
    let [factor, shift] = [factor, shift].map(|it| site.graph.constant_in(DIALECT, it));
    let scaled = folded.or_else(|| combine(x, "multiply", factor, axis))?;
    combine(scaled, "add", shift, axis)
}

fn scale_weights<'g>(x: Expr<'g>, factor: &Tensor, axis: i64) -> Option<Expr<'g>> {
    let site = x.defined_by("stablehlo.convolution").filter(|_| x.has_one_use())?;
    let ([image, weights], layout) = (site.inputs()?, site.read(Convolution::of)?);
    require!(layout.output.last() == Some(&axis) && weights.element() == Type::F32);
    let mut shape = vec![1; layout.kernel.len()];
    shape[*layout.kernel.last()? as usize] = factor.len();
    let weights = weights.as_tensor()?.zip(BinaryOp::Mul, &factor.reshape(&shape).ok()?).ok()?;
    Some(site.copy(&[image, site.graph.constant_in(DIALECT, weights)]).emit_as(x.ty()))
}

/// Applies an op to `x` and a vector along one of its axes.
fn combine<'g>(x: Expr<'g>, mnemonic: &str, vector: Expr<'g>, axis: i64) -> Option<Expr<'g>> {
    let spread = if x.ty().is_static() {
        broadcast(vector, &[axis], x.ty())
    } else {
        let shape =
            x.op("shape.shape_of", &[]).emit_as(Type::tensor(&[x.rank()? as i64], Type::INDEX));
        let draft = vector.hlo("dynamic_broadcast_in_dim", &[shape]);
        draft.attr("broadcast_dimensions", list(&[axis])).emit_as(x.ty())
    };
    Some(x.hlo(mnemonic, &[spread]).emit_as(x.ty()))
}

fn unfuse_batch_norm(site: Site) -> Option<Expr> {
    let [x, scale, offset, mean, variance] = site.inputs()?;
    let (axis, epsilon) = (site.get::<i64>("feature_index")?, Scalar::Float(site.get("epsilon")?));
    require!(epsilon.is_true() == epsilon.cast(variance.ty().dtype()?).is_true());
    let deviation = variance.hlo("add", &[filled(site.graph, variance.ty(), epsilon)?]).emit();
    let deviation = deviation.hlo("sqrt", &[]).emit();
    let [mean, scale, deviation, offset] =
        [mean, scale, deviation, offset].map(|it| it.spread(&[axis], x.static_shape()?));
    let steps =
        [("subtract", mean?), ("multiply", scale?), ("divide", deviation?), ("add", offset?)];
    Some(steps.into_iter().fold(x, |x, (mnemonic, other)| x.hlo(mnemonic, &[other]).emit()))
}
