//! Fake quantization with known ranges, as a real round trip through integers.

use tfmill_ir::{Grid, Op, OpState, QuantType, Tensor, Type, Value, View, require};
use tfmill_rewrite::{Pass, Rewriter, Rule, rules};
use tfmill_tf::fake_quant::FakeQuant;
use tfmill_tfl::{self as tfl, Dequantize, Quantize, build};

pub(super) static RULES: &[Rule] = rules![
    "tf.FakeQuantWithMinMaxArgs"
    | "tf.FakeQuantWithMinMaxVars"
    | "tf.FakeQuantWithMinMaxVarsPerChannel"
    | "tf.QuantizeAndDequantize"
    | "tf.QuantizeAndDequantizeV2"
    | "tf.QuantizeAndDequantizeV3"
    | "tf.QuantizeAndDequantizeV4" => round_trip,
];

pub static STATE_WIDE_RANGES: Pass = Pass::rules(
    "tfl-state-wide-ranges",
    "Turns fake quantization to more than 8 bits into round trips through 16 symmetric ones",
    &[rules![_ => wide_round_trip]],
);

/// Kernels of 16 bits have no zero point, so the grid is the symmetric one that holds the range.
/// Weights keep their trained values, to be rounded to what their layer takes.
fn wide_round_trip(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let FakeQuant(exact) = FakeQuant::of(&tfmill_ir::Query::new(rw, op))?;
    let mut input = rw.operand(op, 0)?;
    require!(exact.bits > 8 && rw.element(input) == Type::F32);
    if let Some(weights) = rw.const_tensor(input) {
        let rounded = exact.dequantize(&trained(rw, op, &weights)?)?;
        return Some(rw.constant_in("tf", rounded));
    }
    let [(scale, zero_point)] = exact.grids()[..] else { return None };
    let [low, high] = [exact.range.0, exact.range.1].map(|end| (end - zero_point) as f64 * scale);
    let reach = high.max(-low);
    for (name, bound) in [("tf.Maximum", low), ("tf.Minimum", high)] {
        if reach - bound.abs() > 2.0 * scale {
            let bound = rw.constant_in("tf", Tensor::scalar(bound as f32));
            input = rw.emit_as(rw.root_type(), OpState::of(name, &[input, bound]));
        }
    }
    let storage = QuantType::storage(true, 16, false);
    let quant = storage.with_grids(None, &[(reach / storage.range.1 as f64, 0)]);
    let qtype = rw.root_type().with_element(quant.ty());
    let input = rw.emit_as(qtype, Quantize { input, qtype });
    Some(rw.emit_as(rw.root_type(), Dequantize { input }))
}

fn round_trip(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let FakeQuant(exact) = FakeQuant::of(&tfmill_ir::Query::new(rw, op))?;
    let input = rw.operand(op, 0)?;
    require!(exact.bits <= 8 && rw.element(input) == Type::F32);
    let quant = QuantType { bits: 8, ..exact };
    let input = match rw.const_tensor(input) {
        Some(weights) => {
            let stored = trained(rw, op, &weights)?.cast(quant.stored_dtype()).ok()?;
            build::quantized(rw, stored, quant.ty())
        }
        None => {
            let input = clamp(rw, input, &quant)?;
            let qtype = rw.root_type().with_element(quant.ty());
            rw.emit_as(qtype, Quantize { input, qtype })
        }
    };
    Some(rw.emit_as(rw.root_type(), Dequantize { input }))
}

/// The integers that `op` makes of `weights`.
fn trained(rw: &Rewriter, op: Op, weights: &Tensor) -> Option<Tensor> {
    let query = tfmill_ir::Query::new(rw, op);
    let fake = FakeQuant::of(&query)?;
    let in_bytes = || QuantType { bits: fake.0.bits.max(8), ..fake.0.clone() }.quantize(weights);
    fake.integers(&query, weights).or_else(in_bytes)
}

/// The kernel clamps only to what a byte holds.
fn clamp(rw: &mut Rewriter, mut input: Value, quant: &QuantType) -> Option<Value> {
    let (byte, grids) = (QuantType::full_range(quant.signed, 8), quant.grids());
    let mut shape = Vec::new();
    if let Some(axis) = quant.axis() {
        shape = vec![1; rw.rank(input)?.checked_sub(axis)?];
        *shape.first_mut()? = grids.len();
    }
    let ends =
        [(tfl::Maximum::NAME, quant.range.0, byte.0), (tfl::Minimum::NAME, quant.range.1, byte.1)];
    for (name, limit, _) in ends.into_iter().filter(|(_, limit, byte)| limit != byte) {
        let real = |&(scale, zero_point): &Grid| ((limit - zero_point) as f64 * scale) as f32;
        let bound =
            rw.constant_in("tfl", Tensor::from_vec(&shape, grids.iter().map(real).collect()));
        input = rw.apply(name, &[input, bound]);
    }
    Some(input)
}
