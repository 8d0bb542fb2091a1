//! Internal to tfmill: passes over TensorFlow's control flow and state, and the analyses that they
//! rest on.

pub mod analysis;
pub mod calls;
pub mod collections;
pub mod control;
pub mod islands;
pub mod resources;
mod specialize;
mod support;

use tfmill_rewrite::Pass;

/// Every pass of this crate, by topic.
pub static PASSES: &[&[&Pass]] =
    &[analysis::PASSES, collections::PASSES, control::PASSES, islands::PASSES, resources::PASSES];
