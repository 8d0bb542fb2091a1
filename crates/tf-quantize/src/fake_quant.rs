//! `quant-convert-fake-quant-to-qdq`: the ranges that a model was trained with, as casts.

use crate::casts::round_trip;
use tfmill_ir::{Op, Query, Value};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tf::fake_quant::FakeQuant;

pub static FAKE_QUANT_TO_CASTS: Pass = Pass::on_functions(
    "quant-convert-fake-quant-to-qdq",
    "Turns fake quantization to 8 bits into a cast to signed bytes and one back",
    // Folding would round constant weights, and lose their grid.
    |ir, function, _| Greedy::conversion(&[RULES]).run(ir, function),
);

static RULES: &[Rule] = rules![
    "tf.FakeQuantWithMinMaxArgs" | "tf.FakeQuantWithMinMaxVars" | "tf.FakeQuantWithMinMaxVarsPerChannel" => as_casts,
];

fn as_casts(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let FakeQuant(quant) = FakeQuant::of(&Query::new(rw, op)).filter(|it| it.0.bits == 8)?;
    let input = rw.operand(op, 0)?;
    let rounded = round_trip(rw, input, &quant.with_sign(true), false);
    let ty = rw.root_type();
    rw.set_type(rounded, ty);
    Some(rounded)
}
