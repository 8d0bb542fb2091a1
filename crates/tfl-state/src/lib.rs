//! Internal to tfmill: what outlives an invocation: variables, tables, and the ops that set them up.

mod globals;
mod ordering;
mod resources;
mod tables;
mod variables;
mod vocabulary;

pub use globals::UNFREEZE_GLOBAL_TENSORS;
pub use ordering::{INSERT_CALL_ONCE, PIN_SIDE_EFFECTS, SPLIT_MERGED_OPERANDS};
pub use tables::{LEGALIZE_TABLES, LOWER_TABLES};
pub use variables::{ANALYZE_VARIABLES, LEGALIZE_VARIABLES};
pub use vocabulary::EMBED_VOCABULARIES;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &ANALYZE_VARIABLES,
    &EMBED_VOCABULARIES,
    &INSERT_CALL_ONCE,
    &LEGALIZE_TABLES,
    &LEGALIZE_VARIABLES,
    &LOWER_TABLES,
    &PIN_SIDE_EFFECTS,
    &SPLIT_MERGED_OPERANDS,
    &UNFREEZE_GLOBAL_TENSORS,
];
