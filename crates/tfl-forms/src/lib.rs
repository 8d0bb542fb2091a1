//! Internal to tfmill: other ways to write the ops that a device or an older runtime lacks.
//!
//! No rule knows of a target. [`FIT`] tries each on the ops that the consumer lacks, and keeps the
//! first whose result the consumer takes.

mod axes;
mod fit;
mod formulas;
mod integers;
mod layers;
mod pieces;
mod pixels;
mod quantized;
mod repeats;

pub use fit::FIT;

use tfmill_rewrite::{AnyPass, Rule};
use tfmill_targets::Floats;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[&FIT];

/// From the cheapest form to the dearest.
fn forms(floats: Floats) -> impl Iterator<Item = &'static Rule> {
    let late = match floats {
        Floats::Stay => [layers::LATE, quantized::RULES],
        Floats::ToBeQuantized => [&[][..]; 2],
    };
    let layout = [repeats::RULES, pieces::RULES, axes::RULES];
    let arithmetic = [layers::RULES, formulas::RULES, integers::RULES];
    layout.into_iter().chain(arithmetic).chain(late).flatten()
}
