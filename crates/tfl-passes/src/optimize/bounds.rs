//! When constants may be folded into each other without a loss of digits or range.
//!
//! Folding moves a rounding. `(x - 1e6) * w` subtracts exactly and then multiplies small numbers,
//! while `x * w - 1e6 * w` rounds two large ones and keeps their error. Nothing is known of `x`, so
//! a fold is held against what is known: the terms that the model rounds with anyway.

use tfmill_ir::Tensor;
use tfmill_tensor::BinaryOp;

/// How many times larger than a term of a sum an offset may be that moves into that term. Six bits
/// of float32's 24 are then at stake, which is what the order of a long sum already costs.
const MOST_GROWTH: f64 = 64.0;
/// Adding a larger number and taking it away again is a way to round on purpose.
const LARGEST_OFFSET: f64 = 1024.0;
/// Factors within this of one leave any weight that matters in the normal range of float32.
const LARGEST_OUTPUT_FACTOR: f64 = 1e12;
/// The same for float16, which weights may be rounded to. A smaller factor on the input comes
/// with large inputs, so it is no sign that the layer matters little.
const LARGEST_INPUT_FACTOR: f64 = 4096.0;
/// The weights of one output are rounded on one grid, so the factors on them must be alike.
const MOST_INPUT_SKEW: f64 = 4.0;

/// The least and the greatest magnitude in a small constant, if all are finite.
fn magnitudes(constant: &Tensor) -> Option<(f64, f64)> {
    let numbers = match constant.as_splat() {
        Some(number) => vec![number.as_f64()?],
        None => constant.to_f64s()?,
    };
    numbers.into_iter().map(f64::abs).try_fold((f64::INFINITY, 0.0), |(least, greatest), it| {
        it.is_finite().then(|| (it.min(least), it.max(greatest)))
    })
}

fn greatest(constant: &Tensor) -> f64 {
    magnitudes(constant).map_or(f64::INFINITY, |(_, greatest)| greatest)
}

/// The magnitudes of the factors that multiplying or dividing by `constant` applies.
fn factors(combine: BinaryOp, constant: &Tensor) -> Option<(f64, f64)> {
    let (least, greatest) = magnitudes(constant)?;
    Some(if combine == BinaryOp::Div {
        (greatest.recip(), least.recip())
    } else {
        (least, greatest)
    })
}

/// Whether `(y + bias) + k` may become `y + (bias + k)`, for a `y` that is a rounded sum.
pub fn takes_offset(bias: &Tensor) -> bool {
    greatest(bias) <= LARGEST_OFFSET
}

/// Whether `(x + a) + b` may become `x + (a + b)`.
pub fn offsets_merge(a: &Tensor, b: &Tensor) -> bool {
    greatest(a) <= LARGEST_OFFSET.min(MOST_GROWTH * greatest(b))
}

/// Whether `(x * a) * b` may become `x * (a * b)`.
pub fn factors_merge(a: &Tensor, b: &Tensor) -> bool {
    [a, b].into_iter().all(|it| scales_output(BinaryOp::Mul, it))
}

/// Whether a layer's output channels may be scaled in its weights. Training leaves some channels
/// with a factor of next to nothing, so only the greatest counts.
pub fn scales_output(combine: BinaryOp, constant: &Tensor) -> bool {
    let allowed = LARGEST_OUTPUT_FACTOR.recip()..=LARGEST_OUTPUT_FACTOR;
    factors(combine, constant).is_some_and(|(_, most)| most == 0.0 || allowed.contains(&most))
}

/// Whether a layer's input may be scaled in its weights.
pub fn scales_input(combine: BinaryOp, constant: &Tensor) -> bool {
    let allowed = LARGEST_INPUT_FACTOR.recip()..=LARGEST_INPUT_FACTOR;
    factors(combine, constant)
        .is_some_and(|(least, most)| allowed.contains(&most) && most <= MOST_INPUT_SKEW * least)
}

/// Whether an offset on a layer's input may move into its bias. The input then keeps the offset,
/// and if it is ever rounded to bytes, the errors of all the terms of a sum add up.
pub fn shifts_input(offset: &Tensor, filter: &Tensor, bias: &Tensor) -> bool {
    let Some((low, high)) = filter.extremes(None).ok().and_then(|all| all.first().copied()) else {
        return false;
    };
    let (term, terms) =
        (greatest(offset) * f64::from(high.max(-low)), filter.len() / bias.len().max(1));
    takes_offset(bias) && term * (terms as f64).sqrt() <= MOST_GROWTH * greatest(bias)
}
