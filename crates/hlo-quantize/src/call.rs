//! The call of a lifted spot.

use crate::method::Method;
use crate::spot::Spot;
use tfmill_hlo_io::call_module::ENTRY;
use tfmill_ir::{Attr, Ir, Op, Result, require};
use tfmill_tf_quantize::spot::QUANT_TRAIT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Convolution,
    Dot,
}

pub struct Call {
    pub op: Op,
    pub method: Method,
    /// What its function does, if that is at hand and is a spot.
    pub spot: Option<Spot>,
}

impl Call {
    pub fn of(ir: &Ir, op: Op) -> Result<Option<Call>> {
        if !ir.is(op, "tf.XlaCallModule") {
            return Ok(None);
        }
        let spot = entry(ir, op).and_then(|function| Spot::filling(ir, function));
        Ok(Some(Call { op, method: Method::of(ir, op)?, spot }))
    }

    /// Without its function, a spot is still known by its name.
    pub fn product(&self, ir: &Ir) -> Option<Product> {
        let name = match &self.spot {
            Some(spot) => ir.name(spot.layer),
            None => ir.attr(self.op, ENTRY).and_then(Attr::as_symbol)?,
        };
        let kinds = [("conv", Product::Convolution), ("dot_general", Product::Dot)];
        kinds.into_iter().find(|kind| name.contains(kind.0)).map(|kind| kind.1)
    }

    /// The axis of the output channels in the weights.
    pub fn channel_axis(&self, ir: &Ir) -> Option<usize> {
        Some(self.spot.as_ref()?.channel_axes(ir)?.0)
    }
}

/// The function of an `XlaCallModule` that takes just the call's operands.
pub fn entry(ir: &Ir, call: Op) -> Option<Op> {
    let fits = |&function: &Op| {
        ir.signature(function) == (&ir.operand_types(call)[..], &ir.result_types(call)[..])
    };
    ir.resolve(call, ENTRY).filter(fits)
}

/// The function of a lifted spot.
pub fn lifted(ir: &Ir, call: Op) -> Option<Op> {
    require!(ir.is(call, "tf.XlaCallModule") && ir.attrs(call).contains(QUANT_TRAIT));
    entry(ir, call)
}
