//! Functions of one element, written without branches or calls so that loops over them vectorize.

use crate::Bounds;

#[derive(Clone, Copy)]
pub enum Function {
    Abs,
    Clamp(Bounds),
    Erf,
    Exp,
    Gelu,
    /// The approximation by `tanh`.
    GeluTanh,
    HardSwish,
    LeakyRelu(f32),
    Logistic,
    Neg,
    Rsqrt,
    /// Rounds to a multiple of the step, and clamps the number of steps.
    Snap(f32, Bounds),
    Sqrt,
    Square,
    Tanh,
}

impl Function {
    #[inline(always)]
    pub(crate) fn apply(self, input: &[f32], out: &mut [f32]) {
        macro_rules! each {
            ($x:ident => $y:expr) => {
                for (out, &$x) in out.iter_mut().zip(input) {
                    *out = $y;
                }
            };
        }
        match self {
            Function::Abs => each!(x => x.abs()),
            Function::Clamp(bounds) => each!(x => bounds.apply(x)),
            Function::Erf => each!(x => erf(x)),
            Function::Exp => each!(x => exp(x)),
            Function::Gelu => {
                each!(x => 0.5 * x * (1.0 + erf(x * std::f32::consts::FRAC_1_SQRT_2)))
            }
            Function::GeluTanh => each!(x => x * logistic(1.595_769 * (x + 0.044_715 * x * x * x))),
            Function::HardSwish => each!(x => x * Bounds(0.0, 6.0).apply(x + 3.0) / 6.0),
            Function::LeakyRelu(alpha) => each!(x => if x < 0.0 { alpha * x } else { x }),
            Function::Logistic => each!(x => logistic(x)),
            Function::Neg => each!(x => -x),
            Function::Rsqrt => each!(x => 1.0 / x.sqrt()),
            Function::Snap(step, steps) => {
                each!(x => steps.apply((x / step).round_ties_even()) * step)
            }
            Function::Sqrt => each!(x => x.sqrt()),
            Function::Square => each!(x => x * x),
            Function::Tanh => each!(x => tanh(x)),
        }
    }
}

#[inline(always)]
fn polynomial<const N: usize>(x: f32, highest_first: [f32; N]) -> f32 {
    let mut sum = highest_first[0];
    for coefficient in &highest_first[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

/// `2^n * e^r`, with `r` so small that its Taylor series is short.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = Bounds(-105.0, 90.0).apply(x);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let (n, whole) = (shifted - ROUNDER, shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32);
    // The logarithm of two, in a part that multiplies exactly and a remainder.
    let r = x - n * (355.0 / 512.0) + n * 2.121_944_4e-4;
    let series = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    // In two halves, so that it overflows and underflows where it should.
    let power = |n: i32| f32::from_bits((n.wrapping_add(127) << 23) as u32);
    polynomial(r, series) * power(whole >> 1) * power(whole.wrapping_sub(whole >> 1))
}

#[inline(always)]
fn logistic(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
fn tanh(x: f32) -> f32 {
    let near_zero =
        x * polynomial(x * x, [62.0 / 2835.0, -17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0]);
    if x.abs() < 0.25 { near_zero } else { 1.0 - 2.0 / (exp(2.0 * x) + 1.0) }
}

/// Formula 7.1.26 of Abramowitz and Stegun, and the Taylor series near zero.
#[inline(always)]
fn erf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.327_591_1 * x.abs());
    let tail =
        polynomial(t, [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6, 0.0]);
    let series = polynomial(x * x, [1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0]);
    let near_zero = x * std::f32::consts::FRAC_2_SQRT_PI * series;
    if x.abs() < 0.3 { near_zero } else { (1.0 - tail * exp(-x * x)).copysign(x) }
}
