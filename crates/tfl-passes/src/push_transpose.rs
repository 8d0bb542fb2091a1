//! Moving transposes towards the outputs, where they may cancel. Models written for channels
//! first have a pair around every convolution.

use tfmill_ir::{Op, Tensor, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Pass, Rewriter, Rule, rules};
use tfmill_tfl::*;

use crate::matching::*;
use crate::optimize::transposes;

pub static PUSH_TRANSPOSE: Pass = Pass::rules(
    "tfl-push-transpose-through-ewise",
    "Moves transposes behind element-wise ops, paddings and concatenations",
    &[transposes::MERGE, RULES],
);

static RULES: &[Rule] = rules![
    _ => through_elementwise,
    _ => through_reduction,
    Concatenation => through_concatenation,
    Pad | PadV2 | MirrorPad => through_padding,
];

/// The order of a transpose among `values` that nothing but the root needs, so that none is added.
fn movable(rw: &Rewriter, values: &[Value]) -> Option<Vec<usize>> {
    require!(!is_per_axis(rw.root_type()));
    let own = values.iter().filter(|&&value| rw.users(value).all(|user| user == rw.root()));
    own.filter_map(|&value| transposed(rw, value)).map(|(_, order)| order).next()
}

/// What gives `value` when transposed by `order`, if that takes no op.
fn before(rw: &mut Rewriter, value: Value, order: &[usize]) -> Option<Value> {
    if let Some((x, _)) = transposed(rw, value).filter(|(_, own)| own == order) {
        return Some(x);
    }
    if rw.rank(value)? <= order.len() && rw.ty(value).num_elements() == Some(1) {
        return Some(value);
    }
    let constant = rw.const_tensor(value).filter(|_| rw.ty(value).quant().is_none())?;
    let mut sizes = vec![1; order.len().checked_sub(constant.rank())?];
    sizes.extend(constant.shape());
    Some(rw.constant(
        constant.reshape(&sizes).ok()?.transpose(&shape::invert_permutation(order)).ok()?,
    ))
}

/// The root on other operands, followed by the transpose.
fn transposed_after(
    rw: &mut Rewriter,
    state: tfmill_ir::OpState,
    order: &[usize],
) -> Option<Value> {
    let computed = rw.emit_to(rw.root_type().element(), state);
    let result = build::transpose(rw, computed, order)?;
    check_runtime(rw, rw.defining_op(result)?).ok().and(if_runnable(rw, computed)).and(Some(result))
}

fn all_before(rw: &mut Rewriter, op: Op, order: &[usize]) -> Option<tfmill_ir::OpState> {
    let mut state = with_operands(rw, op, &[]);
    for operand in &mut state.operands {
        *operand = before(rw, *operand, order)?;
    }
    Some(state)
}

fn through_elementwise(rw: &mut Rewriter, op: Op) -> Option<Value> {
    require!(family(rw, op) == Family::Elementwise);
    let order = movable(rw, rw.operands(op))?;
    // A result that is larger than what was transposed would take longer to move.
    let is_full =
        |&it: &Value| transposed(rw, it).is_some() && rw.shape(it) == rw.root_type().shape();
    require!(rw.operands(op).iter().any(is_full));
    let state = all_before(rw, op, &order)?;
    transposed_after(rw, state, &order)
}

fn through_concatenation(rw: &mut Rewriter, concat: Concatenation) -> Option<Value> {
    let order = movable(rw, &concat.values)?;
    require!(concat.values.iter().all(|&value| rw.ty(value).num_elements() != Some(1)));
    let axis = order[shape::axis(concat.axis.into(), order.len()).ok()?] as i32;
    let state = all_before(rw, rw.root(), &order)?.attr("axis", axis);
    transposed_after(rw, state, &order)
}

fn through_padding(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (input, amounts) = (rw.operand(op, 0)?, rw.const_tensor(rw.operand(op, 1)?)?);
    let order = movable(rw, &[input]).filter(|order| amounts.shape() == [order.len(), 2])?;
    let rows = shape::invert_permutation(&order).into_iter().map(|axis| axis as i64).collect();
    let amounts = rw.constant(
        tfmill_kernels::index::gather(&amounts, &Tensor::vector::<i64>(rows), 0, 0).ok()?,
    );
    let input = before(rw, input, &order)?;
    transposed_after(rw, with_operands(rw, op, &[(0, input), (1, amounts)]), &order)
}

fn through_reduction(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [input, axes] = rw.inputs(op).filter(|_| family(rw, op) == Family::Reduction)?;
    let order = movable(rw, &[input])?;
    let reduced = shape::axes(&rw.const_ints(axes)?, order.len()).ok()?;
    let reduced: Vec<usize> = reduced.into_iter().map(|axis| order[axis]).collect();
    let is_kept = |axis: &usize| rw.flag(op, KEEP_DIMS) || !reduced.contains(axis);
    let place = |axis: usize| (0..axis).filter(is_kept).count();
    let remaining: Vec<usize> = order.iter().copied().filter(is_kept).map(place).collect();
    let mut axes: Vec<i64> = reduced.iter().map(|&axis| axis as i64).collect();
    axes.sort_unstable();
    let changes = [(0, before(rw, input, &order)?), (1, build::ints(rw, &axes)?)];
    transposed_after(rw, with_operands(rw, op, &changes), &remaining)
}
