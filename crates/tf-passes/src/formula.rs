//! Small pieces that the lowering rules share.

use tfmill_ir::Type;
use tfmill_tf::expr::{Expr, Site, Size};

pub fn unary<'g>(op: Site<'g>, formula: fn(Expr<'g>) -> Expr<'g>) -> Option<Expr<'g>> {
    op.inputs().map(|[x]| formula(x))
}

pub fn binary<'g>(op: Site<'g>, formula: fn(Expr<'g>, Expr<'g>) -> Expr<'g>) -> Option<Expr<'g>> {
    op.inputs().map(|[a, b]| formula(a, b))
}

/// The scalar `value` in the shape of `like`.
pub fn filled<'g>(like: Expr<'g>, value: Expr<'g>) -> Expr<'g> {
    value
        .op("tf.BroadcastTo", &[like.measure(Type::I64)])
        .emit_as(like.ty().with_element(value.element()))
}

/// A size as a scalar of `element`.
pub fn size_as<'g>(like: Expr<'g>, size: Size<'g>, element: Type) -> Expr<'g> {
    match size {
        Size::Known(size) => like.graph.scalar(element, size as f64),
        Size::Computed(size) => size.cast(element),
    }
}
