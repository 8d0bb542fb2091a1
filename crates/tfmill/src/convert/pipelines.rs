//! The passes of each stage. `stages.rs` gives their order.

pub(crate) mod from_hlo;
mod litert;
mod quantizing;
mod reading;
mod serving;
mod stated;
mod tensorflow;

pub(super) use litert::*;
pub(super) use quantizing::*;
pub(crate) use reading::*;
pub(super) use serving::*;
pub(super) use stated::*;
pub(super) use tensorflow::*;
