//! Reading an existing op.

use std::cell::RefCell;

use tfmill_ir::{Builder, FromAttr, Ir, Name, Op, Type, Value, View};

use crate::{Draft, Graph, Vocabulary};

/// An existing op.
#[derive(Clone, Copy)]
pub struct Site<'g, V: Vocabulary> {
    pub graph: V::Graph<'g>,
    pub op: Op,
}

impl<'g, V: Vocabulary> Site<'g, V> {
    /// Lets `build` put ops before `op`.
    pub fn at<T>(ir: &mut Ir, op: Op, build: impl FnOnce(Site<V>) -> T) -> T {
        let builder = RefCell::new(Builder::before(ir, op));
        build(Graph::new(&builder).site(op))
    }

    pub fn name(self) -> Name {
        self.graph.ir().name(self.op)
    }

    pub fn view<T: View>(self) -> Option<T> {
        self.graph.ir().view(self.op)
    }

    /// Asks a function of the IR about this op.
    pub fn read<T>(self, reader: impl FnOnce(&Ir, Op) -> T) -> T {
        reader(&self.graph.ir(), self.op)
    }

    /// A value that a view names.
    pub fn expr(self, value: Value) -> V::Expr<'g> {
        self.graph.expr(value)
    }

    pub fn operand(self, position: usize) -> Option<V::Expr<'g>> {
        Some(self.expr(self.graph.ir().operand(self.op, position)?))
    }

    pub fn operands(self) -> Vec<V::Expr<'g>> {
        self.graph.exprs(self.graph.ir().operands(self.op))
    }

    /// The operands, if there are exactly `N`.
    pub fn inputs<const N: usize>(self) -> Option<[V::Expr<'g>; N]> {
        Some(self.graph.ir().inputs(self.op)?.map(|value| self.graph.expr(value)))
    }

    /// The first result.
    pub fn result(self) -> Option<V::Expr<'g>> {
        Some(self.expr(self.graph.ir().result(self.op)?))
    }

    pub fn results(self) -> Vec<V::Expr<'g>> {
        self.graph.exprs(self.graph.ir().results(self.op))
    }

    pub fn types(self) -> Vec<Type> {
        self.graph.ir().result_types(self.op)
    }

    /// The type of the first result.
    pub fn ty(self) -> Type {
        self.graph.ir().result_type(self.op).unwrap_or(Type::NONE)
    }

    pub fn get<T: FromAttr>(self, attr: &str) -> Option<T> {
        self.graph.ir().get(self.op, attr)
    }

    pub fn flag(self, attr: &str) -> bool {
        self.graph.ir().flag(self.op, attr)
    }

    /// Whether a string attribute has this value.
    pub fn says(self, attr: &str, text: &str) -> bool {
        self.graph.ir().str_attr(self.op, attr) == Some(text)
    }

    /// Describes this op anew, with all of its attributes, on other operands.
    pub fn copy(self, operands: &[V::Expr<'_>]) -> Draft<'g, V> {
        let attrs = self.graph.ir().attrs(self.op).clone();
        self.graph.op(self.name(), operands).attrs(attrs).terse()
    }

    /// Describes another op with those attributes of this one that are inherent to it.
    pub fn redo(self, name: Name, operands: &[V::Expr<'_>]) -> Draft<'g, V> {
        let def = self.graph.edit(|builder| builder.lookup_def(name));
        let attrs = self.graph.ir().attrs(self.op).filtered(|attr| def.is_inherent(attr));
        self.graph.op(name, operands).attrs(attrs)
    }
}
