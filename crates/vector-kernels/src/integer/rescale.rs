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
pub struct Panel {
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
        if let Some(whole) = out.first_chunk_mut() {
            return self.store_all(&self.panels[panel], sums, whole);
        }
        let mut steps = [0; LANES];
        self.store_all(&self.panels[panel], sums, &mut steps);
        match out.as_mut_array::<{ LANES / 2 }>() {
            Some(half) => half.copy_from_slice(&steps[..LANES / 2]),
            None => out.iter_mut().zip(steps).for_each(|(out, step)| *out = step),
        }
    }

    #[inline(always)]
    fn store_all<S: Sum>(&self, panel: &Panel, sums: &[S; LANES], steps: &mut [i16; LANES]) {
        let (result, mut all) = (self.result, [0; LANES]);
        if self.rounding == Rounding::Fixed {
            for lane in 0..LANES {
                let (fraction, exponent) = (panel.fraction[lane], panel.exponent[lane]);
                let sum = sums[lane].plus(S::bias(panel, lane));
                all[lane] =
                    sum.scaled(Multiplier { fraction, exponent }).max(result.low).min(result.high);
            }
        } else {
            let (low, high) = (f64::from(result.low), f64::from(result.high));
            for lane in 0..LANES {
                let sum = sums[lane].plus(S::bias(panel, lane));
                let rounded = (sum.real() * panel.gain[lane]).round().max(low).min(high);
                all[lane] = super::small_integer(rounded as f32).into();
            }
        }
        for lane in 0..LANES {
            steps[lane] = all[lane] as i16;
        }
    }
}

/// An accumulator, which wraps around.
pub trait Sum: Copy + Default + From<i32> {
    fn bias(panel: &Panel, lane: usize) -> Self;
    fn plus(self, other: Self) -> Self;
    fn real(self) -> f64;
    fn scaled(self, by: Multiplier) -> i32;
}

impl Sum for i32 {
    #[inline(always)]
    fn bias(panel: &Panel, lane: usize) -> i32 {
        panel.narrow_bias[lane]
    }

    #[inline(always)]
    fn plus(self, other: i32) -> i32 {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn real(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn scaled(self, by: Multiplier) -> i32 {
        by.apply(self)
    }
}

impl Sum for i64 {
    #[inline(always)]
    fn bias(panel: &Panel, lane: usize) -> i64 {
        panel.bias[lane]
    }

    #[inline(always)]
    fn plus(self, other: i64) -> i64 {
        self.wrapping_add(other)
    }

    /// By halves, for which there are vector instructions.
    #[inline(always)]
    fn real(self) -> f64 {
        f64::from((self >> 32) as i32) * 4_294_967_296.0 + f64::from(self as u32)
    }

    #[inline(always)]
    fn scaled(self, by: Multiplier) -> i32 {
        by.apply_wide(self)
    }
}
