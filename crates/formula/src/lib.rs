//! Internal to tfmill: building ops by writing formulas. `(x.exp() - 1.0) * scale` makes three ops
//! and a constant, in the order in which Rust evaluates them, each with its inferred type.
//!
//! This crate knows no dialect. A [`Graph`] is the place where ops go, an [`Expr`] is a value in
//! it, a [`Site`] is an existing op, and a [`Draft`] is an op that is being described. All but the
//! last are `Copy` and share one builder, so formulas nest freely.
//!
//! A dialect adds its words, such as `exp` or `reshape`. Rust lets only the crate that defines a
//! type give it methods and operators, so [`vocabulary!`] defines an `Expr` and a `Graph` in the
//! dialect's own crate. They dereference to the ones here, whose methods return the dialect's.

mod draft;
mod expr;
mod graph;
mod rules;
mod site;
mod vocabulary;

pub use draft::Draft;
pub use expr::Expr;
pub use graph::Graph;
pub use rules::{Results, expand};
pub use site::Site;
pub use vocabulary::{Vocabulary, Wrappers};
