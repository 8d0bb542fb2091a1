//! Internal to tfmill: passes over TensorFlow's dialects.

use tfmill_rewrite::Pass;

/// Every pass of this crate, by topic.
pub static PASSES: &[&[&Pass]] = &[];
