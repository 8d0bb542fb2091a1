//! Internal to tfmill: what the consumers take that take less than LiteRT does on a CPU.
//!
//! A [`Target`] is a table of kernels, and a [`Consumer`] is a target, a runtime of some age, or both.
//! [`CHECK`] names the ops that it cannot run. Nothing here changes a module.

mod check;
mod consumer;
mod edge_tpu;
mod gpu;
#[cfg(test)]
mod lacking;
mod micro;
mod table;

pub use check::CHECK;
pub use consumer::{Consumer, Runtime};
pub use edge_tpu::EDGE_TPU;
pub use gpu::GPU;
pub use micro::{MICRO, MOST_CONCATENATED};
pub use table::{Floats, Target, is_operator};

use tfmill_rewrite::AnyPass;

pub static TARGETS: &[&Target] = &[&MICRO, &EDGE_TPU, &GPU];

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[&CHECK];
