//! Small layers on one input whose results are joined, such as the two halves of a Fourier transform.
//!
//! Layers whose results stay apart are left so: one layer for attention's three, and a split, is no
//! faster.

use tfmill_ir::{Ir, Op, Tensor, Type, Value, View, require};
use tfmill_kernels::{movement, shape};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

use crate::matching::*;
use crate::optimize::layer::Layer;

pub static RULES: &[Rule] = rules![Concatenation | Pack => join_layers];

/// Joining reads the weights, and larger layers gain nothing by it.
const MOST_WEIGHTS: usize = 1 << 16;

/// The layer whose channels are the last axis of `part`, if nothing else needs it.
fn layer_of(ir: &Ir, part: Value) -> Option<Layer> {
    let result = reshaped(ir, part).filter(|_| ir.has_one_use(part)).unwrap_or(part);
    let layer = Layer::of(ir, fusable(ir, result)?)?;
    let depth = |operand| ir.ty(ir.operand(layer.op, operand)?).dim(-1);
    let is_ungrouped = ir.is(layer.op, Conv2d::NAME) && depth(0)? == depth(1)?;
    require!(is_ungrouped || ir.is(layer.op, FullyConnected::NAME));
    (ir.ty(part).dim(-1)? == layer.channels as i64).then_some(layer)
}

/// The rows of all `parts`: those of one after those of the other, or one of each in turn.
fn joined(parts: &[Tensor], takes_turns: bool) -> Option<Tensor> {
    let all = movement::concat(parts, 0).ok()?;
    if !takes_turns {
        return Some(all);
    }
    let rows = parts[0].shape()[0];
    let by_part = all.reshape(&[parts.len(), rows, parts[0].len().checked_div(rows)?]).ok()?;
    by_part.transpose(&[1, 0, 2]).ok()?.reshape(all.shape()).ok()
}

/// concat([layer(x, v), layer(x, w)], -1)  =>  layer(x, concat(v, w)), and likewise for a stack.
fn join_layers(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let sizes = rw.root_type().shape().filter(|sizes| build::is_spellable(sizes))?;
    require!(shape::axis(rw.get(op, "axis")?, sizes.len()).ok()? + 1 == sizes.len());
    require!(is_linear(rw, op) && rw.root_type().element() == Type::F32);
    let layers = rw.operands(op).iter().map(|&part| layer_of(rw, part));
    let layers = layers.collect::<Option<Vec<_>>>().filter(|layers| layers.len() > 1)?;
    let filters = layers.iter().map(|it| it.constant_filter(rw)).collect::<Option<Vec<_>>>()?;
    let biases = layers.iter().map(|it| it.constant_bias(rw)).collect::<Option<Vec<_>>>()?;
    let first = layers[0];
    let is_like_first = |it: &Layer| {
        rw.operand(it.op, 0) == rw.operand(first.op, 0) && rw.attrs(it.op) == rw.attrs(first.op)
    };
    require!(layers.iter().all(is_like_first));
    require!(filters.iter().map(Tensor::len).sum::<usize>() <= MOST_WEIGHTS);

    let is_stack = rw.is(op, Pack::NAME);
    let (filter, bias) = (joined(&filters, is_stack)?, joined(&biases, is_stack)?);
    let (_, leading) = rw.result_type(first.op)?.shape()?.split_last()?;
    let ty = Type::tensor(&[leading, &bias.dims()].concat(), Type::F32);
    let changes = [(first.at.weights, rw.constant(filter)), (first.at.bias, rw.constant(bias))];
    let wide = rw.emit_as(ty, with_operands(rw, first.op, &changes));
    if ty == rw.root_type() { Some(wide) } else { build::reshape(rw, wide, sizes) }
}
