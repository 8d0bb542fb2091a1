//! Quantization as float arithmetic.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static RULES: &[Rule] = formulas![
    "tf.Dequantize" => dequantize,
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
