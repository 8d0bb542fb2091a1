//! Graphs with one op in each island, whose control edges stand for the order of effects.

mod check;
mod split;
mod update;

pub use check::{CHECK_CONTROL_DEPENDENCIES, VERIFY_FOR_EXPORT, expect_exportable};
pub use split::{BREAK_UP_ISLANDS, SPLIT_INTO_ISLAND_PER_OP, split_island};
pub use update::UPDATE_CONTROL_DEPENDENCIES;

use tfmill_rewrite::AnyPass;

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &BREAK_UP_ISLANDS,
    &CHECK_CONTROL_DEPENDENCIES,
    &SPLIT_INTO_ISLAND_PER_OP,
    &UPDATE_CONTROL_DEPENDENCIES,
    &VERIFY_FOR_EXPORT,
];
