//! What a dialect states to get formulas of its own.

use std::ops::Deref;

use tfmill_ir::{Attr, Ir, Name, Op, OpDef, Query, Type};

use crate::{Expr, Graph};

/// How a dialect completes the ops that formulas describe.
pub trait Vocabulary: Wrappers {
    /// The dialect whose op holds constants.
    const DIALECT: Name;
    /// Whether inference may make a type more exact than the formula has stated it.
    const REFINES_TYPES: bool;

    /// The value of an inherent attribute that a formula leaves unsaid.
    fn default_attr(def: &'static OpDef, attr: Name) -> Option<Attr>;

    fn infer(ir: &Ir, op: Op) -> Option<Vec<Type>> {
        Query::new(ir, op).infer()
    }
}

/// The types that carry a dialect's words. [`crate::vocabulary`] implements this.
pub trait Wrappers: Copy + 'static {
    type Graph<'g>: Copy + From<Graph<'g, Self>> + Deref<Target = Graph<'g, Self>>;
    type Expr<'g>: Copy + From<Expr<'g, Self>> + Deref<Target = Expr<'g, Self>>;
}

/// Defines `Graph`, `Expr`, `Site`, `Draft` and `Operand` for a type that is a [`Vocabulary`].
#[macro_export]
macro_rules! vocabulary {
    (@wrapper $dialect:ty, $(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'g>($crate::$name<'g, $dialect>);

        impl<'g> From<$crate::$name<'g, $dialect>> for $name<'g> {
            fn from(core: $crate::$name<'g, $dialect>) -> Self {
                Self(core)
            }
        }

        impl<'g> std::ops::Deref for $name<'g> {
            type Target = $crate::$name<'g, $dialect>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
    ($dialect:ty) => {
        $crate::vocabulary!(@wrapper $dialect, #[doc = "Where new ops go."] Graph);
        $crate::vocabulary!(@wrapper $dialect, #[doc = "A value that ops can be built on."] Expr);
        /// An existing op.
        pub type Site<'g> = $crate::Site<'g, $dialect>;
        /// An op that is being described.
        pub type Draft<'g> = $crate::Draft<'g, $dialect>;

        impl $crate::Wrappers for $dialect {
            type Graph<'g> = Graph<'g>;
            type Expr<'g> = Expr<'g>;
        }

        impl Graph<'_> {
            /// Lets `build` put ops where `builder` stands.
            pub fn with<T>(builder: tfmill_ir::Builder, build: impl FnOnce(Graph) -> T) -> T {
                build(Graph($crate::Graph::new(&std::cell::RefCell::new(builder))))
            }

            /// Lets `build` add functions to the module.
            pub fn in_module<T>(ir: &mut tfmill_ir::Ir, build: impl FnOnce(Graph) -> T) -> T {
                let module = ir.module();
                let end = ir.body(module).map(tfmill_ir::Position::End);
                let position = end.unwrap_or(tfmill_ir::Position::After(module));
                Graph::with(tfmill_ir::Builder::new(ir, position), build)
            }
        }

        impl $crate::Results for Expr<'_> {
            fn values(self) -> Vec<tfmill_ir::Value> {
                vec![self.value]
            }
        }

        /// An [`Expr`], or a number that becomes a scalar of the other operand's type.
        pub trait Operand<'g> {
            fn beside(self, other: Expr<'g>) -> Expr<'g>;
        }

        impl<'g> Operand<'g> for Expr<'g> {
            fn beside(self, _: Expr<'g>) -> Expr<'g> {
                self
            }
        }

        impl<'g> Operand<'g> for f64 {
            fn beside(self, other: Expr<'g>) -> Expr<'g> {
                other.scalar(self)
            }
        }
    };
}

/// Names the op behind each of Rust's operators and behind each function of one or two operands.
/// The dialect's `Expr` and `Operand` must be in scope.
#[macro_export]
macro_rules! arithmetic {
    (
        prefix { $($prefix:ident $prefix_method:ident $prefix_op:expr),* $(,)? }
        infix { $($infix:ident $infix_method:ident $infix_op:expr),* $(,)? }
        unary { $($unary:ident $unary_op:expr),* $(,)? }
        binary { $($binary:ident $binary_op:expr),* $(,)? }
    ) => {
        $(impl<'g> std::ops::$prefix for Expr<'g> {
            type Output = Expr<'g>;
            fn $prefix_method(self) -> Expr<'g> {
                self.apply($prefix_op, &[])
            }
        })*

        $(impl<'g, T: Operand<'g>> std::ops::$infix<T> for Expr<'g> {
            type Output = Expr<'g>;
            fn $infix_method(self, other: T) -> Expr<'g> {
                self.apply($infix_op, &[other.beside(self)])
            }
        }

        impl<'g> std::ops::$infix<Expr<'g>> for f64 {
            type Output = Expr<'g>;
            fn $infix_method(self, other: Expr<'g>) -> Expr<'g> {
                self.beside(other).apply($infix_op, &[other])
            }
        })*

        impl<'g> Expr<'g> {
            $(pub fn $unary(self) -> Expr<'g> {
                self.apply($unary_op, &[])
            })*
            $(pub fn $binary(self, other: impl Operand<'g>) -> Expr<'g> {
                self.apply($binary_op, &[other.beside(self)])
            })*
        }
    };
}
