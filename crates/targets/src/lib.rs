//! Internal to tfmill: files for consumers that take less than LiteRT does on a CPU.
//!
//! A [`Target`] is a table of kernels. [`FIT`] rewrites each op that the table lacks by the first
//! rule under `forms` whose result it has, and [`CHECK`] names what is left.

mod c_source;
mod check;
mod consumer;
mod edge_tpu;
mod emit;
mod fit;
mod forms;
mod gpu;
mod memory;
mod micro;
mod rnn;
mod table;

pub use c_source::CSource;
pub use check::CHECK;
pub use consumer::{Consumer, Runtime};
pub use edge_tpu::EDGE_TPU;
pub use fit::FIT;
pub use gpu::GPU;
pub use memory::peak_activation_bytes;
pub use micro::MICRO;
pub use rnn::{FUSE_LSTM, UNROLL_LOOPS};
pub use table::Target;

use tfmill_rewrite::AnyPass;

pub static TARGETS: &[&Target] = &[&MICRO, &EDGE_TPU, &GPU];

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[&CHECK, &FIT, &FUSE_LSTM, &UNROLL_LOOPS];
