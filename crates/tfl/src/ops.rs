//! The ops, by kind.

mod arithmetic;
mod constants;
mod control;
mod indexing;
mod layers;
mod layout;
mod recurrent;
mod reductions;
mod state;
mod unary;

// Each module also has a list called `OPS`, which only `ALL` uses.
#[allow(ambiguous_glob_reexports)]
pub use {
    arithmetic::*, constants::*, control::*, indexing::*, layers::*, layout::*, recurrent::*,
    reductions::*, state::*, unary::*,
};

pub(crate) static ALL: &[&[&tfmill_ir::OpDef]] = &[
    arithmetic::OPS,
    constants::OPS,
    control::OPS,
    indexing::OPS,
    layers::OPS,
    layout::OPS,
    recurrent::OPS,
    reductions::OPS,
    state::OPS,
    unary::OPS,
];

/// The vocabulary of the declarations.
mod prelude {
    pub use tfmill_ir::{Attr, Traits, Type, Value};
    pub use tfmill_kernels::elementwise::{Binary, Comparison, Unary};

    pub use crate::attrs::*;
    pub use crate::constraint::Constraint::*;
    pub use crate::element::*;
    pub use crate::spec::Family;
    pub(crate) use crate::spec::tfl_ops;
    pub use crate::version::When::*;
    pub use crate::version::*;
    pub(crate) use crate::{canonicalize, eval, fold, infer, syntax, verify};

    /// XNNPACK, the default delegate, claims some ops of more axes and then fails to prepare them.
    pub const fn delegated_rank(operand: usize) -> crate::Constraint {
        MaxRank(operand, 6)
    }
    pub const DELEGATED_RANK: crate::Constraint = delegated_rank(0);
    pub const PURE: Traits = Traits::PURE;
    pub const COMMUTATIVE: Traits = PURE.and(Traits::COMMUTATIVE);
}
