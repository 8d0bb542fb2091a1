//! `tf-unroll-batch-matmul`: one `MatMul` for each matrix of a batch.

use tfmill_ir::{Tensor, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Pass, Rule};
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static UNROLL_BATCH_MATMUL: Pass = Pass::rules(
    "tf-unroll-batch-matmul",
    "Splits batched matrix products into plain ones",
    &[RULES],
);

pub static RULES: &[Rule] =
    formulas!["tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => unroll];

/// Larger batches would swamp the graph.
const MOST_MATRICES: i64 = 1 << 12;

fn reshape<'g>(x: Expr<'g>, shape: &[i64]) -> Expr<'g> {
    if x.shape() == Some(shape) { x } else { x.apply("tf.Reshape", &[x.graph.longs(shape)]) }
}

/// The matrices of `x`, in the order that they have once broadcast to `batch`.
fn matrices<'g>(x: Expr<'g>, batch: &[usize]) -> Option<Vec<Expr<'g>>> {
    let (own, matrix) = x.static_shape()?.split_last_chunk::<2>()?;
    let count = shape::product(own);
    let parts = if count == 1 {
        vec![x]
    } else {
        reshape(x, &[count, matrix[0], matrix[1]]).split(0, count as usize)
    };
    let parts: Vec<_> = parts.into_iter().map(|part| reshape(part, matrix)).collect();
    let order = Tensor::from_vec(&shape::sizes(own).ok()?, (0..count).collect())
        .broadcast_to(batch)
        .ok()?;
    Some(order.to_vec::<i64>().into_iter().map(|index| parts[index as usize]).collect())
}

fn unroll<'g>(matmul: Site<'g>) -> Option<Expr<'g>> {
    let [a, b] = matmul.inputs()?;
    let (adjoint_a, adjoint_b) = (matmul.flag("adj_x"), matmul.flag("adj_y"));
    require!(a.element() == b.element() && a.element() == matmul.ty().element());
    require!(!(a.ty().is_complex() && (adjoint_a || adjoint_b)));
    let multiply = |(a, b): (Expr<'g>, Expr<'g>)| {
        a.op("tf.MatMul", &[b]).attr("transpose_a", adjoint_a).attr("transpose_b", adjoint_b).emit()
    };
    if a.rank()? == 2 && b.rank()? == 2 {
        return Some(multiply((a, b)));
    }
    let shape = shape::matmul(a.static_shape()?, b.static_shape()?, adjoint_a, adjoint_b).ok()?;
    let batch = &shape[..shape.len() - 2];
    require!((1..=MOST_MATRICES).contains(&shape::product(batch)));
    let batch = shape::sizes(batch).ok()?;
    let products: Vec<_> =
        matrices(a, &batch)?.into_iter().zip(matrices(b, &batch)?).map(multiply).collect();
    Some(reshape(matmul.graph.pack(&products, 0), &shape))
}
