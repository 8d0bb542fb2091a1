//! Large weights as matrices, read in the order in which they are stored.

use std::ops::Range;

use crate::layout::Axes;
use crate::recipe::Recipe;
use crate::{DType, Error, Span, Tensor, ensure, vectorized};

/// The elements that are read at a time. They stay in the second-level cache.
const RUN: usize = 1 << 15;

/// Weights with a column for each output. Any strip of columns can be read without the rest.
pub struct Matrix {
    recipe: Recipe,
    dtype: DType,
    pub rows: usize,
    pub columns: usize,
}

impl Matrix {
    /// The outputs are the first axis of `weights`, or else its last. `None` if it has no elements.
    pub fn new(weights: &Tensor, outputs_first: bool) -> Option<Matrix> {
        let shape = weights.shape();
        let columns = *if outputs_first { shape.first() } else { shape.last() }?;
        let (rows, dtype) = (weights.len().checked_div(columns)?, weights.dtype());
        let view = |recipe: Recipe| {
            let shape = if outputs_first { [columns, rows] } else { [rows, columns] };
            recipe.rearranged(&shape, &|mut view: Axes| {
                view.axes.rotate_left(usize::from(outputs_first));
                (view.axes[1].len() <= 1).then_some(view)
            })
        };
        let stored = || Recipe::dense(weights.bytes(), weights.len());
        let lazy = (rows > 0).then(|| weights.0.recipe.unstaged(dtype))?;
        Some(Matrix { recipe: view(lazy).or_else(|| view(stored()))?, dtype, rows, columns })
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Hands `visit` runs of rows of the strip, each with the number of its first row.
    pub fn read_strip(&self, columns: Range<usize>, visit: &mut dyn FnMut(usize, &[u8])) {
        let (width, spans) = (columns.len(), [0..self.rows, columns]);
        let spans = spans.map(|range| Span::new(range.start, range.len()));
        let strip = self.recipe.rearranged(&[self.rows, self.columns], &|axes| axes.slice(&spans));
        let strip = strip.expect("the columns take one loop, which can be cut");
        // Whole blocks of a transposition.
        let height = (RUN / 4 / width.max(1)).max(1).next_multiple_of(16).min(self.rows);
        let mut buffer = vec![0; height * width * self.dtype.size()];
        for first in (0..self.rows).step_by(height) {
            buffer.truncate((self.rows - first) * width * self.dtype.size());
            strip.fill(self.dtype, first * width, &mut buffer);
            visit(first, &buffer);
        }
    }
}

impl Tensor {
    /// If the first axis is the one whose elements lie side by side in the source: the matrix that
    /// has that axis last.
    pub(crate) fn untransposed(&self) -> Option<Tensor> {
        let rows = *self.shape().first().filter(|_| !self.is_empty())?;
        let width = self.0.recipe.transposed_row().filter(|&width| width == self.len() / rows)?;
        self.reshape(&[rows, width]).ok()?.transpose(&[1, 0]).ok()
    }

    /// For each position of the first axis, the sum of its elements times those of `vector`, in
    /// double precision.
    pub fn times_vector(&self, vector: &[f32]) -> Result<Vec<f64>, Error> {
        let rows = self.shape().first().copied().unwrap_or_default();
        ensure!(
            self.dtype() == DType::F32 && rows.checked_mul(vector.len()) == Some(self.len()),
            "{self:?} cannot multiply {} floats",
            vector.len()
        );
        let product = |a: &[u8; 4], b: f32| f64::from(f32::from_le_bytes(*a)) * f64::from(b);
        let mut sums = vec![0.0; rows];
        match self.untransposed() {
            Some(columns) => columns.for_each_row(rows, &mut |at, column| {
                let (sums, factor) = (&mut sums[..], vector[at]);
                vectorized(
                    #[inline(always)]
                    move |_| {
                        for (sum, a) in sums.iter_mut().zip(column) {
                            *sum += product(a, factor);
                        }
                    },
                );
            }),
            None => self.for_each_row(vector.len(), &mut |at, row| {
                sums[at] = row.iter().zip(vector).map(|(a, &b)| product(a, b)).sum();
            }),
        }
        Ok(sums)
    }

    fn for_each_row(&self, width: usize, visit: &mut dyn FnMut(usize, &[[u8; 4]])) {
        let (step, mut buffer) = (RUN.next_multiple_of(width.max(1)), Vec::new());
        let whole = self.derive(self.shape(), self.0.recipe.unstaged(self.dtype()));
        for start in (0..self.len()).step_by(step) {
            let run = whole.read(start..self.len().min(start + step), &mut buffer).as_chunks().0;
            (start / width..).zip(run.chunks(width)).for_each(|(at, row)| visit(at, row));
        }
        self.release();
    }
}
