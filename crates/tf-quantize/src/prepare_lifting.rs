//! `quant-prepare-lifting`: brings what follows a layer into the form of a spot, which is one
//! `BiasAdd` and an activation.

use crate::spot::{DEPTHWISE, Layer};
use tfmill_ir::{Attr, Op, Query, Tensor, Type, Value, require};
use tfmill_rewrite::{Pass, Rewriter, Rule, rules};
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;
use tfmill_tf_passes::einsum;

pub static PREPARE_LIFTING: Pass = Pass::rules(
    "quant-prepare-lifting",
    "Folds batch norms, factors and offsets into the weights and the bias of the layer before them",
    &[FORWARDING, FOLDING, WEIGHTS, einsum::RULES],
);

pub static FORWARDING: &[Rule] = rules![
    "tf.CheckNumerics" | "tf.StopGradient" => |rw, op| rw.operand(op, 0),
    "tf.Identity" => skip_inner_identity,
];

static FOLDING: &[Rule] = formulas![
    "tf.FusedBatchNorm" | "tf.FusedBatchNormV2" | "tf.FusedBatchNormV3" => spell_out_norm,
    "tf.Add" | "tf.AddV2" | "tf.BiasAdd" | "tf.Sub" => offset_as_bias,
    "tf.Mul" => scale_layer,
];

static WEIGHTS: &[Rule] = rules![_ => compute_weights];

/// The one in front of an output gives that its name, and one of bytes keeps them from widening.
fn skip_inner_identity(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let is_output = rw.users(rw.result(op)?).any(|user| rw.is(user, "func.return"));
    rw.operand(op, 0).filter(|&it| !is_output && rw.element(it) != Type::I8)
}

/// Weights must be a constant to be quantized, however large that is.
fn compute_weights(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let &[result] = rw.results(op) else { return None };
    let mut uses = rw.uses(result).iter();
    require!(uses.any(|it| Layer::of(rw, it.op).is_some_and(|layer| layer.weights == it.index())));
    require!(rw.constant_attr(result).is_none() && rw.element(result) == Type::F32);
    let weights = Query::new(rw, op).eval()?.pop()?;
    Some(rw.constant_in("tf", Attr::from(weights)))
}

fn has_channels_last(site: Site) -> bool {
    site.get::<String>("data_format").is_none_or(|it| it.ends_with('C'))
}

fn spell_out_norm(norm: Site) -> Option<Vec<Expr>> {
    let ([x, gain, offset, mean, variance], mut results) = (norm.inputs()?, norm.results());
    require!(!norm.flag("is_training") && has_channels_last(norm) && x.element() == Type::F32);
    require!(!results[1..].iter().any(|it| it.is_used()));
    let factor = gain / (variance + norm.get::<f64>("epsilon")?).sqrt();
    results[0] = x * factor + (offset - mean * factor);
    Some(results)
}

/// The constant as a list, if it has a number for each position of the last axis of `x`.
fn per_channel<'g>(constant: Expr<'g>, x: Expr) -> Option<Expr<'g>> {
    let numbers = constant.as_tensor()?;
    require!(numbers.shape().last() == Some(&numbers.len()) && Some(numbers.rank()) <= x.rank());
    require!(x.ty().dim(-1)? == numbers.len() as i64 && x.rank()? > 1);
    Some(constant.graph.constant(numbers.reshape(&[numbers.len()]).ok()?))
}

fn layer_of(x: Expr) -> Option<Site> {
    let multiplies = |site: &Site| site.read(Layer::of).is_some_and(|it| !it.looks_up());
    x.producer().filter(|site| multiplies(site) && has_channels_last(*site))
}

/// The operands of the `BiasAdd` that makes `x` for its only user, if its bias is a constant.
fn biased(x: Expr) -> Option<[Expr; 2]> {
    let add = x.defined_by("tf.BiasAdd").filter(|&it| has_channels_last(it) && x.has_one_use())?;
    add.inputs().filter(|[_, bias]| bias.as_tensor().is_some())
}

fn offset_as_bias(site: Site) -> Option<Expr> {
    let [x, offset] = site.inputs().filter(|_| has_channels_last(site))?;
    let offset = per_channel(offset, x)?;
    let offset = if site.name() == "tf.Sub" { -offset } else { offset };
    if let Some([product, bias]) = biased(x) {
        return Some(product.apply("tf.BiasAdd", &[bias + offset]));
    }
    let product = x.made_by("tf.Reshape").map_or(x, |[product, _]| product);
    require!(site.name() != "tf.BiasAdd" && layer_of(product).is_some());
    Some(x.apply("tf.BiasAdd", &[offset]))
}

fn scale_layer(mul: Site) -> Option<Expr> {
    let [x, factors] = mul.inputs()?;
    let factors = per_channel(factors, x)?;
    let (product, bias) = biased(x).map_or((x, None), |[product, bias]| (product, Some(bias)));
    let layer = layer_of(product).filter(|_| product.has_one_use())?;
    let [input, weights] = layer.inputs()?;
    let channels = match (layer.name(), weights.static_shape()?) {
        (DEPTHWISE, &[_, _, inputs, each]) => vec![inputs, each],
        ("tf.Einsum", _) => return None,
        (_, &[.., outputs, _]) if layer.flag("transpose_b") || layer.flag("adj_y") => {
            vec![outputs, 1]
        }
        (_, shape) => vec![*shape.last()?],
    };
    let sizes: Vec<_> = channels.iter().map(|&size| size as usize).collect();
    let scaled = scaled_weights(weights, factors.as_tensor()?.reshape(&sizes).ok()?)?;
    let product = layer.copy(&[input, scaled]).emit_as(product.ty());
    Some(bias.map_or(product, |bias| product.apply("tf.BiasAdd", &[bias * factors])))
}

/// Weights that were trained on symmetric grids keep their steps, which grow by the factors.
fn scaled_weights(weights: Expr, factors: Tensor) -> Option<Expr> {
    let (graph, numbers) = (weights.graph, factors.to_f64s()?);
    let Some([quantized]) = weights.made_by("quantization.dcast") else {
        return weights.as_tensor().map(|_| weights * graph.constant(factors));
    };
    let ([real], quant) = (quantized.made_by("quantization.qcast")?, quantized.ty().quant()?);
    let axis = real.as_tensor()?.rank().checked_sub(factors.rank())?;
    require!(factors.shape()[0] == factors.len() && quant.axis().is_none_or(|own| own == axis));
    require!(quant.is_symmetric() && quant.range.0 == -quant.range.1);
    let scales = quant.grids().into_iter().cycle().zip(numbers).map(|(grid, it)| grid.0 * it.abs());
    let grids: Vec<_> =
        scales.map(|it| it.is_normal().then_some((it, 0))).collect::<Option<_>>()?;
    let ty = quantized.ty().with_element(quant.with_grids(Some(axis), &grids).ty());
    let quantized = (real * graph.constant(factors)).op("quantization.qcast", &[]).emit_as(ty);
    Some(quantized.op("quantization.dcast", &[]).emit_as(weights.ty()))
}
