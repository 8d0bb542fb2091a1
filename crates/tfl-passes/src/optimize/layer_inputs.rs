//! Fusing what precedes a layer into it.

use tfmill_ir::{DType, Op, Query, Tensor, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::*;

use super::bounds;
use super::layer::{Layer, along, as_vector};
use crate::matching::*;

pub static RULES: &[Rule] = rules![
    Conv2d | DepthwiseConv2d | Conv3d => fuse_padding,
    Conv2d | DepthwiseConv2d | FullyConnected => fuse_input_offset,
];

pub static SCALING: &[Rule] = rules![Conv2d | DepthwiseConv2d | FullyConnected => fuse_input_scale];

/// conv(pad(x), VALID)  =>  conv(x, SAME), if that pads by the same amounts.
fn fuse_padding(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let Pad { input, padding } = rw.def_as(rw.operand(op, 0)?)?;
    require!(rw.get(op, PADDING) == Some(Padding::Valid));
    let (sizes, windows) = (rw.shape(input)?, conv_windows(&Query::new(rw, op))?);
    let mut same = vec![0, 0];
    for (&size, mut window) in sizes.get(1..)?.iter().zip(windows) {
        window.padding = tfmill_kernels::window::Padding::Same;
        same.extend(<[i64; 2]>::from(window.margins(size)?));
    }
    same.extend([0, 0]);
    require!(rw.const_ints(padding)? == same);
    Some(
        rw.emit_as(
            rw.root_type(),
            with_operands(rw, op, &[(0, input)]).attr(PADDING, Padding::Same),
        ),
    )
}

/// Makes the op for changed weights. `tf-opt` prints another one for a scalar than for a vector.
type Hold = fn(&mut Rewriter, Tensor) -> Value;

/// The layer's input without the op called `name`, and that op's constant as one number for each
/// element along the filter's last axis.
fn input_and_vector(
    rw: &Rewriter,
    layer: Layer,
    filter: &Tensor,
    name: &str,
) -> Option<(Value, Tensor, Hold)> {
    let computed = rw.operand(layer.op, layer.at.input)?;
    let [x, constant] = fusable_operands(rw, computed, name)?;
    let (constant, &depth) = (float_constant(rw, constant)?, filter.shape().last()?);
    require!(rw.ty(x) == rw.ty(computed) && rw.rank(x).is_some());
    let is_by_column = layer.at.kind == LayerKind::Dense && constant.rank() == 1;
    require!(constant.len() == 1 || (is_by_column && rw.ty(x).dim(-1) == Some(depth as i64)));
    let hold: Hold = if constant.rank() == 0 { pseudo_constant } else { |rw, it| rw.constant(it) };
    Some((x, as_vector(&constant, depth)?, hold))
}

/// layer(x * k, w)  =>  layer(x, w * k)
fn fuse_input_scale(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let layer = Layer::of(rw, op)?;
    let filter = layer.changeable_filter(rw)?;
    let mut ways = [(Mul::NAME, BinaryOp::Mul), (Div::NAME, BinaryOp::Div)].into_iter();
    let ((x, scale, hold), combine) = ways
        .find_map(|(name, combine)| Some((input_and_vector(rw, layer, &filter, name)?, combine)))?;
    require!(bounds::scales_input(combine, &scale));
    let filter = hold(rw, filter.zip(combine, &along(&scale, &filter, filter.rank() - 1)?).ok()?);
    Some(rw.emit_as(
        rw.root_type(),
        with_operands(rw, op, &[(layer.at.input, x), (layer.at.weights, filter)]),
    ))
}

/// layer(x + k, w, b)  =>  layer(x, w, b + w * k), unless zeros are padded around x + k.
fn fuse_input_offset(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let layer = Layer::of(rw, op).filter(|layer| layer.bias_operand(rw).is_some())?;
    let filter =
        layer.effective_filter(rw).filter(|it| it.dtype() == DType::F32 && !it.is_empty())?;
    let is_pointwise = matches!(filter.shape(), [_, 1, 1, _]);
    require!(is_pointwise || rw.get(op, PADDING) != Some(Padding::Same));
    let mut ways = [(Add::NAME, BinaryOp::Add), (Sub::NAME, BinaryOp::Sub)].into_iter();
    let ((x, offset, hold), combine) = ways
        .find_map(|(name, combine)| Some((input_and_vector(rw, layer, &filter, name)?, combine)))?;
    let bias = layer.constant_bias(rw).filter(|it| bounds::shifts_input(&offset, &filter, it))?;
    let response = response(&filter, &offset.to_vec(), layer)?;
    let bias = hold(rw, bias.zip(combine, &response).ok()?);
    Some(rw.emit_as(
        rw.root_type(),
        with_operands(rw, op, &[(layer.at.input, x), (layer.at.bias, bias)]),
    ))
}

/// What each output channel gives for an input that is `offset` at every position.
fn response(filter: &Tensor, offset: &[f32], layer: Layer) -> Option<Tensor> {
    let width = filter.len() / layer.channels;
    let sums = if layer.at.axis == 0 {
        filter.times_vector(&offset.repeat(width / offset.len())).ok()?
    } else {
        let taps = filter.reshape(&[width, layer.channels]).ok()?.transpose(&[1, 0]).ok()?;
        let totals = taps.times_vector(&vec![1.0; width]).ok()?.into_iter();
        totals.zip(offset).map(|(total, &offset)| total * f64::from(offset)).collect()
    };
    Some(Tensor::vector(sums.into_iter().map(|sum| sum as f32).collect()))
}
