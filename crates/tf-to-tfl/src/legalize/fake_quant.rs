//! Fake quantization with a known range, as a real round trip through integers.

use super::scalar;
use tfmill_ir::{Op, QuantParams, QuantType, Real, Type, TypeKind, Value, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{Dequantize, Quantize};

pub(super) static RULES: &[Rule] = rules![
    "tf.FakeQuantWithMinMaxArgs" => |rw, op| {
        let (min, max) = (rw.get(op, "min")?, rw.get(op, "max")?);
        round_trip(rw, op, min, max)
    },
    "tf.FakeQuantWithMinMaxVars" => |rw, op| {
        let [_, min, max] = rw.inputs(op)?;
        let (min, max) = (rw.const_splat(min)?, rw.const_splat(max)?);
        round_trip(rw, op, min, max)
    },
];

fn round_trip(rw: &mut Rewriter, op: Op, min: f64, max: f64) -> Option<Value> {
    let (mut input, bits) = (rw.operand(op, 0)?, rw.get::<i64>(op, "num_bits")?);
    require!((2..=8).contains(&bits) && min < max && rw.constant_attr(input).is_none());
    let range = (i64::from(rw.flag(op, "narrow_range")), (1 << bits) - 1);
    let scale = (max - min) / (range.1 - range.0) as f64;
    // Zero must be exact, so the range shifts to the nearest grid on which it is.
    let zero_point =
        ((range.0 as f32 - min as f32 / scale as f32).round() as i64).clamp(range.0, range.1);
    // The kernel clamps only to what a byte holds.
    for (clamp, limit, stored_limit) in [("tfl.maximum", range.0, 0), ("tfl.minimum", range.1, 255)]
    {
        if limit != stored_limit {
            let bound = scalar(rw, input, (limit - zero_point) as f64 * scale)?;
            input = rw.apply(clamp, &[input, bound]);
        }
    }
    let params = QuantParams::PerTensor { scale: Real(scale), zero_point };
    let element = Type::new(TypeKind::Quant(QuantType {
        signed: false,
        bits: 8,
        range,
        expressed: Some(Type::F32),
        params,
    }));
    let qtype = rw.root_type().with_element(element);
    let input = rw.emit_as(qtype, Quantize { input, qtype });
    Some(rw.emit_as(rw.root_type(), Dequantize { input }))
}
