//! Determinants, inverses and factors of small matrices, with a few ops for each column.
//!
//! Where TensorFlow fails for a singular matrix, these give infinities or NaN.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

pub static RULES: &[Rule] = formulas![
    "tf.MatrixDeterminant" => determinant,
    "tf.LogMatrixDeterminant" => log_determinant,
    "tf.MatrixInverse" => inverse,
    "tf.MatrixSolve" => solve,
    "tf.MatrixTriangularSolve" => solve_triangular,
    "tf.Cholesky" => cholesky,
];

/// Larger matrices would swamp the graph.
const MOST_ROWS: i64 = 32;

/// The matrices that `op` works on, transposed if it says so, and their number of rows.
fn square(op: Site) -> Option<(Expr, i64)> {
    let a = *op.operands().first()?;
    let (rows, last) = (a.ty().dim(-2).or(a.ty().dim(-1))?, a.rank()? as i64 - 1);
    require!(a.element() == Type::F32 && last >= 1 && (1..=MOST_ROWS).contains(&rows));
    let swapped: Vec<i64> = (0..last - 1).chain([last, last - 1]).collect();
    Some((if op.flag("adjoint") { a.transpose(&swapped) } else { a }, rows))
}

/// One row or column, which keeps its axis.
fn line(x: Expr, axis: i64, index: i64) -> Expr {
    x.slice(axis, index, Some(index + 1), 1)
}

/// Gauss-Jordan elimination of the first `rows` columns, with the largest pivot of each. Gives the
/// matrices, in one batch axis, and a row of factors of the determinant for each.
fn eliminate(matrices: Expr, rows: i64) -> (Expr, Expr) {
    let graph = matrices.graph;
    let mut a = matrices.reshape_to(&[Size::Known(-1), Size::Known(rows), matrices.size(-1)]);
    let numbers = graph.iota(Size::Known(rows)).reshape(&[rows, 1]);
    let mut factors = Vec::new();
    for step in 0..rows {
        let candidates = line(a, 2, step).abs().slice(1, step, None, 1);
        let best = candidates.op("tf.ArgMax", &[graph.int(1)]).emit_to(Type::I32) + step as f64;
        let chosen = a.op("tf.GatherV2", &[best, graph.int(1)]).attr("batch_dims", 1i64).emit();
        let (best, pivot) = (best.expand_dims(1), line(chosen, 2, step));
        factors.push(best.equal(step as f64).select(pivot, -pivot));
        // Under a pivot of zero all is zero, so what is subtracted must only be finite.
        let unit = chosen / pivot.equal(0.0).select(pivot.scalar(1.0), pivot);
        a = numbers.equal(best).select(line(a, 1, step), a);
        a = numbers.equal(step as f64).select(unit, a - line(a, 2, step) * unit);
    }
    (a, graph.concat(&factors, graph.int(2)).reshape(&[-1, rows]))
}

/// The factors of each determinant, along a last axis.
fn pivots(op: Site) -> Option<Expr> {
    let (a, rows) = square(op)?;
    Some(eliminate(a, rows).1.reshape_to(a.sizes()?.split_last()?.1))
}

fn product(factors: Expr) -> Expr {
    factors.reduce("tf.Prod", factors.graph.ints(&[-1]), false)
}

fn determinant(op: Site) -> Option<Expr> {
    pivots(op).map(product)
}

fn log_determinant(op: Site) -> Option<[Expr; 2]> {
    pivots(op).map(|pivots| [product(pivots.sign()), pivots.abs().log().sum(-1)])
}

fn solution<'g>(a: Expr<'g>, rows: i64, b: Expr<'g>) -> Option<Expr<'g>> {
    let (solved, _) = eliminate(a.graph.concat(&[a, b], a.graph.int(-1)), rows);
    // No row is taken for a pivot of zero, so a singular matrix must be marked.
    let diagonal = solved.slice(2, 0, Some(rows), 1).sum(2).expand_dims(2);
    Some((solved.slice(2, rows, None, 1) / diagonal).reshape_to(&b.sizes()?))
}

fn solve(op: Site) -> Option<Expr> {
    let (a, rows) = square(op)?;
    solution(a, rows, *op.operands().get(1)?)
}

fn inverse(op: Site) -> Option<Expr> {
    let (a, rows) = square(op)?;
    let numbers = op.graph.iota(Size::Known(rows));
    let identity = numbers.expand_dims(1).equal(numbers).cast(Type::F32);
    solution(a, rows, identity.op("tf.BroadcastTo", &[a.measure(Type::I32)]).emit_as(a.ty()))
}

/// Each row that is solved is taken out of those that remain.
fn solve_triangular(op: Site) -> Option<Expr> {
    let ((a, rows), mut rest) = (square(op)?, *op.operands().get(1)?);
    let is_lower = op.flag("lower") != op.flag("adjoint");
    let mut solved = Vec::new();
    rest.rank()?;
    for step in 0..rows {
        let at = if is_lower { step } else { rows - 1 - step };
        let column = line(a, -1, at);
        let x = line(rest, -2, if is_lower { 0 } else { at }) / line(column, -2, at);
        solved.insert(if is_lower { solved.len() } else { 0 }, x);
        if step + 1 < rows {
            rest = match is_lower {
                true => rest.slice(-2, 1, None, 1) - column.slice(-2, at + 1, None, 1) * x,
                false => rest.slice(-2, 0, Some(at), 1) - column.slice(-2, 0, Some(at), 1) * x,
            };
        }
    }
    Some(op.graph.concat(&solved, op.graph.int(-2)))
}

/// Only the lower triangle is read.
fn cholesky(op: Site) -> Option<Expr> {
    let (a, rows) = square(op)?;
    let (mut rest, mut columns) = (a.reshape(&[-1, rows, rows]), Vec::new());
    for step in 0..rows {
        let column = line(rest, 2, 0);
        let column = column / line(column, 1, 0).sqrt();
        columns.push(column.pad(&[(0, 0), (step, 0), (0, 0)], 0.0));
        if step + 1 < rows {
            let below = column.slice(1, 1, None, 1);
            rest = rest.slice(1, 1, None, 1).slice(2, 1, None, 1)
                - below * below.transpose(&[0, 2, 1]);
        }
    }
    Some(op.graph.concat(&columns, op.graph.int(2)).reshape_to(&a.sizes()?))
}
