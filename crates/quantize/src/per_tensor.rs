//! The layers whose weights must do with one scale.

use crate::constants::real_constant;
use crate::round_trip::source_type;
use crate::weights::weighted;
use tfmill_ir::{Attr, Builder, Ir, Op, Result};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tfl::{Layer, LayerKind, is_per_axis};

const PER_TENSOR: &str = "_tfl_per_tensor";

options! {
    pub struct MarkPerTensorOptions {
        /// Leave convolutions per channel
        dense_only: bool = false,
    }
}

pub static MARK_PER_TENSOR: Pass<MarkPerTensorOptions> = Pass::on_functions(
    "tfl-per-tensor",
    "Marks the layers that get one scale for all weights",
    mark,
);

pub fn is_per_tensor(ir: &Ir, op: Op) -> bool {
    ir.flag(op, PER_TENSOR)
}

fn mark(ir: &mut Ir, function: Op, run: &mut Run<MarkPerTensorOptions>) -> Result {
    let dense_only = run.options.dense_only;
    for op in ir.descendants(function) {
        let has_channels = weighted(ir, op).is_some_and(|kernel| kernel.axis.is_some());
        let is_chosen = |it: &Layer| has_channels && (!dense_only || it.kind == LayerKind::Dense);
        let Some(layer) = Layer::of(ir, op).filter(is_chosen) else { continue };
        let Some(weights) = ir.operand(op, layer.weights) else { continue };
        if is_per_axis(ir.ty(weights)) {
            return Err(
                ir.error(op, "is already quantized per channel: start from the float model")
            );
        }
        ir.set_attr(op, PER_TENSOR, Attr::Unit);
        // Weights that were trained with a scale per channel are quantized afresh.
        let is_trained = source_type(ir, weights).is_some_and(|quant| quant.axis().is_some());
        if let Some(numbers) = real_constant(ir, weights).filter(|_| is_trained) {
            let constant = Builder::before(ir, op).constant_in("tfl", numbers);
            ir.set_operand(op, layer.weights, constant);
        }
    }
    Ok(())
}
