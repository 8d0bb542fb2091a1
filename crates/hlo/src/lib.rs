//! Internal to tfmill: the `stablehlo`, `mhlo` and `chlo` dialects.
//!
//! `stablehlo` and `mhlo` share one table of ops. They differ in their prefix, in how they write
//! lists of integers, and in which ops have a custom form. The functions of [`attrs`] read either.

pub mod attrs;
mod dialect;
pub mod dimensions;
mod shape_dialect;
mod shapes;
pub mod spec;
mod syntax;
pub mod window;

pub use dialect::{CHLO, MHLO, STABLEHLO, change_dialect, is, is_hlo, mnemonic};
pub use shape_dialect::{SHAPE, witness};
