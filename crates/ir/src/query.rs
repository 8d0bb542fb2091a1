//! What the `infer` and `eval` hooks may ask about an op's operands.

use crate::{FromAttr, Ir, Op, Tensor, Type, Value, View};

/// A source of facts about values. The defaults are what the IR itself says; shape inference and
/// interpreters know more.
pub trait Knowledge {
    fn ty(&self, ir: &Ir, value: Value) -> Type {
        ir.ty(value)
    }

    fn constant(&self, ir: &Ir, value: Value) -> Option<Tensor> {
        ir.const_tensor(value)
    }

    /// Whether the op is being run, so that the size of its results is no reason to decline.
    fn is_running(&self) -> bool {
        false
    }

    /// The elements of a small integer tensor, of which only some may be known.
    fn partial(&self, ir: &Ir, value: Value) -> Option<Vec<Option<i64>>> {
        Some(small_ints(&self.constant(ir, value)?)?.into_iter().map(Some).collect())
    }
}

struct OnlyTheIr;

impl Knowledge for OnlyTheIr {}

/// A splat may describe terabytes, so lists of sizes and axes are only read up to a limit.
pub(crate) fn small_ints(tensor: &Tensor) -> Option<Vec<i64>> {
    crate::require!(tensor.len() <= 1 << 20);
    tensor.to_i64s()
}

/// One op, seen through some [`Knowledge`]. Operands are named by position.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub ir: &'a Ir,
    pub op: Op,
    pub knowledge: &'a dyn Knowledge,
}

impl<'a> Query<'a> {
    pub fn new(ir: &'a Ir, op: Op) -> Query<'a> {
        Query { ir, op, knowledge: &OnlyTheIr }
    }

    /// Runs the op's `infer` hook.
    pub fn infer(&self) -> Option<Vec<Type>> {
        self.ir.def(self.op).infer?(self)
    }

    /// Runs the op's `eval` hook.
    pub fn eval(&self) -> Option<Vec<Tensor>> {
        self.ir.def(self.op).eval?(self)
    }

    pub fn view<V: View>(&self) -> Option<V> {
        V::view(self.ir, self.op)
    }

    pub fn get<T: FromAttr>(&self, attr: &str) -> Option<T> {
        self.ir.get(self.op, attr)
    }

    pub fn str_attr(&self, attr: &str) -> Option<&'a str> {
        self.ir.str_attr(self.op, attr)
    }

    pub fn flag(&self, attr: &str) -> bool {
        self.ir.flag(self.op, attr)
    }

    pub fn operand_count(&self) -> usize {
        self.ir.operands(self.op).len()
    }

    pub fn ty(&self, operand: usize) -> Option<Type> {
        Some(self.knowledge.ty(self.ir, self.ir.operand(self.op, operand)?))
    }

    pub fn shape(&self, operand: usize) -> Option<&'static [i64]> {
        self.ty(operand)?.shape()
    }

    pub fn element(&self, operand: usize) -> Option<Type> {
        Some(self.ty(operand)?.element())
    }

    pub fn constant(&self, operand: usize) -> Option<Tensor> {
        self.knowledge.constant(self.ir, self.ir.operand(self.op, operand)?)
    }

    pub fn partial(&self, operand: usize) -> Option<Vec<Option<i64>>> {
        self.knowledge.partial(self.ir, self.ir.operand(self.op, operand)?)
    }

    /// The elements of a small integer operand, if all are known.
    pub fn ints(&self, operand: usize) -> Option<Vec<i64>> {
        self.partial(operand)?.into_iter().collect()
    }

    /// The one element of an integer operand.
    pub fn int(&self, operand: usize) -> Option<i64> {
        self.partial(operand).filter(|ints| ints.len() == 1)?[0]
    }

    /// The type that a result has so far.
    pub fn result_type(&self, result: usize) -> Option<Type> {
        Some(self.ir.ty(*self.ir.results(self.op).get(result)?))
    }
}
