//! Weights that are rounded by what their layer computes on the samples.
//!
//! This is evidence, as the statistics are: it is gathered once, for each width that a layer may
//! get, and a plan then picks among it. The covariances of all layers' inputs would be larger than
//! the model, so the weights are taken in [`Batch`]es, for each of which the samples run again.
//! `tfmill_rounding` has the method.

mod batch;
mod subject;

pub use batch::{Batch, Effort};

use crate::round_trip::dequantize;
use crate::weights::{blocks::BLOCK, shift_inputs};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tfmill_ir::{Builder, DType, Ir, Op, QuantType, Tensor, Value};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::{Layer, build};

/// By layer and width.
#[derive(Default)]
pub struct Roundings {
    rounded: FxHashMap<(Op, u32), Arc<Rounded>>,
    /// The weights that may have 4 bits, in the module's order.
    narrow: Vec<Narrow>,
    /// Whether the samples have had a say in any codes.
    pub is_fitted: bool,
}

/// Weights that may have 4 bits or 8.
pub struct Narrow {
    /// All that share them.
    pub layers: Vec<Op>,
    /// About how many more bytes they take with 8.
    pub extra_bytes: u64,
}

pub(crate) struct Rounded {
    pub codes: Tensor,
    pub scales: Scales,
    /// Takes back the mean of the error. `None` where the layer's own is to stay.
    pub bias: Option<Tensor>,
}

pub(crate) enum Scales {
    Typed(QuantType),
    /// In half precision, for each block of a row.
    Blocks(Tensor),
}

impl Scales {
    /// For each weight of such a tensor, what the code 1 stands for. Lazy.
    fn steps(&self, shape: &[usize]) -> Option<Tensor> {
        match self {
            Scales::Typed(quant) => {
                quant.dequantize(&Tensor::scalar(1i8).broadcast_to(shape).ok()?)
            }
            Scales::Blocks(scales) => {
                let column = scales.cast(DType::F32).ok()?.evaluated().reshape(&[scales.len(), 1]);
                column.ok()?.broadcast_to(&[scales.len(), BLOCK]).ok()?.reshape(shape).ok()
            }
        }
    }
}

impl Rounded {
    /// What the codes stand for. Lazy.
    fn numbers(&self) -> Option<Tensor> {
        let steps = self.scales.steps(self.codes.shape())?;
        self.codes.cast(DType::F32).ok()?.zip(BinaryOp::Mul, &steps).ok()
    }
}

impl Roundings {
    pub(crate) fn get(&self, layer: Op, bits: u32) -> Option<&Rounded> {
        self.rounded.get(&(layer, bits)).map(Arc::as_ref)
    }

    pub fn narrow(&self) -> &[Narrow] {
        &self.narrow
    }

    /// A copy of the float module in which these weights alone are rounded, to 4 bits.
    pub fn with_only(&self, ir: &Ir, narrow: &Narrow) -> Ir {
        let (mut copy, mut installer) = (ir.clone(), Installer::default());
        for &layer in &narrow.layers {
            self.get(layer, 4).and_then(|rounded| installer.as_floats(&mut copy, layer, rounded));
        }
        copy
    }
}

/// Gives layers their rounded weights. Those that shared weights still do.
#[derive(Default)]
pub(crate) struct Installer(FxHashMap<(Value, DType), Value>);

impl Installer {
    /// As the numbers that the codes stand for, which round to the same codes again.
    pub fn as_floats(&mut self, ir: &mut Ir, op: Op, rounded: &Rounded) -> Option<()> {
        let numbers = rounded.numbers()?;
        self.install(ir, op, rounded, |b| b.constant(numbers))
    }

    /// For a layer on float activations.
    pub fn as_integers(&mut self, ir: &mut Ir, op: Op, rounded: &Rounded) -> Option<()> {
        shift_inputs(ir, op);
        self.install(ir, op, rounded, |b| match &rounded.scales {
            Scales::Typed(quant) => {
                let stored = build::quantized(b, rounded.codes.clone(), quant.clone().ty());
                dequantize(b, stored)
            }
            Scales::Blocks(scales) => build::blockwise(b, rounded.codes.clone(), scales.clone()),
        })
    }

    fn install(
        &mut self,
        ir: &mut Ir,
        op: Op,
        rounded: &Rounded,
        make: impl FnOnce(&mut Builder) -> Value,
    ) -> Option<()> {
        let layer = Layer::of(ir, op)?;
        let exact = ir.operand(op, layer.weights)?;
        let entry = self.0.entry((exact, rounded.codes.dtype()));
        let weights = *entry.or_insert_with(|| make(&mut ir.builder_after(exact)));
        ir.set_operand(op, layer.weights, weights);
        if let Some(bias) = &rounded.bias {
            let bias = Builder::before(ir, op).constant(bias.clone());
            ir.set_operand(op, layer.bias, bias);
        }
        Some(())
    }
}
