//! `uniform-quantized-stablehlo-to-tfl`: the quantized ops that are an integer builtin as they stand.

mod layers;
mod moves;

use crate::codes::Codes;
use crate::combiner::is_in_combiner;
use crate::grids::{self, fills_storage, is_activation, native};
use tfmill_ir::{Ir, Op, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, options, rules};
use tfmill_tfl::{Activation, Add, check_integer_limits, check_runtime};

options! {
    pub struct QuantizedToTflOptions {
        /// Leave alone what breaks an integer kernel's limit, and what the float path does better
        within_limits: bool = false,
    }
}

pub static QUANTIZED_TO_TFL: Pass<QuantizedToTflOptions> = Pass::on_functions(
    "uniform-quantized-stablehlo-to-tfl",
    "Turns the StableHLO ops on quantized types that have an integer builtin into that",
    |ir, function, run| match run.options.within_limits {
        true => {
            let rules = [layers::RULES, moves::RULES, RULES];
            Greedy { is_legal, ..Greedy::conversion(&rules) }.run(ir, function)
        }
        false => Greedy::conversion(&[layers::RULES, moves::RULES, moves::LITERAL, RULES])
            .run(ir, function),
    },
);

static RULES: &[Rule] = rules![
    "stablehlo.constant" => quantized_constant,
    "stablehlo.uniform_quantize" => uniform_quantize,
    "stablehlo.uniform_dequantize" => uniform_dequantize,
    "stablehlo.add" => quantized_sum,
];

fn is_legal(ir: &Ir, op: Op) -> bool {
    !is_in_combiner(ir, op)
        && check_runtime(ir, op).and_then(|()| check_integer_limits(ir, op)).is_ok()
}

fn quantized_constant(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let quant = native(rw.root_type())?;
    Some(Codes::of(rw, rw.result(op)?)?.stored_as(quant.clone())?.emit(rw))
}

/// From floats, or from the 32-bit sums of a layer.
fn uniform_quantize(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let ([input], quant) = (rw.inputs(op)?, native(rw.root_type())?);
    let is_sum = rw.ty(input).quant().is_some_and(|it| it.bits == 32 && it.axis().is_none());
    require!(is_sum || rw.element(input) == Type::F32);
    if let Some(weights) = rw.const_tensor(input).filter(|_| !is_sum) {
        return Some(Codes { integers: quant.quantize(&weights)?, quant: quant.clone() }.emit(rw));
    }
    fills_storage(quant).then(|| grids::quantize(rw, input, quant))
}

fn uniform_dequantize(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [input] = rw.inputs(op)?;
    require!(native(rw.ty(input)).is_some() && rw.root_type().element() == Type::F32);
    Some(grids::dequantize(rw, input))
}

fn quantized_sum(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let ([lhs, rhs], ty) = (rw.inputs(op)?, rw.root_type());
    require!([rw.ty(lhs), rw.ty(rhs), ty].into_iter().all(is_activation));
    require!(fills_storage(ty.quant()?) && !is_in_combiner(rw, op));
    // On the float path, the sum itself does the broadcasting.
    let is_spread = |value| rw.defined_by(value, "stablehlo.broadcast_in_dim").is_some();
    require!(!is_spread(lhs) && !is_spread(rhs));
    Some(rw.emit_as(ty, Add { lhs, rhs, fused_activation_function: Activation::None }))
}
