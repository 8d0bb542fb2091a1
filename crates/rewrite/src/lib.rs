//! Rewrite drivers, the pass manager and the passes that suit any dialect. Internal to tfmill: no
//! stable API.

mod census;
mod cse;
mod dead_code;
mod fold;
mod greedy;
mod inline;
mod options;
mod pass;
mod pipeline;
mod pipeline_text;
mod rule;
mod twins;

pub use census::Census;
pub use cse::{CSE, eliminate_common_subexpressions};
pub use dead_code::{SYMBOL_DCE, erase_dead_ops, erase_dead_symbols};
pub use fold::{fold, within_fold_budget};
pub use greedy::{CANONICALIZE, Greedy};
pub use inline::{Afterwards, INLINE, Inlining, inline_call, inline_calls};
pub use options::{OptionValue, Options, PassOption};
pub use pass::{AnyPass, Pass, Reports, Run, Runnable};
pub use pipeline::{Pipeline, Runner};
pub use pipeline_text::{find_pass, parse_pipeline};
pub use rule::{Canonicalize, Outcome, Rewriter, Rule, Sealed, either_order, replace_op};

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[&CANONICALIZE, &CSE, &INLINE, &SYMBOL_DCE];
