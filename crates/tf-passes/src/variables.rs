//! Passes that turn a model's variables into constants wherever nothing writes them.

mod freeze;
pub(crate) mod handles;
mod idle;
mod references;

use tfmill_rewrite::AnyPass;

pub use freeze::{FREEZE_VARIABLES, PRUNE_INITIALIZERS};
pub use idle::DROP_IDLE_VARIABLES;
pub use references::REFERENCES_TO_RESOURCES;

pub static PASSES: &[&dyn AnyPass] = &[
    &FREEZE_VARIABLES,
    &freeze::FREEZE_VARIABLES_AS_ZEROS,
    &DROP_IDLE_VARIABLES,
    &PRUNE_INITIALIZERS,
    &REFERENCES_TO_RESOURCES,
    &references::READONLY_REFERENCES_TO_RESOURCES,
];
