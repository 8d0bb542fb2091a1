//! `tfl-post-quantize`: removes the round trips that no integer kernel came to need.

use crate::boundary;
use crate::constants::{REARRANGE, stored};
use crate::roles::is_real;
use crate::round_trip::{VOLATILE, source};
use crate::weights::{custom_setting, tables};
use tfmill_ir::{Ir, Op, Result, Value, View, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, Run, options, rules};
use tfmill_tfl::{self as tfl, Dequantize, Gather, Quantize, is_per_axis};

options! {
    pub struct PostQuantizeOptions {
        /// Keep inputs and outputs in float
        emit_quant_adaptor_ops: bool = false,
        /// Custom ops that may go if unused: NAME=true
        enable_no_side_effect: Vec<String> = Vec::new(),
    }
}

pub static POST_QUANTIZE: Pass<PostQuantizeOptions> = Pass::on_functions(
    "tfl-post-quantize",
    "Removes the round trips that quantization has left between float ops",
    post_quantize,
);

pub static REMOVE_ROUND_TRIPS: Pass = Pass::rules(
    "tfl-post-quantize-remove-qdq",
    "Removes every round trip that was not part of training",
    &[rules![Dequantize => skip_round_trip]],
);

pub static RESCALE_DIRECTLY: &[Rule] = rules![Quantize => rescale_directly];
static RULES: &[Rule] = rules![
    Dequantize => skip_round_trip,
    Gather => gather_before_widening,
];

fn post_quantize(ir: &mut Ir, function: Op, run: &mut Run<PostQuantizeOptions>) -> Result {
    if !run.options.emit_quant_adaptor_ops {
        boundary::strip_adaptors(ir, function);
    }
    for op in ir.find_all(function, tfl::Custom::NAME).into_iter().rev() {
        let is_pure = custom_setting(ir, op, &run.options.enable_no_side_effect) == Some("true");
        if is_pure && ir.is_unused(op) {
            ir.erase(op);
        }
    }
    for op in ir.descendants(function).into_iter().rev() {
        if ir.is_unused(op) && has_private_state(ir, op) {
            ir.erase(op);
        }
    }
    Greedy { fold: false, ..Greedy::new(&[RULES, RESCALE_DIRECTLY, REARRANGE]) }.run(ir, function)
}

/// Whether `op` overwrites state, and nothing but its own results can show that.
fn has_private_state(ir: &Ir, op: Op) -> bool {
    let positions = tfl::Spec::of(ir, op).map_or(&[][..], |spec| spec.state);
    let is_private =
        |state: Value| tfl::inspect::is_stored(ir, state) && ir.users(state).all(|user| user == op);
    !positions.is_empty() && positions.iter().all(|&at| ir.operand(op, at).is_some_and(is_private))
}

fn skip_round_trip(rw: &mut Rewriter, dequantize: Dequantize) -> Option<Value> {
    let quantize =
        rw.defined_by(dequantize.input, Quantize::NAME).filter(|&op| rw.flag(op, VOLATILE))?;
    let input = rw.operand(quantize, 0)?;
    Some(if is_real(rw, input) { input } else { rw.emit_as(rw.root_type(), Dequantize { input }) })
}

/// quantize(dequantize(x))  =>  quantize(x)
fn rescale_directly(rw: &mut Rewriter, quantize: Quantize) -> Option<Value> {
    let (input, op) = (source(rw, quantize.input)?, rw.root());
    if rw.ty(input) == rw.root_type() {
        return Some(input);
    }
    let is_plain =
        |ty: tfmill_ir::Type| !is_per_axis(ty) && ty.quant().is_some_and(|it| it.bits >= 8);
    let (from, to) = (rw.ty(input).quant()?, rw.root_type().quant()?);
    require!(is_plain(rw.ty(input)) && is_plain(rw.root_type()));
    require!(from.bits == to.bits || (from.signed && to.signed));
    let state = tfmill_ir::OpState::of(Quantize::NAME, &[input]).attrs(rw.attrs(op).clone());
    let rescaled = rw.emit_as(rw.root_type(), state);
    tfmill_tfl::check_integer_limits(rw, rw.defining_op(rescaled)?).is_ok().then_some(rescaled)
}

/// Only the rows that are looked up need to become floats, not the whole table.
fn gather_before_widening(rw: &mut Rewriter, gather: Gather) -> Option<Value> {
    let params = source(rw, gather.params)?;
    require!(stored(rw, params)?.1.bits == 8);
    if is_per_axis(rw.ty(params)) {
        return tables::look_up_rows(rw, gather);
    }
    let ty = rw.root_type().with_element(rw.element(params));
    let input = rw.emit_as(ty, Gather { params, ..gather });
    Some(rw.emit_as(rw.root_type(), Dequantize { input }))
}
