//! The forms of a recurrent layer other than a loop.

mod cell;
mod fuse;
mod sequence;
mod steps;
mod unroll;

pub use fuse::FUSE_LSTM;
pub use unroll::UNROLL_LOOPS;
