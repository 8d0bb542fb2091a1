//! Internal to tfmill: lowers `tf` ops to `stablehlo`, or to `mhlo`.
//!
//! The ops with a close counterpart have a rule here, and so do those that need StableHLO's loops.
//! All others are first spelled out in those by the rules that the `.tflite` converter uses too.

/// As [`tfmill_tf::formulas`], for rules that may know a result's sizes better than its op did.
macro_rules! lowerings {
    ($($($root:literal)|+ => $rule:expr),* $(,)?) => {
        &[$(tfmill_rewrite::Rule {
            name: stringify!($rule),
            file: file!(),
            roots: &[$($root),+],
            apply: |rw, op| {
                tfmill_tf::expr::expand(rw, op, |site| {
                    let results = tfmill_tf::expr::Results::values($rule(site)?);
                    Some($crate::open_sizes::as_declared(site, results))
                })
            },
        }),*]
    };
}

mod activations;
mod bounds;
mod chlo;
mod collectives;
mod communication;
mod complex;
mod control;
mod convolution;
mod device;
mod elementwise;
mod exact;
mod export;
mod factorizations;
mod host;
mod images;
mod indexing;
mod layout;
mod legalize;
mod loops;
mod normalization;
mod open_sizes;
mod philox;
mod pooling;
mod products;
mod random;
mod reductions;
mod sharding;
mod slices;
mod special;
mod spectra;
mod suppression;
mod tidy;
mod xla;
mod xla_products;

pub use export::{CHECK_EXPORT, make_main};
pub use legalize::TO_STABLEHLO;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &TO_STABLEHLO,
    &legalize::TO_MHLO,
    &legalize::PIPELINE,
    &collectives::COLLECTIVES,
    &communication::COMMUNICATION,
    &CHECK_EXPORT,
    &export::VERIFY_LEGALIZATION,
    &device::TRANSFORMS,
];
