//! Ops that are a special case of another, for which there is a builtin.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas![
    "tf.AddV2" => unsigned_add,
    "tf.BiasAdd" => channels_first_bias,
    "tf.MaxPoolV2" => constant_max_pool,
    "tf.NonMaxSuppression" | "tf.NonMaxSuppressionV2" | "tf.NonMaxSuppressionV3" => suppression,
    "tf.RFFT" => rfft,
    "tf.ShapeN" => shapes,
    "tf.TopK" => top_k,
];

/// The bits of a sum do not depend on the sign.
fn unsigned_add(site: Site) -> Option<Expr> {
    let [x, y] = site.inputs().filter(|_| site.ty().element() == Type::U32)?;
    Some((x.cast(Type::I32) + y.cast(Type::I32)).cast(Type::U32))
}

fn channels_first_bias(site: Site) -> Option<Expr> {
    let [x, bias] = site.inputs().filter(|_| site.says("data_format", "NCHW"))?;
    Some(x + bias.reshape(&[vec![-1], vec![1; x.rank()?.checked_sub(2)?]].concat()))
}

fn constant_max_pool(site: Site) -> Option<Expr> {
    let [x, sizes, strides] = site.inputs()?;
    let pool = site
        .redo("tf.MaxPool", &[x])
        .attr("ksize", sizes.as_ints()?)
        .attr("strides", strides.as_ints()?);
    Some(pool.emit_as(site.ty()))
}

/// The earlier versions lack operands, or hold them as attributes.
fn suppression(site: Site) -> Option<Expr> {
    let mut operands = site.operands();
    let scores = *operands.get(1)?;
    operands.extend(site.get("iou_threshold").map(|threshold| scores.scalar(threshold)));
    operands.resize(5, scores.scalar(f32::MIN.into()));
    let types = [site.ty(), Type::tensor(&[], Type::I32)];
    Some(site.graph.op("tf.NonMaxSuppressionV4", &operands).emit_all(&types)[0])
}

/// A transform of rows is the planar one of images that are one row high.
fn rfft(site: Site) -> Option<Expr> {
    let [x, length] = site.inputs()?;
    let length = length.as_int()?;
    require!((length as u64).is_power_of_two() && length > 1 && x.element() == Type::F32);
    let planar =
        x.expand_dims(-2).op("tf.RFFT2D", &[site.graph.ints(&[1, length])]).emit_to(Type::C64);
    Some(planar.op("tf.Squeeze", &[]).attr("squeeze_dims", vec![-2i64]).emit())
}

fn shapes(site: Site) -> Option<Vec<Expr>> {
    Some(site.operands().into_iter().map(|x| x.measure(site.ty().element())).collect())
}

fn top_k(site: Site) -> Option<Vec<Expr>> {
    let [x] = site.inputs()?;
    Some(x.op("tf.TopKV2", &[site.graph.int(site.get("k")?)]).emit_all(&site.types()))
}
