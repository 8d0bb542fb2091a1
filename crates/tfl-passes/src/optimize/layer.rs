//! Convolutions and fully-connected ops, seen as one kind: `input * filter + bias`.

use tfmill_ir::{Ir, Op, Scalar, Tensor, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_tfl::{Dequantize, FullyConnected, Quantize, WeightsFormat};

use crate::matching::{float_constant, fusable, is_linear};

/// A filter that other ops need too is changed only up to this many elements, since the file then
/// holds both.
pub const MAX_DUPLICATED: usize = 1 << 20;

/// A float layer whose number of channels is known. They lie along the last axis of its result.
#[derive(Clone, Copy)]
pub struct Layer {
    pub op: Op,
    /// Where it keeps its input, weights and bias.
    pub at: tfmill_tfl::Layer,
    pub channels: usize,
    ty: Type,
}

impl Layer {
    pub fn of(ir: &Ir, op: Op) -> Option<Layer> {
        let at = tfmill_tfl::Layer::of(ir, op)?;
        let ty = ir.result_type(op).filter(|ty| ty.is_float() && ir.results(op).len() == 1)?;
        require!(
            ir.view(op)
                .is_none_or(|it: FullyConnected| it.weights_format == WeightsFormat::Default)
        );
        let channels =
            ty.dim(-1).or(ir.ty(ir.operand(op, at.weights)?).dim(at.axis as i64))? as usize;
        Some(Layer { op, at, channels, ty })
    }

    /// The layer that makes `value`, if the op that uses it can be fused into it.
    pub fn open_to_fusion(ir: &Ir, value: Value) -> Option<Layer> {
        Layer::of(ir, fusable(ir, value).filter(|&op| is_linear(ir, op))?)
    }

    /// A constant as one number for each channel, if it is just that beside the layer's result.
    pub fn per_channel(&self, ir: &Ir, value: Value) -> Option<Tensor> {
        let constant = float_constant(ir, value)?;
        let result = self.ty.shape().map_or(vec![self.channels as i64], <[i64]>::to_vec);
        require!(shape::absorbs(&result, &constant.dims()));
        as_vector(&constant, self.channels)
    }

    pub fn bias_operand(&self, ir: &Ir) -> Option<Value> {
        ir.operand(self.op, self.at.bias).filter(|&bias| ir.ty(bias) != Type::NONE)
    }

    /// The bias, or zeros if there is none, unless it is not constant.
    pub fn constant_bias(&self, ir: &Ir) -> Option<Tensor> {
        match self.bias_operand(ir) {
            Some(bias) => as_vector(&float_constant(ir, bias)?, self.channels),
            None => Tensor::splat(self.ty.dtype()?, &[self.channels], Scalar::Int(0)).ok(),
        }
    }

    pub fn constant_filter(&self, ir: &Ir) -> Option<Tensor> {
        let filter = float_constant(ir, ir.operand(self.op, self.at.weights)?)?;
        (filter.shape().get(self.at.axis) == Some(&self.channels)).then_some(filter)
    }

    /// The numbers that the layer multiplies by, after any round trip through integers.
    pub fn effective_filter(&self, ir: &Ir) -> Option<Tensor> {
        self.constant_filter(ir).or_else(|| {
            let stored = ir.def_as::<Dequantize>(ir.operand(self.op, self.at.weights)?)?.input;
            let real = float_constant(ir, ir.def_as::<Quantize>(stored)?.input)?;
            require!(real.shape().get(self.at.axis) == Some(&self.channels));
            ir.ty(stored).quant()?.snap(&real)
        })
    }

    /// The filter, if a changed copy is worth its place in the file.
    pub fn changeable_filter(&self, ir: &Ir) -> Option<Tensor> {
        let is_own = ir.has_one_use(ir.operand(self.op, self.at.weights)?);
        self.constant_filter(ir).filter(|filter| is_own || filter.len() <= MAX_DUPLICATED)
    }
}

/// A constant that varies only along its last axis, as a vector of `len` elements.
pub fn as_vector(constant: &Tensor, len: usize) -> Option<Tensor> {
    match constant.shape().last() {
        Some(&last) if last == len && constant.len() == len => constant.reshape(&[len]).ok(),
        _ => Tensor::splat(constant.dtype(), &[len], constant.as_splat()?).ok(),
    }
}

/// A vector shaped to broadcast along one axis of `tensor`.
pub fn along(vector: &Tensor, tensor: &Tensor, axis: usize) -> Option<Tensor> {
    let mut sizes = vec![1; tensor.rank()];
    *sizes.get_mut(axis)? = vector.len();
    vector.reshape(&sizes).ok()
}
