//! What an op means: its static definition, and the dialect that supplies it.

use crate::{Attr, Ir, Name, Op, OpState, Query, Result, Tensor, Type, Value};
use std::any::Any;

/// Properties that generic passes ask about. Combine them with [`Traits::and`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Traits(u32);

impl Traits {
    pub const NONE: Traits = Traits(0);
    /// Touches no state: may be removed, merged and moved.
    pub const PURE: Traits = Traits(1);
    /// Reads or allocates state but changes none: may be removed when unused.
    pub const READ_ONLY: Traits = Traits(1 << 1);
    /// Has exactly the effects of the ops in its regions.
    pub const RECURSIVE_EFFECTS: Traits = Traits(1 << 2);
    /// Its one result is its `value` attribute.
    pub const CONSTANT: Traits = Traits(1 << 3);
    pub const TERMINATOR: Traits = Traits(1 << 4);
    /// The blocks of its regions need no terminator.
    pub const NO_TERMINATOR: Traits = Traits(1 << 5);
    /// Its regions capture no values.
    pub const ISOLATED: Traits = Traits(1 << 6);
    pub const SYMBOL_TABLE: Traits = Traits(1 << 7);
    /// Has `sym_name`, `function_type`, `arg_attrs`, `res_attrs` and one region.
    pub const FUNCTION: Traits = Traits(1 << 8);
    pub const COMMUTATIVE: Traits = Traits(1 << 9);
    /// `f(f(x)) == f(x)`
    pub const IDEMPOTENT: Traits = Traits(1 << 10);
    /// `f(f(x)) == x`
    pub const INVOLUTION: Traits = Traits(1 << 11);
    /// Its regions may use a value before defining it.
    pub const GRAPH_REGIONS: Traits = Traits(1 << 12);
    /// Constants are not hoisted out of its regions.
    pub const KEEPS_CONSTANTS: Traits = Traits(1 << 13);
    /// Its `eval` hook is for running it only, never for folding.
    pub const NO_CONSTANT_FOLD: Traits = Traits(1 << 14);
    /// No dialect defines it, so nothing may be assumed of it.
    pub const UNKNOWN: Traits = Traits(1 << 15);
    /// Its string attributes are the names of symbols.
    pub const NAMES_SYMBOLS: Traits = Traits(1 << 25);
    /// Its dialect accepts it without defining it, so it might be a terminator.
    pub const MAY_TERMINATE: Traits = Traits(1 << 24);

    #[must_use]
    pub const fn and(self, other: Traits) -> Traits {
        Traits(self.0 | other.0)
    }

    pub const fn any_of(self, other: Traits) -> bool {
        self.0 & other.0 != 0
    }
}

/// The strongest thing that an op does to state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    None,
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    /// Left out at the end, or given as a value of type `none`.
    Optional,
    Variadic,
}

/// A declared operand or result.
#[derive(Clone, Copy)]
pub struct Port {
    pub name: Name,
    pub arity: Arity,
}

/// An inherent attribute: one that belongs to the op and is printed in `<{}>`.
#[derive(Clone, Copy)]
pub struct AttrDef {
    pub name: Name,
    /// Whether a value, or the lack of one, is acceptable.
    pub accepts: fn(Option<&Attr>) -> bool,
}

/// What a result folds to.
pub enum Folded {
    Value(Value),
    Constant(Attr),
}

type Verify = fn(&Ir, Op) -> Result;
type Infer = fn(&Query) -> Option<Vec<Type>>;
type Eval = fn(&Query) -> Option<Vec<Tensor>>;
type Fold = fn(&Ir, Op) -> Option<Vec<Folded>>;
type Interface = &'static (dyn Any + Sync);

/// Everything that generic code knows of one kind of op. Most are made by [`crate::op`].
#[derive(Clone, Copy)]
pub struct OpDef {
    pub name: Name,
    pub dialect: &'static Dialect,
    pub operands: &'static [Port],
    pub results: &'static [Port],
    pub attrs: &'static [AttrDef],
    /// How many regions it has; `None` allows any number.
    pub regions: Option<usize>,
    pub traits: Traits,
    /// Runs once operand counts and attributes are known to fit, before the nested ops are checked.
    pub verify: Option<Verify>,
    /// Runs once the nested ops are known to be valid.
    pub verify_regions: Option<Verify>,
    /// The result types. An op that is being built may have no results yet.
    pub infer: Option<Infer>,
    /// The result values, if enough is known of the operands.
    pub eval: Option<Eval>,
    /// Simplifies to existing values or constants. Tried before `eval`.
    pub fold: Option<Fold>,
    /// Overrides what `traits` say, for ops whose effects depend on their attributes.
    pub effect: Option<fn(&Ir, Op) -> Effect>,
    /// The function that it calls with all of its operands.
    pub callee: Option<fn(&Ir, Op) -> Option<Name>>,
    /// Hooks that higher layers define, found by their type: syntax, rules, encodings.
    pub interfaces: &'static [Interface],
}

macro_rules! setters {
    ($($field:ident: $ty:ty),*) => {$(
        #[must_use]
        pub const fn $field(mut self, $field: $ty) -> Self {
            self.$field = Some($field);
            self
        }
    )*};
}

impl OpDef {
    /// An op that takes and gives anything, until its fields say more.
    pub const fn new(name: Name, dialect: &'static Dialect) -> OpDef {
        const ANY: &[Port] = &[Port { name: "", arity: Arity::Variadic }];
        OpDef {
            name,
            dialect,
            operands: ANY,
            results: ANY,
            attrs: &[],
            regions: None,
            traits: Traits::NONE,
            verify: None,
            verify_regions: None,
            infer: None,
            eval: None,
            fold: None,
            effect: None,
            callee: None,
            interfaces: &[],
        }
    }

    setters!(regions: usize, verify: Verify, verify_regions: Verify, infer: Infer, eval: Eval);
    setters!(fold: Fold, effect: fn(&Ir, Op) -> Effect, callee: fn(&Ir, Op) -> Option<Name>);

    #[must_use]
    pub const fn any_regions(mut self, any: bool) -> OpDef {
        if any {
            self.regions = None;
        }
        self
    }

    #[must_use]
    pub const fn traits(mut self, traits: Traits) -> OpDef {
        self.traits = self.traits.and(traits);
        self
    }

    #[must_use]
    pub const fn interfaces(mut self, interfaces: &'static [Interface]) -> OpDef {
        self.interfaces = interfaces;
        self
    }

    pub fn interface<T: Any>(&self) -> Option<&'static T> {
        self.interfaces.iter().find_map(|&interface| (interface as &dyn Any).downcast_ref())
    }

    pub fn is_inherent(&self, attr: &str) -> bool {
        self.attrs.iter().any(|def| def.name == attr)
    }
}

/// A namespace of ops.
pub struct Dialect {
    pub name: Name,
    /// The lists that [`crate::op`] makes.
    pub ops: &'static [&'static [&'static OpDef]],
    /// Supplies the ops that are not listed, given their full name.
    pub lookup: fn(&str) -> Option<&'static OpDef>,
    /// Makes the op for a constant. `Attr::Unit` of type `none` is an absent operand.
    pub constant: fn(Attr, Type) -> Option<OpState>,
    /// Makes the op that gives a value another, compatible type.
    pub cast: fn(&Ir, Value, Type) -> Option<OpState>,
    /// The value that an absent attribute stands for.
    pub default_attr: fn(&OpDef, &str) -> Option<&'static Attr>,
    /// Checks an op of any dialect that has, or whose arguments or results have, an attribute
    /// with this dialect's prefix.
    pub verify_attrs: Verify,
    /// Whether `!name.x` is a type, given `x`. `None` accepts all.
    pub types: Option<fn(&str) -> bool>,
}

impl Dialect {
    /// A dialect with no ops or hooks, to be completed with struct update syntax.
    pub const fn new(name: Name) -> Dialect {
        Dialect {
            name,
            ops: &[],
            lookup: |_| None,
            constant: |_, _| None,
            cast: |_, _, _| None,
            default_attr: |_, _| None,
            verify_attrs: |_, _| Ok(()),
            types: None,
        }
    }

    pub fn op(&self, name: &str) -> Option<&'static OpDef> {
        let listed = self.ops.iter().flat_map(|list| *list).find(|def| def.name == name);
        listed.copied().or_else(|| (self.lookup)(name))
    }
}
