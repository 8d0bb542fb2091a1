//! Where between the inputs and the outputs the error arises.

use super::LayerError;
use super::distance::distance;
use std::collections::HashMap;
use tfmill_interp::Floats;
use tfmill_ir::{Ir, Op, Tensor, Value};
use tfmill_report::LayerError as Growth;

/// Equalizing that was worth it changes a value by more than this, and rounding alone seldom does.
const LEAST_EQUALIZED: f64 = 0.2;

/// The values of the original by the names of their nodes, and how far the converted ones are off.
#[derive(Default)]
pub struct Trace {
    expected: HashMap<String, Tensor>,
    errors: HashMap<Value, f64>,
    /// Whether the converted model may have had its channels equalized.
    is_quantized: bool,
}

fn node_name(ir: &Ir, value: Value) -> Option<&str> {
    ir.loc(ir.defining_op(value).filter(|_| ir.position(value) == 0)?).node_name()
}

/// Quantizing may give each channel another scale and offset, which later layers take back. This
/// gives them the mean and the spread that they have in `expected`, if enough rows tell those.
fn with_channels_of(found: &Tensor, expected: &Tensor) -> Option<Tensor> {
    const FEWEST_ROWS: usize = 16;
    let (own, wanted, width) = (Floats::of(found)?, Floats::of(expected)?, *found.shape().last()?);
    let rows = own.len().checked_div(width).filter(|&rows| rows >= FEWEST_ROWS && width > 1)?;
    let moments = |elements: &[f32]| {
        let mut sums = vec![(0.0, 0.0); width];
        for row in elements.chunks(width) {
            for (sums, &x) in sums.iter_mut().zip(row) {
                *sums = (sums.0 + f64::from(x), sums.1 + f64::from(x).powi(2));
            }
        }
        let means =
            sums.into_iter().map(|(sum, squares)| (sum / rows as f64, squares / rows as f64));
        means
            .map(|(mean, square)| (mean, (square - mean * mean).max(0.0).sqrt()))
            .collect::<Vec<_>>()
    };
    let (from, to) = (moments(&own), moments(&wanted));
    let moved = |(at, &x): (usize, &f32)| {
        let ((mean, spread), wanted) = (from[at % width], to[at % width]);
        (wanted.0 + if spread > 0.0 { (f64::from(x) - mean) * wanted.1 / spread } else { 0.0 })
            as f32
    };
    Some(Tensor::from_vec(found.shape(), own.iter().enumerate().map(moved).collect()))
}

impl Trace {
    pub fn new(is_quantized: bool) -> Trace {
        Trace { is_quantized, ..Trace::default() }
    }

    pub fn expect(&mut self, ir: &Ir, value: Value, tensor: &Tensor) {
        if let Some(name) = node_name(ir, value).filter(|_| tensor.dtype().is_float()) {
            self.expected.insert(name.into(), tensor.clone());
        }
    }

    pub fn compare(&mut self, ir: &Ir, value: Value, tensor: &Tensor) {
        let expected = node_name(ir, value).and_then(|name| self.expected.get(name));
        if let Some(expected) = expected.filter(|expected| expected.shape() == tensor.shape()) {
            let error = distance(tensor, expected).rms;
            let may_be_equalized = self.is_quantized && error > LEAST_EQUALIZED;
            let equalized = may_be_equalized.then(|| with_channels_of(tensor, expected)).flatten();
            let equalized = equalized.map(|it| distance(&it, expected).rms);
            self.errors.insert(value, equalized.filter(|it| 2.0 * it < error).unwrap_or(error));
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
