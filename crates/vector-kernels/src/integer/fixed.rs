//! Fixed-point arithmetic. `Qn` is a 32-bit number with `n` bits before the point and a sign.

/// The product of two `Q0`, of which halves go up. The integer bits of other formats add up.
#[inline(always)]
pub fn times(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32
}

/// Divides by a power of two. Halves go away from zero.
#[inline(always)]
pub fn halved(x: i32, count: u32) -> i32 {
    let mask = (1i32.wrapping_shl(count)).wrapping_sub(1);
    x.wrapping_shr(count) + i32::from(x & mask > (mask >> 1) + i32::from(x < 0))
}

/// As [`halved`] in a register of `bits` bits. Past those, the kernels' test for rounding up holds
/// for all that is not negative, and their shift takes only five bits of its count.
pub fn halved_in(bits: i32, x: i32, count: i32) -> i32 {
    if count < bits {
        halved(x, count as u32)
    } else {
        x.wrapping_shr(count as u32).wrapping_add(i32::from(x >= 0))
    }
}

/// Multiplies by a power of two, and saturates.
fn doubled(x: i32, count: u32) -> i32 {
    (i64::from(x) << count).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

fn constant(real: f64, integer_bits: i32) -> i32 {
    libm::ldexp(real, 31 - integer_bits).round() as i32
}

/// A `Q0` of a half or more, times a power of two.
#[derive(Clone, Copy, Default)]
pub struct Multiplier {
    pub fraction: i32,
    pub exponent: i32,
}

impl Multiplier {
    /// What is less than 2^-32 becomes 0.
    pub fn new(real: f64) -> Multiplier {
        let (fraction, exponent) = libm::frexp(real);
        let rounded = libm::ldexp(fraction, 31).round() as i64;
        let carry = i32::from(rounded == 1 << 31);
        match exponent + carry {
            ..-31 => Multiplier::default(),
            exponent => Multiplier { fraction: (rounded >> carry) as i32, exponent },
        }
    }

    #[must_use]
    pub fn shifted(self, by: i32) -> Multiplier {
        Multiplier { exponent: self.exponent + by, ..self }
    }

    /// Rounds twice: after the fraction, and after the shift. A shift to the left wraps around.
    #[inline(always)]
    pub fn apply(self, x: i32) -> i32 {
        let (left, right) = (self.exponent.max(0) as u32, (-self.exponent).max(0) as u32);
        halved(times(x.wrapping_shl(left), self.fraction), right)
    }

    /// For sums of 48 bits, which leave room for only the first 15 bits of the fraction.
    #[inline(always)]
    pub fn apply_wide(self, x: i64) -> i32 {
        let fraction = ((i64::from(self.fraction) + (1 << 15)) >> 16).min(0x7fff);
        let shift = (15 - self.exponent) as u32;
        let half = 1i64.wrapping_shl(shift.wrapping_sub(1));
        x.wrapping_mul(fraction).wrapping_add(half).wrapping_shr(shift) as i32
    }
}

/// The exponential of a `Q5` that is not positive, as a `Q0`. A Taylor series around -1/8 covers
/// the last quarter below zero, and each higher bit multiplies that by a constant.
pub fn exp(x: i32) -> i32 {
    const QUARTER: i32 = 1 << 24;
    if x == 0 {
        return i32::MAX;
    }
    let last = (x & (QUARTER - 1)) - QUARTER;
    let d = doubled(last, 5) + (1 << 28);
    let square = times(d, d);
    let higher = halved(times(square, square), 2) + times(square, d);
    let series = d + halved(times(higher, constant(1.0 / 3.0, 0)) + square, 1);
    let (centre, rest) = (constant(libm::exp(-0.125), 0), last.wrapping_sub(x));
    let factor = |bit: i32| constant(libm::exp(-libm::ldexp(0.25, bit)), 0);
    let factors = (0..7).filter(|bit| rest & (QUARTER << bit) != 0).map(factor);
    factors.fold(centre + times(centre, series), times)
}

/// One over a positive number with so many integer bits: a `Q0`, and how often to halve that.
/// Three steps of Newton's method, from the best straight line.
pub fn reciprocal(x: i32, integer_bits: i32) -> (i32, i32) {
    let zeros = x.leading_zeros();
    let half = ((x as u32).wrapping_shl(zeros) >> 1) as i32;
    let mut inverse = constant(48.0 / 17.0, 2) + times(half, constant(-32.0 / 17.0, 2));
    for _ in 0..3 {
        let error = (1i32 << 29).wrapping_sub(times(half, inverse));
        inverse = inverse.wrapping_add(doubled(times(inverse, error), 2));
    }
    (doubled(inverse, 1), integer_bits - zeros as i32)
}

/// One over the root of an integer. Five steps of Newton's method in `Q3`, from 1.
pub fn inverse_root(x: i32) -> Multiplier {
    if x <= 1 {
        return Multiplier { fraction: i32::MAX, exponent: 0 };
    }
    // Scaled by a power of four, it has 28 or 29 bits.
    let fours = (x.leading_zeros() as i32 - 1) / 2 - 1;
    let scaled = if fours < 0 { x >> (-2 * fours) } else { x << (2 * fours) };
    let (half, mut root) = (halved(scaled >> 1, 1), 1 << 28);
    for _ in 0..5 {
        let cube = doubled(times(times(root, root), root), 6);
        root = doubled(times(3 << 27, root) - times(half, cube), 3);
    }
    let (fraction, exponent) = (times(root, constant(0.5f64.sqrt(), 0)), fours - 11);
    Multiplier { fraction: fraction << exponent.max(0), exponent: exponent.min(0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplier_rounds_twice() {
        let quarter = Multiplier::new(0.25);
        // 5/4 is 3/2 after the fraction, and 2 after the shift.
        assert_eq!([5, 6, -5, -6].map(|x| quarter.apply(x)), [2, 2, -1, -2]);
        assert_eq!([5, 6, -5, -6].map(|x| quarter.apply_wide(x)), [1, 2, -1, -1]);
        assert_eq!(Multiplier::new(2e-10).apply_wide(1 << 46), 0);
        assert_eq!(Multiplier::new(4.0).apply(1 << 29), 0);
    }

    #[test]
    fn functions_are_near_their_real_values() {
        let real = |fraction: i32, exponent: i32| libm::ldexp(fraction.into(), exponent - 31);
        for x in (0..31).flat_map(|bits| [1 << bits, (1 << bits) / 3 * 4 + 1]) {
            assert!((real(exp(-x), 0) - libm::exp(-real(x, 5))).abs() < 1e-6, "{x}");
            let (fraction, halvings) = reciprocal(x, 31);
            assert!((real(fraction, -halvings) * f64::from(x) - 1.0).abs() < 1e-6, "{x}");
            let Multiplier { fraction, exponent } = inverse_root(x);
            assert!((real(fraction, exponent) * f64::from(x).sqrt() - 1.0).abs() < 1e-4, "{x}");
        }
    }
}
