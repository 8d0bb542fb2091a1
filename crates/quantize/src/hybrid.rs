//! `tfl-decompose-hybrid-quantization`: for back ends whose kernels do not mix floats and integers.

use crate::round_trip::{dequantize, quantize};
use tfmill_ir::{Builder, Ir, Op, Type};
use tfmill_rewrite::Pass;
use tfmill_tfl::Layer;

pub static DECOMPOSE_HYBRID: Pass = Pass::on_functions(
    "tfl-decompose-hybrid-quantization",
    "Makes the layers that mix floats and quantized values compute in float",
    |ir, function, _| {
        for op in ir.descendants(function) {
            if is_hybrid(ir, op) {
                decompose(ir, op);
            }
        }
        Ok(())
    },
);

fn is_hybrid(ir: &Ir, op: Op) -> bool {
    let is_layer = crate::weights::weighted(ir, op).is_some() || Layer::of(ir, op).is_some();
    let types = [ir.operand_types(op), ir.result_types(op)].concat();
    // Only the layer itself can read weights in blocks, whose type has no grid.
    let mut quantized = types.iter().filter_map(|ty| ty.quant()).peekable();
    let is_readable = quantized.peek().is_some() && quantized.all(|it| !it.grids().is_empty());
    is_layer && is_readable && types.iter().any(|ty| ty.is_float())
}

fn decompose(ir: &mut Ir, op: Op) {
    for (index, operand) in ir.operands(op).to_vec().into_iter().enumerate() {
        if ir.ty(operand).quant().is_some() {
            let real = dequantize(&mut Builder::before(ir, op), operand);
            ir.set_operand(op, index, real);
        }
    }
    for result in ir.results(op).to_vec() {
        if let Some(quant) = ir.ty(result).quant() {
            ir.set_type(result, ir.ty(result).with_element(Type::F32));
            ir.intercept(result, |b| quantize(b, result, quant));
        }
    }
}
