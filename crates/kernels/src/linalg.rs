//! Matrix products.

use tfmill_tensor::{Tensor, element_count, ensure};

use crate::{Result, shape};

/// This plain loop takes seconds over more multiplications.
const MOST_PRODUCTS: usize = 1 << 30;

/// Multiplies real matrices whose leading axes broadcast.
pub fn matmul(a: &Tensor, b: &Tensor, transpose_a: bool, transpose_b: bool) -> Result<Tensor> {
    let dtype = a.dtype();
    ensure!(
        dtype == b.dtype() && (dtype.is_float() || dtype.is_int()),
        "cannot multiply {dtype:?} by {:?}",
        b.dtype()
    );
    let shape = shape::sizes(&shape::matmul(&a.dims(), &b.dims(), transpose_a, transpose_b)?)?;
    let (batch, rows, columns) =
        (&shape[..shape.len() - 2], shape[shape.len() - 2], shape[shape.len() - 1]);
    // Both operands get the summed axis last.
    let (a, b) = (batched(a, batch, transpose_a)?, batched(b, batch, !transpose_b)?);
    let depth = a.shape()[a.rank() - 1];
    ensure!(
        element_count(&shape)?.saturating_mul(depth) <= MOST_PRODUCTS,
        "the matrices are too large"
    );
    let starts =
        |at: usize| (at / columns * depth, (at / columns / rows * columns + at % columns) * depth);
    let places = (0..element_count(&shape)?).map(starts);
    if dtype.is_float() {
        let (a, b) = (a.to_vec::<f64>(), b.to_vec::<f64>());
        let dot = |(i, j): (usize, usize)| {
            a[i..][..depth].iter().zip(&b[j..]).fold(0.0, |sum, (a, b)| sum + a * b)
        };
        Tensor::from_vec(&shape, places.map(dot).collect()).cast(dtype)
    } else {
        let (a, b) = (a.to_vec::<i64>(), b.to_vec::<i64>());
        let dot = |(i, j): (usize, usize)| {
            a[i..][..depth]
                .iter()
                .zip(&b[j..])
                .fold(0, |sum, (a, &b)| a.wrapping_mul(b).wrapping_add(sum))
        };
        Tensor::from_vec(&shape, places.map(dot).collect()).cast(dtype)
    }
}

fn batched(x: &Tensor, batch: &[usize], transposed: bool) -> Result<Tensor> {
    let mut order: Vec<_> = (0..batch.len() + 2).collect();
    if transposed {
        order.swap(batch.len(), batch.len() + 1);
    }
    x.broadcast_to(&[batch, &x.shape()[x.rank() - 2..]].concat())?.transpose(&order)
}
