//! Factors of matrices, and the systems that they solve. Each takes a loop with a turn for each
//! column, so the program does not grow with the matrices.
//!
//! Where TensorFlow fails for a singular matrix, these give infinities or NaN.

use crate::loops::repeat;
use tfmill_hlo::attrs::enum_attr;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, iota};
use tfmill_ir::{Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.Cholesky" => cholesky_factor,
    "tf.LogMatrixDeterminant" | "tf.MatrixDeterminant" => lu_determinant,
    "tf.Lu" => lu,
    "tf.MatrixInverse" | "tf.MatrixSolve" => lu_solve,
    "tf.MatrixTriangularSolve" => triangular_solve,
    "tf.Qr" => qr,
];

/// No table of columns is longer.
const LONGEST_SIDE: i64 = 1 << 24;

/// Matrices along one batch axis.
#[derive(Clone, Copy)]
pub struct Matrices<'g> {
    pub all: Expr<'g>,
    /// The axes that the batch axis stands for.
    batch: &'static [i64],
    pub count: i64,
    pub rows: i64,
    pub columns: i64,
}

impl<'g> Matrices<'g> {
    pub fn of(x: Expr<'g>) -> Option<Self> {
        let (batch, &[rows, columns]) = x.static_shape()?.split_last_chunk()?;
        require!([Type::F32, Type::F64].contains(&x.element()));
        require!(rows.min(columns) > 0 && rows.max(columns) <= LONGEST_SIDE);
        let count = shape::product(batch);
        Some(Matrices { all: x.shaped(&[count, rows, columns]), batch, count, rows, columns })
    }

    pub fn square(x: Expr<'g>) -> Option<Self> {
        Matrices::of(x).filter(|it| it.rows == it.columns)
    }

    /// Gives a result the batch axes back.
    pub fn unbatched(self, x: Expr<'g>) -> Option<Expr<'g>> {
        Some(x.shaped(&[self.batch, x.static_shape()?.get(1..)?].concat()))
    }

    /// For each matrix, an identity of `size` rows.
    pub fn identity(self, size: i64) -> Expr<'g> {
        let [row, column] = places(self.all, &[self.count, size, size]);
        row.equal(column).cast(self.all.element())
    }
}

/// The row and the column of each element of matrices of this shape.
pub fn places<'g>(near: Expr<'g>, shape: &[i64]) -> [Expr<'g>; 2] {
    [2, 1].map(|back| iota(near.graph, shape, shape.len() as i64 - back, Type::I32))
}

pub fn only<'g>(x: Expr<'g>, kept: Expr<'g>) -> Expr<'g> {
    kept.select(x, x.scalar(0.0))
}

pub fn diagonal(x: Expr) -> Expr {
    let [row, column] = places(x, x.shape().unwrap_or_default());
    only(x, row.equal(column)).sum(-2)
}

pub fn transposed(x: Expr) -> Expr {
    x.permuted(&[0, 2, 1])
}

/// Takes from each matrix the rows or columns that its own row of `order` lists.
pub fn reordered<'g>(x: Expr<'g>, order: Expr<'g>, axis: i64) -> Expr<'g> {
    x.op("tf.GatherV2", &[order, x.graph.int(axis)]).attr("batch_dims", 1i64).emit()
}

fn cholesky_factor(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let [row, column] = places(x, x.static_shape().filter(|shape| shape.len() >= 2)?);
    Some(only(
        x.hlo("cholesky", &[]).attr("lower", true).emit_as(x.ty()),
        row.greater_equal(column),
    ))
}

/// Which part of a matrix counts.
#[derive(Clone, Copy, PartialEq)]
enum Triangle {
    Lower,
    /// With ones for its diagonal.
    UnitLower,
    Upper,
}

fn substitute<'g>(a: Expr<'g>, part: Triangle, is_adjoint: bool, b: Expr<'g>) -> Expr<'g> {
    let transpose = if is_adjoint { "ADJOINT" } else { "NO_TRANSPOSE" };
    (a.hlo("triangular_solve", &[b]))
        .attr("left_side", true)
        .attr("lower", part != Triangle::Upper)
        .attr("unit_diagonal", part == Triangle::UnitLower)
        .attr("transpose_a", enum_attr(DIALECT, "transpose", transpose))
        .emit_as(b.ty())
}

/// Broadcasts the batch axes of both.
fn paired<'g>(operands: [Expr<'g>; 2]) -> Option<[Expr<'g>; 2]> {
    let [a, b] = operands.map(|x| x.static_shape()?.split_last_chunk::<2>());
    let ((batch_a, matrix_a), (batch_b, matrix_b)) = (a?, b?);
    let batch = shape::broadcast(batch_a, batch_b).ok()?;
    require!(*matrix_a == [matrix_b[0]; 2]);
    let whole = |x: Expr<'g>, matrix: &[i64]| x.broadcast(&[&batch, matrix].concat());
    Some([whole(operands[0], matrix_a)?, whole(operands[1], matrix_b)?])
}

fn triangular_solve(site: Site) -> Option<Expr> {
    let [a, b] = paired(site.inputs()?)?;
    let part = if site.flag("lower") { Triangle::Lower } else { Triangle::Upper };
    Some(substitute(a, part, site.flag("adjoint"), b))
}

/// Gauss's elimination with the largest pivot of each column. Gives both factors in one matrix,
/// the order of the rows, and the sign of that permutation.
fn eliminate(a: Matrices) -> [Expr; 3] {
    let graph = a.all.graph;
    let index = iota(graph, &[a.count, a.rows], 1, Type::I32);
    let sign = iota(graph, &[a.count, 1], 1, a.all.element()) + 1.0;
    repeat(a.rows, [a.all, index, sign], |step, [x, rows, sign]| {
        let sizes = index.less(step).select(x.scalar(-1.0), x.gather(step, 2).abs());
        let best =
            sizes.op("tf.ArgMax", &[graph.int(1)]).emit_to(Type::I32).max(step).expand_dims(1);
        let swap = index.equal(step).select(best, index.equal(best).select(step, index));
        let (x, is_later) = (reordered(x, swap, 1), index.greater(step));
        let column = x.gather(step, 2);
        let pivot = column.gather(step, 1).expand_dims(1);
        // Under a pivot of zero all is zero.
        let factors = only(column / pivot, is_later & pivot.not_equal(0.0)).expand_dims(2);
        let rest = x - factors * only(x.gather(step, 1), is_later).expand_dims(1);
        let is_factor = is_later.expand_dims(2) & index.equal(step).expand_dims(1);
        [
            is_factor.select(factors, rest),
            reordered(rows, swap, 1),
            best.equal(step).select(sign, -sign),
        ]
    })
}

fn lu(site: Site) -> Option<[Expr; 2]> {
    let a = Matrices::square(site.operand(0)?)?;
    let [factors, rows, _] = eliminate(a);
    Some([a.unbatched(factors)?, a.unbatched(rows)?.cast(site.types().get(1)?.element())])
}

fn lu_determinant<'g>(site: Site<'g>) -> Option<Vec<Expr<'g>>> {
    let a = Matrices::square(site.operand(0)?)?;
    let [factors, _, sign] = eliminate(a);
    let pivots = diagonal(factors);
    let signed = |x: Expr<'g>| a.unbatched(sign.shaped(&[a.count]) * x.reduced("multiply", &[1])?);
    Some(match site.name() {
        "tf.MatrixDeterminant" => vec![signed(pivots)?],
        _ => vec![signed(pivots.sign())?, a.unbatched(pivots.abs().log().sum(1))?],
    })
}

fn lu_solve(site: Site) -> Option<Expr> {
    let (a, b) = match site.inputs() {
        Some(both) => paired(both).map(|[a, b]| (a, Some(b)))?,
        None => (site.operand(0)?, None),
    };
    let mut a = Matrices::square(a)?;
    if site.flag("adjoint") {
        a.all = transposed(a.all);
    }
    let b = b.map_or_else(|| Some(a.identity(a.rows)), |b| Some(Matrices::of(b)?.all))?;
    let [factors, rows, _] = eliminate(a);
    let halfway = substitute(factors, Triangle::UnitLower, false, reordered(b, rows, 1));
    a.unbatched(substitute(factors, Triangle::Upper, false, halfway))
}

/// Householder's reflections, with the signs that TensorFlow chooses. Gives the first `width`
/// columns of the orthogonal factor, and as many rows of the triangular one.
pub fn reflect<'g>(a: Matrices<'g>, width: i64) -> Option<[Expr<'g>; 2]> {
    let (graph, steps) = (a.all.graph, a.rows.min(a.columns));
    let index = iota(graph, &[a.count, a.rows, 1], 1, Type::I32);
    let total = |x: Expr<'g>| x.reduce("tf.Sum", graph.ints(&[1]), true);
    let mirrored = |x: Expr<'g>, normal: Expr<'g>| x - normal * total(normal * x);
    // Each column of `normals` is that of a mirror, with a squared length of 2, or none.
    let [r, normals] = repeat(steps, [a.all, a.all], |step, [r, normals]| {
        let column = r.gather(step, 2).expand_dims(2);
        let (head, tail) =
            (column.gather(step, 1).expand_dims(1), only(column, index.greater(step)));
        let squares = total(tail * tail);
        let length = (head * head + squares).sqrt();
        let lead = head + head.less(0.0).select(-length, length);
        let normal = index.equal(step).select(lead, tail) * (length * lead.abs()).rsqrt();
        let normal = only(normal, squares.not_equal(0.0));
        let [_, place] = places(r, &[1, 1, a.columns]);
        [mirrored(r, normal), place.equal(step).select(normal, normals)]
    });
    let [row, column] = places(r, &[a.count, a.rows, width]);
    let [q] = repeat(steps, [row.equal(column).cast(r.element())], |turn, [q]| {
        [mirrored(q, normals.gather((steps - 1) as f64 - turn, 2).expand_dims(2))]
    });
    let [row, column] = places(r, r.shape()?);
    Some([q, only(r, row.less_equal(column)).part(1, 0, width)?])
}

fn qr(site: Site) -> Option<[Expr; 2]> {
    let a = Matrices::of(site.operand(0)?)?;
    let [q, r] =
        reflect(a, if site.flag("full_matrices") { a.rows } else { a.rows.min(a.columns) })?;
    Some([a.unbatched(q)?, a.unbatched(r)?])
}
