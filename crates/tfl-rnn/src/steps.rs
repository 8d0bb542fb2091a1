//! How often a loop runs.
//!
//! The loop is run at compile time, on only those of its values that are small and follow from
//! constants. If these decide the condition at every step, as a counter and its limit do, the count
//! is exact however they are computed.

use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Ir, Knowledge, Op, Query, Tensor, Value, require};

/// No sequence that a device takes in one call is longer.
const MOST_STEPS: usize = 1 << 16;
/// Counters are small. Nothing else is worth evaluating.
const MOST_ELEMENTS: i64 = 16;

/// The parts of a `tfl.while`.
#[derive(Clone, Copy)]
pub struct Loop {
    pub op: Op,
    pub condition: Block,
    pub body: Block,
}

impl Loop {
    pub fn of(ir: &Ir, op: Op) -> Option<Loop> {
        Some(Loop { op, condition: ir.region_body(op, 0)?, body: ir.region_body(op, 1)? })
    }

    /// The number of steps, if the loop's own counters decide it.
    pub fn steps(self, ir: &Ir) -> Option<usize> {
        let mut carried: Vec<_> =
            ir.operands(self.op).iter().map(|&it| ir.const_tensor(it)).collect();
        for step in 0..=MOST_STEPS {
            let goes_on = evaluate(ir, self.condition, &carried).pop()??;
            require!(goes_on.len() == 1);
            if !goes_on.get(0).is_true() {
                return Some(step);
            }
            carried = evaluate(ir, self.body, &carried);
        }
        None
    }
}

struct Known(FxHashMap<Value, Tensor>);

impl Knowledge for Known {
    fn constant(&self, ir: &Ir, value: Value) -> Option<Tensor> {
        self.0.get(&value).cloned().or_else(|| ir.const_tensor(value))
    }
}

/// What a block yields, as far as its small values follow from the known arguments.
fn evaluate(ir: &Ir, block: Block, arguments: &[Option<Tensor>]) -> Vec<Option<Tensor>> {
    let given = ir.args(block).iter().zip(arguments);
    let mut known = Known(given.filter_map(|(&arg, it)| Some((arg, it.clone()?))).collect());
    let is_small = |&it: &Value| ir.ty(it).num_elements().is_some_and(|it| it <= MOST_ELEMENTS);
    for op in ir.ops(block).filter(|&op| ir.results(op).iter().all(is_small)) {
        let results = Query { ir, op, knowledge: &known }.eval().unwrap_or_default();
        known.0.extend(ir.results(op).iter().copied().zip(results.iter().map(Tensor::evaluated)));
    }
    ir.yielded(block).iter().map(|&value| known.constant(ir, value)).collect()
}
