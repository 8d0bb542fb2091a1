//! Choosing a span's factors by the noise that rounding would add to the layers at its sinks.
//!
//! Rounding to steps of `d` adds noise whose square is proportional to `d²`. For an input, that is
//! multiplied by the weights, and for the weights by the input. Factors that follow the channels'
//! sizes in full leave the least of the first kind, and factors of 1 often the least of the second.
//! So some powers of the sizes are tried, from 0 to 1.

use super::spans::{Constant, Span};
use super::survey::{Channels, Survey};
use crate::per_tensor::is_per_tensor;
use crate::plan::{Precision, Scheme};
use crate::weights::is_large;
use tfmill_interp::Floats;
use tfmill_ir::{Ir, Tensor, View, require};
use tfmill_tfl::{LayerKind, Mul};

const POWERS: [f64; 4] = [0.25, 0.5, 0.75, 1.0];
/// The most of the squared noise that may be left for the factors to be worth it: where they cost
/// nothing, where they cost an op, and where that op gains only if the plan widens it.
const LEFT_IF_FREE: f64 = 0.85;
const LEFT_WITH_EXITS: f64 = 0.4;
const LEFT_WITHOUT_SOURCE: f64 = 0.15;
/// A span with no layer at its end pays only if the plan widens the product at its exit. It does for
/// outliers that are so many times larger than seven channels in eight.
const OUTLIER: f64 = 12.0;
/// A channel that the samples show quiet may be loud for other inputs. So each counts as larger by a
/// share of what its source would suggest: by this one, and by more if there were few elements.
const RESERVE: f64 = 1.0 / 32.0;
const RESERVE_OF_ONE_ELEMENT: f64 = 8.0;
/// Keeps the constants of dead channels within range.
const LEAST_FACTOR: f64 = 1e-4;
/// The rows of a sink's weights that are looked at, and the input channels of a source's.
const ROWS: usize = 32;
const COLUMNS: usize = 32;
/// The largest of a channel's values is about so many standard deviations from its smallest.
const SPREAD: f64 = 6.0;

/// What to divide each channel by, unless the span is best left alone.
pub fn best_factors(ir: &Ir, span: &Span, survey: &Survey, scheme: &Scheme) -> Option<Vec<f32>> {
    let sizes = sizes(ir, span, survey)?;
    let is_free = span.exits.is_empty() && !span.sources.is_empty();
    let factors = |power: f64| {
        let factors = sizes.iter().map(|size| size.powf(power)).collect();
        if is_free { factors } else { exact_in_bytes(factors, span.sources.is_empty()) }
    };
    let sinks = span.sinks.iter().filter(|sink| sink.layer(ir).is_some());
    let sinks =
        sinks.map(|sink| Sink::new(ir, sink, survey, scheme)).collect::<Option<Vec<_>>>()?;
    let best = if sinks.is_empty() {
        let mut sorted = sizes.clone();
        sorted.sort_by(f64::total_cmp);
        require!(
            span.sources[0].layer(ir).is_some()
                && sorted[sorted.len() * 7 / 8] <= 1.0 / OUTLIER + RESERVE
        );
        factors(1.0)
    } else {
        let before: Vec<_> = sinks.iter().map(|it| it.noise(&vec![1.0; span.channels])).collect();
        let left = |factors: &[f64]| {
            let shares =
                sinks.iter().zip(&before).map(|(sink, before)| sink.noise(factors) / before);
            shares.sum::<f64>() / sinks.len() as f64
        };
        let tried = POWERS.map(factors).into_iter().map(|factors| (left(&factors), factors));
        let (left, best) = tried.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let costly = if span.sources.is_empty() { LEFT_WITHOUT_SOURCE } else { LEFT_WITH_EXITS };
        require!(left <= if is_free { LEFT_IF_FREE } else { costly });
        best
    };
    Some(best.into_iter().map(|factor| factor as f32).collect())
}

/// For each channel, the largest share of a value's range that it takes, with its reserve.
fn sizes(ir: &Ir, span: &Span, survey: &Survey) -> Option<Vec<f64>> {
    let seen = span.values.iter().map(|&value| survey.of(value)).collect::<Option<Vec<_>>>()?;
    let mut sizes = vec![0.0; span.channels];
    seen.iter().for_each(|seen| cover(&mut sizes, seen.reaches().collect(), 1.0));
    let count = seen.iter().map(|seen| seen.count).max()?;
    let reserve = (RESERVE + RESERVE_OF_ONE_ELEMENT / count as f64).min(1.0);
    let mut reserves = vec![if span.sources.is_empty() { reserve } else { 0.0 }; span.channels];
    for source in &span.sources {
        let (mut numbers, is_layer) = (source.numbers(ir)?, source.layer(ir).is_some());
        let has_one_scale = is_layer && is_per_tensor(ir, source.op);
        let last = numbers.rank() - 1;
        if source.axis != last && !has_one_scale {
            let some = tfmill_tensor::Span::new(0, COLUMNS.min(numbers.shape()[last]));
            numbers = numbers.slice_axis(last, some).ok()?;
        }
        let ends = numbers.extremes(Some(source.axis)).ok()?;
        let reaches: Vec<_> = ends.into_iter().map(|(min, max)| f64::from(max.max(-min))).collect();
        // The factors must leave room in a float.
        require!(reaches.iter().all(|&reach| reach < f64::from(f32::MAX) * LEAST_FACTOR));
        // Weights with one scale must not outgrow it.
        if has_one_scale {
            cover(&mut sizes, reaches.clone(), 1.0);
        }
        if is_layer || ir.is(source.op, Mul::NAME) {
            cover(&mut reserves, reaches, reserve);
        }
    }
    let size = |(size, reserve): (f64, f64)| (size + reserve).clamp(LEAST_FACTOR, 1.0);
    Some(sizes.into_iter().zip(reserves).map(size).collect())
}

/// Raises `shares` to the `reaches`, of which the largest counts as `most`.
fn cover(shares: &mut [f64], reaches: Vec<f64>, most: f64) {
    let largest = reaches.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    shares.iter_mut().zip(reaches).for_each(|(share, it)| *share = share.max(most * it / largest));
}

/// Factors that a product on bytes holds exactly, or whose inverses it does.
fn exact_in_bytes(factors: Vec<f64>, are_inverted: bool) -> Vec<f64> {
    let flip = |factor: f64| if are_inverted { factor.recip() } else { factor };
    let step = factors.iter().map(|&it| flip(it)).fold(0.0, f64::max) / f64::from(i8::MAX);
    factors.into_iter().map(|it| flip((flip(it) / step).round().max(1.0) * step)).collect()
}

/// A layer that takes one of the span's values.
struct Sink<'a> {
    input: &'a Channels,
    /// For some outputs, the largest magnitude among the weights of each channel.
    rows: Vec<Vec<f64>>,
    /// For each channel, the sum of the squares of its weights in those rows.
    squares: Vec<f64>,
    taps: f64,
    kind: Scales,
    /// The steps in the range of the input, and from zero to the largest weight.
    input_steps: f64,
    weight_steps: f64,
}

/// Which weights share a scale.
#[derive(PartialEq)]
enum Scales {
    ByRow,
    ByChannel,
    One,
}

impl<'a> Sink<'a> {
    fn new(ir: &Ir, sink: &Constant, survey: &'a Survey, scheme: &Scheme) -> Option<Sink<'a>> {
        let (layer, weights) = (sink.layer(ir)?, sink.numbers(ir)?);
        let (height, channels) = (weights.shape()[0], weights.shape()[sink.axis]);
        let (mut rows, mut squares) = (Vec::new(), vec![0.0; channels]);
        for row in (0..height).step_by(height.div_ceil(ROWS)) {
            let row: Tensor = weights.slice_axis(0, tfmill_tensor::Span::new(row, 1)).ok()?;
            let mut reaches = vec![0f64; channels];
            for tap in Floats::of(&row)?.chunks(channels) {
                for ((reach, square), &weight) in reaches.iter_mut().zip(&mut squares).zip(tap) {
                    *reach = reach.max(f64::from(weight.abs()));
                    *square += f64::from(weight).powi(2);
                }
            }
            rows.push(reaches);
        }
        // Codes that the samples choose are worth about one more bit.
        let is_narrow = scheme.base() == Precision::Int4 && is_large(&weights);
        Some(Sink {
            input: survey.of(ir.operand(sink.op, layer.input)?)?,
            rows,
            squares,
            taps: (weights.len() / height / channels) as f64,
            kind: match layer.kind {
                _ if is_per_tensor(ir, sink.op) => Scales::One,
                LayerKind::Depthwise => Scales::ByChannel,
                _ => Scales::ByRow,
            },
            // A kernel on floats gives each row or picture a grid of its own, if it rounds at all.
            input_steps: match scheme.base() {
                Precision::Int16 => 65_535.0 / 3.0,
                _ if scheme.has_integer_activations => 255.0,
                _ => 2.0 * 255.0,
            },
            weight_steps: if is_narrow { 14.0 } else { 127.0 },
        })
    }

    /// The square of the noise in the layer's result, in some unit.
    fn noise(&self, factors: &[f64]) -> f64 {
        let gains = self.squares.iter().zip(factors).map(|(squares, it)| squares * it * it);
        let of_input = (self.input.range(factors) / self.input_steps).powi(2) * gains.sum::<f64>();

        let ends = self.input.lows.iter().zip(&self.input.highs).zip(factors);
        let variances = ends.map(|((low, high), it)| (f64::from(high - low) / SPREAD / it).powi(2));
        let scaled = |row: &[f64]| {
            row.iter().zip(factors).map(|it| (it.0 * it.1).powi(2)).collect::<Vec<_>>()
        };
        let largest = self.rows.iter().map(|row| scaled(row).into_iter().fold(0.0, f64::max));
        let of_weights = match self.kind {
            Scales::ByRow => largest.sum::<f64>() * variances.sum::<f64>(),
            Scales::One => {
                largest.fold(0.0, f64::max) * self.rows.len() as f64 * variances.sum::<f64>()
            }
            Scales::ByChannel => {
                scaled(&self.rows[0]).iter().zip(variances).map(|it| it.0 * it.1).sum()
            }
        };
        of_input + self.taps * of_weights / self.weight_steps.powi(2)
    }
}
