//! Scales for four-bit channels, whose few steps a single outlier would otherwise stretch.

use rayon::prelude::*;
use tfmill_ir::{Grid, QuantType, Tensor};
use tfmill_tensor::Span;

/// The parts of a channel's largest magnitude at which clipping is tried.
const REACHES: [f32; 11] = [1.0, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.55, 0.5];

/// The type with the least squared error in each channel. `bytes` is the one that spans them.
pub fn least_error(bytes: &QuantType, weights: &Tensor) -> Option<QuantType> {
    let (storage, spanning) = (QuantType::storage(true, 4, true), bytes.grids());
    let steps = storage.range.1 as f32;
    let grid = |(index, (coarsest, _)): (usize, &Grid)| {
        let channel = match bytes.axis() {
            Some(axis) => weights.slice_axis(axis, Span::new(index, 1)).ok()?.to_vec(),
            None => weights.to_vec(),
        };
        let scale = best_reach(&channel, steps)? / steps;
        // A channel of zeros has been given a scale like the others'.
        Some((if scale.is_normal() { f64::from(scale) } else { *coarsest }, 0))
    };
    let grids: Option<Vec<_>> = spanning.par_iter().enumerate().map(grid).collect();
    Some(storage.with_grids(bytes.axis(), &grids?))
}

fn best_reach(channel: &[f32], steps: f32) -> Option<f32> {
    let largest = channel
        .iter()
        .try_fold(f32::MIN_POSITIVE, |largest, x| x.is_finite().then(|| largest.max(x.abs())))?;
    // Relative to the largest, so that squares neither overflow nor vanish.
    let error = |part: f32| -> f32 {
        let step = part / steps;
        let miss = |x: f32| x - ((x / step + 0.5) as u8 as f32).min(steps) * step;
        channel.iter().map(|x| miss(x.abs() / largest).powi(2)).sum()
    };
    let errors = REACHES.into_iter().map(|part| (error(part), part));
    errors.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, part)| part * largest)
}

#[cfg(test)]
mod tests {
    use super::best_reach;

    #[test]
    fn an_outlier_is_clipped_only_if_that_lessens_the_error() {
        assert_eq!(best_reach(&[-7.0, 1.0, 2.0, 5.0], 7.0), Some(7.0));
        let mut crowded = [0.5; 2000];
        crowded[0] = -7.0;
        assert_eq!(best_reach(&crowded, 7.0), Some(3.5));
        assert_eq!(best_reach(&[1.0, f32::NAN], 7.0), None);
    }
}
