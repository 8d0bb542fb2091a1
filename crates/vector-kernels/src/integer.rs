//! Kernels for quantized values, which give what LiteRT's reference kernels give, to the bit.
//!
//! A value of any width is held as its steps from the zero point, in 16 bits. Zero is then 0, so
//! padding needs no care, and one kernel serves signed bytes, unsigned ones and 16 bits.

mod fixed;
mod normalize;
mod pairs;
mod product;
mod rescale;
mod table;
mod window;

pub use normalize::{Softmax, l2_normalize};
pub use pairs::{Pairwise, combine, compare};
pub use product::{Filter, convolve};
pub use rescale::{Rescale, Rounding};
pub use table::{Curve, Table};
pub use window::{Sampling, average_pool, depthwise, interpolate, max_pool, reduce};

use crate::Bounds;
use crate::simd::{TASK, by_rows, vectorized};

/// The real numbers that steps stand for, and the steps that there are.
#[derive(Clone, Copy, PartialEq)]
pub struct Steps {
    pub scale: f32,
    /// The code of step 0. It matters to the few kernels that round codes.
    pub zero: i32,
    pub low: i32,
    pub high: i32,
}

impl Steps {
    pub fn is_wide(self) -> bool {
        self.high - self.low > 255
    }

    pub fn is_unsigned(self) -> bool {
        self.low + self.zero == 0
    }

    /// The steps that an activation leaves.
    #[must_use]
    pub fn within(self, Bounds(low, high): Bounds) -> Steps {
        let step = |bound: f32| i32::from(self.clamp((bound / self.scale).round() as i32));
        Steps { low: step(low), high: step(high), ..self }
    }

    #[inline(always)]
    fn clamp(self, steps: i32) -> i16 {
        steps.max(self.low).min(self.high) as i16
    }

    /// Clamps a whole number as the kernels do on x86: beyond 32 bits it first becomes the least
    /// integer, to which they add the zero point.
    #[inline(always)]
    fn clamp_float(self, steps: f32) -> i16 {
        let beyond = if self.zero < 0 { self.high } else { self.low };
        let clamped = steps.max(self.low as f32).min(self.high as f32);
        small_integer(if steps.abs() < 2_147_483_648.0 { clamped } else { beyond as f32 })
    }

    /// As the QUANTIZE kernel does.
    pub fn quantize(self, real: &[f32]) -> Vec<i16> {
        each(
            real,
            #[inline(always)]
            move |x| self.clamp_float((x / self.scale).round()),
        )
    }

    /// The nearest steps, of which halves go to the even one.
    pub fn nearest(self, real: &[f32]) -> Vec<i16> {
        each(
            real,
            #[inline(always)]
            move |x| small_integer((x / self.scale).max(self.low as f32).min(self.high as f32)),
        )
    }

    pub fn dequantize(self, steps: &[i16]) -> Vec<f32> {
        each(
            steps,
            #[inline(always)]
            move |x| f32::from(x) * self.scale,
        )
    }
}

/// Rounds a float that fits in 16 bits. Unlike a cast, which must saturate, this vectorizes.
#[inline(always)]
fn small_integer(x: f32) -> i16 {
    (x + 12_582_912.0).to_bits() as i16
}

/// Integers as a constant stores them.
#[derive(Clone, Copy)]
pub enum Codes<'a> {
    Signed(&'a [i8]),
    Unsigned(&'a [u8]),
    Wide(&'a [i16]),
}

impl Codes<'_> {
    /// The steps that they lie from `zero`.
    pub fn steps(self, zero: i16) -> Vec<i16> {
        match self {
            Codes::Signed(codes) => each(codes, move |code| i16::from(code).wrapping_sub(zero)),
            Codes::Unsigned(codes) => each(codes, move |code| i16::from(code).wrapping_sub(zero)),
            Codes::Wide(codes) => each(codes, move |code| code.wrapping_sub(zero)),
        }
    }
}

#[inline(always)]
fn each<T: Copy + Sync, U: Copy + Default + Send>(
    input: &[T],
    function: impl Fn(T) -> U + Copy + Sync,
) -> Vec<U> {
    by_rows((input.len(), 1), 2 * TASK, &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                // Of its own copy the compiler knows that no store changes it.
                let own = function;
                for (out, &x) in out.iter_mut().zip(&input[first..]) {
                    *out = own(x);
                }
            },
        );
    })
}
