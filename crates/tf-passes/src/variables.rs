//! Passes that turn a model's variables into constants wherever nothing writes them.

mod freeze;
pub(crate) mod handles;
mod idle;
mod references;

use tfmill_rewrite::AnyPass;

pub use freeze::{FREEZE_VARIABLES, PRUNE_INITIALIZERS, freeze_variables};
pub use handles::{Class, zeros};
pub use idle::DROP_IDLE_VARIABLES;
pub use references::REFERENCES_TO_RESOURCES;

pub static PASSES: &[&dyn AnyPass] = &[
    &FREEZE_VARIABLES,
    &DROP_IDLE_VARIABLES,
    &PRUNE_INITIALIZERS,
    &REFERENCES_TO_RESOURCES,
    &references::READONLY_REFERENCES_TO_RESOURCES,
];
