//! `tfl-keep-infinities`: the two functions in which XNNPACK makes a number of an infinity, or NaN.
//!
//! Models count on both, as in `where(is_inf(rsqrt(degree)), 0, ...)` or the logit of one.

use tfmill_ir::{Builder, DYNAMIC, Ir, Op, OpState, Tensor, Type, Value, View, require};
use tfmill_rewrite::Pass;
use tfmill_tfl::*;

use crate::matching::operands_of;

pub static KEEP_INFINITIES: Pass = Pass::on_functions(
    "tfl-keep-infinities",
    "Guards rsqrt against zero and log against infinity, for which XNNPACK goes wrong",
    |ir, function, _| {
        for op in ir.descendants(function) {
            guard(ir, op);
        }
        Ok(())
    },
);

/// Comparisons broadcast no more axes, so a tensor with more is seen as a vector.
const MOST_COMPARED_RANK: usize = 4;
/// How many ops back a bound is looked for.
const MOST_STEPS_BACK: usize = 4;

/// f(x)  =>  select(x is ordinary, f(x), what it should be)
fn guard(ir: &mut Ir, op: Op) -> Option<()> {
    let (x, result) = (ir.operand(op, 0)?, ir.result(op)?);
    let (test, limit) = match ir.name(op) {
        Rsqrt::NAME if !has_epsilon(ir, x) => (NotEqual::NAME, 0.0),
        Log::NAME if !is_bounded(ir, x, MOST_STEPS_BACK) => (Less::NAME, f32::INFINITY),
        _ => return None,
    };
    require!(ir.element(x) == Type::F32);
    let (name, whole) = (ir.name(op), ir.ty(result));
    let is_flattened = ir.rank(x) > Some(MOST_COMPARED_RANK);
    let b = &mut Builder::before(ir, op);
    let (x, ty, shape) = if is_flattened {
        let length = whole.num_elements().unwrap_or(DYNAMIC);
        let shape = build::shape_of(b, x);
        (build::reshape(b, x, &[length])?, whole.with_shape(&[length]), Some(shape))
    } else {
        (x, whole, None)
    };
    let limit = b.constant_in("tfl", Tensor::scalar(limit));
    let is_ordinary = b.apply(test, &[x, limit]);
    let plain = b.emit_as(ty, OpState::of(name, &[x]));
    // The logarithm of infinity or NaN is just that.
    let otherwise =
        if name == Log::NAME { x } else { b.constant_in("tfl", Tensor::scalar(f32::INFINITY)) };
    let guarded = b.emit_as(ty, SelectV2 { condition: is_ordinary, x: plain, y: otherwise });
    let restore = |shape| b.emit_as(whole, Reshape { input: guarded, shape });
    let guarded = shape.map_or(guarded, restore);
    ir.replace(op, &[guarded]);
    Some(())
}

/// Whether the model has put a constant there to keep clear of zero.
fn has_epsilon(ir: &Ir, x: Value) -> bool {
    let is_positive = |it: Value| {
        ir.const_tensor(it).is_some_and(|it| it.iter().all(|it| it.as_f64() > Some(0.0)))
    };
    let guards = [Add::NAME, Maximum::NAME].into_iter();
    guards.filter_map(|name| operands_of::<2>(ir, x, name)).flatten().any(is_positive)
}

/// Whether `x` is sure to be below infinity.
fn is_bounded(ir: &Ir, x: Value, steps: usize) -> bool {
    if let Some(constant) = ir.const_tensor(x) {
        return constant.iter().all(|it| it.as_f64().is_some_and(f64::is_finite));
    }
    let Some(op) = ir.defining_op(x).filter(|_| steps > 0) else { return false };
    let mut operands = ir.operands(op).iter().map(|&it| is_bounded(ir, it, steps - 1));
    match ir.name(op) {
        Logistic::NAME | Softmax::NAME | Tanh::NAME | Relu6::NAME | Relu0To1::NAME => true,
        Minimum::NAME => operands.any(|it| it),
        Add::NAME | Maximum::NAME | Relu::NAME | Reshape::NAME => operands.all(|it| it),
        _ => false,
    }
}
