//! Matrix products.

use super::like_root;
use tfmill_ir::{Op, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, Activation, BatchMatMul, FullyConnected, WeightsFormat, build};

pub(super) static RULES: &[Rule] = rules![
    "tf.MatMul" | "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => fully_connected,
    "tf.MatMul" | "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => batch_matmul,
];

pub(super) static ALWAYS_DENSE: &[Rule] = rules!["tf.MatMul" => dense];

/// Whether each operand is transposed.
fn transposes(rw: &Rewriter, op: Op) -> [bool; 2] {
    let names =
        if rw.is(op, "tf.MatMul") { ["transpose_a", "transpose_b"] } else { ["adj_x", "adj_y"] };
    names.map(|name| rw.flag(op, name))
}

/// Suits weights, which it lets biases, activations and quantization fuse with, and a right-hand
/// side that has its layout already.
fn fully_connected(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let (right, [_, transpose_right]) = (rw.operand(op, 1)?, transposes(rw, op));
    let is_weights =
        rw.constant_attr(right).is_some() || rw.defined_by(right, tfl::Dequantize::NAME).is_some();
    require!(is_weights || (rw.is(op, "tf.MatMul") && transpose_right && rw.ty(right).is_static()));
    dense(rw, op)
}

fn dense(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let ([left, right], [transpose_left, transpose_right]) = (rw.inputs(op)?, transposes(rw, op));
    let is_plain = rw.is(op, "tf.MatMul");
    require!(rw.ty(left).is_float() && rw.rank(right)? == 2 && (is_plain || !transpose_left));
    require!(rw.ty(right).num_elements() != Some(0));
    let input = if transpose_left { build::transpose(rw, left, &[1, 0])? } else { left };
    let filter = if transpose_right { right } else { build::transpose(rw, right, &[1, 0])? };
    let layer = FullyConnected {
        input,
        filter,
        bias: None,
        fused_activation_function: Activation::None,
        weights_format: WeightsFormat::Default,
        keep_num_dims: !is_plain,
        asymmetric_quantize_inputs: None,
    };
    like_root(rw, layer)
}

fn batch_matmul(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let ([x, y], [adj_x, adj_y]) = (rw.inputs(op)?, transposes(rw, op));
    like_root(rw, BatchMatMul { x, y, adj_x, adj_y, asymmetric_quantize_inputs: None })
}
