//! Internal to tfmill: the forms of a recurrent layer other than a loop.

mod cell;
mod fuse;
mod sequence;
mod steps;
mod unroll;

pub use fuse::FUSE_LSTM;
pub use unroll::UNROLL_LOOPS;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[&FUSE_LSTM, &UNROLL_LOOPS];
