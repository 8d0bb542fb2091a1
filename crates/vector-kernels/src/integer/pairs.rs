//! Functions of two elements, whose operands broadcast.

use std::cmp::Ordering;

use super::Steps;
use super::fixed::{Multiplier, halved_in, reciprocal, times};
use crate::Arithmetic;
use crate::elementwise::by_runs;

/// Two tensors of steps, each with its shape and its grid, and the shape that they broadcast to.
pub struct Pairwise<'a> {
    pub operands: [(&'a [i16], &'a [usize]); 2],
    pub steps: [Steps; 2],
    pub shape: &'a [usize],
}

impl Pairwise<'_> {
    #[inline(always)]
    fn each<U: Copy + Default + Send>(
        &self,
        function: impl Fn(i32, i32) -> U + Copy + Sync,
    ) -> Vec<U> {
        by_runs(
            self.operands,
            self.shape,
            #[inline(always)]
            |operands, strides, out| fill(function, operands, strides, out),
        )
    }

    /// Takes both operands onto one grid with `bits` more bits, and gives its scale.
    fn on_common_grid(&self, bits: i32) -> ([Multiplier; 2], f64) {
        let twice = 2.0 * f64::from(self.steps[0].scale.max(self.steps[1].scale));
        (
            self.steps.map(|it| Multiplier::new(f64::from(it.scale) / twice)),
            libm::ldexp(twice, -bits),
        )
    }
}

/// The loops only vectorize if `function` owns what it captures: a store might change the rest.
#[inline(always)]
fn fill<U>(
    function: impl Fn(i32, i32) -> U,
    [lhs, rhs]: [&[i16]; 2],
    strides: [usize; 2],
    out: &mut [U],
) {
    match (strides, lhs[0].into(), rhs[0].into()) {
        ([0, _], a, _) => {
            for (out, &b) in out.iter_mut().zip(rhs) {
                *out = function(a, b.into());
            }
        }
        ([_, 0], _, b) => {
            for (out, &a) in out.iter_mut().zip(lhs) {
                *out = function(a.into(), b);
            }
        }
        _ => {
            for (out, (&a, &b)) in out.iter_mut().zip(lhs.iter().zip(rhs)) {
                *out = function(a.into(), b.into());
            }
        }
    }
}

/// With `only_shifts`, sums take the path for scales that are powers of two. A divisor is not 0.
pub fn combine(how: Arithmetic, pair: &Pairwise, result: Steps, only_shifts: bool) -> Vec<i16> {
    let ([x, y], scale) = (pair.steps.map(|steps| f64::from(steps.scale)), f64::from(result.scale));
    let sign = if let Arithmetic::Sub = how { -1 } else { 1 };
    macro_rules! each {
        ($a:ident, $b:ident => $steps:expr) => {
            pair.each(
                #[inline(always)]
                move |$a, $b| result.clamp($steps),
            )
        };
    }
    match how {
        Arithmetic::Add | Arithmetic::Sub if only_shifts => {
            let [left, right] = [x, y].map(|own| (scale / own).log2().round() as i32);
            each!(a, b => halved_in(16, a, left) + sign * halved_in(16, b, right))
        }
        Arithmetic::Add | Arithmetic::Sub => {
            let bits = if pair.steps[0].is_wide() { 15 } else { 20 };
            let ([left, right], unit) = pair.on_common_grid(bits);
            let gain = Multiplier::new(unit / scale);
            each!(a, b => gain.apply(left.apply(a << bits) + sign * right.apply(b << bits)))
        }
        Arithmetic::SquaredDifference => {
            let ([left, right], unit) = pair.on_common_grid(7);
            let gain = Multiplier::new(unit * unit / scale);
            each!(a, b => gain.apply((left.apply(a << 7) - right.apply(b << 7)).wrapping_pow(2)))
        }
        Arithmetic::Mul => {
            let gain = Multiplier::new(x * y / scale);
            each!(a, b => gain.apply(a * b))
        }
        Arithmetic::Prelu => {
            let (above, below) = (Multiplier::new(x / scale), Multiplier::new(x * y / scale));
            each!(a, b => if a < 0 { below.apply(a * b) } else { above.apply(a) })
        }
        Arithmetic::Div => {
            let gain = Multiplier::new(x / (y * scale));
            each!(a, b => quotient(a * b.signum(), b.abs(), gain))
        }
        Arithmetic::Max => each!(a, b => a.max(b)),
        Arithmetic::Min => each!(a, b => a.min(b)),
    }
}

/// Multiplies the dividend, shifted as far left as it goes, by the reciprocal of the divisor.
fn quotient(dividend: i32, divisor: i32, gain: Multiplier) -> i32 {
    let (inverse, halvings) = reciprocal(divisor, 31);
    let room = (dividend ^ (dividend >> 31)).leading_zeros() as i32 - 1;
    let scaled = times(times(dividend << room, inverse), gain.fraction);
    halved_in(32, scaled, halvings + room - gain.exponent)
}

/// Whether the operands, as multiples of 1/256, stand in one of these orders.
pub fn compare(pair: &Pairwise, orders: &[Ordering]) -> Vec<bool> {
    let [left, right] = pair.steps.map(|steps| Multiplier::new(steps.scale.into()));
    let [less, equal, greater] =
        [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|it| orders.contains(&it));
    pair.each(
        #[inline(always)]
        move |a, b| {
            let (a, b) = (left.apply(a << 8), right.apply(b << 8));
            (a < b) & less | (a == b) & equal | (a > b) & greater
        },
    )
}
