//! Internal to tfmill: fast kernels for the interpreter, in single precision and in integers.
//!
//! They work on dense slices whose last axis holds the channels, use all cores, and are compiled
//! once for each set of vector instructions. Callers check that the sizes fit together. No result
//! depends on the number of threads.

mod depthwise;
mod elementwise;
mod function;
pub mod integer;
mod panels;
mod product;
mod reduce;
mod simd;
mod taps;
mod vector;
mod window;

pub use depthwise::depthwise;
pub use elementwise::{Arithmetic, combine, map, round_to_bytes};
pub use function::Function;
pub use product::{Filter, convolve, dot};
pub use reduce::{Fold, LocalExtremes, extremes, fold, local_extremes, ordered, softmax};
pub use taps::{Axis, Taps};
pub use window::{interpolate, pool};

/// What a layer does to its sums before it stores them.
#[derive(Clone, Copy)]
pub struct Finish<'a> {
    /// One for each output channel.
    pub bias: &'a [f32],
    pub bounds: Bounds,
}

/// The range to clamp to. NaN stays.
#[derive(Clone, Copy)]
pub struct Bounds(pub f32, pub f32);

impl Bounds {
    pub const NONE: Bounds = Bounds(f32::NEG_INFINITY, f32::INFINITY);

    #[inline(always)]
    fn apply(self, x: f32) -> f32 {
        let x = if x < self.0 { self.0 } else { x };
        if x > self.1 { self.1 } else { x }
    }
}
