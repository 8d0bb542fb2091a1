//! Choosing codes one input at a time, each to make up for the errors of those before it.
//!
//! With `H = L Lᵀ`, the error `e H eᵀ` is a sum of squares, one for each column of `L`. The last of
//! them holds only the last weight's error, the one before it those of the last two, and so on. So
//! the weights are rounded from the last to the first, and each makes its own square as small as it
//! can. The inputs that vary most are put last, where the most weights are left to make up for them.

use crate::Moments;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

/// The rows of weights that one task rounds.
const ROWS: usize = 128;
/// The columns that get the errors of all earlier ones in one product.
const COLUMNS: usize = 32;

/// What is added to each variance, as a share of it and of the mean one. It keeps weights from
/// straying far in directions that the samples do not show.
const LEAST_DAMPING: f64 = 0.01;
/// Few samples show many likenesses that are chance. So the damping is this much where there are as
/// many of them as inputs, and falls as their number grows.
const DAMPING_IF_SQUARE: f64 = 0.1;

/// How much each way of being off matters to a layer.
pub struct Metric {
    /// The inputs, by rising variance. The other fields are in this order, but for the means.
    order: Vec<usize>,
    /// Column by column: `L`, with each divided by its element on the diagonal.
    factor: Vec<f32>,
    /// The squares of those elements, and the diagonal of `H`.
    pivots: Vec<f32>,
    variances: Vec<f32>,
    means: Vec<f64>,
}

/// Weights with a row for each output, and the codes that they may get.
pub struct Rows<'a> {
    pub weights: &'a [f32],
    /// For each weight, what the code 1 stands for.
    pub steps: &'a [f32],
    pub codes: (i8, i8),
}

pub struct Rounded {
    /// One for each weight.
    pub codes: Vec<i8>,
    /// For each output, the mean of what the codes fall short by. A bias can add that.
    pub shortfalls: Vec<f64>,
}

impl Metric {
    /// `has_bias` says that something else makes up for the mean of the error. `None` if the inputs
    /// tell nothing: if there were none, or all were alike, or some were not finite.
    pub fn new(mut moments: Moments, has_bias: bool) -> Option<Metric> {
        moments.settle();
        let (means, product) = (moments.means(), moments.products(has_bias));
        let depth = means.len();
        let variances: Vec<_> = (0..depth).map(|at| product(at, at).max(0.0)).collect();
        let usual = variances.iter().sum::<f64>() / depth as f64;
        if !usual.is_normal() || !means.iter().all(|mean| mean.is_finite()) {
            return None;
        }
        let mut order: Vec<_> = (0..depth).collect();
        order.sort_by(|&a, &b| variances[a].total_cmp(&variances[b]));
        let damping = LEAST_DAMPING.max(DAMPING_IF_SQUARE * depth as f64 / moments.count() as f64);
        let damped = |&at: &usize| variances[at] + damping * (variances[at] + usual) / 2.0;
        let variances: Vec<_> = order.iter().map(|at| (damped(at) / usual) as f32).collect();

        let mut factor = vec![0f32; depth * depth];
        factor.par_chunks_mut(depth).enumerate().for_each(|(at, column)| {
            column[at] = variances[at];
            for (entry, &row) in column.iter_mut().zip(&order).skip(at + 1) {
                *entry = (product(row, order[at]) / usual) as f32;
            }
        });
        let room = cholesky_in_place_scratch::<f32>(depth, Par::Seq, Default::default());
        let (matrix, mut room) =
            (MatMut::from_column_major_slice_mut(&mut factor, depth, depth), MemBuffer::new(room));
        let room = MemStack::new(&mut room);
        cholesky_in_place(matrix, Default::default(), Par::Seq, room, Default::default()).ok()?;
        let normalize = |(at, column): (usize, &mut [f32])| {
            let pivot = column[at];
            column[at..].iter_mut().for_each(|entry| *entry /= pivot);
            pivot * pivot
        };
        let pivots = factor.chunks_mut(depth).enumerate().map(normalize).collect();
        Some(Metric { order, factor, pivots, variances, means })
    }

    /// A weight of exactly zero has been pruned, and stays zero.
    pub fn round(&self, Rows { weights, steps, codes: range }: Rows) -> Rounded {
        let (mut codes, size) = (vec![0; weights.len()], ROWS * self.order.len());
        let tasks = codes.par_chunks_mut(size).zip(weights.par_chunks(size));
        tasks.zip(steps.par_chunks(size)).for_each(|((codes, weights), steps)| {
            self.round_rows(&Rows { weights, steps, codes: range }, codes);
        });
        let shortfall = |row: usize| {
            let error = |at: usize| f64::from(weights[at] - f32::from(codes[at]) * steps[at]);
            (row * self.means.len()..).zip(&self.means).map(|(at, mean)| error(at) * mean).sum()
        };
        let rows = (0..codes.len() / self.means.len()).into_par_iter();
        Rounded { shortfalls: rows.with_min_len(ROWS).map(shortfall).collect(), codes }
    }

    fn round_rows(&self, rows: &Rows, codes: &mut [i8]) {
        let depth = self.order.len();
        let height = codes.len() / depth;
        let factor = MatRef::from_column_major_slice(&self.factor, depth, depth);
        // Column by column: what each weight has lost, and what the current ones are to make up for.
        let (mut errors, mut debts) = (vec![0f32; codes.len()], vec![0f32; height * COLUMNS]);
        // For each row, its squared error less the one that the nearest codes would have.
        let mut excess = vec![0f64; height];
        for first in (0..depth).step_by(COLUMNS).rev() {
            let (end, width) = (depth.min(first + COLUMNS), COLUMNS.min(depth - first));
            matmul(
                MatMut::from_column_major_slice_mut(&mut debts[..height * width], height, width),
                Accum::Replace,
                MatRef::from_column_major_slice(&errors[end * height..], height, depth - end),
                factor.submatrix(end, first, depth - end, width),
                1.0,
                Par::Seq,
            );
            for at in (first..end).rev() {
                let (later, debts) = debts.split_at_mut((at - first) * height);
                let errors = &mut errors[at * height..][..height];
                let [pivot, variance] = [self.pivots[at], self.variances[at]].map(f64::from);
                for (row, (error, debt)) in errors.iter_mut().zip(&*debts).enumerate() {
                    let place = row * depth + self.order[at];
                    let (weight, step) = (rows.weights[place], rows.steps[place]);
                    codes[place] = if weight == 0.0 { 0 } else { rows.code(weight + debt, step) };
                    *error = weight - f32::from(codes[place]) * step;
                    let plain = weight - f32::from(rows.code(weight, step)) * step;
                    excess[row] += pivot * f64::from(*error + debt).powi(2);
                    excess[row] -= variance * f64::from(plain).powi(2);
                }
                for (column, debts) in (first..at).zip(later.chunks_mut(height)) {
                    let share = self.factor[column * depth + at];
                    debts.iter_mut().zip(&*errors).for_each(|(debt, error)| *debt += share * error);
                }
            }
        }
        // Debts can pile up where weights are pruned or at the end of their range.
        for row in (0..height).filter(|&row| excess[row] > 0.0 || excess[row].is_nan()) {
            for (place, code) in codes.iter_mut().enumerate().skip(row * depth).take(depth) {
                *code = rows.code(rows.weights[place], rows.steps[place]);
            }
        }
    }
}

impl Rows<'_> {
    fn code(&self, weight: f32, step: f32) -> i8 {
        let steps = weight / step;
        ((steps + 0.5f32.copysign(steps)) as i8).clamp(self.codes.0, self.codes.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEPTH: usize = 300;
    const STEP: f32 = 1.0 / 7.0;

    fn noise(count: usize, seed: u64) -> Vec<f32> {
        let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 40) as f32 / (1 << 23) as f32 - 1.0
        };
        (0..count).map(|_| next()).collect()
    }

    /// Neighbours are much alike, as pixels are.
    fn inputs(count: usize, seed: u64) -> Vec<f32> {
        let smooth = noise(count * DEPTH + 15, seed);
        smooth.windows(16).map(|window| window.iter().sum()).collect()
    }

    fn metric(inputs: &[f32]) -> Option<Metric> {
        let mut moments = Moments::new(DEPTH);
        inputs.chunks(DEPTH).for_each(|input| moments.add(input));
        Metric::new(moments, true)
    }

    fn round(metric: &Metric, weights: &[f32]) -> Vec<i8> {
        metric.round(Rows { weights, steps: &vec![STEP; weights.len()], codes: (-7, 7) }).codes
    }

    /// On other inputs, over the error of the nearest codes.
    fn relative_error(weights: &[f32], codes: &[i8]) -> f32 {
        let inputs = inputs(40, 99);
        let error = |code: &dyn Fn(usize) -> f32| -> f32 {
            let of = |row: usize, input: &[f32]| -> f32 {
                (row..).zip(input).map(|(at, x)| (weights[at] - code(at) * STEP) * x).sum()
            };
            let rows = (0..weights.len()).step_by(DEPTH);
            rows.flat_map(|row| inputs.chunks(DEPTH).map(move |it| of(row, it).powi(2))).sum()
        };
        (error(&|at| f32::from(codes[at])) / error(&|at| (weights[at] / STEP).round())).sqrt()
    }

    #[test]
    fn likenesses_cut_the_error_at_any_offset_and_magnitude() {
        let weights = noise(150 * DEPTH, 1);
        for (offset, size) in [(0.0, 1.0), (2e4, 1.0), (0.0, 1e-25), (3.0, 1e25)] {
            let inputs: Vec<_> = inputs(1500, 2).iter().map(|x| (x + offset) * size).collect();
            let error = relative_error(&weights, &round(&metric(&inputs).unwrap(), &weights));
            assert!(error < 0.5, "{error} at {offset} and {size}");
        }
    }

    #[test]
    fn few_samples_do_no_harm() {
        let weights = noise(50 * DEPTH, 1);
        for count in [2, 5, 30] {
            let codes = round(&metric(&inputs(count, 2)).unwrap(), &weights);
            assert!(relative_error(&weights, &codes) < 1.05, "{count}");
        }
    }

    #[test]
    fn pruned_weights_stay_zero() {
        let prune = |(weight, lot): (f32, f32)| if lot < 0.8 { 0.0 } else { weight };
        let weights = noise(50 * DEPTH, 1).into_iter().zip(noise(50 * DEPTH, 5)).map(prune);
        let weights: Vec<_> = weights.collect();
        let codes = round(&metric(&inputs(1500, 2)).unwrap(), &weights);
        assert!(weights.iter().zip(&codes).all(|(&weight, &code)| weight != 0.0 || code == 0));
        assert!(relative_error(&weights, &codes) < 1.05);
    }

    #[test]
    fn inputs_that_tell_nothing_give_no_metric() {
        let mut damaged = inputs(20, 2);
        damaged[7] = f32::INFINITY;
        for inputs in [Vec::new(), vec![0.0; 20 * DEPTH], damaged] {
            assert!(metric(&inputs).is_none());
        }
    }

    #[test]
    fn the_codes_are_the_same_on_any_number_of_threads() {
        let (weights, inputs) = (noise(300 * DEPTH, 1), inputs(600, 2));
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| round(&metric(&inputs).unwrap(), &weights))
        });
        assert_eq!(one, three);
    }
}
