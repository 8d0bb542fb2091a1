//! Formulas in `tfl`: `x * (x * 1.702).logistic()` builds three builtins and a constant.
//!
//! A plain number cannot stand beside a quantized value, and the steps of a formula have no ranges.
//! So a rule that does arithmetic starts from [`Expr::plain`]. What all dialects share, such as
//! `op`, `emit` and `shape`, is in [`tfmill_formula`].

use tfmill_formula::Vocabulary;
use tfmill_ir::{Attr, Build, Name, OpDef, Tensor, Type, View, require};

use crate::*;

pub use tfmill_formula::{Results, expand};

#[derive(Clone, Copy)]
pub struct Tfl;

tfmill_formula::vocabulary!(Tfl);

impl Vocabulary for Tfl {
    const DIALECT: Name = "tfl";
    /// Shapes are settled before ops become builtins.
    const REFINES_TYPES: bool = false;

    fn default_attr(_: &'static OpDef, attr: Name) -> Option<Attr> {
        (attr == ACTIVATION).then(|| Activation::None.into())
    }
}

/// A list of rules that return an [`Expr`], or an array or a `Vec` of them.
///
/// ```text
/// pub static RULES: &[Rule] = formulas![
///     Gelu => gelu,                  // fn(Site, Gelu) -> Option<Expr>
///     Split | Unpack => as_slices,   // fn(Site) -> Option<Vec<Expr>>
///     _ => any_op,                   // fn(Site) -> Option<Expr>
/// ];
/// ```
#[macro_export]
macro_rules! formulas {
    (@rule $rule:expr, $view:ident) => {
        $crate::formulas!(@call $rule, [$view], site => $rule(site, site.view::<$view>()?))
    };
    (@rule $rule:expr, _) => { $crate::formulas!(@rule $rule,) };
    (@rule $rule:expr, $($view:ident)*) => {
        $crate::formulas!(@call $rule, [$($view)*], site => $rule(site))
    };
    (@call $rule:expr, [$($view:ident)*], $site:ident => $call:expr) => {
        tfmill_rewrite::Rule {
            name: stringify!($rule),
            file: file!(),
            roots: &[$(<$view as tfmill_ir::View>::NAME),*],
            apply: |rw, op| {
                $crate::expr::expand(rw, op, |$site: $crate::expr::Site| {
                    Some($crate::expr::Results::values($call?))
                })
            },
        }
    };
    ($($($root:tt)|+ => $rule:expr),* $(,)?) => { &[$($crate::formulas!(@rule $rule, $($root)+)),*] };
}

tfmill_formula::arithmetic! {
    prefix { Neg neg Neg::NAME, Not not LogicalNot::NAME }
    infix { Add add Add::NAME, Sub sub Sub::NAME, Mul mul Mul::NAME, Div div Div::NAME }
    unary {
        exp Exp::NAME, floor Floor::NAME, log Log::NAME, logistic Logistic::NAME, relu Relu::NAME,
        rsqrt Rsqrt::NAME, sign Sign::NAME, sqrt Sqrt::NAME,
    }
    binary {
        equal Equal::NAME, greater Greater::NAME, less Less::NAME, max Maximum::NAME,
        min Minimum::NAME, pow Pow::NAME,
    }
}

impl<'g> Graph<'g> {
    /// The result of the op that a view describes, with the inferred type.
    pub fn emit(self, op: impl Build) -> Expr<'g> {
        self.draft(op).emit()
    }

    pub fn emit_as(self, ty: Type, op: impl Build) -> Expr<'g> {
        self.draft(op).emit_as(ty)
    }

    /// A vector of 32-bit integers, as kernels want sizes and axes, if they all fit.
    pub fn ints(self, values: &[i64]) -> Option<Expr<'g>> {
        Some(self.expr(self.edit(|builder| build::ints(builder, values))?))
    }

    /// A constant of quantized elements, from the integers that it stores.
    pub fn quantized(self, integers: Tensor, element: Type) -> Expr<'g> {
        self.expr(self.edit(|builder| build::quantized(builder, integers, element)))
    }

    pub fn concat(self, parts: &[Expr<'g>], axis: usize) -> Option<Expr<'g>> {
        match parts {
            [] => None,
            &[only] => Some(only),
            _ => Some(self.emit(Concatenation {
                values: parts.to_vec().values(),
                axis: axis as i32,
                fused_activation_function: Activation::None,
            })),
        }
    }
}

impl<'g> Expr<'g> {
    /// This, unless it is quantized.
    pub fn plain(self) -> Option<Expr<'g>> {
        self.ty().quant().is_none().then_some(self)
    }

    /// The sizes, if all are known and none is zero.
    pub fn sizes(self) -> Option<&'static [i64]> {
        self.shape().filter(|_| self.ty().num_elements() > Some(0))
    }

    /// What this is a reshape of, or else itself.
    pub fn unshaped(self) -> Expr<'g> {
        self.graph.expr(inspect::unshaped(&self.graph.ir(), self.value))
    }

    /// The numbers of a constant, whether it is quantized or not.
    pub fn as_reals(self) -> Option<Tensor> {
        inspect::real_constant(&self.graph.ir(), self.value)
    }

    pub fn cast(self, element: Type) -> Expr<'g> {
        self.graph.emit_as(self.ty().with_element(element), Cast { input: self.value })
    }

    pub fn quantize(self, qtype: Type) -> Expr<'g> {
        self.graph.emit_as(qtype, Quantize { input: self.value, qtype })
    }

    pub fn dequantize(self) -> Expr<'g> {
        self.graph.emit_as(self.ty().with_element(Type::F32), Dequantize { input: self.value })
    }

    /// Takes the place of any reshapes that have led to this, and builds nothing if it need not.
    pub fn reshape(self, sizes: &[i64]) -> Option<Expr<'g>> {
        let source = self.unshaped();
        let ready = [self, source].into_iter().find(|it| it.shape() == Some(sizes));
        ready.or_else(|| {
            let reshaped = self.graph.edit(|builder| build::reshape(builder, source.value, sizes));
            Some(self.graph.expr(reshaped?))
        })
    }

    /// With the shape of the op's result.
    pub fn reshape_like(self, site: Site) -> Option<Expr<'g>> {
        self.reshape(site.ty().shape()?)
    }

    pub fn transpose(self, order: &[usize]) -> Option<Expr<'g>> {
        let transposed = self.graph.edit(|builder| build::transpose(builder, self.value, order));
        Some(self.graph.expr(transposed?))
    }

    /// `length` elements along one axis, if there are so many and that is not zero.
    pub fn slice(self, axis: usize, start: i64, length: i64) -> Option<Expr<'g>> {
        let mut size = self.shape()?.to_vec();
        let whole = std::mem::replace(size.get_mut(axis)?, length);
        require!(start >= 0 && length > 0 && length <= whole.checked_sub(start)?);
        if length == whole {
            return Some(self);
        }
        let begin: Vec<_> = (0..size.len()).map(|at| if at == axis { start } else { 0 }).collect();
        let ty = self.ty().with_shape(&size);
        let (begin, size) = (self.graph.ints(&begin)?.value, self.graph.ints(&size)?.value);
        Some(self.graph.emit_as(ty, Slice { input: self.value, begin, size }))
    }
}
