//! Following a value back through the ops and calls that only hand it on.

use crate::calls::{CallOrder, CallSite, Flow};
use crate::support::returns;
use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Ir, Op, Origin, Value, require};

/// Which results of each function of a module are just one of its arguments.
#[derive(Default)]
pub struct Passthrough {
    functions: FxHashMap<Op, Vec<Option<usize>>>,
}

impl Passthrough {
    pub fn of_module(ir: &Ir, module: Op) -> Passthrough {
        let mut known = Passthrough::default();
        for function in CallOrder::of(ir, module).callees_first {
            let (Some(body), [exit]) = (ir.body(function), &returns(ir, function)[..]) else {
                continue;
            };
            let sources = ir.operands(*exit).iter().map(|&value| known.argument(ir, body, value));
            known.functions.insert(function, sources.collect());
        }
        known
    }

    /// The position of the argument that `function` returns as its result `index`.
    pub fn of_result(&self, function: Op, index: usize) -> Option<usize> {
        *self.functions.get(&function)?.get(index)?
    }

    /// The position of the argument of `block` that `value` is a copy of.
    pub fn argument(&self, ir: &Ir, block: Block, value: Value) -> Option<usize> {
        match ir.origin(self.source(ir, value)) {
            Origin::Argument(owner, index) if owner == block => Some(index),
            _ => None,
        }
    }

    /// The earliest value that `value` is a copy of.
    pub fn source(&self, ir: &Ir, value: Value) -> Value {
        // The bound ends the search in a graph whose identities form a cycle.
        let chain = std::iter::successors(Some(value), |&value| self.step(ir, value));
        chain.take(ir.value_capacity()).last().unwrap_or(value)
    }

    /// The value that the op defining `value` hands on.
    pub fn step(&self, ir: &Ir, value: Value) -> Option<Value> {
        let Origin::Result(op, index) = ir.origin(value) else { return None };
        match ir.name(op) {
            "tf.Identity" | "tf.IdentityN" => ir.operand(op, index),
            "tf.Cast" if crate::support::is_resource(ir, value) => ir.operand(op, index),
            "tf_executor.graph" | "tf_executor.island" | "tf_device.cluster"
            | "tf_device.launch" => ir.yielded(ir.body(op)?).get(index).copied(),
            _ => {
                let site = CallSite::of(ir, op)?;
                require!(site.flow == Flow::Call);
                ir.operand(op, self.of_result(site.functions[0], index)?)
            }
        }
    }
}
