//! Reading a value, and building on it.

use tfmill_ir::{Name, Tensor, Type, Value};

use crate::{Draft, Site, Vocabulary, Wrappers};

/// A value that ops can be built on.
#[derive(Clone, Copy)]
pub struct Expr<'g, V: Wrappers> {
    pub graph: V::Graph<'g>,
    pub value: Value,
}

impl<'g, V: Vocabulary> Expr<'g, V> {
    pub fn ty(self) -> Type {
        self.graph.ir().ty(self.value)
    }

    pub fn element(self) -> Type {
        self.ty().element()
    }

    pub fn shape(self) -> Option<&'static [i64]> {
        self.ty().shape()
    }

    pub fn static_shape(self) -> Option<&'static [i64]> {
        self.shape().filter(|_| self.ty().is_static())
    }

    pub fn rank(self) -> Option<usize> {
        self.ty().rank()
    }

    pub fn as_tensor(self) -> Option<Tensor> {
        self.graph.ir().const_tensor(self.value)
    }

    pub fn as_ints(self) -> Option<Vec<i64>> {
        self.graph.ir().const_ints(self.value)
    }

    pub fn as_int(self) -> Option<i64> {
        self.graph.ir().const_int(self.value)
    }

    pub fn as_splat(self) -> Option<f64> {
        self.graph.ir().const_splat(self.value)
    }

    pub fn has_one_use(self) -> bool {
        self.graph.ir().has_one_use(self.value)
    }

    pub fn is_used(self) -> bool {
        self.graph.ir().is_used(self.value)
    }

    pub fn producer(self) -> Option<Site<'g, V>> {
        Some(self.graph.site(self.graph.ir().defining_op(self.value)?))
    }

    pub fn defined_by(self, name: &str) -> Option<Site<'g, V>> {
        self.producer().filter(|site| site.name() == name)
    }

    /// The operands of the op that defines this, if it is called `name`.
    pub fn made_by<const N: usize>(self, name: &str) -> Option<[V::Expr<'g>; N]> {
        self.defined_by(name)?.inputs()
    }

    /// Describes an op whose first operand is this.
    pub fn op(self, name: Name, others: &[V::Expr<'_>]) -> Draft<'g, V> {
        let mut draft = self.graph.op(name, others);
        draft.state.operands.insert(0, self.value);
        draft
    }

    pub fn apply(self, name: Name, others: &[V::Expr<'_>]) -> V::Expr<'g> {
        self.op(name, others).emit()
    }

    /// A scalar of the same element type.
    pub fn scalar(self, number: f64) -> V::Expr<'g> {
        self.graph.scalar(self.element(), number)
    }
}
