//! The simplifications that ops bring to `canonicalize`.

use tfmill_ir::{DType, Op, OpState, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Canonicalize, Rewriter, rules};

use crate::{BroadcastTo, Const, Family, FullyConnected, Pack, Reshape, Transpose, build, family};

/// Transposes of more axes need a recent runtime.
const PORTABLE_TRANSPOSE_RANK: usize = 6;

pub static CONSTANT: Canonicalize = Canonicalize(rules![Const => plain_constant]);
pub static RESHAPE: Canonicalize = Canonicalize(rules![Reshape => merge_reshapes]);
pub static PACK: Canonicalize = Canonicalize(rules![Pack => pack_of_one]);
pub static BROADCAST_TO: Canonicalize = Canonicalize(rules![BroadcastTo => broadcast_as_reshape]);
pub static TRANSPOSE: Canonicalize = Canonicalize(rules![Transpose => transpose_fewer_axes]);
pub static FULLY_CONNECTED: Canonicalize = Canonicalize(rules![FullyConnected => drop_zero_bias]);
pub static NARROW_INDICES: Canonicalize = Canonicalize(rules![_ => narrow_indices]);
pub static WHILE: Canonicalize = Canonicalize(rules![_ => drop_invariant_loop_values]);

fn plain_constant(rw: &mut Rewriter, constant: Const) -> Option<Value> {
    require!(rw.attrs(rw.root()).len() == 1);
    let state: OpState = crate::constant(constant.value, rw.root_type())?;
    (state.name != rw.name(rw.root())).then(|| rw.emit(state))
}

/// reshape(reshape(x, _), shape)  =>  reshape(x, shape)
fn merge_reshapes(rw: &mut Rewriter, reshape: Reshape) -> Option<Value> {
    let inner = rw.defining_op(reshape.input).filter(|&op| family(rw, op) == Family::Reshape)?;
    let input = rw.operand(inner, 0)?;
    Some(rw.emit_as(rw.root_type(), Reshape { input, ..reshape }))
}

fn pack_of_one(rw: &mut Rewriter, pack: Pack) -> Option<Value> {
    let [value] = pack.values[..] else { return None };
    build::reshape(rw, value, rw.root_type().shape()?)
}

/// A broadcast that repeats nothing only adds axes.
fn broadcast_as_reshape(rw: &mut Rewriter, broadcast: BroadcastTo) -> Option<Value> {
    let (BroadcastTo { input, shape }, result) = (broadcast, rw.root_type());
    require!(rw.ty(input).num_elements()? == result.num_elements()?);
    match rw.element(shape) == Type::I32 {
        true => Some(rw.emit_as(result, Reshape { input, shape })),
        false => build::reshape(rw, input, result.shape()?),
    }
}

/// Leaves the axes of size 1 out of a transpose of very many.
fn transpose_fewer_axes(rw: &mut Rewriter, transpose: Transpose) -> Option<Value> {
    let (sizes, result) = (rw.shape(transpose.input)?, rw.root_type().shape()?);
    require!(sizes.len() > PORTABLE_TRANSPOSE_RANK && sizes.contains(&1));
    let order = shape::permutation(&rw.const_ints(transpose.perm)?, sizes.len()).ok()?;
    let kept: Vec<usize> = (0..sizes.len()).filter(|&axis| sizes[axis] != 1).collect();
    let order: Vec<_> = order.iter().filter_map(|axis| kept.binary_search(axis).ok()).collect();
    let squeezed: Vec<_> = kept.iter().map(|&axis| sizes[axis]).collect();
    let input = build::reshape(rw, transpose.input, &squeezed)?;
    let transposed = build::transpose(rw, input, &order)?;
    build::reshape(rw, transposed, result)
}

fn drop_zero_bias(rw: &mut Rewriter, layer: FullyConnected) -> Option<Value> {
    require!(rw.const_splat(layer.bias?)? == 0.0 && rw.root_type().is_float());
    Some(rw.emit_as(rw.root_type(), FullyConnected { bias: None, ..layer }))
}

/// Delegates take paddings, starts and sizes only as 32-bit integers.
fn narrow_indices(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (&input, indices) = rw.operands(op).split_first()?;
    let narrow = |&value: &Value| {
        let fits = rw.const_ints(value)?.into_iter().all(|index| i32::try_from(index).is_ok());
        require!(fits && rw.element(value) == Type::I64);
        rw.const_tensor(value)?.cast(DType::I32).ok()
    };
    let narrowed = indices.iter().map(narrow).collect::<Option<Vec<_>>>()?;
    let mut operands = vec![input];
    operands.extend(narrowed.into_iter().map(|indices| rw.constant(indices)));
    rw.set_operands(op, &operands);
    Some(())
}

/// A value that the body hands on unchanged is captured instead.
fn drop_invariant_loop_values(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (condition, body) = (rw.region_body(op, 0)?, rw.region_body(op, 1)?);
    let (initial, end) = (rw.operands(op).to_vec(), rw.last(body)?);
    require!(rw.operands(end).len() == initial.len());
    let copies =
        |rw: &Rewriter, at: usize| [rw.args(condition)[at], rw.args(body)[at], rw.results(op)[at]];
    let is_invariant = |at: usize| {
        let handed_on = [rw.args(body)[at], initial[at]].contains(&rw.operands(end)[at]);
        handed_on && copies(rw, at).iter().all(|&copy| rw.ty(copy) == rw.ty(initial[at]))
    };
    let invariant: Vec<bool> = (0..initial.len()).map(is_invariant).collect();
    require!(invariant.contains(&true));
    for at in (0..initial.len()).filter(|&at| invariant[at]) {
        copies(rw, at).into_iter().for_each(|copy| rw.replace_uses(copy, initial[at]));
    }
    rw.retain_loop_values(op, &invariant.iter().map(|is| !is).collect::<Vec<_>>());
    Some(())
}
