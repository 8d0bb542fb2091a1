//! The memory that activations take.
//!
//! A value is live from the op that makes it to the last that reads it, and the peak is the largest
//! sum of live sizes at any op. An op that runs subgraphs adds the largest of their peaks. Constants
//! stay in the file, and count for nothing.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Block, Ir, Op, Value, View};
use tfmill_tfl::ControlNode;
use tfmill_tfl::inspect::is_stored;

/// The most bytes that are live during one operator of any of these functions: what no memory plan
/// can go below without computing in place. `None` if a size is open.
pub fn peak_activation_bytes(ir: &Ir, functions: &[Op]) -> Option<u64> {
    tfmill_ir::require!(!functions.is_empty());
    let mut peaks = Peaks { ir, of_function: FxHashMap::default() };
    functions.iter().try_fold(0, |most, &function| Some(peaks.function(function)?.max(most)))
}

struct Peaks<'a> {
    ir: &'a Ir,
    /// `None` also while a function is being measured, so that recursion has no peak.
    of_function: FxHashMap<Op, Option<u64>>,
}

impl Peaks<'_> {
    fn function(&mut self, function: Op) -> Option<u64> {
        if let Some(&known) = self.of_function.get(&function) {
            return known;
        }
        self.of_function.insert(function, None);
        let peak = self.block(self.ir.body(function)?);
        self.of_function.insert(function, peak);
        peak
    }

    /// Walks backwards: a value is live from its last use up to its definition.
    fn block(&mut self, block: Block) -> Option<u64> {
        let ir = self.ir;
        let (mut live, mut bytes, mut peak) = (FxHashSet::default(), 0u64, 0);
        for op in ir.ops(block).collect::<Vec<_>>().into_iter().rev() {
            let captured = ir.captures(ir.regions(op));
            for &value in ir.operands(op).iter().chain(&captured).chain(ir.results(op)) {
                if live.insert(value) {
                    bytes = bytes.checked_add(self.size(value)?)?;
                }
            }
            peak = peak.max(bytes.checked_add(self.inside(op)?)?);
            for &result in ir.results(op) {
                bytes -= self.size(result)?;
            }
        }
        Some(peak)
    }

    /// What the subgraphs that `op` runs need besides.
    fn inside(&mut self, op: Op) -> Option<u64> {
        let (ir, mut most) = (self.ir, 0);
        let regions = ir.regions(op).iter().filter(|_| !ir.is(op, ControlNode::NAME));
        for block in regions.filter_map(|&region| ir.entry(region)) {
            most = most.max(self.block(block)?);
        }
        for attr in ["callee", "then_branch", "else_branch"] {
            if let Some(function) = ir.resolve(op, attr) {
                most = most.max(self.function(function)?);
            }
        }
        Some(most)
    }

    fn size(&self, value: Value) -> Option<u64> {
        let ty = self.ir.ty(value);
        match ty.dtype().filter(|_| !is_stored(self.ir, value)) {
            Some(tfmill_ir::DType::String) => None,
            Some(dtype) => (ty.num_elements()? as u64).checked_mul(dtype.size() as u64),
            None => Some(0),
        }
    }
}
