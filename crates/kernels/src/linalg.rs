//! Matrix products and linear systems.

use std::cmp::Ordering;

use tfmill_tensor::{Error, Scalar, Tensor, element_count, ensure};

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
            careful_sum(a[i..][..depth].iter().zip(&b[j..]).map(|(a, b)| a * b))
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

/// Carries the error of each addition along, so that large terms which cancel hide no small ones.
fn careful_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (sum, lost) = terms.fold((0.0, 0.0), |(sum, lost), term| {
        let next: f64 = sum + term;
        let taken = next - sum;
        (next, lost + (sum - (next - taken)) + (term - taken))
    });
    if sum.is_finite() { sum + lost } else { sum }
}

fn batched(x: &Tensor, batch: &[usize], transposed: bool) -> Result<Tensor> {
    let mut order: Vec<_> = (0..batch.len() + 2).collect();
    if transposed {
        order.swap(batch.len(), batch.len() + 1);
    }
    x.broadcast_to(&[batch, &x.shape()[x.rank() - 2..]].concat())?.transpose(&order)
}

/// The size of the square real matrices in `x`, if solving with them all is affordable.
fn order_of(x: &Tensor) -> Result<usize> {
    let [.., rows, columns] = *x.shape() else { return Err(Error::new("expected matrices")) };
    ensure!(
        x.dtype().is_float() && rows == columns && !x.is_empty(),
        "expected square real matrices"
    );
    ensure!(x.len().saturating_mul(rows) <= MOST_PRODUCTS, "the matrices are too large");
    Ok(rows)
}

/// Gauss-Jordan elimination with partial pivoting, on rows that start with a square matrix.
/// Returns its determinant, unless it is singular.
fn eliminate(rows: &mut [Vec<f64>]) -> Option<f64> {
    let mut determinant = 1.0;
    for column in 0..rows.len() {
        let best = (column..rows.len())
            .max_by(|&a, &b| rows[a][column].abs().total_cmp(&rows[b][column].abs()))?;
        let pivot = Some(rows[best][column]).filter(|&pivot| pivot != 0.0)?;
        determinant *= if best == column { pivot } else { -pivot };
        rows.swap(best, column);
        let unit: Vec<f64> = rows[column].iter().map(|x| x / pivot).collect();
        for row in rows.iter_mut() {
            let factor = row[column];
            row.iter_mut().zip(&unit).for_each(|(x, unit)| *x -= factor * unit);
        }
        rows[column] = unit;
    }
    Some(determinant)
}

pub fn determinant(x: &Tensor) -> Result<Tensor> {
    let order = order_of(x)?;
    let of_one = |matrix: &[f64]| {
        eliminate(&mut matrix.chunks(order).map(<[f64]>::to_vec).collect::<Vec<_>>()).unwrap_or(0.0)
    };
    Tensor::from_vec(
        &x.shape()[..x.rank() - 2],
        x.to_vec().chunks(order * order).map(of_one).collect(),
    )
    .cast(x.dtype())
}

/// The `x` for which `a x = b`, or with `transposed`, for which the transposition of `a` does.
pub fn solve(a: &Tensor, b: &Tensor, transposed: bool) -> Result<Tensor> {
    let order = order_of(a)?;
    let shape = shape::sizes(&shape::matmul(&a.dims(), &b.dims(), false, false)?)?;
    let (batch, columns) = (&shape[..shape.len() - 2], shape[shape.len() - 1]);
    let work = element_count(&shape)?.saturating_mul(order * order.div_ceil(columns.max(1)));
    ensure!((1..=MOST_PRODUCTS).contains(&work), "the system is empty or too large");
    let (left, right) =
        (batched(a, batch, transposed)?.to_vec::<f64>(), batched(b, batch, false)?.to_vec::<f64>());
    let mut rows: Vec<_> =
        left.chunks(order).zip(right.chunks(columns)).map(|(a, b)| [a, b].concat()).collect();
    ensure!(
        rows.chunks_mut(order).all(|system| eliminate(system).is_some()),
        "a matrix is singular"
    );
    Tensor::from_vec(&shape, rows.iter().flat_map(|row| &row[order..]).copied().collect())
        .cast(a.dtype())
}

pub fn inverse(x: &Tensor, transposed: bool) -> Result<Tensor> {
    let ones = Tensor::splat(x.dtype(), &[order_of(x)?; 2], Scalar::Int(1))?;
    solve(x, &crate::movement::band_part(&ones, 0, 0)?, transposed)
}

/// The lower triangular `l` for which `l` times its transposition is `x`.
pub fn cholesky(x: &Tensor) -> Result<Tensor> {
    let order = order_of(x)?;
    let mut factors = x.to_vec::<f64>();
    for l in factors.chunks_mut(order * order) {
        for (i, j) in (0..order).flat_map(|i| (0..order).map(move |j| (i, j))) {
            let rest = l[i * order + j]
                - (0..j.min(i)).map(|k| l[i * order + k] * l[j * order + k]).sum::<f64>();
            ensure!(i != j || rest > 0.0, "a matrix is not positive definite");
            l[i * order + j] = match j.cmp(&i) {
                Ordering::Less => rest / l[j * order + j],
                Ordering::Equal => rest.sqrt(),
                Ordering::Greater => 0.0,
            };
        }
    }
    Tensor::from_vec(x.shape(), factors).cast(x.dtype())
}
