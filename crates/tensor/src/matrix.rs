//! Large weights as matrices, read in the order in which they are stored.

use crate::{DType, Error, Tensor, ensure};

/// The elements that are read at a time. They stay in the second-level cache.
const RUN: usize = 1 << 15;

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
                sums.iter_mut().zip(column).for_each(|(sum, a)| *sum += product(a, vector[at]));
            }),
            None => self.for_each_row(vector.len(), &mut |at, row| {
                sums[at] = row.iter().zip(vector).map(|(a, &b)| product(a, b)).sum();
            }),
        }
        Ok(sums)
    }

    fn for_each_row(&self, width: usize, visit: &mut dyn FnMut(usize, &[[u8; 4]])) {
        let (step, mut buffer) = (RUN.next_multiple_of(width.max(1)), Vec::new());
        for start in (0..self.len()).step_by(step) {
            let run = self.read(start..self.len().min(start + step), &mut buffer).as_chunks().0;
            (start / width..).zip(run.chunks(width)).for_each(|(at, row)| visit(at, row));
        }
        self.release();
    }
}
