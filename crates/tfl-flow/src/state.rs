//! What outlives an invocation: variables, tables, and the ops that set them up.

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
