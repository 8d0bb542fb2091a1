//! The builtins that stand for several of TensorFlow's ops, or for one with other operands.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use tfmill_ir::{Keyword, Name, Tensor, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;
use tfmill_tfl::{ACTIVATION, Activation, MirrorMode};

pub static RULES: &[Rule] = formulas![
    "tfl.concatenation" => raise_concatenation,
    "tfl.embedding_lookup" => raise_lookup,
    "tfl.gather" => raise_gather,
    "tfl.gelu" => raise_gelu,
    "tfl.hard_swish" => raise_hard_swish,
    "tfl.l2_normalization" => raise_unit_length,
    "tfl.mirror_pad" => raise_mirror_pad,
    "tfl.non_max_suppression_v4" => |site| raise_suppression(site, "tf.NonMaxSuppressionV4"),
    "tfl.non_max_suppression_v5" => |site| raise_suppression(site, "tf.NonMaxSuppressionV5"),
    "tfl.prelu" => raise_prelu,
    "tfl.relu_0_to_1" | "tfl.relu_n1_to_1" => raise_clamp,
    "tfl.softmax" => raise_softmax,
];

/// `x` after the activation that is fused into the op, if it has one.
pub fn activated<'g>(site: Site<'g>, x: Expr<'g>) -> Option<Expr<'g>> {
    Some(match site.get(ACTIVATION).unwrap_or(Activation::None) {
        Activation::None => x,
        Activation::Relu => x.apply("tf.Relu", &[]),
        Activation::Relu6 => x.apply("tf.Relu6", &[]),
        Activation::ReluN1To1 => x.max(-1.0).min(1.0),
        Activation::Tanh => x.tanh(),
        Activation::SignBit => return None,
    })
}

fn raise_concatenation(site: Site) -> Option<Expr> {
    activated(site, site.graph.concat(&site.operands(), site.graph.int(site.get("axis")?)))
}

fn raise_lookup(site: Site) -> Option<Expr> {
    let [indices, table] = site.inputs()?;
    Some(table.gather(indices, 0))
}

fn raise_gather(site: Site) -> Option<Expr> {
    let ([table, indices], axis) = (site.inputs()?, site.graph.int(site.get("axis")?));
    let batch_dims: i64 = site.get("batch_dims").unwrap_or(0);
    Some(table.op("tf.GatherV2", &[indices, axis]).attr("batch_dims", batch_dims).emit())
}

fn raise_gelu(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let curve = match site.flag("approximate") {
        true => ((x + x * x * x * 0.044715) * FRAC_2_PI.sqrt()).tanh(),
        false => (x * FRAC_1_SQRT_2).apply("tf.Erf", &[]),
    };
    Some(x * 0.5 * (curve + 1.0))
}

fn raise_hard_swish(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    Some(x * ((x + 3.0).apply("tf.Relu6", &[]) * (1.0 / 6.0)))
}

/// The kernel divides by no less than 1e-6.
fn raise_unit_length(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let squares = (x * x).reduce("tf.Sum", site.graph.ints(&[-1]), true);
    activated(site, x * squares.max(1e-12).rsqrt())
}

fn raise_mirror_pad(site: Site) -> Option<Expr> {
    let mode = site.get::<MirrorMode>("mode")?.keyword();
    Some(site.graph.op("tf.MirrorPad", &site.operands()).attr("mode", mode).emit())
}

/// The builtin also suppresses an overlap that equals the threshold, and always pads its results.
fn raise_suppression<'g>(site: Site<'g>, name: Name) -> Option<Vec<Expr<'g>>> {
    let mut operands = site.operands();
    let threshold = operands.get_mut(3)?;
    if let Some(bound) = threshold.as_splat().filter(|&it| it > 0.0 && it < 1.0) {
        *threshold = site.graph.constant(Tensor::scalar((bound as f32).next_down()));
    }
    Some(
        site.graph.op(name, &operands).attr("pad_to_max_output_size", true).emit_all(&site.types()),
    )
}

fn raise_prelu(site: Site) -> Option<Expr> {
    let [x, slope] = site.inputs()?;
    Some(x.less(0.0).select(x * slope, x))
}

fn raise_clamp(site: Site) -> Option<Expr> {
    let (low, high) = site.read(tfmill_tfl::Spec::of)?.clamps?;
    Some(site.operand(0)?.max(low).min(high))
}

fn raise_softmax(site: Site) -> Option<Expr> {
    let ([x], beta) = (site.inputs()?, site.get::<f64>("beta")?);
    require!(x.rank() != Some(0));
    Some(if beta == 1.0 { x } else { x * beta }.apply("tf.Softmax", &[]))
}
