//! Where an op keeps its weights.

use tfmill_ir::{Ir, Op};

use crate::Spec;

/// A convolution or a dense layer: `input * weights + bias`, with the channels along the last axis
/// of its result. The first three fields are positions among its operands.
#[derive(Clone, Copy, PartialEq)]
pub struct Layer {
    pub input: usize,
    pub weights: usize,
    pub bias: usize,
    /// The axis of the weights along which the output channels lie.
    pub axis: usize,
    pub kind: LayerKind,
}

/// Which elements of the input meet in one element of the result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LayerKind {
    /// A row.
    Dense,
    /// A window, across the channels of a group.
    Convolution,
    /// A window of one channel.
    Depthwise,
    /// Each element of the input spreads over a window of the result.
    Transposed,
}

impl Layer {
    pub(crate) const DENSE: Layer = Layer { kind: LayerKind::Dense, ..Layer::convolution(0) };
    pub const DEPTHWISE: Layer = Layer { kind: LayerKind::Depthwise, ..Layer::convolution(3) };

    pub const fn convolution(axis: usize) -> Layer {
        Layer { input: 0, weights: 1, bias: 2, axis, kind: LayerKind::Convolution }
    }

    /// Its first operand is the shape of its result.
    pub const fn transposed(axis: usize) -> Layer {
        Layer { input: 2, weights: 1, bias: 3, axis, kind: LayerKind::Transposed }
    }

    pub fn of(ir: &Ir, op: Op) -> Option<Layer> {
        Spec::of(ir, op)?.layer
    }
}

impl LayerKind {
    pub fn of(ir: &Ir, op: Op) -> Option<LayerKind> {
        Some(Layer::of(ir, op)?.kind)
    }
}

/// The weights that may be integers while the op's activations stay in float.
#[derive(Clone, Copy)]
pub struct IntegerWeights {
    /// A kernel takes all of these as integers, or none.
    pub operands: &'static [usize],
    /// The axis along which the scales may differ.
    pub axis: Option<usize>,
    /// Whether a kernel takes the integers and gives floats. If not, they need a DEQUANTIZE.
    pub is_hybrid: bool,
}

impl IntegerWeights {
    pub(crate) const fn hybrid(operands: &'static [usize]) -> IntegerWeights {
        IntegerWeights { operands, axis: None, is_hybrid: true }
    }
}
