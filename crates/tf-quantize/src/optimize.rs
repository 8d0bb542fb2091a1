//! `quant-optimize`: tidies the integer arithmetic that inlining the library leaves.

use tfmill_ir::{QuantType, Type, require};
use tfmill_rewrite::Pass;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static OPTIMIZE: Pass = Pass::rules(
    "quant-optimize",
    "Joins the constant offsets of integers, and skips the narrowing that changes no value",
    &[formulas!["tf.AddV2" | "tf.Sub" => join_offsets, "tf.Cast" => skip_narrowing]],
);

/// (x - a) + b  =>  x + (b - a), and so on. Integers wrap around, so their order does not matter.
fn join_offsets(outer: Site) -> Option<Expr> {
    let [sum, b] = outer.inputs()?;
    let inner = sum.producer().filter(|it| matches!(it.name(), "tf.AddV2" | "tf.Sub"))?;
    let [x, a] = inner.inputs()?;
    require!(sum.ty().is_int() && sum.has_one_use());
    let longest = a.as_tensor()?.len().max(b.as_tensor()?.len());
    let offset = if inner.name() == outer.name() { b + a } else { b - a };
    require!(offset.ty().num_elements()? <= longest as i64);
    Some(x.apply(outer.name(), &[offset]))
}

/// Integers that were clipped to what a narrower type holds need not pass through it.
fn skip_narrowing(cast: Site) -> Option<Expr> {
    let [narrow] = cast.inputs()?;
    let [clipped] = narrow.made_by("tf.Cast")?;
    let [_, low, high] = clipped.made_by("tf.ClipByValue")?;
    let bits = [(Type::I8, 8), (Type::I16, 16)].into_iter().find(|it| it.0 == narrow.element())?.1;
    let (least, most) = QuantType::full_range(true, bits);
    let mut ends = low.as_ints()?.into_iter().chain(high.as_ints()?);
    require!(clipped.ty().is_int() && ends.all(|end| (least..=most).contains(&end)));
    Some(clipped.cast(cast.ty().element()))
}
