//! Quantized constants.

use tfmill_hlo::attrs::ints;
use tfmill_hlo::dimensions::{others, pick};
use tfmill_ir::{Builder, Ir, OpState, QuantType, Tensor, Type, Value, View, require};
use tfmill_tfl::{QConst, build};

/// Stored integers, and the type that gives them their meaning.
pub struct Codes {
    pub integers: Tensor,
    pub quant: QuantType,
}

impl Codes {
    pub fn of(ir: &Ir, value: Value) -> Option<Codes> {
        let (op, quant) = (ir.defining_op(value)?, ir.ty(value).quant()?.clone());
        require!(tfmill_hlo::is(ir, op, "constant") || ir.is(op, QConst::NAME));
        let integers = ir.attr(op, "value")?.as_tensor()?;
        require!(integers.dtype().is_int() && ir.shape(value)? == integers.dims());
        let count = quant.axis().map_or(Some(&1), |axis| integers.shape().get(axis))?;
        require!(quant.grids().len() == *count);
        Some(Codes { integers: integers.clone(), quant })
    }

    /// A constant, or the transpose of one, with the axes of `value` in this order.
    pub fn arranged(ir: &Ir, value: Value, order: &[i64]) -> Option<Codes> {
        let (source, inner) = match ir.defined_by(value, "stablehlo.transpose") {
            Some(op) => (ir.operand(op, 0)?, ints(ir, op, "permutation")?),
            None => (value, others(ir.rank(value)?, &[])),
        };
        let (codes, order) = (Codes::of(ir, source)?, pick(&inner, order)?);
        require!(order.len() == codes.integers.rank());
        if order.is_sorted() { Some(codes) } else { codes.transposed(&order) }
    }

    fn transposed(self, order: &[i64]) -> Option<Codes> {
        let order: Vec<usize> = order.iter().map(|&axis| axis as usize).collect();
        let axis = self.quant.axis().and_then(|axis| order.iter().position(|&from| from == axis));
        let quant = self.quant.with_grids(axis, &self.quant.grids());
        let Codes { integers, quant } = Codes { quant, ..self }.narrowed();
        Some(Codes { integers: integers.transpose(&order).ok()?, quant })
    }

    /// LiteRT asks that symmetric weights leave out the lowest byte. The type says so if they do.
    fn narrowed(self) -> Codes {
        let is_wide = self.quant.range == (-128, 127) && self.quant.is_symmetric();
        match is_wide && !self.integers.to_vec::<i8>().contains(&i8::MIN) {
            true => Codes { quant: QuantType { range: (-127, 127), ..self.quant }, ..self },
            false => self,
        }
    }

    pub fn reals(&self) -> Option<Tensor> {
        self.quant.dequantize(&self.integers)
    }

    /// The same integers in another storage that holds them.
    pub fn stored_as(&self, quant: QuantType) -> Option<Codes> {
        let own = self.integers.cast(self.quant.clone().ty().dtype()?).ok()?;
        Some(Codes { integers: own.cast(quant.stored_dtype()).ok()?, quant })
    }

    pub fn emit(self, b: &mut Builder) -> Value {
        build::quantized(b, self.integers, self.quant.ty())
    }

    pub fn emit_in_stablehlo(self, b: &mut Builder) -> Value {
        let ty = Type::tensor(&self.integers.dims(), self.quant.ty());
        b.emit_as(ty, OpState::new("stablehlo.constant").attr("value", self.integers))
    }
}
