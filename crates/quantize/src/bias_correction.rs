//! `tfl-correct-biases`: rounding the weights shifts the mean of each output channel by the
//! rounding errors times the mean input. The bias can take that back.

use crate::roles::{Role, role};
use crate::round_trip::{quantized_constant, source_type};
use rayon::prelude::*;
use tfmill_ir::{Builder, Ir, Op, Query, Tensor, require};
use tfmill_rewrite::Pass;
use tfmill_tensor::{BinaryOp, Span};
use tfmill_tfl as tfl;

/// On a layer: the mean of each input channel, as calibration saw it.
pub const INPUT_MEANS: &str = "_tfl_input_means";

pub static CORRECT_BIASES: Pass = Pass::on_functions(
    "tfl-correct-biases",
    "Takes the mean shift that rounding the weights causes out of each layer's bias",
    |ir, function, _| {
        let ops = ir.descendants(function);
        let corrected: Vec<_> = ops.par_iter().filter_map(|&op| corrected(ir, op)).collect();
        for (quantize, bias) in corrected {
            let bias = Builder::before(ir, quantize).constant(bias);
            ir.set_operand(quantize, 0, bias);
        }
        for op in ops {
            ir.remove_attr(op, INPUT_MEANS);
        }
        Ok(())
    },
);

/// The `tfl.quantize` of a layer's bias, and what it should take.
fn corrected(ir: &Ir, op: Op) -> Option<(Op, Tensor)> {
    let Role::Layer(layer) = role(ir, op)? else { return None };
    let means = ir.get::<Tensor>(op, INPUT_MEANS)?.to_vec::<f32>();
    let (quantize, bias) = quantized_constant(ir, ir.operand(op, layer.bias)?)?;
    let rounded = ir.operand(op, layer.weights)?;
    let weights = quantized_constant(ir, rounded)?.1;
    let errors = source_type(ir, rounded)?.snap(&weights)?.zip(BinaryOp::Sub, &weights).ok()?;
    let (outputs, depth) = (*weights.shape().get(layer.axis)?, *weights.shape().last()?);
    let coverage = coverage(ir, op, weights.shape())?;
    require!(bias.len() == outputs && !means.is_empty());
    let mut bias = bias.to_vec::<f32>();
    if layer.axis == 0 {
        // A grouped convolution sees only the channels of the output's group.
        let width = outputs.checked_div(means.len().checked_div(depth)?).filter(|&it| it > 0)?;
        for (group, (bias, means)) in bias.chunks_mut(width).zip(means.chunks(depth)).enumerate() {
            let inputs = coverage.iter().flat_map(|share| means.iter().map(move |it| share * it));
            let errors = errors.slice_axis(0, Span::new(group * width, width)).ok()?;
            let shifts = errors.times_vector(&inputs.collect::<Vec<_>>()).ok()?;
            bias.iter_mut().zip(shifts).for_each(|(bias, shift)| *bias -= shift as f32);
        }
    } else {
        for (errors, share) in errors.to_vec::<f32>().chunks(depth).zip(coverage.iter().cycle()) {
            for (output, error) in errors.iter().enumerate() {
                bias[output] -= share * error * means[output * means.len() / outputs];
            }
        }
    }
    Some((quantize, Tensor::vector(bias)))
}

/// For each tap of a filter, the share of the outputs for which it meets input and not padding.
fn coverage(ir: &Ir, op: Op, filter: &[usize]) -> Option<Vec<f32>> {
    let &[_, height, width, _] = filter else { return Some(vec![1.0]) };
    if let Some(tfl::TransposeConv { stride_h, stride_w, .. }) = ir.view(op) {
        let strides = i64::from(stride_h) * i64::from(stride_w);
        return Some(vec![1.0 / strides as f32; height * width]);
    }
    let q = Query::new(ir, op);
    let windows = tfmill_tfl::conv_windows(&q)?;
    let along = |axis: usize, tap: usize| {
        let (window, size) = (windows[axis], q.ty(0)?.dim(axis as i64 + 1)?);
        let (count, first) = (window.output_size(size).ok()?, window.margins(size)?.0);
        let position = |output: i64| output * window.stride + tap as i64 * window.dilation - first;
        let inside = (0..count).filter(|&output| (0..size).contains(&position(output))).count();
        Some(inside as f32 / count.max(1) as f32)
    };
    let share = |tap| along(0, tap / width).unwrap_or(1.0) * along(1, tap % width).unwrap_or(1.0);
    Some((0..height * width).map(share).collect())
}
