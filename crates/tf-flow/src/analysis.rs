//! What can be known about resources and the order of effects, and passes that show it.

mod aliases;
mod passthrough;
mod remarks;

pub use aliases::{Aliases, ResourceId};
pub use passthrough::Passthrough;

pub(crate) static PASSES: &[&tfmill_rewrite::Pass] = &[&remarks::SHOW_ALIASES];
