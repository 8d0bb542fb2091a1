//! Rewrites that pay off on every back end, but are no canonical form.

use tfmill_ir::{Ir, Op, Value, require};
use tfmill_rewrite::{Pass, Rewriter, Rule, rules};
use tfmill_tf::canonicalize::absorb_broadcast;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::signature::Trait;
use tfmill_tf::{formulas, signature_of};

pub static OPTIMIZE: Pass = Pass::rules(
    "tf-optimize",
    "Folds scales into convolutions, and lowers the rank of broadcasts",
    &[
        formulas!["tf.Mul" => scale_filter, "tf.Mul" => scale_before_bias, "tf.Reshape" => reshape_before_broadcast],
    ],
);

pub static BROADCAST_FOLD: Pass = Pass::rules(
    "tf-broadcast-fold",
    "Drops each BroadcastTo that its user would do by itself",
    &[BROADCAST_RULES],
);

pub static BROADCAST_RULES: &[Rule] = rules![_ => broadcast_implicitly];

/// The channels-last convolution with a constant filter that nothing but `x`'s one user needs.
fn convolution(x: Expr) -> Option<Site> {
    let conv = x
        .defined_by("tf.Conv2D")
        .filter(|conv| x.has_one_use() && conv.says("data_format", "NHWC"))?;
    conv.inputs::<2>()?[1].as_tensor().map(|_| conv)
}

/// Whether `x` is a finite constant with one number for each channel of `conv`, or one for all.
fn is_per_channel(x: Expr, conv: Site) -> bool {
    let channels = conv.inputs().and_then(|[_, filter]| filter.ty().dim(-1));
    let fits = x.rank() <= Some(1) && [Some(1), channels].contains(&x.ty().num_elements());
    fits && x
        .as_tensor()
        .is_some_and(|it| it.dtype().is_float() && it.iter().all(|it| it.parts().0.is_finite()))
}

fn scale_filter(mul: Site) -> Option<Expr> {
    let [x, scale] = mul.inputs()?;
    let conv = convolution(x).filter(|&conv| is_per_channel(scale, conv))?;
    let [input, filter] = conv.inputs()?;
    Some(conv.redo("tf.Conv2D", &[input, filter * scale]).emit())
}

fn scale_before_bias(mul: Site) -> Option<Expr> {
    let [sum, scale] = mul.inputs()?;
    let add = sum
        .defined_by("tf.AddV2")
        .or_else(|| sum.defined_by("tf.BiasAdd").filter(|add| add.says("data_format", "NHWC")))?;
    let [x, bias] = add.inputs()?;
    let conv = convolution(x)?;
    (sum.has_one_use() && is_per_channel(scale, conv) && is_per_channel(bias, conv))
        .then(|| x * scale + bias * scale)
}

/// A reshape that only adds and drops axes of size 1 can come first.
fn reshape_before_broadcast(reshape: Site) -> Option<Expr> {
    let [wide, _] = reshape.inputs()?;
    let [x, _] = wide.made_by("tf.BroadcastTo").filter(|_| wide.has_one_use())?;
    let (small, large, target) = (x.static_shape()?, wide.static_shape()?, reshape.ty().shape()?);
    let padded = std::iter::repeat_n(&1, large.len().checked_sub(small.len())?).chain(small);
    let mut axes = padded.zip(large).filter(|(_, large)| **large != 1);
    let source = |&size: &i64| {
        if size == 1 {
            Some(1)
        } else {
            axes.next().filter(|axis| *axis.1 == size).map(|axis| *axis.0)
        }
    };
    let shape: Vec<i64> = target.iter().map(source).collect::<Option<_>>()?;
    require!(axes.next().is_none());
    Some(
        x.apply("tf.Reshape", &[x.graph.longs(&shape)])
            .apply("tf.BroadcastTo", &[x.graph.longs(target)]),
    )
}

fn broadcast_implicitly(rw: &mut Rewriter, op: Op) -> Option<()> {
    require!(match rw.name(op) {
        "tf.Equal" | "tf.NotEqual" => rw.flag(op, "incompatible_shape_error"),
        "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => true,
        _ => signature_of(rw, op)?.has(Trait::Broadcastable),
    });
    absorb_broadcast(rw, op, |ir: &Ir, value: Value| {
        ir.operand(ir.defined_by(value, "tf.BroadcastTo")?, 0)
    })
}
