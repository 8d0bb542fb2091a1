//! Quantization as float arithmetic.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static RULES: &[Rule] = formulas![
    "tf.Dequantize" => dequantize,
    "tf.QuantizeAndDequantizeV2" | "tf.QuantizeAndDequantizeV3" | "tf.QuantizeAndDequantizeV4" => round_trip,
    "tf.FakeQuantWithMinMaxArgs" | "tf.FakeQuantWithMinMaxVars" | "tf.FakeQuantWithMinMaxVarsPerChannel" => fake_quantize,
];

fn dequantize(op: Site) -> Option<Expr> {
    let [x, low, high] = op.inputs()?;
    let stored = x.ty().dtype().filter(|stored| stored.size() <= 2)?;
    require!(op.says("mode", "MIN_COMBINED") && op.get::<i64>("axis")? == -1);
    let levels = f64::from(1u32 << (8 * stored.size()));
    let steps =
        if stored.is_unsigned() { x.cast(Type::F32) } else { x.cast(Type::F32) + levels / 2.0 };
    Some((steps * ((high - low) / (levels - 1.0)) + low).cast(op.ty().element()))
}

/// The range is nudged so that zero is one of the levels. Halves round up throughout.
fn fake_quantize(op: Site) -> Option<Expr> {
    let (x, low, high) = match op.operands()[..] {
        [x] => (x, x.scalar(op.get("min")?), x.scalar(op.get("max")?)),
        [x, low, high] => (x, low, high),
        _ => return None,
    };
    let bits = op.get::<i64>("num_bits").filter(|bits| (2..=16).contains(bits))?;
    let (first, last) = (f64::from(u8::from(op.flag("narrow_range"))), f64::from((1 << bits) - 1));
    let width = high - low;
    // An empty range, as before training, clips everything to zero.
    let divisor = width.equal(0.0).select(x.scalar(1.0), width);
    let zero = (first - low / (divisor / (last - first)))
        .apply("tf.ClipByValue", &[x.scalar(first), x.scalar(last)]);
    let (zero, scale) = ((zero + 0.5).floor(), width / (last - first));
    let (low, high) = ((first - zero) * scale, (last - zero) * scale);
    let steps = (x.apply("tf.ClipByValue", &[low, high]) - low) * ((last - first) / divisor);
    Some((steps + 0.5).floor() * scale + low)
}

/// Zero is a level, and the spacing is the finest at which both ends of the range fit.
fn round_trip(op: Site) -> Option<Expr> {
    let [x, low, high, ref bits @ ..] = op.operands()[..] else { return None };
    let bits = bits
        .first()
        .map_or(op.get("num_bits"), |bits| bits.as_int())
        .filter(|bits| (1..=24).contains(bits))?;
    let (rank, axis) = (x.rank()? as i64, op.get::<i64>("axis")?);
    let (low, high) = if !op.flag("range_given") {
        let others = op.graph.ints(&(0..rank).filter(|&other| other != axis).collect::<Vec<_>>());
        (x.reduce("tf.Min", others, true), x.reduce("tf.Max", others, true))
    } else if axis >= 0 {
        let shape: Vec<_> = (axis..rank).map(|other| if other == axis { -1 } else { 1 }).collect();
        (low.reshape(&shape), high.reshape(&shape))
    } else {
        (low, high)
    };
    let half = f64::from(1 << (bits - 1));
    let (first, last) = match op.flag("signed_input") {
        true => (f64::from(u8::from(op.flag("narrow_range"))) - half, half - 1.0),
        false => (0.0, 2.0 * half - 1.0),
    };
    let [from_low, from_high] = [(low, first), (high, last)].map(|(end, level)| {
        (end * level).greater(0.0).select(level / end, x.scalar(f32::MAX.into()))
    });
    let spacing = from_low.less(from_high).select(low / first, high / last);
    let steps = (x * from_low.min(from_high)).min(last).max(first);
    Some(
        if op.says("round_mode", "HALF_UP") {
            (steps + 0.5).floor()
        } else {
            steps.apply("tf.Round", &[])
        } * spacing,
    )
}
