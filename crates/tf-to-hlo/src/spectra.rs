//! Eigenvalues of symmetric matrices and singular values, by Jacobi's rotations.
//!
//! Each turn pairs every column of the left half with one of the right half, rotates all pairs at
//! once, and seats the columns anew as in a round-robin tournament. After a sweep of turns each
//! column has met every other, and is back in its place. An odd number of columns gets one of
//! zeros, which nothing rotates.

use crate::factorizations::{Matrices, diagonal, only, places, reflect, reordered, transposed};
use crate::loops::{any, repeat, while_any};
use crate::reductions::best;
use crate::special::epsilon;
use tfmill_hlo_passes::build::HloExpr;
use tfmill_ir::{Tensor, Type};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.SelfAdjointEigV2" | "tf.XlaSelfAdjointEig" => eigenvalues,
    "tf.Svd" | "tf.XlaSvd" => singular_values,
];

/// Convergence is quadratic. Later sweeps would only stir rounding errors.
const MOST_SWEEPS: i64 = 30;

/// The columns, of which there are twice `half`.
#[derive(Clone, Copy)]
struct Tournament {
    half: i64,
}

/// For each pair, the two entries on the diagonal of a symmetric matrix and the one between them.
type Block<'g> = [Expr<'g>; 3];

impl Tournament {
    fn sides(self, x: Expr) -> [Expr; 2] {
        [0, self.half].map(|start| x.slice(-1, start, Some(start + self.half), 1))
    }

    /// The first column stays, and the others move on around the table.
    fn next_seats(self) -> Vec<i64> {
        let ring: Vec<i64> = (1..self.half).chain((self.half..2 * self.half).rev()).collect();
        let mut seats = vec![0; 2 * self.half as usize];
        for (place, &seat) in ring.iter().enumerate() {
            seats[seat as usize] = ring[(place + 1) % ring.len()];
        }
        seats
    }

    /// Rotates each pair by the angle with this tangent, and seats the columns anew.
    fn rotate<'g>(self, x: Expr<'g>, tangent: Expr<'g>) -> Expr<'g> {
        let ([left, right], tangent) = (self.sides(x), tangent.expand_dims(1));
        let cosine = (tangent * tangent + 1.0).rsqrt();
        let sides = [left - right * tangent, right + left * tangent].map(|side| side * cosine);
        x.graph.concat(&sides, x.graph.int(2)).gather(x.graph.ints(&self.next_seats()), 2)
    }

    /// Rotates until `blocks` finds all pairs diagonal. `apply` gives the matrices after a turn.
    /// Gives them, and the product of the rotations.
    fn play<'g>(
        self,
        a: Matrices<'g>,
        start: Expr<'g>,
        blocks: impl FnOnce(Expr<'g>) -> Block<'g>,
        apply: impl FnOnce(Expr<'g>, Expr<'g>) -> Expr<'g>,
    ) -> [Expr<'g>; 2] {
        let flag = |value: bool| start.graph.constant(Tensor::scalar(value));
        let initial = [flag(true), start, a.identity(2 * self.half)];
        let [_, x, rotations] = while_any(MOST_SWEEPS, initial, |_, [_, x, rotations]| {
            repeat(
                2 * self.half - 1,
                [flag(false), x, rotations],
                |_, [has_moved, x, rotations]| {
                    let [first, second, between] = blocks(x);
                    let moves = between
                        .abs()
                        .greater(first.abs().sqrt() * second.abs().sqrt() * epsilon(x));
                    let ratio = (second - first) / (between * 2.0);
                    let tangent = 1.0 / (ratio.abs() + (ratio * ratio + 1.0).sqrt());
                    let tangent = only(ratio.less(0.0).select(-tangent, tangent), moves);
                    [has_moved | any(moves), apply(x, tangent), self.rotate(rotations, tangent)]
                },
            )
        });
        [x, rotations]
    }
}

/// The rows and columns that were there before one was added.
fn corner(x: Expr, rows: i64, columns: i64) -> Option<Expr> {
    x.part(1, 0, rows)?.part(2, 0, columns)
}

/// For a result that was not asked for, and that holds nothing.
fn unasked(site: Site, index: usize) -> Option<Expr> {
    let result = *site.results().get(index)?;
    result.scalar(0.0).broadcast(result.static_shape().unwrap_or(&[0]))
}

fn eigenvalues(site: Site) -> Option<[Expr; 2]> {
    let a = Matrices::square(site.operand(0)?)?;
    let (size, tournament) = (a.rows, Tournament { half: (a.rows + 1) / 2 });
    let [row, column] = places(a.all, &[size, size]);
    let is_read =
        if site.get("lower") == Some(false) { row.less(column) } else { row.greater(column) };
    let symmetric = is_read.select(a.all, transposed(a.all));
    let [x, vectors] = tournament.play(
        a,
        symmetric.pad(&[(0, 0), (0, size % 2), (0, size % 2)], 0.0),
        |x| {
            let [first, second] = tournament.sides(diagonal(x));
            [first, second, diagonal(tournament.sides(x)[1].slice(1, 0, Some(tournament.half), 1))]
        },
        |x, tangent| tournament.rotate(transposed(tournament.rotate(x, tangent)), tangent),
    );
    let [values, order] = best(diagonal(corner(x, size, size)?), size, "LT", Type::I32)?;
    let vectors = match site.get("compute_v") {
        Some(false) => unasked(site, 1)?,
        _ => a.unbatched(reordered(corner(vectors, size, size)?, order, 2))?,
    };
    Some([a.unbatched(values)?, vectors])
}

/// Rotates the columns until they are orthogonal. Their lengths are then the singular values.
fn singular_values<'g>(site: Site<'g>) -> Option<[Expr<'g>; 3]> {
    let given = Matrices::of(site.operand(0)?)?;
    let is_wide = given.rows < given.columns;
    let a = if is_wide { Matrices::of(transposed(given.all))? } else { given };
    let (size, tournament) = (a.columns, Tournament { half: (a.columns + 1) / 2 });
    // Squares of the entries themselves might overflow.
    let largest = a.all.abs().reduce("tf.Max", site.graph.ints(&[1, 2]), true);
    let scale = largest.equal(0.0).select(largest.scalar(1.0), largest);
    let [x, right] = tournament.play(
        a,
        (a.all / scale).pad(&[(0, 0), (0, 0), (0, size % 2)], 0.0),
        |x| {
            let [left, right] = tournament.sides(x);
            [left * left, right * right, left * right].map(|products| products.sum(1))
        },
        |x, tangent| tournament.rotate(x, tangent),
    );
    let x = corner(x, a.rows, size)?;
    let [lengths, order] = best((x * x).sum(1).sqrt(), size, "GT", Type::I32)?;
    let values = given.unbatched(lengths * scale.shaped(&[a.count, 1]))?;
    if site.get("compute_uv") == Some(false) {
        return Some([values, unasked(site, 1)?, unasked(site, 2)?]);
    }
    // Reflections give the columns unit length, and find directions for those that have none.
    let width = if site.get("full_matrices") == Some(false) { size } else { a.rows };
    let [q, r] = reflect(Matrices::of(reordered(x, order, 2))?, width)?;
    let is_flipped = diagonal(r).pad(&[(0, 0), (0, width - size)], 0.0).less(0.0).expand_dims(1);
    let left = given.unbatched(is_flipped.select(-q, q))?;
    let right = given.unbatched(reordered(corner(right, size, size)?, order, 2))?;
    Some(if is_wide { [values, right, left] } else { [values, left, right] })
}
