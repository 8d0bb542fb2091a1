//! Internal to tfmill: the `tfl` dialect, whose ops are LiteRT's builtin operators.
//!
//! Each op is declared once, under `ops`: its view, shape function and evaluation, then its
//! [`Spec`], which says how a file stores it, what its kernel takes, and whatever else other
//! crates need to know of it. They ask the op, and keep no lists of names.

mod attrs;
mod axes;
pub mod build;
mod canonicalize;
mod constraint;
pub mod cost;
pub mod element;
mod eval;
pub mod expr;
mod fold;
mod infer;
pub mod inspect;
mod integer_limit;
mod ops;
pub mod options;
mod property;
mod role;
mod spec;
pub mod stored;
mod syntax;
mod verify;
mod version;
mod weights;

use tfmill_ir::{Attr, Dialect, OpState, Type, View};

pub use attrs::*;
pub use axes::{Axes, Data, Named};
pub use constraint::{Constraint, check_runtime, is_within_limits};
pub use infer::{conv_windows, strided_slice_of, windows};
pub use integer_limit::{IntegerLimit, check_integer_limits, operand_scales, result_scales};
pub use ops::*;
pub use property::Property;
pub use role::{Role, fixed_type};
pub use spec::{Family, Spec, builtins, data, family, from_tf, specs};
pub use version::{Release, is_per_axis, required_version};
pub use weights::{IntegerWeights, Layer, LayerKind};

pub static DIALECT: Dialect = Dialect {
    ops: ops::ALL,
    constant,
    cast: |_, value, ty| Some(OpState::of(Cast::NAME, &[value]).result(ty)),
    types: Some(|name| name == "control"),
    ..Dialect::new("tfl")
};

/// The type of the tokens that order `tfl.control_node` ops.
pub fn control_type() -> Type {
    Type::dialect("tfl.control", &[])
}

fn constant(value: Attr, ty: Type) -> Option<OpState> {
    let name = match value {
        Attr::Unit => NoValue::NAME,
        _ if value.ty()? == ty && ty.dialect_name().is_none() => "arith.constant",
        _ => Const::NAME,
    };
    Some(OpState::new(name).attr("value", value).result(ty))
}
