//! `tfl-quantize-stacked-weights`: the weights of all layers in one constant, from which a loop
//! takes one layer in each turn.
//!
//! No kernel takes integer weights that are computed. So the stack is stored as bytes, and the
//! slice of each turn is widened to floats and multiplied by the scales of its own layer.

use super::is_large;
use crate::keep_float::is_kept;
use crate::roles::{Role, real_operands, real_results};
use crate::round_trip::dequantize;
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Op, OpState, QuantType, Tensor, Value, View, require};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tensor::{BinaryOp, Span};
use tfmill_tfl::{self as tfl, Activation, Mul, build};

pub static QUANTIZE_STACKS: Pass = Pass::on_functions(
    "tfl-quantize-stacked-weights",
    "Stores as bytes the weights that a loop takes from a stack of layers",
    |ir, function, _| {
        let mut encoded = FxHashMap::default();
        for op in ir.descendants(function) {
            if is_stack_slice(ir, op) && !is_kept(ir, op) {
                quantize(ir, op, &mut encoded);
            }
        }
        erase_dead_ops(ir, function);
        Ok(())
    },
);

/// Whether `op` takes whole layers from a large constant, for use as weights.
pub fn is_stack_slice(ir: &Ir, op: Op) -> bool {
    let takes_layers = || {
        let stack =
            ir.const_tensor(ir.operand(op, 0)?).filter(|it| it.rank() > 2 && is_large(it))?;
        let result = ir.result(op)?;
        Some(ir.shape(result)?.ends_with(&stack.dims()[1..]) && serves_as_weights(ir, result))
    };
    let is_plain = ir.view(op).is_some_and(|it: tfl::Gather| it.axis == 0 && it.batch_dims == 0)
        || ir.view(op).is_some_and(|it: tfl::Slice| ir.const_ints(it.size).is_some())
        || ir.view(op).is_some_and(|it: tfl::StridedSlice| it.ellipsis_mask == 0);
    is_plain && takes_layers() == Some(true)
}

fn serves_as_weights(ir: &Ir, value: Value) -> bool {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        for used in ir.uses(value) {
            match Role::of(ir, used.op) {
                Some(Role::Layer(layer)) if layer.weights == used.index() => return true,
                Some(Role::Picks) if real_operands(ir, used.op).len() == 1 => {
                    pending.extend(real_results(ir, used.op));
                }
                _ if ir.is(used.op, tfl::BatchMatMul::NAME) => return true,
                _ => {}
            }
        }
    }
    false
}

/// The bytes of a stack, and its scales.
type Encoded = (Value, Value);

fn quantize(ir: &mut Ir, op: Op, encoded: &mut FxHashMap<Value, Encoded>) -> Option<()> {
    let (stack, ty) = (ir.operand(op, 0)?, ir.result_type(op)?);
    let (bytes, scales) = match encoded.get(&stack) {
        Some(&known) => known,
        None => *encoded.entry(stack).insert_entry(encode(ir, stack)?).get(),
    };
    // The axes between the first and the last are those that the scales lack.
    let mut sizes = ty.shape()?.to_vec();
    let between = sizes.len() + 1 - ir.rank(stack)?..sizes.len() - 1;
    sizes[between].fill(1);
    let (mut operands, attrs, name) = (ir.operands(op).to_vec(), ir.attrs(op).clone(), ir.name(op));
    let b = &mut Builder::before(ir, op);
    operands[0] = bytes;
    let state = OpState::of(name, &operands).attrs(attrs.clone());
    let slice = b.emit_as(ty.with_element(b.element(bytes)), state);
    let lhs = dequantize(b, slice);
    operands[0] = scales;
    if name == tfl::Slice::NAME {
        operands[2] = build::ints(b, &sizes)?;
    }
    let rhs = b.emit_as(ty.with_shape(&sizes), OpState::of(name, &operands).attrs(attrs));
    let weights = b.emit_as(ty, Mul { lhs, rhs, fused_activation_function: Activation::None });
    ir.replace(op, &[weights]);
    Some(())
}

/// With a scale for each layer and each position of the last axis.
fn encode(ir: &mut Ir, stack: Value) -> Option<Encoded> {
    let numbers = ir.const_tensor(stack)?;
    let last = numbers.rank() - 1;
    let mut reaches = Vec::new();
    for layer in 0..numbers.shape()[0] {
        let ends = numbers.slice_axis(0, Span::new(layer, 1)).ok()?.extremes(Some(last)).ok()?;
        require!(ends.iter().all(|(min, max)| (max - min).is_finite()));
        reaches.extend(ends.into_iter().map(|(min, max)| max.max(-min).max(f32::MIN_POSITIVE)));
    }
    let mut sizes = numbers.shape().to_vec();
    sizes[1..last].fill(1);
    let reaches = Tensor::from_vec(&sizes, reaches);
    let quant = QuantType::storage(true, 8, true).with_grids(None, &[(1.0 / 127.0, 0)]);
    let bytes = quant.quantize(&numbers.zip(BinaryOp::Div, &reaches).ok()?)?;
    let b = &mut ir.builder_after(stack);
    Some((build::quantized(b, bytes, quant.ty()), b.constant(reaches)))
}
