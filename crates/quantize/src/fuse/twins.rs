//! Float copies of the ops that are fused, with which the runtime compares their results.

use crate::roles::{real_results, role};
use crate::round_trip::source;
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Effect, Ir, Mapping, Op, Value, View, require};
use tfmill_tfl::{Dequantize, NumericVerify, Quantize};

pub struct Twins {
    /// Whether twins take each other's results, so that they show the error of the whole model so
    /// far. If not, each takes what its op takes, and shows the error of that op alone.
    is_chained: bool,
    log_if_failed: bool,
    in_float: FxHashMap<Value, Value>,
}

impl Twins {
    pub fn new(is_chained: bool, log_if_failed: bool) -> Twins {
        Twins { is_chained, log_if_failed, in_float: FxHashMap::default() }
    }

    /// Copies `op`, which is still in float. A twin that nothing comes to need is dead.
    pub fn of(&mut self, ir: &mut Ir, op: Op) -> Option<Op> {
        let is_cast = matches!(ir.name(op), Quantize::NAME | Dequantize::NAME);
        let computes = !ir.operands(op).is_empty() && !real_results(ir, op).is_empty();
        let is_link = self.is_chained && computes && !is_cast && ir.effect(op) == Effect::None;
        require!(is_link || role(ir, op).is_some());
        let twin = Builder::before(ir, op).insert_copy(op, &mut Mapping::default());
        if is_link {
            let operands: Vec<_> =
                ir.operands(op).iter().map(|&it| self.unrounded(ir, it)).collect();
            ir.set_operands(twin, &operands);
            self.in_float.extend(real_results(ir, op).into_iter().zip(real_results(ir, twin)));
        }
        Some(twin)
    }

    /// What the twins have made of `value`, or else itself.
    fn unrounded(&self, ir: &Ir, value: Value) -> Value {
        let stored = source(ir, value).unwrap_or(value);
        let origin = ir.def_as(stored).map_or(stored, |it: Quantize| it.input);
        self.in_float.get(&origin).copied().unwrap_or(value)
    }

    /// Has the runtime compare the results of a fused op with those of its twin.
    pub fn compare(&self, ir: &mut Ir, op: Op, twin: Op) {
        const STEPS: f32 = 5.0;
        for reference in real_results(ir, twin) {
            let (input, log_if_failed) =
                (ir.results(op)[ir.position(reference)], self.log_if_failed);
            Builder::after(ir, op).build(NumericVerify {
                input,
                reference,
                tolerance: STEPS,
                log_if_failed,
            });
        }
    }
}
