//! Ops that choose among elements.

use super::like_root;
use tfmill_ir::{DYNAMIC, Op, OpState, Tensor, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, Slice, TopKV2, build};

pub(super) static RULES: &[Rule] = rules![
    "tf.ApproxTopK" => exact_top_k,
    "tf.NonMaxSuppressionV4" => |rw, op| suppression(rw, op, tfl::NonMaxSuppressionV4::NAME),
    "tf.NonMaxSuppressionV5" => |rw, op| suppression(rw, op, tfl::NonMaxSuppressionV5::NAME),
    "tf.SelectV2" => select_without_broadcast,
];

/// The exact answer is as good an approximation as any.
fn exact_top_k(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let [input] = rw.inputs(op)?;
    let axis: i64 = rw.get(op, "reduction_dimension")?;
    require!(rw.flag(op, "is_max_k") && rw.flag(op, "aggregate_to_topk"));
    require!(axis == -1 || axis + 1 == rw.rank(input)? as i64);
    let k = rw.constant_in("tfl", Tensor::scalar(rw.get::<i32>(op, "k")?));
    like_root(rw, TopKV2 { input, k })
}

/// The builtins always pad their results, so the padding is cut off unless it was asked for.
fn suppression(rw: &mut Rewriter, op: Op, builtin: &'static str) -> Option<Vec<Value>> {
    let mut state = OpState::of(builtin, rw.operands(op));
    // TensorFlow suppresses an overlap above the threshold, the kernel also one that equals it.
    let threshold = state.operands.get_mut(3)?;
    if let Some(bound) = rw.const_splat(*threshold).filter(|bound| (0.0..1.0).contains(bound)) {
        let above = (bound as f32).next_up().max(f32::MIN_POSITIVE);
        *threshold = rw.constant_in("tfl", tfmill_ir::Tensor::scalar(above));
    }
    let mut results = like_root(rw, state)?;
    if rw.flag(op, "pad_to_max_output_size") {
        return Some(results);
    }
    let (&mut count, selected) = results.split_last_mut()?;
    let (begin, size) = (build::ints(rw, &[0])?, build::reshape(rw, count, &[1])?);
    let most = rw.const_int(rw.operand(op, 2)?);
    for input in selected {
        let ty = rw.ty(*input);
        rw.ir.set_type(*input, most.map_or(ty, |most| ty.with_shape(&[most])));
        *input = rw.emit_as(ty.with_shape(&[DYNAMIC]), Slice { input: *input, begin, size });
    }
    Some(results)
}

/// The older builtin, which more runtimes and delegates have.
fn select_without_broadcast(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let operands: [Value; 3] = rw.inputs(op)?;
    require!(
        rw.root_type().is_static()
            && operands.iter().all(|&value| rw.shape(value) == rw.root_type().shape())
    );
    like_root(rw, OpState::of(tfl::Select::NAME, &operands))
}
