//! The passes of each stage. `stages.rs` gives their order.

pub(crate) mod from_hlo;
mod litert;
mod quantizing;
mod reading;
mod tensorflow;

pub(super) use litert::*;
pub(super) use quantizing::*;
pub(crate) use reading::*;
pub(super) use tensorflow::*;
