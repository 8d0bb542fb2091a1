//! Floats as MLIR prints them.

use crate::FloatKind;
use std::fmt::{Display, Formatter, Result};

/// Six digits if they identify the value, else all that the type can need, else the bit pattern.
pub struct Float(pub f64, pub FloatKind);

/// The leading `count` decimal digits of a positive number, and the exponent of the first.
///
/// LLVM cuts off as many digits as it estimates to be spare, and rounds only if some are left.
fn digits(value: f64, count: usize) -> (String, i32) {
    let text = format!("{value:.40e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (exact, exponent) = (mantissa.replace('.', ""), exponent.parse().unwrap_or(0));
    if exact.as_bytes()[count] < b'5' || digits_kept(value, exponent, count) <= count as i32 {
        return (exact[..count].into(), exponent);
    }
    let raised = (exact[..count].parse().unwrap_or(0u64) + 1).to_string();
    (raised[..count].into(), exponent + (raised.len() - count) as i32)
}

/// LLVM scales the number by a power of ten to make it whole, and estimates its digits from its bits.
fn digits_kept(value: f64, exponent: i32, count: usize) -> i32 {
    let (biased, fraction) = ((value.to_bits() >> 52) as i32, value.to_bits() & ((1 << 52) - 1));
    let significand = fraction | u64::from(biased > 0) << 52;
    let lowest_bit = biased.max(1) - 1075 + significand.trailing_zeros() as i32;
    let places = (-lowest_bit).max(0);
    let bits = (value.log2() + f64::from(places) * std::f64::consts::LOG2_10) as i32 + 1;
    let spare_bits = (bits - (count as i32 * 196 + 58) / 59).max(0);
    exponent + 1 + places - spare_bits * 59 / 196
}

impl Float {
    fn short(&self) -> Option<String> {
        let (digits, exponent) = digits(self.0.abs(), 6);
        let text = format!("{}.{}0e{exponent:+03}", &digits[..1], &digits[1..]);
        (self.1.round(text.parse().ok()?) == self.0.abs()).then_some(text)
    }

    /// `None` for a whole number that would lack a decimal point.
    fn long(&self) -> Option<String> {
        const MOST_PADDING: i32 = 3;
        let precision = match self.1 {
            FloatKind::BF16 => 4,
            FloatKind::F16 => 5,
            FloatKind::F32 => 9,
            FloatKind::F64 => 17,
        };
        let (digits, exponent) = digits(self.0.abs(), precision);
        let digits = digits.trim_end_matches('0');
        let trailing_zeros = exponent + 1 - digits.len() as i32;
        if trailing_zeros > MOST_PADDING || exponent >= precision as i32 || exponent < -MOST_PADDING
        {
            let (first, rest) = digits.split_at_checked(1)?;
            Some(format!("{first}.{}E{exponent:+}", if rest.is_empty() { "0" } else { rest }))
        } else if exponent < 0 {
            Some(format!("0.{}{digits}", "0".repeat((-exponent - 1) as usize)))
        } else {
            let (whole, fraction) = digits.split_at_checked(exponent as usize + 1)?;
            (!fraction.is_empty()).then(|| format!("{whole}.{fraction}"))
        }
    }

    /// The decimal spelling, if there is one.
    pub(super) fn decimal(&self) -> Option<String> {
        crate::require!(self.0.is_finite());
        let text = self.short().or_else(|| self.long())?;
        Some(if self.0.is_sign_negative() { format!("-{text}") } else { text })
    }
}

impl Display for Float {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.decimal() {
            Some(text) => f.write_str(&text),
            None => write!(f, "0x{:X}", self.1.to_bits(self.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_in_mlir() {
        for (value, text) in [
            (0.0f32, "0.000000e+00"),
            (-0.0, "-0.000000e+00"),
            (0.001, "1.000000e-03"),
            (1.0 / 3.0, "0.333333343"),
            (2.0 / 3.0, "0.666666686"),
            (-8.9, "-8.89999961"),
            (1.0 / 255.0, "0.00392156886"),
            (1e-4 / 3.0, "3.33333337E-5"),
            (f32::MAX, "3.40282347E+38"),
            (16777215.0, "0x4B7FFFFF"),
            (f32::NEG_INFINITY, "0xFF800000"),
        ] {
            assert_eq!(Float(value.into(), FloatKind::F32).to_string(), text);
        }
    }
}
