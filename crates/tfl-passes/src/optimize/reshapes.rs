//! Fewer reshapes, and one spelling for them.

use tfmill_ir::{Op, Tensor, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

use crate::matching::*;

pub static RULES: &[Rule] = rules![
    ExpandDims => |rw, it: ExpandDims| rw.root_type().is_static().then(|| as_reshape(rw, it.input))?,
    Squeeze => |rw, it: Squeeze| as_reshape(rw, it.input),
    Concatenation => rejoin_unpacked,
    Reshape => reshape_as_before,
    Reshape => keep_reduced_axes,
    Reshape => broadcast_fewer_axes,
    _ => reshape_result_instead,
    _ => broadcast_instead_of_reshaping,
];

fn as_reshape(rw: &mut Rewriter, input: Value) -> Option<Value> {
    build::reshape(rw, input, rw.root_type().shape()?)
}

/// concat(unpack(x, axis), axis)  =>  reshape(x), which merges that axis with the next.
fn rejoin_unpacked(rw: &mut Rewriter, concat: Concatenation) -> Option<Value> {
    let source =
        rw.defining_op(*concat.values.first()?).filter(|&op| rw.results(op) == concat.values)?;
    let (unpack, sizes) = (rw.view::<Unpack>(source)?, rw.root_type().shape()?);
    let axis = shape::axis(concat.axis.into(), sizes.len()).ok()?;
    require!(shape::axis(unpack.axis.into(), sizes.len() + 1).ok()? == axis);
    require!(is_linear(rw, rw.root()) && build::is_spellable(sizes));
    require!(rw.element(unpack.input) == rw.root_type().element());
    let sizes = sizes.iter().map(|&size| i32::try_from(size).ok()).collect::<Option<_>>()?;
    let shape = pseudo_constant(rw, Tensor::vector::<i32>(sizes));
    Some(rw.emit(Reshape { input: unpack.input, shape }))
}

/// reshape(x, shape(y))  =>  y, if y is x in some shape already.
fn reshape_as_before(rw: &mut Rewriter, reshape: Reshape) -> Option<Value> {
    let y = rw.def_as::<Shape>(reshape.shape)?.input;
    require!(y == reshape.input || reshaped(rw, y) == Some(reshape.input));
    has_root_type(rw, y).then_some(y)
}

/// reshape(sum(x))  =>  sum(x, keep_dims), if it only puts the reduced axes back.
fn keep_reduced_axes(rw: &mut Rewriter, reshape: Reshape) -> Option<Value> {
    let reduction = fusable(rw, reshape.input).filter(|&op| family(rw, op) == Family::Reduction)?;
    let [x, axes] = rw.inputs(reduction)?;
    let (sizes, result) = (rw.shape(x)?, rw.root_type().shape()?);
    let axes = shape::axes(&rw.const_ints(axes)?, sizes.len()).ok()?;
    let keep_dims =
        [true, false].into_iter().find(|&keep| shape::reduce(sizes, &axes, keep) == result)?;
    require!(build::is_spellable(result));
    Some(rw.emit_as(rw.root_type(), with_operands(rw, reduction, &[]).attr(KEEP_DIMS, keep_dims)))
}

/// Between two reshapes, a broadcast needs none of the axes that stay at size 1.
fn broadcast_fewer_axes(rw: &mut Rewriter, reshape: Reshape) -> Option<Value> {
    let broadcast: BroadcastTo = rw.single_use_def(reshape.input)?;
    let x = reshaped(rw, broadcast.input).filter(|_| rw.has_one_use(broadcast.input))?;
    let (before, after) = (rw.shape(broadcast.input)?, rw.shape(reshape.input)?);
    require!(before.len() == after.len() && after.contains(&1));
    require!(shape::is_static(before) && shape::is_static(after));
    let (before, after): (Vec<i64>, Vec<i64>) =
        before.iter().zip(after).filter(|it| *it.1 != 1).unzip();
    let input = build::reshape(rw, x, &before)?;
    let shape = rw.constant(Tensor::vector(after));
    let input = rw.emit(BroadcastTo { input, shape });
    Some(rw.emit(Reshape { input, ..reshape }))
}

fn elementwise_pair(rw: &Rewriter, op: Op) -> Option<[Value; 2]> {
    rw.inputs(op)
        .filter(|_| family(rw, op) == Family::Elementwise && rw.root_type().quant().is_none())
}

/// reshape(a) + reshape(b)  =>  reshape(a + b), if both went from one shape to one other.
fn reshape_result_instead(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [lhs, rhs] = elementwise_pair(rw, op)?;
    let (reshape, a, b) = (fusable(rw, lhs)?, reshaped(rw, lhs)?, reshaped(rw, rhs)?);
    require!(rw.has_one_use(rhs) && rw.ty(a) == rw.ty(b) && rw.ty(lhs) == rw.ty(rhs));
    // Open sizes that look alike may differ, and broadcast.
    require!(rw.ty(a).is_static() && rw.ty(lhs).is_static());
    let ty = rw.ty(a).with_element(rw.root_type().element());
    let computed = rw.emit_as(ty, with_operands(rw, op, &[(0, a), (1, b)]));
    Some(rw.emit_as(rw.root_type(), with_operands(rw, reshape, &[(0, computed)])))
}

/// reshape(x, [1, 1, n]) * y  =>  x * y, since broadcasting adds leading axes by itself.
fn broadcast_instead_of_reshaping(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let operands = elementwise_pair(rw, op).filter(|[lhs, rhs]| lhs != rhs)?;
    let (side, x) = [0, 1].into_iter().find_map(|side| {
        let x = reshaped(rw, operands[side])?;
        let (short, long) = (rw.shape(x)?, rw.shape(operands[side])?);
        require!(build::is_spellable(short) && rw.rank(operands[1 - side])? >= long.len());
        require!(long.strip_suffix(short)?.iter().all(|&size| size == 1));
        let mut users = rw.users(operands[side]);
        users.all(|user| elementwise_pair(rw, user).is_some()).then_some((side, x))
    })?;
    let result = rw.emit_as(rw.root_type(), with_operands(rw, op, &[(side, x)]));
    if_runnable(rw, result)
}
