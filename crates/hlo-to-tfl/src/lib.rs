//! Internal to tfmill: what StableHLO says beyond plain arithmetic, as LiteRT's builtins.
//!
//! A composite names a function that may have a builtin. A quantized op means its float op between
//! a dequantization and a quantization. [`QUANTIZED_TO_TFL`] takes the ops that are an integer builtin
//! as they stand. [`QUANTIZED_TO_FLOAT`] spells out the meaning of all others, so that the float
//! legalizers lower them, and the quantizer then fuses those that have an integer kernel.

mod builtins;
mod codes;
mod combiner;
mod composites;
mod emulation;
mod grids;
mod in_float;
mod window;

pub use builtins::QUANTIZED_TO_TFL;
pub use composites::marks::{BUILD_COMPOSITES, CALLS_TO_COMPOSITES};
pub use composites::quantization::QUANTIZATION_COMPOSITES;
pub use composites::{LOWER_COMPOSITES, has_composites};
pub use in_float::{QUANTIZED_TO_FLOAT, has_quantized_hlo, states_grids};

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &BUILD_COMPOSITES,
    &CALLS_TO_COMPOSITES,
    &emulation::COMPOSE_TYPES,
    &LOWER_COMPOSITES,
    &QUANTIZATION_COMPOSITES,
    &QUANTIZED_TO_FLOAT,
    &QUANTIZED_TO_TFL,
];
