//! The tails of a distribution, and the range that quantizes it with the least error.
//!
//! Only the extremes of small sets of elements are counted, which is quick and loses nothing far
//! out in a tail. Buckets follow the bits of a float, so no range need be known beforehand.

use crate::ranges::Range;
use tfmill_vector_kernels::{LocalExtremes, local_extremes, ordered};

/// The bits of the mantissa that tell buckets apart.
const FINENESS: u32 = 5;
/// No cut lies more than two octaves in: what is further out is too rare for the samples to judge.
const BUCKETS: usize = (2 << FINENESS) + 1;

/// The magnitudes on one side of zero.
#[derive(Clone)]
struct Tail {
    /// From the bucket of the largest magnitude downwards.
    counts: [u32; BUCKETS],
    largest: f32,
    /// Clipping below this would harm inputs that the samples do not show.
    required: f32,
}

impl Default for Tail {
    fn default() -> Tail {
        Tail { counts: [0; BUCKETS], largest: 0.0, required: 0.0 }
    }
}

fn bucket(magnitude: f32) -> usize {
    (magnitude.to_bits() >> (23 - FINENESS)) as usize
}

/// Where a bucket starts.
fn edge(bucket: usize) -> f32 {
    f32::from_bits((bucket as u32) << (23 - FINENESS))
}

impl Tail {
    /// Counts the numbers that are positive once multiplied by `sign`.
    #[inline(always)]
    fn add(&mut self, numbers: &[f32], sign: f32) {
        // As integers, positive floats keep their order and negative ones stay negative.
        let bits = |&x: &f32| (ordered(x) * sign).to_bits() as i32;
        let largest = numbers.iter().map(bits).fold(0, i32::max);
        if largest == 0 {
            return;
        }
        self.reach(f32::from_bits(largest as u32));
        let top = bucket(self.largest);
        // The sign bit puts the bucket of a negative number beyond the top.
        let place = |x: &f32| (top as u32).wrapping_sub(bits(x) as u32 >> (23 - FINENESS));
        for numbers in numbers.chunks(64) {
            let mut places = [u8::MAX; 64];
            for (own, x) in places.iter_mut().zip(numbers) {
                *own = place(x).min(BUCKETS as u32) as u8;
            }
            // Most lie too far in to be counted, and a branch for each could not be foreseen.
            let mut counted = 0u64;
            for (at, &place) in places.iter().enumerate() {
                counted |= u64::from(usize::from(place) < BUCKETS) << at;
            }
            while counted != 0 {
                let count =
                    &mut self.counts[usize::from(places[counted.trailing_zeros() as usize])];
                *count = count.saturating_add(1);
                counted &= counted - 1;
            }
        }
    }

    fn reach(&mut self, magnitude: f32) {
        if magnitude > self.largest {
            let shift = (bucket(magnitude) - bucket(self.largest)).min(BUCKETS);
            self.counts.rotate_right(shift);
            self.counts[..shift].fill(0);
            self.largest = magnitude;
        }
    }

    fn clamp(&mut self, limit: f32) {
        if self.largest > limit {
            *self = Tail { largest: limit, required: limit, ..Tail::default() };
        }
    }

    fn merge(&mut self, other: &Tail) {
        let mut other = other.clone();
        other.reach(self.largest);
        self.reach(other.largest);
        for (own, more) in self.counts.iter_mut().zip(other.counts) {
            *own = own.saturating_add(more);
        }
        self.required = self.required.max(other.required);
    }

    /// The places to clip at, from the outside in, each with the squared error that it causes.
    fn cuts(&self) -> Vec<(f32, f64)> {
        let mut cuts = vec![(self.largest, 0.0)];
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        // A largest value right on an edge is the limit of a clamp, such as 6, and is never cut.
        let may_cut =
            |&(at, _): &(usize, u32)| edge(at) >= self.required && edge(at) < self.largest;
        for (at, more) in (0..=bucket(self.largest)).rev().zip(self.counts).take_while(may_cut) {
            let (more, cut) = (f64::from(more), f64::from(edge(at)));
            let middle = (cut + f64::from(edge(at + 1).min(self.largest))) / 2.0;
            (count, sum, squares) =
                (count + more, sum + more * middle, squares + more * middle * middle);
            cuts.push((edge(at), squares - 2.0 * cut * sum + cut * cut * count));
        }
        cuts
    }
}

#[derive(Clone, Default)]
pub struct Histogram {
    below: Tail,
    above: Tail,
    elements: u64,
}

/// Steps of 16 bits are so fine that there is room for inputs beyond the samples.
pub const ROOM: f32 = 1.5;
/// Rounding counts for less than its squared error: zeros are exact, and outliers matter more.
const ROUNDING_WEIGHT: f64 = 0.25;

impl Histogram {
    pub fn add(&mut self, elements: &[f32]) {
        self.elements += elements.len() as u64;
        let LocalExtremes { lows, highs, singles } = local_extremes(elements);
        tfmill_tensor::vectorized(
            #[inline(always)]
            |_| {
                for (below, above) in [(&lows[..], &highs[..]), (singles, singles)] {
                    self.below.add(below, -1.0);
                    self.above.add(above, 1.0);
                }
            },
        );
    }

    /// Forgets what lies outside a range that holds zero.
    pub fn clamp(&mut self, (min, max): Range) {
        self.below.clamp(if min < 0.0 { -min } else { 0.0 });
        self.above.clamp(max);
    }

    /// Makes the best range hold these ones.
    pub fn cover(&mut self, ranges: Vec<Range>) {
        for (min, max) in ranges {
            for (tail, end) in [(&mut self.below, -min), (&mut self.above, max)] {
                tail.reach(end);
                tail.required = tail.required.max(end);
            }
        }
    }

    pub fn merge(&mut self, other: &Histogram) {
        self.elements += other.elements;
        self.below.merge(&other.below);
        self.above.merge(&other.above);
    }

    /// The range of all elements and of zero.
    pub fn extremes(&self) -> Range {
        (-self.below.largest, self.above.largest)
    }

    /// Weighs the rounding of all elements against the clipping of a few. `None` if some element
    /// is not finite.
    pub fn best_range(&self, bits: u32) -> Option<Range> {
        let (min, max) = self.extremes();
        tfmill_ir::require!(((max - min) * ROOM).is_finite());
        if bits > 8 {
            return Some((min * ROOM, max * ROOM));
        }

        let rounding = ROUNDING_WEIGHT * self.elements as f64 / (255.0 * 255.0 * 12.0);
        let (highs, mut best) = (self.above.cuts(), (f64::INFINITY, (min, max)));
        // Each further cut clips more, so one that is worse by its clipping alone ends the search.
        for (low, below) in self.below.cuts() {
            for &(high, above) in &highs {
                if below + above > best.0 {
                    break;
                }
                let error = rounding * f64::from(low + high).powi(2) + below + above;
                best = if error < best.0 { (error, (-low, high)) } else { best };
            }
        }
        Some(best.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best_range(elements: impl Iterator<Item = f32>) -> Option<(f32, f32)> {
        let mut histogram = Histogram::default();
        histogram.add(&elements.collect::<Vec<_>>());
        histogram.best_range(8)
    }

    #[test]
    fn a_rare_outlier_is_clipped_and_a_full_range_is_kept() {
        let even = || (0..2_000_000).map(|at| (at % 1001) as f32 / 1000.0);
        assert_eq!(best_range(even()), Some((0.0, 1.0)));
        let (_, max) = best_range(even().chain([3.01])).unwrap();
        assert!((1.0..2.5).contains(&max), "{max}");
        assert_eq!(best_range(even().chain([f32::NAN])), None);
    }

    #[test]
    fn the_range_follows_any_magnitude() {
        for size in [1e-30f32, 1e-9, 1e7, 1e30] {
            let (_, max) = best_range((0..=1000).map(|at| at as f32 / 1000.0 * size)).unwrap();
            assert!((0.98..=1.0).contains(&(max / size)), "{max} for {size}");
        }
    }
}
