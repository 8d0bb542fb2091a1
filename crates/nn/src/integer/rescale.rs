//! How a layer takes its sums onto the grid of its result.

use super::Steps;
use super::fixed::Multiplier;

/// The channels that are rescaled at once.
pub const LANES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    /// By a fixed-point multiplier.
    Fixed,
    /// In double precision, as the dense layer does.
    Real,
}

#[derive(Clone, Copy, Default)]
struct Panel {
    bias: [i64; LANES],
    narrow_bias: [i32; LANES],
    gain: [f64; LANES],
    fraction: [i32; LANES],
    exponent: [i32; LANES],
}

pub struct Rescale {
    /// By group, then by sixteens of channels.
    panels: Vec<Panel>,
    rounding: Rounding,
    /// Whether the sums have 64 bits. Otherwise they wrap around at 32.
    pub(super) is_wide: bool,
    result: Steps,
}

impl Rescale {
    /// Takes the bias and the gain of each channel.
    pub fn new(
        channels: &[(i64, f64)],
        groups: usize,
        rounding: Rounding,
        is_wide: bool,
        result: Steps,
    ) -> Rescale {
        let panel = |channels: &[(i64, f64)]| {
            let mut panel = Panel::default();
            for (lane, &(bias, gain)) in channels.iter().enumerate() {
                let Multiplier { fraction, exponent } = Multiplier::new(gain);
                (panel.bias[lane], panel.narrow_bias[lane]) = (bias, bias as i32);
                (panel.gain[lane], panel.fraction[lane]) = (gain, fraction);
                panel.exponent[lane] = exponent;
            }
            panel
        };
        let groups = channels.chunks((channels.len() / groups).max(1));
        let panels = groups.flat_map(|group| group.chunks(LANES)).map(panel).collect();
        Rescale { panels, rounding, is_wide, result }
    }

    /// Stores as many channels of a panel as `out` has room for.
    #[inline(always)]
    pub(super) fn store<S: Sum>(&self, panel: usize, sums: &[S; LANES], out: &mut [i16]) {
        let (panel, mut steps) = (&self.panels[panel], [0; LANES]);
        if self.rounding == Rounding::Fixed {
            for lane in 0..LANES {
                let (fraction, exponent) = (panel.fraction[lane], panel.exponent[lane]);
                let sum = sums[lane].plus(S::of(panel.narrow_bias[lane], panel.bias[lane]));
                steps[lane] = self.result.clamp(sum.scaled(Multiplier { fraction, exponent }));
            }
        } else {
            let (low, high) = (f64::from(self.result.low), f64::from(self.result.high));
            for lane in 0..LANES {
                let sum = sums[lane].plus(S::of(panel.narrow_bias[lane], panel.bias[lane]));
                let rounded = (sum.real() * panel.gain[lane]).round().max(low).min(high);
                steps[lane] = super::small_integer(rounded as f32);
            }
        }
        match out.first_chunk_mut() {
            Some(whole) => *whole = steps,
            None => out.copy_from_slice(&steps[..out.len()]),
        }
    }
}

/// An accumulator, which wraps around.
pub trait Sum: Copy + Default + From<i32> {
    fn of(narrow: i32, wide: i64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn real(self) -> f64;
    fn scaled(self, by: Multiplier) -> i32;
}

macro_rules! sums {
    ($($ty:ty: $pattern:pat => $own:ident, $apply:ident;)*) => {$(
        impl Sum for $ty {
            #[inline(always)]
            fn of(narrow: i32, wide: i64) -> $ty {
                let $pattern = (narrow, wide);
                $own
            }
            #[inline(always)]
            fn plus(self, other: $ty) -> $ty {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn real(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn scaled(self, by: Multiplier) -> i32 {
                by.$apply(self)
            }
        }
    )*};
}

sums! {
    i32: (narrow, _) => narrow, apply;
    i64: (_, wide) => wide, apply_wide;
}
