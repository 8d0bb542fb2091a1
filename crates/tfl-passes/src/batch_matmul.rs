//! Choosing between a batch matmul and a fully-connected op.

use tfmill_ir::{Ir, Tensor, Value, View, require};
use tfmill_rewrite::{Pass, Rewriter, Rule, rules};
use tfmill_tfl::element::{QI4, is_in};
use tfmill_tfl::*;

use crate::matching::*;
use crate::optimize::matmul::{absorb_transposes, dense};

pub static OPTIMIZE_BATCH_MATMUL: Pass = Pass::rules(
    "tfl-optimize-batch-matmul",
    "Makes products with weights fully-connected ops, and others batch matmuls",
    &[RULES],
);

static RULES: &[Rule] = rules![
    BatchMatMul => sum_of_rows,
    BatchMatMul => weights_as_dense,
    BatchMatMul => absorb_transposes,
    FullyConnected => activations_as_matmul,
];

/// Whether `value` is constant or dequantized, perhaps under another shape.
fn is_weights(ir: &Ir, value: Value) -> bool {
    let value = reshaped(ir, value).unwrap_or(value);
    let is_quantized = [Dequantize::NAME, QConst::NAME].map(|name| ir.defined_by(value, name));
    ir.constant_attr(value).is_some() || is_quantized != [None; 2] || is_in(ir.ty(value), QI4)
}

/// matmul(x, w)  =>  fully_connected(x, transpose(w)), which can take a bias and an activation.
fn weights_as_dense(rw: &mut Rewriter, product: BatchMatMul) -> Option<Value> {
    let BatchMatMul { mut x, mut y, adj_x, adj_y, .. } = product;
    require!(is_weights(rw, y) && !rw.root_type().is_int());
    let (batch, matrix) = rw.shape(y)?.split_last_chunk::<2>()?;
    if !batch.is_empty() {
        require!(batch.iter().all(|&size| size == 1) && rw.rank(x)? >= batch.len() + 2);
        y = build::reshape(rw, y, matrix)?;
    }
    if adj_x {
        x = build::transpose(rw, x, &matrix_transposition(rw.rank(x)?)?)?;
    }
    if !adj_y {
        y = build::transpose(rw, y, &[1, 0])?;
    }
    Some(rw.emit_as(rw.root_type(), dense(x, y, None)))
}

/// fully_connected(x, transpose(y))  =>  matmul(x, y)
fn activations_as_matmul(rw: &mut Rewriter, layer: FullyConnected) -> Option<Value> {
    let (y, order) = transposed(rw, layer.filter)?;
    require!(order == [1, 0] && !is_weights(rw, y) && rw.root_type().is_float());
    require!(
        layer.bias.is_none()
            && is_linear(rw, rw.root())
            && rw.element(y) == rw.element(layer.input)
    );
    let (x, rank) = (layer.input, rw.rank(layer.input)?);
    require!(rank == 2 || (rank > 2 && layer.keep_num_dims));
    require!(layer.keep_num_dims || rw.ty(x).dim(1)? == rw.ty(y).dim(0)?);
    let asymmetric_quantize_inputs = layer.asymmetric_quantize_inputs;
    let product = BatchMatMul { x, y, adj_x: false, adj_y: false, asymmetric_quantize_inputs };
    let product = rw.emit_as(rw.root_type(), product);
    if_runnable(rw, product)
}

/// matmul(a row of ones, y)  =>  sum(y) over its rows
fn sum_of_rows(rw: &mut Rewriter, product: BatchMatMul) -> Option<Value> {
    require!(!product.adj_x && !product.adj_y && rw.const_splat(product.x)? == 1.0);
    let ((_, leading), rank) = (rw.shape(product.x)?.split_last()?, rw.rank(product.y)?);
    require!(
        leading.iter().all(|&size| size == 1)
            && leading.len() < rank
            && rw.root_type().quant().is_none()
    );
    require!(rw.element(product.y) == rw.root_type().element());
    let axes = pseudo_constant(rw, Tensor::vector(vec![rank as i32 - 2]));
    Some(rw.emit(Sum { input: product.y, axes, keep_dims: true }))
}
