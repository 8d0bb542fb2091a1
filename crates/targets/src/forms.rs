//! Other ways to write an op. No rule knows of a target: each is tried on the ops that the consumer
//! lacks, and kept if the consumer takes what it has made.

mod axes;
mod formulas;
mod integers;
mod layers;
mod pieces;
mod quantized;
mod repeats;

pub use quantized::dequantize_pixels;

use tfmill_rewrite::Rule;

/// From the cheapest form to the dearest.
pub fn all(is_to_be_quantized: bool) -> impl Iterator<Item = &'static Rule> {
    let late = if is_to_be_quantized { [&[][..]; 2] } else { [layers::LATE, quantized::RULES] };
    let layout = [repeats::RULES, pieces::RULES, axes::RULES];
    let arithmetic = [layers::RULES, formulas::RULES, integers::RULES];
    layout.into_iter().chain(arithmetic).chain(late).flatten()
}
