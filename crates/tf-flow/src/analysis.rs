//! What can be known about resources and the order of effects.
//!
//! Each analysis is a snapshot: it says nothing of ops made after it.

mod accesses;
mod aliases;
mod effect_order;
mod passthrough;
mod written;

pub use accesses::{Accesses, ModuleAccesses, State};
pub use aliases::{Aliases, ResourceId, VariableName, variable_name};
pub use effect_order::EffectOrder;
pub use passthrough::Passthrough;
pub use written::{may_be_written, variables_written};
