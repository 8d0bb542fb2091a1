//! Recognizing how a loop reads one sequence and writes another.
//!
//! Everything hangs on a counter: a carried value that starts at zero and grows by one. The loop reads
//! a sequence if it takes the counter's row of a tensor from outside, and writes one if it updates the
//! counter's row of a carried buffer. Where the length is open, the counter's limit must be a size that
//! was measured on that same sequence.

use crate::cell::same;
use crate::steps::Loop;
use tfmill_ir::{Ir, Query, Value, View, require};
use tfmill_rewrite::either_order;
use tfmill_tfl::inspect::{is_linear, unshaped};
use tfmill_tfl::*;

/// Whether `value` is one that the loop carries, and counts its steps from zero.
fn is_counter(ir: &Ir, parts: Loop, value: Value) -> bool {
    let counts = || {
        let position = |block| ir.args(block).iter().position(|&it| it == unshaped(ir, value));
        let at = position(parts.body).or(position(parts.condition))?;
        require!(ir.const_int(ir.operand(parts.op, at)?)? == 0);
        let next = ir.defined_by(same(ir, *ir.yielded(parts.body).get(at)?), Add::NAME)?;
        let [a, b] = ir.inputs(next).filter(|_| is_linear(ir, next))?;
        let counter = *ir.args(parts.body).get(at)?;
        either_order(a, b, |old, step| (old == counter && ir.const_int(step)? == 1).then_some(()))
    };
    counts().is_some()
}

/// The first of a list of numbers, if the others are all `rest`.
fn leading(ir: &Ir, list: Value, rest: i64) -> Option<Value> {
    let Pack { values, .. } = ir.def_as(list)?;
    let (&first, others) = values.split_first()?;
    others.iter().all(|&it| ir.const_int(it) == Some(rest)).then_some(first)
}

fn is_start_of_row(ir: &Ir, parts: Loop, indices: Value) -> bool {
    leading(ir, indices, 0).is_some_and(|row| is_counter(ir, parts, row))
}

/// The sequence from outside the loop, of which each step reads its own row as `input`.
pub fn sequence_of(ir: &Ir, parts: Loop, input: Value) -> Option<Value> {
    let read = ir.defining_op(unshaped(ir, input))?;
    let reads_row = match ir.view::<Gather>(read) {
        Some(it) => (it.axis, it.batch_dims) == (0, 0) && is_counter(ir, parts, it.indices),
        None => is_start_of_row(ir, parts, ir.view::<Slice>(read)?.begin),
    };
    let sequence = data(ir, read).filter(|_| reads_row)?;
    require!(ir.shape(sequence)?.get(1..) == ir.shape(input));
    (!ir.is_defined_in(sequence, ir.block_region(parts.body)?)).then_some(sequence)
}

/// Whether the loop takes as many steps as `sequence` has rows.
pub fn runs_through(ir: &Ir, parts: Loop, sequence: Value) -> bool {
    if let Some(rows) = ir.ty(sequence).dim(0) {
        return rows > 0 && parts.steps(ir) == Some(rows as usize);
    }
    let is_within = |test: Value| {
        ir.def_as(test).is_some_and(|Less { lhs, rhs }| {
            is_counter(ir, parts, lhs) && is_length(ir, rhs, sequence)
        })
    };
    ir.yielded(parts.condition).first().is_some_and(|&verdict| match ir.def_as(verdict) {
        Some(LogicalAnd { lhs, rhs }) => is_within(lhs) && is_within(rhs),
        None => is_within(verdict),
    })
}

/// Whether `number` is the open size of the first axis of `sequence`.
fn is_length(ir: &Ir, number: Value, sequence: Value) -> bool {
    let measured = || {
        let pick = ir.defined_by(number, StridedSlice::NAME)?;
        let sizes = data(ir, pick)?;
        let slice = strided_slice_of(&Query::new(ir, pick))?;
        let axis = *slice.resolve(ir.shape(sizes)?).ok()?.axes.first().filter(|it| it.len == 1)?;
        Some((ir.def_as::<Shape>(sizes)?.input, axis.start? as usize))
    };
    let earlier = |&(value, axis): &(Value, usize)| {
        let op = ir.defining_op(value)?;
        let axis = match ir.name(op) {
            ReverseV2::NAME => axis,
            Transpose::NAME => *ir.const_ints(ir.view::<Transpose>(op)?.perm)?.get(axis)? as usize,
            _ => return None,
        };
        Some((data(ir, op)?, axis))
    };
    let origin = |start| std::iter::successors(start, earlier).last();
    origin(measured()) == origin(Some((sequence, 0)))
}

/// The value that has `hidden` of each step as its rows, if the loop collects that at this position.
pub fn collected(ir: &Ir, parts: Loop, at: usize, hidden: Value, sequence: Value) -> Option<Value> {
    let write: DynamicUpdateSlice = ir.def_as(same(ir, *ir.yielded(parts.body).get(at)?))?;
    require!(write.operand == ir.args(parts.body)[at] && unshaped(ir, write.update) == hidden);
    let each = ir.shape(write.operand)?.get(1..)?;
    require!(ir.shape(write.update)?.split_first() == Some((&1, each)));
    require!(is_start_of_row(ir, parts, write.start_indices));
    let buffer = ir.results(parts.op)[at];
    if let Some(rows) = ir.ty(sequence).dim(0) {
        return (ir.ty(buffer).dim(0) == Some(rows)).then_some(buffer);
    }
    // For an open length the buffer has rows to spare, which are cut off afterwards.
    let cut = ir.single_user(buffer)?;
    let Slice { begin, size, .. } = ir.view(cut)?;
    require!(ir.const_splat(begin)? == 0.0 && is_length(ir, leading(ir, size, -1)?, sequence));
    ir.result(cut)
}
