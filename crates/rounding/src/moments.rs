//! The means and covariances of a layer's inputs.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

/// The columns of the products that one task adds up.
const PANEL: usize = 256;
/// Inputs wait until there are so many, since a product of few is mostly moving memory.
const BATCH: usize = 256;

/// Takes the same memory however many inputs it has seen.
pub struct Moments {
    depth: usize,
    count: usize,
    /// Inputs are measured from the mean of the first few, and in units of their size. Neither a
    /// large offset nor an extreme magnitude then spoils sums in single precision.
    origin: Vec<f32>,
    unit: f32,
    sums: Vec<f64>,
    /// The sums of products, from the diagonal downwards. A panel has its columns end to end.
    panels: Vec<Vec<f32>>,
    waiting: Vec<f32>,
}

impl Moments {
    /// For inputs of `depth` numbers each, which is at least 1.
    pub fn new(depth: usize) -> Moments {
        let panel = |first: usize| vec![0.0; (depth - first) * PANEL.min(depth - first)];
        Moments {
            depth,
            count: 0,
            origin: Vec::new(),
            unit: 1.0,
            sums: vec![0.0; depth],
            panels: (0..depth).step_by(PANEL).map(panel).collect(),
            waiting: Vec::new(),
        }
    }

    /// About how much memory that takes.
    pub fn bytes(depth: usize) -> usize {
        size_of::<f32>() * depth * (depth / 2 + PANEL.min(depth) / 2 + BATCH)
    }

    pub fn add(&mut self, input: &[f32]) {
        self.waiting.extend_from_slice(input);
        if self.waiting.len() >= BATCH * self.depth {
            self.settle();
        }
    }

    /// Takes in the inputs that wait.
    pub(crate) fn settle(&mut self) {
        let (depth, count) = (self.depth, self.waiting.len() / self.depth);
        if count == 0 {
            return;
        }
        if self.count == 0 {
            self.choose_frame(count);
        }
        let factor = self.unit.recip();
        for input in self.waiting.chunks_exact_mut(depth) {
            for ((x, origin), sum) in input.iter_mut().zip(&self.origin).zip(&mut self.sums) {
                *x = (*x - origin) * factor;
                *sum += f64::from(*x);
            }
        }
        let inputs = MatRef::from_column_major_slice(&self.waiting[..depth * count], depth, count);
        self.panels.par_iter_mut().enumerate().for_each(|(index, panel)| {
            let below = inputs.subrows(index * PANEL, depth - index * PANEL);
            let beside = below.subrows(0, PANEL.min(below.nrows()));
            let sums = MatMut::from_column_major_slice_mut(panel, below.nrows(), beside.nrows());
            matmul(sums, Accum::Add, below, beside.transpose(), 1.0, Par::Seq);
        });
        self.count += count;
        self.waiting.clear();
    }

    fn choose_frame(&mut self, count: usize) {
        self.origin = vec![0.0; self.depth];
        for input in self.waiting.chunks_exact(self.depth) {
            self.origin.iter_mut().zip(input).for_each(|(mean, x)| *mean += x / count as f32);
        }
        let largest = self.waiting.iter().fold(0f32, |largest, x| largest.max(x.abs()));
        self.unit = if largest.is_normal() && largest.recip().is_normal() { largest } else { 1.0 };
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn means(&self) -> Vec<f64> {
        let mean = |(origin, sum): (&f32, &f64)| {
            f64::from(*origin) + f64::from(self.unit) * sum / self.count as f64
        };
        self.origin.iter().zip(&self.sums).map(mean).collect()
    }

    /// Gives the mean product of two inputs, around their means or around zero, in some one unit.
    pub(crate) fn products(&self, around_means: bool) -> impl Fn(usize, usize) -> f64 {
        let share = (self.count as f64).recip();
        let drifts: Vec<_> = self.sums.iter().map(|sum| sum * share).collect();
        let kept = if around_means { 0.0 } else { f64::from(self.unit).recip() };
        let means: Vec<_> = self.means().iter().map(|mean| mean * kept).collect();
        move |a, b| {
            let (row, column) = (a.max(b), a.min(b));
            let first = column / PANEL * PANEL;
            let sum =
                self.panels[column / PANEL][column % PANEL * (self.depth - first) + row - first];
            f64::from(sum) * share - drifts[a] * drifts[b] + means[a] * means[b]
        }
    }
}
