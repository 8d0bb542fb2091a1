//! What some samples show of each channel of the values that could be equalized.

use super::spans::{self, Span};
use crate::plan::Scheme;
use rustc_hash::FxHashMap;
use tfmill_interp::Floats;
use tfmill_ir::{Ir, Tensor, Value};

#[derive(Clone, Default)]
pub struct Survey {
    pub(super) spans: Vec<Span>,
    channels: FxHashMap<Value, Channels>,
}

/// Each list has an entry for each channel.
#[derive(Clone)]
pub(super) struct Channels {
    pub lows: Vec<f32>,
    pub highs: Vec<f32>,
    /// How many elements each has had.
    pub count: usize,
}

impl Survey {
    /// `None` if the module has nothing to equalize.
    pub fn new(ir: &Ir, scheme: &Scheme) -> Option<Survey> {
        // A further op pays only where it can have more bits than the layers around it.
        let has_wider_ops = scheme.ladder.last().and_then(|top| top.bits()) != Some(8);
        let spans = spans::all(ir, scheme.has_integer_activations && has_wider_ops);
        let blank = |width: usize| Channels {
            lows: vec![f32::INFINITY; width],
            highs: vec![f32::NEG_INFINITY; width],
            count: 0,
        };
        let of_span = |span: &Span| {
            span.values.iter().map(|&it| (it, blank(span.channels))).collect::<Vec<_>>()
        };
        let channels = spans.iter().flat_map(of_span).collect();
        (!spans.is_empty()).then_some(Survey { spans, channels })
    }

    pub fn observe(&mut self, value: Value, tensor: &Tensor) -> Option<()> {
        let Channels { lows, highs, count } = self.channels.get_mut(&value)?;
        let elements = Floats::of(tensor).filter(|elements| !elements.is_empty())?;
        tfmill_ir::require!(tensor.shape().last() == Some(&lows.len()));
        let (lows, highs) = (&mut lows[..], &mut highs[..]);
        tfmill_tensor::vectorized(
            #[inline(always)]
            |_| {
                for row in elements.chunks(lows.len()) {
                    for ((low, high), &x) in lows.iter_mut().zip(highs.iter_mut()).zip(row) {
                        *low = if x < *low { x } else { *low };
                        *high = if x > *high { x } else { *high };
                    }
                }
            },
        );
        *count += elements.len() / lows.len();
        Some(())
    }

    /// `None` unless the samples have given it finite numbers.
    pub(super) fn of(&self, value: Value) -> Option<&Channels> {
        let is_finite = |it: &&Channels| it.lows.iter().chain(&it.highs).all(|end| end.is_finite());
        self.channels.get(&value).filter(is_finite)
    }

    /// Notes that these offsets have been taken from a value.
    pub(super) fn subtract(&mut self, value: Value, offsets: &[f32]) {
        if let Some(Channels { lows, highs, .. }) = self.channels.get_mut(&value) {
            for ends in [lows, highs] {
                ends.iter_mut().zip(offsets).for_each(|(end, offset)| *end -= offset);
            }
        }
    }
}

impl Channels {
    /// The largest magnitude of each.
    pub fn reaches(&self) -> impl Iterator<Item = f64> {
        self.lows.iter().zip(&self.highs).map(|(low, high)| f64::from(high.max(-low)))
    }

    /// The width of a grid for all of them, once each is divided by its factor.
    pub fn range(&self, factors: &[f64]) -> f64 {
        let end = |ends: &[f32], sign: f64| {
            ends.iter()
                .zip(factors)
                .map(|(&end, factor)| sign * f64::from(end) / factor)
                .fold(0.0, f64::max)
        };
        end(&self.lows, -1.0) + end(&self.highs, 1.0)
    }
}
