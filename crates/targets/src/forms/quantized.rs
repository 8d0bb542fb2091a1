//! Quantized ops that the consumer has only for other grids, or only in float.

use crate::emit::{like, real_constant};
use tfmill_ir::{Attr, Ir, Op, OpState, QuantType, Traits, Type, Value, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::element::{F32, U8, is_in};
use tfmill_tfl::{Dequantize, Layer, Quantize, Relu, Relu6};

pub static RULES: &[Rule] = rules![
    Relu6 => rescale_by_relu,
    Dequantize => |rw, Dequantize { input }| {
        let numbers = real_constant(rw, input).filter(|_| rw.ty(input).quant().is_some())?;
        Some(rw.constant(numbers))
    },
    Quantize => round_to_signed,
    _ => quantize_inputs_symmetrically,
    _ => compute_in_float,
];

/// Whether saturating already keeps values between the bounds, as they round on this grid.
pub fn lies_within(quant: &QuantType, low: f64, high: f64) -> bool {
    quant.grids().into_iter().all(|(scale, zero_point)| {
        let step = |real: f64| (real / scale).round() + zero_point as f64;
        step(low) <= quant.range.0 as f64 && quant.range.1 as f64 <= step(high)
    })
}

/// `value` on a grid whose zero point is 0, as the weights of a layer must be.
pub fn centred(rw: &mut Rewriter, value: Value) -> Option<Value> {
    let Some(quant) = rw.ty(value).quant() else { return Some(value) };
    let [(scale, zero_point)] = quant.grids()[..] else { return None };
    if zero_point == 0 {
        return Some(value);
    }
    let reach = (quant.range.1 - zero_point).max(zero_point - quant.range.0) as f64 * scale;
    let centred = quant.with_grids(None, &[(reach / quant.range.1 as f64, 0)]);
    let qtype = rw.ty(value).with_element(centred.ty());
    quant.signed.then(|| rw.emit_as(qtype, Quantize { input: value, qtype }))
}

/// An input of unsigned bytes that is only cast to float is a quantized one, with a scale of 1.
pub fn dequantize_pixels(ir: &mut Ir, function: Op, is_lacking: impl Fn(&Ir, Op) -> bool) {
    let is_entry = ir.attrs(function).contains("tf.entry_function");
    for input in ir.function_args(function).to_vec().into_iter().filter(|_| is_entry) {
        let casts: Vec<Op> = ir.users(input).collect();
        let widens = |&op: &Op| {
            ir.is(op, "tfl.cast")
                && ir.result_type(op).is_some_and(|ty| is_in(ty, F32))
                && is_lacking(ir, op)
        };
        if is_in(ir.ty(input), U8) && !casts.is_empty() && casts.iter().all(widens) {
            let bytes = QuantType::storage(false, 8, false).with_grids(None, &[(1.0, 0)]);
            ir.set_type(input, ir.ty(input).with_element(bytes.ty()));
            ir.sync_signature(function);
            casts.into_iter().for_each(|cast| ir.rename(cast, "tfl.dequantize"));
        }
    }
}

fn rescale_by_relu(rw: &mut Rewriter, Relu6 { x }: Relu6) -> Option<Value> {
    let ty = rw.root_type();
    let is_capped = lies_within(ty.quant()?, f64::NEG_INFINITY, 6.0);
    let x = rw.emit_as(ty, Relu { x });
    Some(if is_capped { x } else { rw.emit_as(ty, Relu6 { x }) })
}

/// Unsigned bytes, by way of the signed ones that stand for the same numbers.
fn round_to_signed(rw: &mut Rewriter, Quantize { input, qtype }: Quantize) -> Option<Value> {
    let unsigned = qtype.quant().filter(|quant| !quant.signed && quant.bits == 8)?;
    let signed = qtype.with_element(unsigned.with_sign(true).ty());
    let input = rw.emit_as(signed, Quantize { input, qtype: signed });
    Some(rw.emit_as(qtype, Quantize { input, qtype }))
}

/// The first kernels for integer weights on float inputs had no zero point for those.
fn quantize_inputs_symmetrically(rw: &mut Rewriter, op: Op) -> Option<Value> {
    const ASYMMETRIC: &str = "asymmetric_quantize_inputs";
    require!(rw.flag(op, ASYMMETRIC));
    Some(rw.emit_as(rw.root_type(), like(rw, op, rw.operands(op)).attr(ASYMMETRIC, false)))
}

fn compute_in_float(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    // A layer in float would have weights of four times the size.
    let is_layer = Layer::of(rw, op).is_some();
    require!(rw.has(op, Traits::PURE) && !is_layer && !rw.name(op).ends_with("quantize"));
    let (operands, types) = (rw.operands(op).to_vec(), rw.result_types(op));
    require!(operands.iter().any(|&operand| rw.ty(operand).quant().is_some()));
    let real = |ty: Type| if ty.quant().is_some() { ty.with_element(Type::F32) } else { ty };
    let widen = |input: Value| match rw.ty(input).quant().map(|_| real_constant(rw, input)) {
        None => input,
        Some(Some(numbers)) => rw.constant(numbers),
        Some(None) => rw.emit_as(real(rw.ty(input)), Dequantize { input }),
    };
    let operands: Vec<_> = operands.into_iter().map(widen).collect();
    let real_types: Vec<_> = types.iter().copied().map(real).collect();
    let state = like(rw, op, &operands).results(&real_types);
    let computed = rw.build(state);
    let results = rw.results(computed).to_vec();
    let narrow = |(result, qtype): (Value, Type)| match qtype.quant() {
        None => result,
        // The quantizer's mark for a rounding that may go if the next op is in float as well.
        Some(_) => {
            let state = OpState::of("tfl.quantize", &[result]).attr("volatile", Attr::Unit);
            rw.emit_as(qtype, state.attr("qtype", qtype))
        }
    };
    Some(results.into_iter().zip(types).map(narrow).collect())
}
