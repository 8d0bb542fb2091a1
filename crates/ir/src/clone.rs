//! Copies of ops and regions.

use crate::{Block, Ir, Op, OpState, Position, Region, Value};
use rustc_hash::FxHashMap;

/// What stands for each value in a copy. A value without an entry stands for itself.
#[derive(Default)]
pub struct Mapping {
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
}

impl Mapping {
    pub fn insert(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    pub fn insert_all(&mut self, old: &[Value], new: &[Value]) {
        self.values.extend(old.iter().copied().zip(new.iter().copied()));
    }

    pub fn get(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }
}

impl Ir {
    /// A deep copy of `op` that is in no block yet. Its results are added to `mapping`.
    pub fn clone_op(&mut self, op: Op, mapping: &mut Mapping) -> Op {
        let regions = self.regions(op).to_vec();
        let state = OpState {
            name: self.name(op),
            operands: self.operands(op).iter().map(|&value| mapping.get(value)).collect(),
            results: Some(self.result_types(op)),
            attrs: self.attrs(op).clone(),
            successors: (self.successors(op).iter())
                .map(|block| *mapping.blocks.get(block).unwrap_or(block))
                .collect(),
            regions: regions.into_iter().map(|region| self.clone_region(region, mapping)).collect(),
        };
        let copy = self.create(state, self.loc(op).clone());
        mapping.insert_all(self.results(op), self.results(copy));
        copy
    }

    pub fn clone_region(&mut self, region: Region, mapping: &mut Mapping) -> Region {
        let copy = self.new_region();
        let blocks = self.blocks(region).to_vec();
        for &block in &blocks {
            let new_block = self.new_block(&self.types(self.args(block)));
            self.insert_block(copy, usize::MAX, new_block);
            mapping.insert_all(self.args(block), self.args(new_block));
            mapping.blocks.insert(block, new_block);
        }
        let first_copy = self.op_capacity();
        for block in blocks {
            for op in self.ops(block).collect::<Vec<_>>() {
                let new_op = self.clone_op(op, mapping);
                self.place(new_op, Position::End(mapping.blocks[&block]));
                // In a graph or across blocks, a use may have been copied before its definition.
                for result in self.results(op).to_vec() {
                    let is_copy = |_: &Ir, used: crate::Use| used.op.index() >= first_copy;
                    self.replace_uses_if(result, mapping.get(result), is_copy);
                }
            }
        }
        copy
    }
}
