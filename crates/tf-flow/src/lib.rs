//! Internal to tfmill: passes over TensorFlow's control flow and state, and the analyses that they
//! rest on.

pub mod analysis;
pub mod calls;
pub mod collections;
pub mod control;
pub mod devices;
pub mod islands;
pub mod resources;
mod specialize;
pub mod support;
pub mod tidy;
pub mod wiring;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate, by topic.
pub static PASSES: &[&[&dyn AnyPass]] = &[
    collections::PASSES,
    control::PASSES,
    devices::PASSES,
    islands::PASSES,
    tidy::PASSES,
    resources::PASSES,
];
