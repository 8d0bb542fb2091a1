//! Dense layers, embeddings, and the layers that make masks.

use tfmill_ir::Type;
use tfmill_tf::einsum::Equation;
use tfmill_tf::expr::Expr;

use super::activations::activate;
use crate::Result;
use crate::call::{ANY, Call, Flow};
use crate::row::{Row, row};
use crate::words::{Words, broadcast_shape, extent, rank};

pub const ROWS: &[Row] = &[
    row!("Dense" => dense).keeps_mask(),
    row!("EinsumDense" => einsum_dense).ignores("output_shape"),
    row!("Embedding" => embedding),
    row!("ReversibleEmbedding" => reversible_embedding).ignores("reverse_dtype"),
    row!("Masking" => masking),
    row!("Identity" => |call| Ok(in_keras_3_with_mask(&call, call.flows("inputs")))),
    // These two are of `keras.applications`.
    row!("LayerScale" => layer_scale).ignores("init_values"),
    row!("CustomScaleLayer" => scaled_sum),
];

/// For the layers that pass masks on only since Keras 3.
pub fn in_keras_3_with_mask<'g>(call: &Call, flows: Vec<Flow<'g>>) -> Vec<Flow<'g>> {
    let kept = |flow: Flow<'g>| Flow { mask: flow.mask.filter(|_| !call.is_keras_2()), ..flow };
    flows.into_iter().map(kept).collect()
}

fn dense(call: Call) -> Result<Expr> {
    let (x, units) = (call.input()?, call.count("units")?);
    let kernel = call.weight(&[extent(x, -1), units])?;
    let product = match rank(x)? {
        1 => x.expand_dims(0).dot(kernel).without_axes(&[0]),
        _ => x.dot(kernel),
    };
    activate(&call, product.plus(call.weight_if("use_bias", &[units])?))
}

fn einsum_dense(call: Call) -> Result<Expr> {
    let (x, equation) = (call.input()?, call.text("equation", "")?);
    let kernel = call.weight(&call.next_shape().unwrap_or_default())?;
    Equation::parse(equation, &[rank(x)?, rank(kernel)?]).ok_or_else(|| call.unfit("equation"))?;
    let y = x.contract(equation, kernel);
    if call.text("bias_axes", "")?.is_empty() {
        return activate(&call, y);
    }
    // The bias has an axis for each label from its first on, but none for an ellipsis at the end.
    let bias = call.weight(&call.next_shape().unwrap_or_default())?;
    let labels = equation.rsplit("->").next().unwrap_or_default();
    let elided = labels
        .strip_suffix("...")
        .map_or(Ok(0), |named| rank(y).map(|it| it.saturating_sub(named.len())))?;
    let missing =
        if rank(bias)? + elided <= rank(y)? && bias.ty().dim(-1) != Some(1) { elided } else { 0 };
    activate(&call, y + bias.widened(rank(bias)? + missing))
}

fn embedding(call: Call) -> Result<Flow> {
    call.forbid("sparse")?;
    look_up(&call, call.weight(&[call.count("input_dim")?, call.count("output_dim")?])?)
}

fn look_up<'g>(call: &Call<'g>, table: Expr<'g>) -> Result<Flow<'g>> {
    let ids = call.elements()?;
    let mask = call.flag("mask_zero", false)?.then(|| ids.not_equal(0.0));
    let ids = if ids.element() == Type::I64 { ids } else { ids.cast(Type::I32) };
    Ok(Flow { value: table.gather(ids, 0), mask })
}

fn reversible_embedding(call: Call) -> Result<Flow> {
    let (tokens, width) = (call.count("input_dim")?, call.count("output_dim")?);
    let table = call.weight(&[tokens, width])?;
    let back = match call.flag("tie_weights", true)? {
        true => table.transpose(&[1, 0]),
        false => call.weight(&[width, tokens])?,
    };
    let cap = call.maybe("logit_soft_cap", |it| it.float())?;
    if !call.flag("reverse", false)? {
        return look_up(&call, table);
    }
    call.flag("mask_zero", false)?;
    let logits = call.input()?.dot(back);
    Ok(cap.map_or(logits, |cap| (logits / cap).tanh() * cap).into())
}

fn masking(call: Call) -> Result<Flow> {
    let x = call.elements()?;
    let is_real =
        x.not_equal(call.tensor_of("mask_value", x.element())?).over("tf.Any", &[-1], true);
    Ok(Flow { value: x * is_real.cast(x.element()), mask: Some(is_real.without_axes(&[-1])) })
}

fn layer_scale(call: Call) -> Result<Expr> {
    Ok(call.input()? * call.weight(&[call.int("projection_dim", ANY)?])?)
}

fn scaled_sum(call: Call) -> Result<Expr> {
    let [a, b] = call.flows("inputs")[..] else { return Err("it takes two inputs".into()) };
    Ok(a.value + b.value * call.number("scale", 1.0)?)
}

/// The next weight, which has the sizes of these axes of `x`, shaped so that it broadcasts.
pub fn weight_along<'g>(call: &Call<'g>, x: Expr<'g>, axes: &[i64]) -> Result<Expr<'g>> {
    let weight = call.weight(&axes.iter().map(|&axis| extent(x, axis)).collect::<Vec<_>>())?;
    let sizes = weight.shape().unwrap_or_default();
    let shape = broadcast_shape(x, axes, sizes)?;
    Ok(if shape == sizes { weight } else { weight.reshape(&shape) })
}
