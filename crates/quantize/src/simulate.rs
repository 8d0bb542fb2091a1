//! `tfl-keep-round-trips`: layers that stay in float, and take rounded inputs and weights.
//!
//! That computes what a layer does which multiplies bytes and gives its sums as floats. LiteRT has no
//! such kernel, so there is nothing to fuse, and the check runs the round trips themselves.

use crate::keep_float::spare;
use crate::plan::is_layer;
use crate::roles::real_operands;
use crate::round_trip::{VOLATILE, quantized_constant, source_type};
use tfmill_ir::{Ir, Op, Result, View};
use tfmill_rewrite::{Pass, Run, erase_dead_ops};
use tfmill_tfl::{BatchMatMul, Dequantize};

pub static KEEP_ROUND_TRIPS: Pass = Pass::on_functions(
    "tfl-keep-round-trips",
    "Makes the round trips in front of layers part of the model, but for those of biases",
    keep,
);

fn keep(ir: &mut Ir, function: Op, _: &mut Run) -> Result {
    for op in ir.find_all(function, Dequantize::NAME) {
        let real = ir.results(op)[0];
        let is_bias = source_type(ir, real).is_some_and(|quant| quant.bits > 16);
        let Some((quantize, _)) = quantized_constant(ir, real).filter(|_| is_bias) else {
            continue;
        };
        let bias = ir.operands(quantize).to_vec();
        ir.replace(op, &bias);
    }
    erase_dead_ops(ir, function);
    for op in ir.descendants(function) {
        ir.remove_attr(op, VOLATILE);
        let mut reals = real_operands(ir, op).into_iter().take(2);
        let multiplies = is_layer(ir, op) || ir.is(op, BatchMatMul::NAME);
        if multiplies && reals.all(|it| source_type(ir, it.1).is_some()) {
            spare(ir, op);
        }
    }
    Ok(())
}
