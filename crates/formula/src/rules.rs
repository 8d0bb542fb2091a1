//! Rules that are formulas.

use tfmill_ir::{Ir, Op, Value};
use tfmill_rewrite::Outcome;

use crate::{Site, Vocabulary};

/// What a formula may return: one value, or an array or a `Vec` of them.
pub trait Results {
    fn values(self) -> Vec<Value>;
}

impl<T: Results, const N: usize> Results for [T; N] {
    fn values(self) -> Vec<Value> {
        self.into_iter().flat_map(T::values).collect()
    }
}

impl<T: Results> Results for Vec<T> {
    fn values(self) -> Vec<Value> {
        self.into_iter().flat_map(T::values).collect()
    }
}

/// Runs a formula as a rule for `op`.
pub fn expand<V: Vocabulary>(
    ir: &mut Ir,
    op: Op,
    formula: fn(Site<V>) -> Option<Vec<Value>>,
) -> Option<Outcome> {
    Site::at(ir, op, formula).map(Outcome::Replace)
}
