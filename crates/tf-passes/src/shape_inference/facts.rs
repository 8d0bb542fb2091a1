//! What inference has learned, and a trail by which it can be unlearned.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Ir, Knowledge, Op, Tensor, Type, Value};
use tfmill_kernels::generate;
use tfmill_tf::partial::Partial;

#[derive(Clone, PartialEq)]
enum Fact {
    Constant(Tensor),
    Partial(Partial),
}

/// A change, with what stood before it.
enum Undo {
    Type(Value, Type),
    Fact(Value, Option<Fact>),
    Visit(Op),
}

#[derive(Default)]
pub struct Facts {
    values: FxHashMap<Value, Fact>,
    /// The functions whose bodies reflect the types of their arguments.
    visited: FxHashSet<Op>,
    trail: Vec<Undo>,
}

impl Knowledge for Facts {
    fn constant(&self, ir: &Ir, value: Value) -> Option<Tensor> {
        ir.const_tensor(value).or_else(|| match self.values.get(&value)? {
            Fact::Constant(tensor) => Some(tensor.clone()),
            Fact::Partial(_) => None,
        })
    }

    fn partial(&self, ir: &Ir, value: Value) -> Option<Partial> {
        let ints = match self.values.get(&value) {
            Some(Fact::Partial(partial)) => return Some(partial.clone()),
            Some(Fact::Constant(tensor)) if tensor.len() <= 1 << 16 => tensor.to_i64s(),
            _ => ir.const_ints(value),
        };
        Some(ints?.into_iter().map(Some).collect())
    }
}

impl Facts {
    /// Grows with every change. [`Facts::undo`] goes back to an earlier count.
    pub fn changes(&self) -> usize {
        self.trail.len()
    }

    pub fn undo(&mut self, ir: &mut Ir, changes: usize) {
        for undo in self.trail.drain(changes..).rev() {
            match undo {
                Undo::Type(value, ty) => ir.set_type(value, ty),
                Undo::Fact(value, Some(fact)) => drop(self.values.insert(value, fact)),
                Undo::Fact(value, None) => drop(self.values.remove(&value)),
                Undo::Visit(function) => drop(self.visited.remove(&function)),
            }
        }
    }

    pub fn set_type(&mut self, ir: &mut Ir, value: Value, ty: Type) {
        if ir.ty(value) != ty {
            self.trail.push(Undo::Type(value, ir.ty(value)));
            ir.set_type(value, ty);
        }
    }

    /// Each value whose type has changed, with the type that it began with.
    pub fn declared_types(&self) -> Vec<(Value, Type)> {
        let mut seen = FxHashSet::default();
        let first = |undo: &Undo| match *undo {
            Undo::Type(value, ty) if seen.insert(value) => Some((value, ty)),
            _ => None,
        };
        self.trail.iter().filter_map(first).collect()
    }

    fn set(&mut self, value: Value, fact: Fact) {
        if self.values.get(&value) != Some(&fact) {
            let before = self.values.insert(value, fact);
            self.trail.push(Undo::Fact(value, before));
        }
    }

    pub fn is_constant(&self, value: Value) -> bool {
        matches!(self.values.get(&value), Some(Fact::Constant(_)))
    }

    pub fn set_constant(&mut self, ir: &Ir, value: Value, tensor: Tensor) {
        if ir.ty(value).dtype() == Some(tensor.dtype())
            && ir.ty(value).static_shape().as_deref() == Some(tensor.shape())
        {
            self.set(value, Fact::Constant(tensor));
        }
    }

    pub fn set_partial(&mut self, ir: &Ir, value: Value, partial: Partial) {
        let ty = ir.ty(value);
        let whole = || {
            let elements: Vec<i64> = partial.iter().copied().collect::<Option<_>>()?;
            generate::integers(ty.dtype()?, &ty.static_shape()?, &elements).ok()
        };
        if let Some(tensor) = whole() {
            self.set(value, Fact::Constant(tensor));
        } else if ty.num_elements() == Some(partial.len() as i64)
            && partial.iter().any(Option::is_some)
        {
            self.set(value, Fact::Partial(partial));
        }
    }

    /// Says of `target` what is known of the elements of `source`.
    pub fn copy(&mut self, ir: &Ir, source: Value, target: Value) {
        if let Some(tensor) = self.constant(ir, source) {
            self.set_constant(ir, target, tensor);
        } else if let Some(partial) = self.partial(ir, source) {
            self.set_partial(ir, target, partial);
        }
    }

    /// Notes a visit to a function, and returns whether it is the first since it was forgotten.
    pub fn begin_visit(&mut self, function: Op) -> bool {
        let first = self.visited.insert(function);
        if first {
            self.trail.push(Undo::Visit(function));
        }
        first
    }

    pub fn forget_visit(&mut self, function: Op) {
        self.visited.remove(&function);
    }

    pub fn forget_visits(&mut self) {
        self.visited.clear();
    }
}
