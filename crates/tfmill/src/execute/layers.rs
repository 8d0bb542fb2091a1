//! Where between the inputs and the outputs the error arises.

use super::LayerError;
use super::distance::distance;
use std::collections::HashMap;
use tfmill_ir::{Ir, Op, Tensor, Value};
use tfmill_report::LayerError as Growth;

/// The values of the original by the names of their nodes, and how far the converted ones are off.
#[derive(Default)]
pub struct Trace {
    expected: HashMap<String, Tensor>,
    errors: HashMap<Value, f64>,
}

fn node_name(ir: &Ir, value: Value) -> Option<&str> {
    ir.loc(ir.defining_op(value).filter(|_| ir.position(value) == 0)?).node_name()
}

impl Trace {
    pub fn expect(&mut self, ir: &Ir, value: Value, tensor: &Tensor) {
        if let Some(name) = node_name(ir, value).filter(|_| tensor.dtype().is_float()) {
            self.expected.insert(name.into(), tensor.clone());
        }
    }

    pub fn compare(&mut self, ir: &Ir, value: Value, tensor: &Tensor) {
        let expected = node_name(ir, value).and_then(|name| self.expected.get(name));
        if let Some(expected) = expected.filter(|expected| expected.shape() == tensor.shape()) {
            self.errors.insert(value, distance(tensor, expected).rms);
        }
    }

    pub fn set_error(&mut self, value: Value, error: f64) {
        self.errors.insert(value, error);
    }

    /// The layers whose error is larger than that of their inputs.
    pub fn culprits(self, ir: &Ir) -> Vec<LayerError> {
        let culprit = |(value, Growth { error, added })| {
            Some(LayerError {
                name: node_name(ir, value).filter(|_| added > 0.0)?.into(),
                added,
                error,
            })
        };
        self.growth(ir).into_iter().filter_map(culprit).collect()
    }

    /// The error of each value that could be compared, and how much of it its own op adds.
    pub fn growth(mut self, ir: &Ir) -> Vec<(Value, Growth)> {
        let ops = ir.descendants(ir.module());
        self.forget_transient_errors(ir, &ops);
        let mut layers = Vec::new();
        for op in ops {
            let inherited = ir
                .operands(op)
                .iter()
                .filter_map(|it| self.errors.get(it))
                .fold(0.0, |a, &b| b.max(a));
            for &result in ir.results(op) {
                match self.errors.get(&result) {
                    Some(&error) => {
                        layers.push((result, Growth { error, added: (error - inherited).max(0.0) }))
                    }
                    None => _ = self.errors.insert(result, inherited),
                }
            }
        }
        layers
    }

    /// A value may differ and do no harm: a rewrite moved a factor past it, or it was clipped where
    /// its user does not care. Such an error is gone again at the next value that can be compared.
    fn forget_transient_errors(&mut self, ir: &Ir, ops: &[Op]) {
        let mut ahead: HashMap<Op, f64> = HashMap::new();
        for &op in ops.iter().rev() {
            for &result in ir.results(op) {
                let next =
                    ir.users(result).filter_map(|user| ahead.get(&user).copied()).reduce(f64::max);
                if self.errors.get(&result).zip(next).is_some_and(|(&own, next)| own > 4.0 * next) {
                    self.errors.remove(&result);
                }
                ahead.extend(self.errors.get(&result).copied().or(next).map(|error| (op, error)));
            }
        }
    }
}
