//! What a transpose comes to by itself. Where it stands is for `tfl-layout` to choose.

use tfmill_ir::{Op, Value, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

use crate::matching::*;

pub static RULES: &[Rule] =
    rules![Transpose => merge_transposes, Transpose => transpose_of_unit_axes];

/// What TensorFlow's pass does of the work of `tfl-layout`.
pub static MOVING: &[Rule] = rules![
    Squeeze => squeeze_first,
    Transpose => split_axes_first,
    Ceil | Exp | Floor | Logistic | Neg | Round | Sqrt | Square | Tanh => map_before_moving,
    _ => combine_before_reshaping,
];

fn merge_transposes(rw: &mut Rewriter, _: Transpose) -> Option<Value> {
    let (inner, second) = transposed(rw, rw.result(rw.root())?)?;
    let (x, first) = transposed(rw, inner).filter(|(_, first)| first.len() == second.len())?;
    let order: Vec<usize> = second.iter().map(|&axis| first[axis]).collect();
    if order.is_sorted() { Some(x) } else { build::transpose(rw, x, &order) }
}

/// A transpose that moves only axes of size 1 leaves the elements in their order.
fn transpose_of_unit_axes(rw: &mut Rewriter, _: Transpose) -> Option<Value> {
    let (x, order) = transposed(rw, rw.result(rw.root())?)?;
    let sizes = rw.shape(x)?;
    require!(order.iter().filter(|&&axis| sizes[axis] != 1).is_sorted());
    build::reshape(rw, x, &order.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>())
}

/// squeeze(transpose(x))  =>  transpose(squeeze(x)), which has fewer axes to move.
fn squeeze_first(rw: &mut Rewriter, squeeze: Squeeze) -> Option<Value> {
    let (x, order) = transposed(rw, squeeze.input).filter(|_| rw.has_one_use(squeeze.input))?;
    let sizes = rw.shape(x).filter(|sizes| shape::is_static(sizes))?;
    let named = shape::axes(&squeeze.squeeze_dims, sizes.len()).ok()?;
    let is_dropped =
        |at: &usize| if named.is_empty() { sizes[order[*at]] == 1 } else { named.contains(at) };
    let moved: Vec<usize> =
        (0..order.len()).filter(|at| !is_dropped(at)).map(|at| order[at]).collect();
    let mut kept = moved.clone();
    kept.sort_unstable();
    let squeezed =
        build::reshape(rw, x, &kept.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>())?;
    let order: Vec<_> = moved.iter().filter_map(|axis| kept.binary_search(axis).ok()).collect();
    build::transpose(rw, squeezed, &order)
}

/// transpose(reshape(transpose(x)))  =>  transpose(reshape(x)), if the reshape merges no axes.
fn split_axes_first(rw: &mut Rewriter, _: Transpose) -> Option<Value> {
    let (split, second) = transposed(rw, rw.result(rw.root())?)?;
    let moved = reshaped(rw, split).filter(|&it| rw.has_one_use(split) && rw.has_one_use(it))?;
    let ((x, first), parts) = (transposed(rw, moved)?, rw.shape(split)?);
    require!(rw.ty(x).is_static() && !first.is_empty() && parts.iter().all(|&size| size > 0));
    // The axis of `x` that each part comes from. A part of size 1 stays with the one before it.
    let (sizes, mut axes, mut sources) = (rw.shape(x)?, first.iter().copied(), Vec::new());
    let (mut axis, mut left) = (first[0], 1);
    for &part in parts {
        while left == 1 && part > 1 {
            axis = axes.next()?;
            left = sizes[axis];
        }
        require!(left % part == 0);
        left /= part;
        sources.push(axis);
    }
    let mut unmoved: Vec<usize> = (0..parts.len()).collect();
    unmoved.sort_by_key(|&part| sources[part]);
    let places = shape::invert_permutation(&unmoved);
    let order: Vec<usize> = second.iter().map(|&part| places[part]).collect();
    let x = build::reshape(rw, x, &unmoved.iter().map(|&part| parts[part]).collect::<Vec<_>>())?;
    let result = if order.is_sorted() { x } else { build::transpose(rw, x, &order)? };
    if_runnable(rw, result)
}

/// exp(reshape(x))  =>  reshape(exp(x)), which lets the ops that move elements meet.
fn map_before_moving(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let mover = fusable(rw, rw.operand(op, 0)?)?;
    let only_moves = matches!(rw.name(mover), Transpose::NAME | DepthToSpace::NAME);
    require!(only_moves || family(rw, mover) == Family::Reshape);
    let x = rw
        .operand(mover, 0)
        .filter(|&x| rw.ty(x).is_float() && rw.element(x) == rw.root_type().element())?;
    let mapped = rw.emit_as(rw.ty(x), with_operands(rw, op, &[(0, x)]));
    Some(rw.emit_as(rw.root_type(), with_operands(rw, mover, &[(0, mapped)])))
}

/// reshape(x) + k  =>  reshape(x + k), if k has the sizes of trailing axes that the reshape keeps.
fn combine_before_reshaping(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [value, constant] = rw.inputs(op).filter(|_| family(rw, op) == Family::Elementwise)?;
    let (reshape, x) = (fusable(rw, value)?, reshaped(rw, value)?);
    let (tail, before, after) = (rw.const_tensor(constant)?.dims(), rw.shape(x)?, rw.shape(value)?);
    require!(
        before.ends_with(&tail) && after.ends_with(&tail) && before.len().max(after.len()) <= 4
    );
    require!(rw.root_type().shape()? == after && rw.ty(x).quant().is_none());
    let combined = rw.emit_as(rw.root_type().with_shape(before), with_operands(rw, op, &[(0, x)]));
    Some(rw.emit_as(rw.root_type(), with_operands(rw, reshape, &[(0, combined)])))
}
