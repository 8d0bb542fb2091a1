//! Elementwise ops that take a few builtins, or an extra operand.

use super::{broadcast, plain, scalar};
use tfmill_ir::{Op, Type, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, Softmax};

pub(super) static RULES: &[Rule] = rules![
    // Its kernel never broadcasts, and open sizes may turn out to differ.
    "tf.Atan2" => broadcast::explicitly,
    "tf.BiasAdd" => bias_add,
    "tf.Reciprocal" | "tf.Inv" => reciprocal,
    "tf.Relu" => integer_relu,
    "tf.Softmax" => |rw, op| Some(rw.emit(Softmax { input: rw.operand(op, 0)?, beta: 1.0 })),
    "tf.Softplus" => softplus,
    "tf.Softsign" => softsign,
];

fn bias_add(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [value, bias] = rw.inputs(op)?;
    require!(rw.element(value) == Type::F32 && rw.str_attr(op, "data_format")? == "NHWC");
    Some(rw.emit(plain(tfl::Add::NAME, value, bias)))
}

fn reciprocal(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [x] = rw.inputs(op)?;
    let one = scalar(rw, x, 1.0)?;
    Some(rw.emit(plain(tfl::Div::NAME, one, x)))
}

fn integer_relu(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [x] = rw.inputs(op).filter(|&[x]| rw.ty(x).is_int())?;
    let zero = scalar(rw, x, 0.0)?;
    Some(rw.emit(tfl::Maximum { lhs: x, rhs: zero }))
}

/// relu(x) - log(sigmoid(|x|)). The exponential in log(exp(x) + 1) would overflow, and in 8 bits
/// leave no steps for the small values.
fn softplus(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [x] = rw.inputs(op)?;
    let ramp = rw.emit(tfl::Relu { x });
    let dip = [tfl::Abs::NAME, tfl::Logistic::NAME, tfl::Log::NAME]
        .iter()
        .fold(x, |x, name| rw.apply(name, &[x]));
    Some(rw.emit(plain(tfl::Sub::NAME, ramp, dip)))
}

/// x / (|x| + 1)
fn softsign(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [x] = rw.inputs(op)?;
    let magnitude = rw.emit(tfl::Abs { x });
    let one = scalar(rw, x, 1.0)?;
    let divisor = rw.emit(plain(tfl::Add::NAME, magnitude, one));
    Some(rw.emit(plain(tfl::Div::NAME, x, divisor)))
}
