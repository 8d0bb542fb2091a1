//! `tfl-expand-weights`: a file's compressed weights as plain floats, to be quantized afresh.

use crate::plan::is_layer;
use tfmill_interp::real_constant;
use tfmill_ir::{Builder, Ir, Op, Result, Type, View, require};
use tfmill_rewrite::{Pass, Run, erase_dead_ops, options};
use tfmill_tfl::{self as tfl, Spec};

options! {
    pub struct ExpandWeightsOptions {
        /// Leave integer weights of at most this many bits
        keep_bits: u32 = 0,
    }
}

pub static EXPAND_WEIGHTS: Pass<ExpandWeightsOptions> = Pass::on_functions(
    "tfl-expand-weights",
    "Turns half floats, and the integer weights of float layers, back into floats",
    expand,
);

pub static DENSIFY_WEIGHTS: Pass = Pass::on_functions(
    "tfl-densify-weights",
    "Writes out the zeros of sparse constants",
    |ir, function, _| {
        tfmill_interp::densify(ir, function)?;
        erase_dead_ops(ir, function);
        Ok(())
    },
);

fn expand(ir: &mut Ir, function: Op, run: &mut Run<ExpandWeightsOptions>) -> Result {
    let kept_bits = run.options.keep_bits;
    for op in ir.descendants(function) {
        widen_halves(ir, op).or_else(|| widen_integers(ir, op, kept_bits));
    }
    erase_dead_ops(ir, function);
    Ok(())
}

fn widen_halves(ir: &mut Ir, op: Op) -> Option<()> {
    require!(ir.is(op, tfl::Dequantize::NAME));
    let numbers = real_constant(ir, op)?;
    let floats = Builder::before(ir, op).constant(numbers);
    ir.replace(op, &[floats]);
    Some(())
}

fn widen_integers(ir: &mut Ir, op: Op, kept_bits: u32) -> Option<()> {
    require!(is_layer(ir, op) || ir.is(op, tfl::BatchMatMul::NAME));
    let &[position] = Spec::of(ir, op)?.integer_weights?.operands else { return None };
    let weights = ir.operand(op, position)?;
    require!(
        ir.result_type(op)?.element() == Type::F32 && ir.ty(weights).quant()?.bits > kept_bits
    );
    let numbers = real_constant(ir, ir.defining_op(weights)?)?;
    let floats = Builder::before(ir, op).constant(numbers);
    ir.set_operand(op, position, floats);
    ir.remove_attr(op, "asymmetric_quantize_inputs");
    Some(())
}
