//! The place where new ops go.

use std::cell::{Ref, RefCell};

use tfmill_ir::{
    Attr, Block, Build, Builder, DType, Ir, Loc, Name, Op, OpState, Position, Scalar, Tensor, Type,
    Value,
};

use crate::{Draft, Expr, Site, Vocabulary, Wrappers};

/// A builder that many values share. In a rule it stands before the root.
#[derive(Clone, Copy)]
pub struct Graph<'g, V: Wrappers> {
    builder: &'g RefCell<Builder<'g>>,
    vocabulary: std::marker::PhantomData<V>,
}

impl<'g, V: Vocabulary> Graph<'g, V> {
    #[doc(hidden)]
    pub fn new(builder: &'g RefCell<Builder<'g>>) -> Self {
        Graph { builder, vocabulary: std::marker::PhantomData }
    }

    /// Must be dropped before the next op is built.
    pub fn ir(self) -> Ref<'g, Ir> {
        Ref::map(self.builder.borrow(), |builder| &*builder.ir)
    }

    /// Lends the builder to code that takes one. `edit` may not use formulas itself.
    pub fn edit<T>(self, edit: impl FnOnce(&mut Builder) -> T) -> T {
        edit(&mut self.builder.borrow_mut())
    }

    /// Gives the ops that are built from now on this location. Tensors are named after it.
    pub fn locate(self, loc: Loc) {
        self.builder.borrow_mut().loc = loc;
    }

    pub fn expr(self, value: Value) -> V::Expr<'g> {
        Expr { graph: self.into(), value }.into()
    }

    pub fn exprs(self, values: &[Value]) -> Vec<V::Expr<'g>> {
        values.iter().map(|&value| self.expr(value)).collect()
    }

    pub fn site(self, op: Op) -> Site<'g, V> {
        Site { graph: self.into(), op }
    }

    pub fn op(self, name: Name, operands: &[V::Expr<'_>]) -> Draft<'g, V> {
        let operands = operands.iter().map(|operand| operand.value).collect();
        Draft::new(self, OpState { operands, ..OpState::new(name) })
    }

    /// Describes an op by its typed view.
    pub fn draft(self, op: impl Build) -> Draft<'g, V> {
        Draft::new(self, self.edit(|builder| op.state(builder)))
    }

    /// Adds a private function to the module, which returns what `body` makes of its arguments.
    /// It is renamed if `name` is taken. Functions may be built in the midst of one another.
    pub fn function<E>(
        self,
        name: &str,
        inputs: &[Type],
        body: impl FnOnce(&[V::Expr<'g>]) -> Result<Vec<V::Expr<'g>>, E>,
    ) -> Result<Op, E> {
        let function = self.edit(|builder| {
            let (loc, module) = (builder.loc.clone(), builder.module());
            let function = builder.new_function(name, inputs, &[], loc);
            builder.add_symbol(module, function);
            function
        });
        let block = self.ir().body(function).expect("a new function has a body");
        let outcome = self.fill(block, "func.return", body);
        self.edit(|builder| match outcome {
            Ok(()) => builder.sync_signature(function),
            Err(_) => builder.erase(function),
        });
        outcome.map(|()| function)
    }

    /// Builds `body` and a terminator in an empty block, then returns to this place and location.
    pub(crate) fn fill<E>(
        self,
        block: Block,
        terminator: Name,
        body: impl FnOnce(&[V::Expr<'g>]) -> Result<Vec<V::Expr<'g>>, E>,
    ) -> Result<(), E> {
        let outside = self.edit(|builder| {
            (std::mem::replace(&mut builder.position, Position::End(block)), builder.loc.clone())
        });
        let arguments = self.exprs(self.ir().args(block));
        let outcome =
            body(&arguments).map(|results| _ = self.op(terminator, &results).emit_all(&[]));
        self.edit(|builder| (builder.position, builder.loc) = outside);
        outcome
    }

    pub fn constant(self, tensor: Tensor) -> V::Expr<'g> {
        self.constant_in(V::DIALECT, tensor)
    }

    pub fn constant_in(self, dialect: &str, value: impl Into<Attr>) -> V::Expr<'g> {
        self.expr(self.builder.borrow_mut().constant_in(dialect, value))
    }

    /// A scalar. For strings, whose only sensible number is zero, it is the empty string.
    pub fn scalar(self, element: Type, number: f64) -> V::Expr<'g> {
        let dtype = element.dtype().unwrap_or(DType::F32);
        let value =
            if dtype == DType::String { Scalar::String("".into()) } else { Scalar::Float(number) };
        let tensor = Tensor::splat(dtype, &[], value).unwrap_or_else(|_| Tensor::scalar(number));
        self.constant_in(V::DIALECT, Attr::Dense(Type::tensor(&[], element.element()), tensor))
    }
}
