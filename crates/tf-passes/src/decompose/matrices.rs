//! Diagonals of matrices, as gathers with constant indices, and products of integer matrices.

use tfmill_ir::{Tensor, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use super::MOST_ENTRIES;

pub static RULES: &[Rule] = formulas![
    "tf.MatMul" | "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => integer_product,
    "tf.Diag" => tensor_from_diagonal,
    "tf.DiagPart" => diagonal_of_tensor,
    "tf.MatrixDiagV2" | "tf.MatrixDiagV3" => from_band,
    "tf.MatrixSetDiagV3" => set_band,
    "tf.MatrixDiagPart" | "tf.MatrixDiagPartV2" | "tf.MatrixDiagPartV3" => extract_band,
];

/// Sums all products of a row with a column. A product of floats would round.
fn integer_product<'g>(op: Site<'g>) -> Option<Expr<'g>> {
    let [a, b] = op.inputs().filter(|_| op.ty().is_int())?.map(|x| x.cast(op.ty().element()));
    let swapped = |x: Expr<'g>, attrs: [&str; 2]| {
        let rank = x.rank().filter(|&rank| rank >= 2)? as i64;
        let order: Vec<_> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
        Some(if attrs.iter().any(|attr| op.flag(attr)) { x.transpose(&order) } else { x })
    };
    let (a, b) = (swapped(a, ["transpose_a", "adj_x"])?, swapped(b, ["transpose_b", "adj_y"])?);
    Some((a.expand_dims(-1) * b.expand_dims(-3)).sum(-2))
}

fn tensor_from_diagonal(op: Site) -> Option<Expr> {
    let [x] = op.inputs()?;
    Some(x.reshape(&[-1]).apply("tf.MatrixDiag", &[]).reshape_to(&x.sizes()?.repeat(2)))
}

fn diagonal_of_tensor(op: Site) -> Option<Expr> {
    let [x] = op.inputs()?;
    let half = &x.static_shape()?[..x.rank()? / 2];
    Some(x.reshape(&[-1]).slice(0, 0, None, shape::product(half).checked_add(1)?).reshape(half))
}

/// Some diagonals of a matrix, packed one to a row from the highest down.
struct Band {
    rows: i64,
    columns: i64,
    lowest: i64,
    highest: i64,
    /// Whether short diagonals above the main one, and below it, end with their row.
    right_aligned: [bool; 2],
}

impl Band {
    fn of(op: Site, k: Option<Expr>, matrix: tfmill_ir::Type) -> Option<Band> {
        let k = k.map_or(Some(vec![0]), |k| k.as_ints())?;
        let (rows, columns, lowest, highest) =
            (matrix.dim(-2)?, matrix.dim(-1)?, *k.first()?, *k.last()?);
        require!(
            (1..=MOST_ENTRIES).contains(&shape::mul(rows, columns))
                && -rows < lowest
                && lowest <= highest
                && highest < columns
        );
        let align = op.get::<String>("align").unwrap_or_default();
        Some(Band {
            rows,
            columns,
            lowest,
            highest,
            right_aligned: [align.starts_with("RIGHT"), align.ends_with("RIGHT")],
        })
    }

    fn count(&self) -> i64 {
        self.highest - self.lowest + 1
    }

    fn len_of(&self, diagonal: i64) -> i64 {
        (self.rows + diagonal.min(0)).min(self.columns - diagonal.max(0))
    }

    fn longest(&self) -> i64 {
        self.len_of(0.clamp(self.lowest, self.highest))
    }

    fn packed_shape(&self) -> Vec<i64> {
        if self.count() == 1 { vec![self.longest()] } else { vec![self.count(), self.longest()] }
    }

    /// Each element of the band, by its flat place in the matrix and in the packed form.
    fn places(&self) -> impl Iterator<Item = (i64, i64)> {
        (self.lowest..=self.highest).flat_map(move |diagonal| {
            let len = self.len_of(diagonal);
            let indent = if self.right_aligned[usize::from(diagonal < 0)] {
                self.longest() - len
            } else {
                0
            };
            let corner = diagonal.max(0) - diagonal.min(0) * self.columns;
            (0..len).map(move |at| {
                (
                    corner + at * (self.columns + 1),
                    (self.highest - diagonal) * self.longest() + indent + at,
                )
            })
        })
    }

    /// Matrices that hold `packed` in the band and `rest` outside it.
    fn unpack<'g>(&self, packed: Expr<'g>, rest: Expr<'g>) -> Option<Expr<'g>> {
        relocate(packed, &self.packed_shape(), &[self.rows, self.columns], &mut self.places(), rest)
    }
}

/// Turns the last axes of `x` from the shape `from` into `to`. Each move names a flat place in
/// the result and its source; other places come from `rest`.
fn relocate<'g>(
    x: Expr<'g>,
    from: &[i64],
    to: &[i64],
    moves: &mut dyn Iterator<Item = (i64, i64)>,
    rest: Expr<'g>,
) -> Option<Expr<'g>> {
    let batch = x.rank()?.checked_sub(from.len())?;
    shape::merge(&x.shape()?[batch..], from).ok()?;
    let to = shape::sizes(to).ok()?;
    let mut sources = vec![None; to.iter().product()];
    for (target, source) in moves {
        *sources.get_mut(target as usize)? = Some(source as i32);
    }
    let flat = x.reshape_to(&[&x.sizes()?[..batch], &[Size::Known(shape::product(from))]].concat());
    let indices = Tensor::from_vec(&to, sources.iter().map(|source| source.unwrap_or(0)).collect());
    let moved = flat.gather(x.graph.constant(indices), batch as i64);
    if !sources.contains(&None) {
        return Some(moved);
    }
    Some(
        x.graph
            .constant(Tensor::from_vec(&to, sources.iter().map(Option::is_some).collect()))
            .select(moved, rest),
    )
}

fn from_band(op: Site) -> Option<Expr> {
    let [packed, k, _, _, padding] = op.inputs()?;
    Band::of(op, Some(k), op.ty())?.unpack(packed, padding)
}

fn set_band(op: Site) -> Option<Expr> {
    let [matrices, packed, k] = op.inputs()?;
    Band::of(op, Some(k), matrices.ty())?.unpack(packed, matrices)
}

fn extract_band(op: Site) -> Option<Expr> {
    let operands = op.operands();
    let matrices = *operands.first()?;
    let band = Band::of(op, operands.get(1).copied(), matrices.ty())?;
    let padding = operands.get(2).copied().unwrap_or_else(|| matrices.scalar(0.0));
    let mut moves = band.places().map(|(in_matrix, packed)| (packed, in_matrix));
    relocate(matrices, &[band.rows, band.columns], &band.packed_shape(), &mut moves, padding)
}
