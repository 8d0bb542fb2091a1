//! The shapes that tensors have when every open size of the inputs is 1. TFLite Micro trusts them.
//!
//! One walk in program order asks each op for its result types, given those found so far. Small
//! values are evaluated too, since shapes are computed from them. A loop's body is walked once,
//! with the shapes that enter it.

use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Effect, Ir, Knowledge, Op, Query, Tensor, Type, Value};

/// Values of more elements take no part in computing a shape.
const MAX_TRACKED: i64 = 64;

#[derive(Default)]
pub struct InitialShapes {
    types: FxHashMap<Value, Type>,
    values: FxHashMap<Value, Tensor>,
}

impl Knowledge for InitialShapes {
    fn ty(&self, ir: &Ir, value: Value) -> Type {
        self.types.get(&value).copied().unwrap_or_else(|| ir.ty(value))
    }

    fn constant(&self, ir: &Ir, value: Value) -> Option<Tensor> {
        self.values.get(&value).cloned().or_else(|| ir.const_tensor(value))
    }
}

impl InitialShapes {
    pub fn of(ir: &Ir, functions: &[Op]) -> Self {
        let mut shapes = Self::default();
        for body in functions.iter().filter_map(|&function| ir.body(function)) {
            ir.args(body).iter().for_each(|&arg| shapes.settle(ir, arg, ir.ty(arg)));
            shapes.block(ir, body);
        }
        shapes
    }

    /// Notes what is known of a value. The sizes that stay open, as those of `where` do, are 1.
    fn settle(&mut self, ir: &Ir, value: Value, known: Type) {
        let declared = ir.ty(value);
        if !declared.is_static() {
            let known = declared.refine(known.with_element(declared.element())).unwrap_or(declared);
            if let Some(shape) = known.shape() {
                let sizes: Vec<i64> = shape.iter().map(|size| size.abs()).collect();
                self.types.insert(value, known.with_shape(&sizes));
            }
        }
    }

    fn copy(&mut self, ir: &Ir, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to) {
            self.settle(ir, to, self.ty(ir, from));
        }
    }

    fn block(&mut self, ir: &Ir, block: Block) {
        for op in ir.ops(block) {
            let bodies = || ir.regions(op).iter().filter_map(|&region| ir.entry(region));
            for body in bodies() {
                self.copy(ir, ir.operands(op), ir.args(body));
                self.block(ir, body);
            }
            match bodies().next_back() {
                Some(body) => self.copy(ir, ir.yielded(body), ir.results(op)),
                None => self.op(ir, op),
            }
        }
    }

    fn op(&mut self, ir: &Ir, op: Op) {
        let results = ir.results(op);
        if !results.iter().all(|&result| ir.ty(result).is_static()) {
            let inferred = Query { ir, op, knowledge: self }.infer();
            let types = inferred.unwrap_or_else(|| ir.result_types(op));
            results.iter().zip(types).for_each(|(&result, ty)| self.settle(ir, result, ty));
        }
        let is_small = |&value: &Value| {
            self.ty(ir, value).num_elements().is_some_and(|count| count <= MAX_TRACKED)
        };
        if !self.types.is_empty() && ir.effect(op) == Effect::None && results.iter().all(is_small) {
            let values = Query { ir, op, knowledge: self }.eval().unwrap_or_default();
            self.values.extend(results.iter().copied().zip(values));
        }
    }
}
