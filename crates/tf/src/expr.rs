//! Formulas in `tf`: `(x.exp() - 1.0) * scale` builds three ops and a constant.
//!
//! A rule starts from the [`Site`] of the op that it replaces. A front end starts from nothing:
//!
//! ```text
//! let main = Graph::in_module(ir, |graph| {
//!     graph.function("main", &[Type::tensor(&[-1, 4], Type::F32)], |inputs| {
//!         graph.locate(Loc::named("softplus"));
//!         Ok(vec![inputs[0].exp().log1p()])
//!     })
//! })?;
//! ```
//!
//! What all dialects share, such as `op`, `emit` and `shape`, is in [`tfmill_formula`].

mod indices;
pub mod loops;
mod math;
mod shaping;
#[cfg(test)]
mod tests;

use tfmill_formula::Vocabulary;
use tfmill_ir::{Attr, Ir, Name, Op, OpDef, Query, Tensor, Type, Value};
use tfmill_rewrite::Outcome;

use crate::partial::LookingBack;

pub use shaping::Size;
pub use tfmill_formula::Results;

#[derive(Clone, Copy)]
pub struct Tf;

tfmill_formula::vocabulary!(Tf);

impl Vocabulary for Tf {
    const DIALECT: Name = "tf";
    const REFINES_TYPES: bool = true;

    fn default_attr(def: &'static OpDef, attr: Name) -> Option<Attr> {
        (def.dialect.default_attr)(def, attr).cloned()
    }

    /// Also by what is known of the sizes that the operands give.
    fn infer(ir: &Ir, op: Op) -> Option<Vec<Type>> {
        Query { ir, op, knowledge: &LookingBack::default() }.infer()
    }
}

/// A list of rules of the form `fn(Site) -> Option<Expr>`, or with an array or a `Vec` of results.
#[macro_export]
macro_rules! formulas {
    ($($($root:literal)|+ => $rule:expr),* $(,)?) => {
        &[$(tfmill_rewrite::Rule {
            name: stringify!($rule),
            file: file!(),
            roots: &[$($root),+],
            apply: |rw, op| {
                $crate::expr::expand(rw, op, |site| Some($crate::expr::Results::values($rule(site)?)))
            },
        }),*]
    };
}

#[doc(hidden)]
pub fn expand(ir: &mut Ir, op: Op, rule: fn(Site) -> Option<Vec<Value>>) -> Option<Outcome> {
    tfmill_formula::expand(ir, op, rule)
}

impl<'g> Graph<'g> {
    /// An `i32` scalar.
    pub fn int(self, value: i64) -> Expr<'g> {
        self.constant(Tensor::scalar(value as i32))
    }

    pub fn long(self, value: i64) -> Expr<'g> {
        self.constant(Tensor::scalar(value))
    }

    /// An `i32` vector.
    pub fn ints(self, values: &[i64]) -> Expr<'g> {
        self.constant(Tensor::vector(values.iter().map(|&value| value as i32).collect()))
    }

    pub fn longs(self, values: &[i64]) -> Expr<'g> {
        self.constant(Tensor::vector(values.to_vec()))
    }
}
