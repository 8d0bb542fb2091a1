//! Softmax and its kin, along rows.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Steps;
use super::fixed::{Multiplier, exp, halved, inverse_root, reciprocal, times};
use super::table::Lines;
use crate::simd::{TASK, by_rows, vectorized};

#[inline(always)]
fn each_row(input: &[i16], width: usize, fill: impl Fn(&[i16], &mut [i16]) + Sync) -> Vec<i16> {
    let width = width.max(1);
    by_rows((input.len() / width, width), TASK / width, &|first, out| {
        vectorized(
            #[inline(always)]
            |_| {
                for (row, out) in input[first * width..].chunks(width).zip(out.chunks_mut(width)) {
                    fill(row, out);
                }
            },
        );
    })
}

/// For 16 bits: the exponential from -10 to 0, and one over the numbers from 1 to 2.
static WIDE: LazyLock<[Lines; 2]> = LazyLock::new(|| {
    let part = |knot: usize, is_midway: bool| (knot as f64 + f64::from(is_midway) / 2.0) / 512.0;
    [
        Lines::through(|knot, is_midway| 32768.0 * libm::exp(10.0 * part(knot, is_midway) - 10.0)),
        Lines::through(|knot, is_midway| 32768.0 / (1.0 + part(knot, is_midway))),
    ]
});

pub struct Softmax {
    /// By the steps below a row's largest. For bytes, each is a `Q5` and its exponential, a `Q0`.
    logits: Vec<i32>,
    powers: Vec<i32>,
    result: Steps,
}

impl Softmax {
    pub fn new(given: Steps, beta: f32, result: Steps) -> Softmax {
        if given.is_wide() {
            let gain = Multiplier::new(f64::from(given.scale * beta) / (10.0 / 65535.0));
            let place = |below: i32| gain.apply(-below).saturating_add(32767).clamp(-32768, 32767);
            let powers = (0..65536).map(|below| WIDE[0].at(place(below) as i16).into()).collect();
            return Softmax { logits: Vec::new(), powers, result };
        }
        let gain = f64::from(beta) * f64::from(given.scale) * f64::from(1 << 26);
        let gain = Multiplier::new(gain.min(i32::MAX.into()));
        // What lies further down would not fit in the shift, and counts for nothing.
        let reach = (31 << 26) >> gain.exponent.clamp(0, 31);
        let logit = |below: i32| if below <= reach { gain.apply(-below).min(0) } else { i32::MIN };
        let logits: Vec<_> = (0..256).map(logit).collect();
        let powers = logits.iter().map(|&it| if it == i32::MIN { 0 } else { exp(it) }).collect();
        Softmax { logits, powers, result }
    }

    /// Looks each element up by its steps below the row's largest.
    #[inline(always)]
    fn look_up<'a>(table: &'a [i32], row: &'a [i16]) -> impl Iterator<Item = i32> + Clone + 'a {
        let top = i32::from(row.iter().fold(i16::MIN, |top, &x| top.max(x)));
        row.iter().map(move |&x| table[(top - i32::from(x)) as usize & (table.len() - 1)])
    }

    /// As a `Q12`.
    #[inline(always)]
    fn total(powers: impl Iterator<Item = i32>) -> i32 {
        powers.fold(0, |sum, power| sum.wrapping_add(halved(power, 12)))
    }

    /// `None` where the reference kernel aborts: for bytes, if a row's largest share is 1/512 or less.
    pub fn shares(&self, input: &[i16], width: usize) -> Option<Vec<i16>> {
        if self.logits.is_empty() {
            return Some(self.wide_shares(input, width));
        }
        let (aborts, bits) = (AtomicBool::new(false), if self.result.is_wide() { 16 } else { 8 });
        let shares = each_row(
            input,
            width,
            #[inline(always)]
            |row, out| {
                let powers = Self::look_up(&self.powers, row);
                let (inverse, halvings) = reciprocal(Self::total(powers.clone()), 12);
                let shift = halvings + 31 - bits;
                if shift > 31 {
                    aborts.store(true, Ordering::Relaxed);
                }
                for (out, power) in out.iter_mut().zip(powers) {
                    let share = halved(times(inverse, power), shift as u32);
                    *out = self.result.clamp(share.wrapping_add(self.result.low));
                }
            },
        );
        (!aborts.into_inner()).then_some(shares)
    }

    fn wide_shares(&self, input: &[i16], width: usize) -> Vec<i16> {
        each_row(
            input,
            width,
            #[inline(always)]
            |row, out| {
                let powers = Self::look_up(&self.powers, row);
                let total = powers.clone().fold(0, i32::wrapping_add).max(2);
                // As a number from 1 to 2, with 16 bits after the point, and a power of two.
                let shift = total.ilog2();
                let fraction = ((i64::from(total) << (30 - shift)) + (1 << 13)) >> 14;
                let inverse = i64::from(WIDE[1].at((fraction - (3 << 15)).min(32767) as i16));
                for (out, power) in out.iter_mut().zip(powers) {
                    let share = (i64::from(power) * inverse + (1 << (shift - 1))) >> shift;
                    *out = share.clamp(0, 32767) as i16;
                }
            },
        )
    }

    /// There is no kernel for 16 bits.
    pub fn logarithms(&self, input: &[i16], width: usize) -> Option<Vec<i16>> {
        (!self.logits.is_empty()).then(|| {
            each_row(input, width, |row, out| {
                let total = Self::total(Self::look_up(&self.powers, row));
                let logarithm = libm::ldexp(libm::log(libm::ldexp(total.into(), -19)), 26) as i32;
                for (out, logit) in out.iter_mut().zip(Self::look_up(&self.logits, row)) {
                    *out = self.result.clamp(halved(logit.saturating_sub(logarithm), 22));
                }
            })
        })
    }
}

/// The result has the scale 1/128.
pub fn l2_normalize(input: &[i16], width: usize, result: Steps) -> Vec<i16> {
    // The kernel for unsigned bytes multiplies by 128 first, and the other one last.
    let first = if result.is_unsigned() { 7 } else { 0 };
    each_row(
        input,
        width,
        #[inline(always)]
        |row, out| {
            let squares = row.iter().fold(0i32, |sum, &x| sum.wrapping_add(i32::from(x).pow(2)));
            let gain = inverse_root(squares).shifted(7 - first);
            for (out, &x) in out.iter_mut().zip(row) {
                *out = result.clamp(gain.apply(i32::from(x) << first));
            }
        },
    )
}
