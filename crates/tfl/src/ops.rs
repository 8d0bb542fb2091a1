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
    pub use crate::axes::{Axes, Data, Named::*};
    pub use crate::constraint::Constraint::*;
    pub use crate::cost::Cost;
    pub use crate::element::*;
    pub(crate) use crate::integer_limit::rules;
    pub use crate::integer_limit::{Formula::*, IntegerLimit, IntegerLimit::*, power};
    pub use crate::options::{POWER_OF_TWO_PATH, bias_type};
    pub use crate::property::Property;
    pub use crate::role::Role;
    pub use crate::spec::Family;
    pub(crate) use crate::spec::tfl_ops;
    pub use crate::version::When::*;
    pub use crate::version::*;
    pub use crate::weights::{IntegerWeights, Layer};
    pub(crate) use crate::{canonicalize, eval, fold, infer, syntax, verify};

    /// XNNPACK, the default delegate, claims some ops of more axes and then fails to prepare them.
    pub const fn delegated_rank(operand: usize) -> crate::Constraint {
        MaxRank(operand, 6)
    }
    pub const DELEGATED_RANK: crate::Constraint = delegated_rank(0);
    /// To multiply by more than 1, a kernel first shifts left, by up to twice as much, in 32 bits.
    pub const SHIFTED: f64 = power(30);
    /// Optimized kernels cut a result to 16 bits before they clamp it to 8.
    pub const NARROWED: f64 = 32500.0;
    pub const PURE: Traits = Traits::PURE;
    pub const COMMUTATIVE: Traits = PURE.and(Traits::COMMUTATIVE);
}
