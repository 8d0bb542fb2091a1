//! Functions of one element. Each is worked out once for every step that its operand has.

use super::fixed::{Multiplier, halved_in, inverse_root};
use super::{Steps, each};
use crate::Bounds;

#[derive(Clone, Copy)]
pub enum Curve {
    Abs,
    Clamp(Bounds),
    Elu,
    Exp,
    Gelu,
    GeluTanh,
    HardSwish,
    LeakyRelu(f32),
    Log,
    Logistic,
    Requantize,
    Rsqrt,
    Sqrt,
    Tanh,
}

pub struct Table {
    /// By the low bits of the step.
    results: Vec<i16>,
}

impl Table {
    pub fn new(curve: Curve, given: Steps, result: Steps) -> Table {
        let (function, size) =
            (curve.on_steps(given, result), if given.is_wide() { 65536 } else { 512 });
        let mut results = vec![0; size];
        (given.low..=given.high).for_each(|x| results[x as usize % size] = function(x));
        Table { results }
    }

    pub fn apply(&self, input: &[i16]) -> Vec<i16> {
        match (self.results.as_array::<512>(), self.results.as_array::<65536>()) {
            (Some(results), _) => each(input, move |x| results[x as usize % 512]),
            (_, Some(results)) => each(input, move |x| results[x as usize % 65536]),
            _ => Vec::new(),
        }
    }
}

/// Single precision, rounded rightly, and so the same on every platform.
fn single(function: fn(f64) -> f64, x: f32) -> f32 {
    function(x.into()) as f32
}

impl Curve {
    fn on_steps(self, given: Steps, result: Steps) -> Box<dyn Fn(i32) -> i16> {
        let scales = [given.scale, result.scale].map(f64::from);
        let gain = Multiplier::new(scales[0] / scales[1]);
        let sampled = |function: &dyn Fn(f32) -> f32| sampled(function, given, result);
        match self {
            Curve::Abs => Box::new(move |x| result.clamp(gain.apply(x.abs()))),
            Curve::Clamp(bounds) => {
                let result = result.within(bounds);
                Box::new(move |x| result.clamp(gain.apply(x)))
            }
            Curve::LeakyRelu(alpha) => {
                let leak = Multiplier::new(scales[0] * f64::from(alpha) / scales[1]);
                Box::new(move |x| result.clamp(if x < 0 { leak } else { gain }.apply(x)))
            }
            Curve::Requantize => Box::new(move |x| result.clamp(gain.apply(x))),
            Curve::HardSwish => Box::new(hard_swish(given, result)),
            Curve::Logistic if given.is_wide() => Box::new(sigmoid(given.scale, false)),
            Curve::Tanh if given.is_wide() => Box::new(sigmoid(given.scale, true)),
            Curve::Logistic => sampled(&|x| 1.0 / (1.0 + single(libm::exp, -x))),
            Curve::Tanh => sampled(&|x| single(libm::tanh, x)),
            Curve::Exp => sampled(&|x| single(libm::exp, x)),
            Curve::Elu => sampled(&|x| if x < 0.0 { single(libm::expm1, x) } else { x }),
            Curve::Gelu => {
                sampled(&|x| 0.5 * x * single(libm::erfc, -x * std::f32::consts::FRAC_1_SQRT_2))
            }
            Curve::GeluTanh => sampled(&|x| {
                0.5 * x * (1.0 + single(libm::tanh, 0.797_884_6 * (x + 0.044_715 * x * x * x)))
            }),
            Curve::Log => {
                let least = result.low as f32 * result.scale;
                sampled(&|x| if x > 0.0 { single(libm::log, x) } else { least })
            }
            Curve::Sqrt => Box::new(move |x| {
                result.clamp_float(((x as f32 * given.scale).sqrt() / result.scale).trunc())
            }),
            Curve::Rsqrt if given.is_wide() => {
                sampled(&|x| if x > 0.0 { 1.0 / x.sqrt() } else { 32767.0 * result.scale })
            }
            Curve::Rsqrt => {
                let gain = Multiplier::new((scales[0].sqrt() * scales[1]).recip());
                let steps = move |x| gain.shifted(-20).apply(inverse_root(x).shifted(20).apply(1));
                Box::new(move |x| result.clamp(if x > 0 { steps(x) } else { i32::MAX }))
            }
        }
    }
}

/// Bytes have a sample for each step. 16 bits have one for every 128th, and lines between those.
fn sampled(function: &dyn Fn(f32) -> f32, given: Steps, result: Steps) -> Box<dyn Fn(i32) -> i16> {
    if given.is_wide() {
        let ends = |steps: Steps| (steps.scale * -32768.0, steps.scale * 32767.0);
        let ((low, high), (least, most)) = (ends(given), ends(result));
        let (step, gain) = ((high - low) / 512.0, 65536.0 / (most - least));
        let lines = Lines::through(|knot, is_midway| {
            let x = if knot == 512 { high } else { low + knot as f32 * step };
            (function(if is_midway { x + step / 2.0 } else { x }) * gain).into()
        });
        return Box::new(move |x| lines.at(x as i16));
    }
    let sample = |x: i32| (function(given.scale * x as f32) * result.scale.recip()).round();
    let samples: Vec<_> = (given.low..=given.high).map(|x| result.clamp_float(sample(x))).collect();
    Box::new(move |x| samples[(x - given.low) as usize])
}

/// A function on 16 bits, as 512 straight lines.
pub(super) struct Lines([i16; 513]);

impl Lines {
    /// `value` gives the function at a knot, or midway to the next. Each knot gives way by half
    /// of what its line is off there.
    pub fn through(value: impl Fn(usize, bool) -> f64) -> Lines {
        Lines(std::array::from_fn(|knot| {
            let own = value(knot, false).round();
            if knot == 512 {
                return own as i16;
            }
            let line = ((own + value(knot + 1, false)) / 2.0).round();
            (own - ((line - value(knot, true).round()) / 2.0).round()) as i16
        }))
    }

    #[inline(always)]
    pub fn at(&self, x: i16) -> i16 {
        let knot = (256 + (x >> 7)) as usize;
        let slope = self.0[knot + 1].wrapping_sub(self.0[knot]);
        self.0[knot].wrapping_add(((i32::from(slope) * i32::from(x & 127) + 64) >> 7) as i16)
    }
}

/// The logistic function or `tanh` on 16 bits, by lines between the former's values at each 24th.
fn sigmoid(scale: f32, is_tanh: bool) -> impl Fn(i32) -> i16 {
    let logistic = |knot: f64| 65536.0 / (1.0 + libm::exp(-knot / 24.0));
    let knots: [i32; 256] = std::array::from_fn(|knot| {
        // Each is raised by half of what a line sags beside it.
        let [before, own, after] = [-0.5, 0.0, 0.5].map(|side| logistic(knot as f64 + side));
        (own + (own - (before + after) / 2.0) / 2.0).round().min(65535.0) as i32
    });
    // Takes a step to 12288ths, with 15 bits of the factor, or exactly where it is nearly 3 or 6.
    let exponent = scale.log2();
    let is_whole = (exponent - exponent.round()).abs() < 1e-3
        && (exponent.round() == -12.0 || is_tanh && exponent.round() == -11.0);
    let factor = f64::from(if is_whole { exponent.round().exp2() } else { scale }) * 12288.0;
    let shift = (0..31).find(|&shift| libm::ldexp(factor, shift) > 16383.5).unwrap_or(31);
    let (factor, bits) = (libm::ldexp(factor, shift) as i32, if is_tanh { 8 } else { 9 });
    move |x| {
        let x = x.wrapping_mul(factor).wrapping_add((1u32 << shift >> 1) as i32) >> shift;
        let (knot, past) =
            ((x.unsigned_abs() >> bits) as usize, x.wrapping_abs() & ((1 << bits) - 1));
        let value = match knots.get(knot..knot + 2) {
            Some(ends) => (ends[0] << bits) + past * (ends[1] - ends[0]),
            None => {
                if is_tanh {
                    0xffff << 8
                } else {
                    0x7fff << 10
                }
            }
        };
        // Below zero the function is mirrored, and so is the rounding.
        let value = if x < 0 { (1 << (16 + bits)) - value - 1 } else { value };
        (if is_tanh { (value - (1 << 23) + 128) >> 8 } else { (value + 512) >> 10 }) as i16
    }
}

/// The input times a gate from 0 to 1, all in 16 bits.
fn hard_swish(given: Steps, result: Steps) -> impl Fn(i32) -> i16 {
    let short = |gain: f32| {
        let Multiplier { fraction, exponent } = Multiplier::new(gain.into());
        ((fraction.saturating_add(1 << 15)) >> 16, exponent)
    };
    let fine = given.scale / 128.0;
    let ((gain, exponent), (slope, steepness)) =
        (short(fine / result.scale), short(fine / (3.0 / 32768.0)));
    let times = |a: i32, b: i32| (a * b + (1 << 14)) >> 15;
    let doubled = |x: i32, count: i32| (i64::from(x) << count.min(32)).clamp(-32768, 32767) as i32;
    move |x| {
        let ramp = match steepness {
            1.. => doubled(times(doubled(x << 7, steepness - 1), slope), 1),
            _ => halved_in(16, times(x << 7, slope), -steepness),
        };
        let gated = ((ramp + 32768) >> 1) * times(x << 7, gain) / 32768;
        result.clamp(halved_in(16, gated, (-exponent).max(0)))
    }
}
