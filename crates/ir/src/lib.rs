//! The MLIR-compatible intermediate representation. Internal to tfmill: no stable API.
//!
//! An [`Ir`] owns one module. Ops, values, blocks and regions are `u32` ids into it. What an op
//! means is said by its static [`OpDef`], which a [`Dialect`] supplies.

mod arena;
mod attr;
mod attr_value;
mod builder;
pub mod builtin;
mod clone;
mod def;
mod diagnostic;
pub mod display;
mod dominance;
mod edit;
mod function;
mod loc;
mod name;
mod quant;
mod query;
mod symbols;
mod types;
mod verify;
pub mod view;
mod walk;

pub use arena::{Block, Ir, Op, Origin, Region, Use, Value};
pub use attr::{Attr, Attrs, Real};
pub use attr_value::{FromAttr, Keyword};
pub use builder::{Build, Builder, OpState};
pub use clone::Mapping;
pub use def::{Arity, AttrDef, Dialect, Effect, Folded, OpDef, Port, Traits};
pub use diagnostic::{Diagnostic, Result, Severity};
pub use edit::{Change, Position};
pub use loc::Loc;
pub use name::{Name, intern};
pub use quant::{Grid, NARROWEST_RANGE, QuantParams, QuantType, VOLATILE};
pub use query::{Knowledge, Query};
pub use tfmill_tensor::{Bytes, DType, Scalar, Tensor};
pub use types::{DYNAMIC, FloatKind, Signedness, Type, TypeKind};
pub use verify::verify;
pub use view::View;
pub use walk::{Order, Visit};
