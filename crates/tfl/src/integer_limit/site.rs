//! An op with the quantized types that it has, or might get.

use tfmill_ir::{Ir, Op, QuantType, Tensor, Type, Value, View};

use crate::element::{Elements, OTHER, classify};
use crate::stored::is_bloated;
use crate::{Layer, Property, QConst, Role};

#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub(crate) ir: &'a Ir,
    pub(crate) op: Op,
    pub(crate) operands: &'a [Type],
    /// None while they are being chosen.
    pub(crate) results: &'a [Type],
    /// Whether to judge weights by their values, and not by the worst that their type holds.
    pub(crate) reads_weights: bool,
}

/// Of a quantized operand.
#[derive(Clone, Copy)]
pub struct Extent {
    pub scale: f64,
    /// The most steps that a code lies from the zero point.
    pub span: f64,
}

impl Extent {
    /// With each scale as a file rounds it.
    pub fn all(quant: &QuantType) -> Vec<Extent> {
        let (low, high) = QuantType::full_range(quant.signed, quant.bits);
        let extent = |(scale, zero): (f64, i64)| Extent {
            scale: f64::from(scale as f32),
            span: (high as f64 - zero as f64).max(zero as f64 - low as f64),
        };
        quant.grids().into_iter().map(extent).collect()
    }
}

impl Site<'_> {
    pub(crate) fn layer(&self) -> Option<Layer> {
        Role::of(self.ir, self.op)?.layer()
    }

    pub(crate) fn input(&self) -> usize {
        self.layer().map_or(0, |layer| layer.input)
    }

    pub(crate) fn input_elements(&self) -> Elements {
        self.operands.get(self.input()).map_or(OTHER, |&ty| classify(ty))
    }

    pub(crate) fn quant(&self, operand: usize) -> Option<&'static QuantType> {
        self.operands.get(operand)?.quant()
    }

    pub(crate) fn shape(&self, operand: usize) -> Option<&'static [i64]> {
        self.ir.shape(self.ir.operand(self.op, operand)?)
    }

    pub(crate) fn extent(&self, operand: usize) -> Option<Extent> {
        Extent::all(self.quant(operand)?).first().copied()
    }

    pub(crate) fn largest_scale(&self) -> f64 {
        let extents = (0..self.operands.len()).filter_map(|operand| self.extent(operand));
        extents.map(|extent| extent.scale).fold(0.0, f64::max)
    }

    pub(crate) fn result_scale(&self) -> Option<f64> {
        Some(Extent::all(self.results.first()?.quant()?).first()?.scale)
    }

    /// The real numbers of an operand that is constant.
    pub(crate) fn numbers(&self, operand: usize) -> Option<Tensor> {
        numbers(self.ir, self.ir.operand(self.op, operand)?).filter(|it| !is_bloated(it))
    }

    /// The stored integers of constant weights, with a row for each position along `axis`.
    pub(crate) fn rows(&self, operand: usize, axis: usize) -> Option<Tensor> {
        let definition = self.ir.defining_op(self.ir.operand(self.op, operand)?)?;
        let codes = match self.ir.is(definition, QConst::NAME) {
            true => self.ir.get::<Tensor>(definition, "value").filter(|it| !is_bloated(it))?,
            false => self.quant(operand)?.quantize(&self.numbers(operand)?)?,
        };
        let others = (0..codes.rank()).filter(|&other| other != axis);
        let codes = codes.transpose(&[axis].into_iter().chain(others).collect::<Vec<_>>()).ok()?;
        let rows = *codes.shape().first()?;
        codes.reshape(&[rows, codes.len().checked_div(rows)?]).ok()
    }
}

/// Looks through rounding, so it finds constants that are not folded yet.
pub fn numbers(ir: &Ir, mut value: Value) -> Option<Tensor> {
    loop {
        let op = ir.defining_op(value)?;
        match ir.name(op) {
            _ if Property::ChangesGrid.holds(ir, op) => value = ir.operand(op, 0)?,
            QConst::NAME => return ir.ty(value).quant()?.dequantize(&ir.get(op, "value")?),
            _ => return ir.const_tensor(value),
        }
    }
}
