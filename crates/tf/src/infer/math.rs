//! Shapes of arithmetic, reductions and linear algebra.

use std::ops::Range;

use tfmill_kernels::generate::range_len;
use tfmill_kernels::shape::{self, OPEN};

use crate::einsum::Equation;
use crate::node::{Known, Node, Shape, Stuck, known, open, valid};

/// The shape that all of these operands have.
pub fn merge(n: Node, operands: Range<usize>) -> Shape {
    let mut shapes = operands.filter_map(|operand| n.shape(operand).ok());
    let first = known(shapes.next())?.to_vec();
    Ok(shapes.try_fold(first, |merged, shape| shape::merge(&merged, shape))?)
}

pub fn broadcast(n: Node) -> Shape {
    (1..n.operand_count())
        .try_fold(n.like(0)?, |shape, operand| Ok(shape::broadcast(&shape, n.shape(operand)?)?))
}

/// Without `incompatible_shape_error`, operands that do not broadcast give a scalar.
pub fn equal(n: Node) -> Shape {
    if n.flag("incompatible_shape_error") {
        return broadcast(n);
    }
    let mut pairs = n.shape(0)?.iter().rev().zip(n.shape(1)?.iter().rev());
    match broadcast(n) {
        Err(Stuck::Invalid(_)) => Ok(vec![]),
        shape if pairs.all(|(&a, &b)| a == 1 || b == 1 || a.min(b) >= 0) => shape,
        _ => Err(Stuck::Unknown),
    }
}

pub fn reduce(n: Node, keep_dims: bool) -> Shape {
    let shape = n.shape(0)?;
    match n.ints(1) {
        Ok(axes) => Ok(shape::reduce(shape, &shape::axes(&axes, shape.len())?, keep_dims)),
        Err(_) if keep_dims => {
            Ok(shape.iter().map(|&size| if size == 1 { 1 } else { OPEN }).collect())
        }
        Err(_) if n.partial(1)?.len() == 1 => open(shape.len() as i64 - 1),
        Err(stuck) => Err(stuck),
    }
}

pub fn matmul(n: Node) -> Shape {
    Ok(shape::matmul(
        &n.ranked(0, 2)?,
        &n.ranked(1, 2)?,
        n.flag("transpose_a"),
        n.flag("transpose_b"),
    )?)
}

pub fn batch_matmul(n: Node) -> Shape {
    Ok(shape::matmul(n.shape(0)?, n.shape(1)?, n.flag("adj_x"), n.flag("adj_y"))?)
}

pub fn einsum(n: Node) -> Shape {
    let shapes =
        (0..n.operand_count()).map(|operand| n.shape(operand)).collect::<Known<Vec<_>>>()?;
    let ranks: Vec<_> = shapes.iter().map(|shape| shape.len()).collect();
    Ok(known(Equation::parse(n.text("equation"), &ranks))?.output_shape(&shapes)?)
}

pub fn range(n: Node) -> Shape {
    match n.tensors(0..3) {
        Ok(bounds) => Ok(vec![range_len(&bounds[0], &bounds[1], &bounds[2])? as i64]),
        Err(_) => Ok(vec![OPEN]),
    }
}

/// A reduction over the sorted segment ids at the operand `ids`.
pub fn segments(n: Node, ids: usize) -> Shape {
    let count = n.ints(ids).map_or(OPEN, |ids| ids.last().map_or(0, |&last| shape::add(last, 1)));
    Ok([&[count], n.after(0, 1)?].concat())
}

/// The lowest and highest diagonal that the operand `k` names; the main one if there is none.
fn diagonals(n: Node) -> Known<(i64, i64)> {
    let k = if n.operand_count() > 1 { n.ints(1)? } else { vec![0] };
    let (&lower, &upper) = known(k.first().zip(k.last()))?;
    valid!(
        lower <= upper && i32::try_from(lower).and(i32::try_from(upper)).is_ok(),
        "{k:?} is no band"
    );
    Ok((lower, upper))
}

pub fn matrix_diag(n: Node) -> Shape {
    let (lower, upper) = diagonals(n)?;
    let (batch, [len]) = n.split_last(0)?;
    let batch = if lower == upper { batch } else { n.split_last::<2>(0)?.0 };
    let given = |operand| if n.operand_count() > 1 { n.int(operand) } else { Ok(-1) };
    let (fewest_rows, fewest_columns) =
        (shape::add(len, -upper.min(0)), shape::add(len, lower.max(0)));
    let matrix = match (given(2), given(3)) {
        (Ok(-1), Ok(-1)) => [fewest_rows.max(fewest_columns); 2],
        (rows, columns) => [(rows, fewest_rows), (columns, fewest_columns)]
            .map(|(given, fewest)| given.map_or(OPEN, |size| if size < 0 { fewest } else { size })),
    };
    Ok([batch, &matrix].concat())
}

pub fn matrix_diag_part(n: Node) -> Shape {
    let (lower, upper) = diagonals(n)?;
    let (batch, [rows, columns]) = n.split_last(0)?;
    let len = if rows.min(columns) < 0 {
        OPEN
    } else {
        (rows + upper.min(0)).min(columns - lower.max(0))
    };
    let count: &[i64] = if lower == upper { &[] } else { &[upper - lower + 1] };
    Ok([batch, count, &[len]].concat())
}

pub fn solve(n: Node) -> Shape {
    Ok(shape::matmul(n.shape(0)?, n.shape(1)?, false, false)?)
}

pub fn qr(n: Node) -> Known<[Shape; 2]> {
    let (batch, [rows, columns]) = n.split_last(0)?;
    let inner = if n.flag("full_matrices") { rows } else { rows.min(columns) };
    Ok([[rows, inner], [inner, columns]].map(|matrix| Ok([batch, &matrix].concat())))
}

/// A transform of the last `axes` axes, from or to real numbers.
pub fn real_fft(n: Node, axes: usize) -> Shape {
    let mut lengths = n.sizes_of_len(1, axes)?;
    if let Some(last @ 1..) = lengths.last_mut().filter(|_| n.name().starts_with('R')) {
        *last = *last / 2 + 1;
    }
    Ok([&n.shape(0)?[..n.after(0, axes)?.len()], &lengths].concat())
}
