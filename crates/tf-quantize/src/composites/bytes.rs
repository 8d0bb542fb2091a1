//! Quantized values as plain bytes, with their grids as constants beside them.

use crate::grids;
use crate::spot::{DEPTHWISE, Lifted};
use tfmill_ir::{Builder, Ir, QuantType, Tensor, Value, require};

#[derive(Clone)]
pub struct Bytes {
    pub value: Value,
    pub quant: QuantType,
}

/// The scales and the zero points as constants, shaped for the axes from `quant`'s own to `rank`.
pub fn grid(b: &mut Builder, quant: &QuantType, rank: Option<usize>) -> [Value; 2] {
    let (scales, zero_points): (Vec<f32>, Vec<i32>) =
        quant.grids().iter().map(|it| (it.0 as f32, it.1 as i32)).unzip();
    let trailing = quant.axis().zip(rank).map_or(0, |(axis, rank)| rank.saturating_sub(axis + 1));
    let shape: Vec<_> =
        quant.axis().map(|_| scales.len()).into_iter().chain(vec![1; trailing]).collect();
    [Tensor::from_vec(&shape, scales), Tensor::from_vec(&shape, zero_points)]
        .map(|it| b.constant_in("tf", it))
}

impl Bytes {
    /// Rounds a layer's constant weights onto the grids that `choose` gives for an axis.
    pub fn of_weights(
        b: &mut Builder,
        lifted: Lifted,
        per_channel: bool,
        choose: fn(&Tensor, Option<usize>) -> Option<QuantType>,
    ) -> Option<Bytes> {
        let weights = b.const_tensor(lifted.weights(b))?;
        // The channels of a depthwise layer are the pairs of its last two axes.
        let view = match *weights.shape() {
            [height, width, inputs, each] if lifted.spot.layer.op == DEPTHWISE => {
                weights.reshape(&[height, width, 1, inputs * each]).ok()?
            }
            _ => weights.clone(),
        };
        let has_channels = per_channel && lifted.spot.layer.is_convolution();
        let quant = choose(&view, lifted.channel_axis(b, &view.dims()).filter(|_| has_channels))?;
        let codes = quant.quantize(&view)?.reshape(weights.shape()).ok()?;
        Some(Bytes { value: b.constant_in("tf", codes), quant })
    }

    /// The constant that `real` is dequantized from.
    pub fn stated(b: &mut Builder, real: Value) -> Option<Bytes> {
        let quantized = b.operand(b.defined_by(real, "quantization.dcast")?, 0)?;
        let quant = b.ty(quantized).quant().filter(grids::is_signed_byte)?.clone();
        let cast = b.defining_op(quantized)?;
        let source = b.operand(cast, 0)?;
        let constant = b.const_tensor(source)?;
        let value = match b.name(cast) {
            "quantization.scast" => source,
            "quantization.qcast" => b.constant_in("tf", quant.quantize(&constant)?),
            _ => return None,
        };
        Some(Bytes { value, quant })
    }

    /// These as a layer's weights, if each channel of its result then has one scale.
    pub fn fitting(self, ir: &Ir, lifted: Lifted) -> Option<Bytes> {
        let Some(axis) = self.quant.axis() else { return Some(self) };
        require!(lifted.channel_axis(ir, ir.shape(self.value)?) == Some(axis));
        (self.quant.is_symmetric() || self.has_grids_last(ir)).then_some(self)
    }

    /// Whether a list of its zero points broadcasts against it.
    pub fn has_grids_last(&self, ir: &Ir) -> bool {
        let ty = ir.ty(self.value);
        let count = self.quant.grids().len() as i64;
        self.quant.axis().is_none_or(|it| Some(it + 1) == ty.rank() && ty.dim(-1) == Some(count))
    }
}
