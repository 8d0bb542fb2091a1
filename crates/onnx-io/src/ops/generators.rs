//! Constants, ranges and random numbers.

use tfmill_ir::{Bytes, DType, Scalar};

use super::ALL;
use super::prelude::*;

pub static OPS: &[Op] = rows![
    "Bernoulli" => bernoulli,
    "Constant" => |node| constant(node).map(|tensor| node.graph.constant(tensor)),
    "ConstantOfShape" => filled,
    "EyeLike" => eye,
    "Multinomial" => multinomial,
    "RandomNormal" => normal,
    "RandomNormalLike" => normal,
    "RandomUniform" => uniform,
    "RandomUniformLike" => uniform,
    "Range" Compares(ALL) => range,
];

type Stored = Result<Tensor, String>;

fn constant(node: &Node) -> Result<Tensor> {
    let texts = |shape: &[usize], texts: Vec<Bytes>| {
        let scalars: Vec<_> = texts.into_iter().map(Scalar::String).collect();
        Tensor::from_scalars(DType::String, shape, &scalars)
    };
    let name = node.attributes.first().map_or("value", |(name, _)| name);
    Ok(match name {
        "value_float" => Tensor::scalar(node.need::<f64>(name)? as f32),
        "value_floats" => Tensor::vector(node.need::<Vec<f64>>(name)?).cast(DType::F32)?,
        "value_int" => Tensor::scalar(node.need::<i64>(name)?),
        "value_ints" => Tensor::vector(node.need::<Vec<i64>>(name)?),
        "value_string" => texts(&[], vec![node.need(name)?])?,
        "value_strings" => node.need(name).map(|all: Vec<Bytes>| texts(&[all.len()], all))??,
        _ => node.need::<Stored>(name)??,
    })
}

fn filled<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let value = node.or::<Stored>("value", Ok(Tensor::scalar(0f32)))??.reshape(&[])?;
    Ok(node.graph.constant(value).broadcast_to(&node.sizes(node.input(0)?, 0)?))
}

fn eye<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, shift) = (node.input(0)?.of_rank(2)?, node.graph.long(node.or("k", 0)?).index());
    Ok(super::indexing::diagonals(x)?
        .equal(shift)
        .cast(node.element("dtype")?.unwrap_or(x.element())))
}

/// The kernel fails where the step leads away from the limit, and ONNX gives nothing.
fn range<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [start, limit, step] = node.first()?;
    let limit = match step.as_splat() {
        Some(0.0) => bail!("its step is zero"),
        Some(0.0..) if start.as_splat() == Some(0.0) && limit.is_natural() => limit,
        Some(0.0..) => limit.max(start),
        Some(_) => limit.min(start),
        None => step.greater(0.0).select(limit.max(start), limit.min(start)),
    };
    let [start, limit, step] = [start, limit, step].map(Words::lone);
    let wide = |x: Expr<'g>| if x.element() == Type::I16 { x.cast(Type::I32) } else { x };
    Ok(wide(start).apply("tf.Range", &[wide(limit), wide(step)]).cast(start.element()))
}

/// With a seed the numbers are the same in each process, though not those of another runtime.
fn seeded<'g>(
    node: &Node<'g>,
    op: tfmill_tf::expr::Draft<'g>,
) -> Result<tfmill_tf::expr::Draft<'g>> {
    Ok(match node.get::<f64>("seed")? {
        Some(seed) => op.attr("seed", i64::from((seed as f32).to_bits())).attr("seed2", 1i64),
        None => op,
    })
}

/// Floats in the shape of the input or of the attribute, and the type that the result is to have.
fn draw<'g>(node: &Node<'g>, name: Name) -> Result<(Expr<'g>, Type)> {
    let (sizes, element) = match node.optional(0)? {
        Some(like) => (like.dims()?, like.element()),
        None => (node.sizes(node.graph.longs(&node.need::<Vec<i64>>("shape")?), 0)?, Type::F32),
    };
    let ty = Type::tensor(&sizes.iter().map(|size| size.or_open()).collect::<Vec<_>>(), Type::F32);
    let drawn = seeded(node, node.graph.sizes(&sizes).op(name, &[]))?.emit_as(ty);
    Ok((drawn, node.element("dtype")?.unwrap_or(element)))
}

fn normal<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (drawn, element) = draw(node, "tf.RandomStandardNormal")?;
    Ok((drawn * node.or("scale", 1.0)? + node.or("mean", 0.0)?).cast(element))
}

fn uniform<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ((drawn, element), low) = (draw(node, "tf.RandomUniform")?, node.or("low", 0.0)?);
    Ok((drawn * (node.or("high", 1.0)? - low) + low).cast(element))
}

fn bernoulli<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (drawn, element) = draw(node, "tf.RandomUniform")?;
    Ok(drawn.less(node.input(0)?.floats()).cast(element))
}

fn multinomial<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let count = node.graph.int(node.count("sample_size", Some(1))?);
    let op = seeded(node, node.input(0)?.of_rank(2)?.floats().op("tf.Multinomial", &[count]))?;
    Ok(op.emit_to(Type::I32).cast(node.element("dtype")?.unwrap_or(Type::I32)))
}
