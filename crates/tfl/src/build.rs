//! Shorthands for the ops that rules build most.

use tfmill_ir::{Builder, DYNAMIC, Ir, Op, OpState, Position, Tensor, Type, Value, View, require};

use crate::{ControlNode, Reshape, Shape, Transpose, Yield, control_type};

/// A constant vector of 32-bit integers, as kernels want sizes and axes, if they all fit.
pub fn ints(builder: &mut Builder, values: &[i64]) -> Option<Value> {
    let narrowed = values.iter().map(|&value| i32::try_from(value).ok()).collect::<Option<_>>()?;
    Some(builder.constant_in("tfl", Tensor::vector::<i32>(narrowed)))
}

/// The sizes of `value`: a constant, if they are fixed.
pub fn shape_of(builder: &mut Builder, value: Value) -> Value {
    let ty = builder.ty(value);
    let known = ty.shape().filter(|_| ty.is_static()).and_then(|sizes| ints(builder, sizes));
    known.unwrap_or_else(|| {
        let rank = ty.rank().map_or(DYNAMIC, |rank| rank as i64);
        builder.emit_as(Type::tensor(&[rank], Type::I32), Shape { input: value })
    })
}

/// Whether a constant can ask for this shape. One open size follows from the number of elements.
pub fn is_spellable(shape: &[i64]) -> bool {
    let open = shape.iter().filter(|&&size| size < 0).count();
    open == 0 || (open == 1 && !shape.contains(&0))
}

/// Reshapes to a constant shape, if [`is_spellable`].
pub fn reshape(builder: &mut Builder, input: Value, sizes: &[i64]) -> Option<Value> {
    require!(is_spellable(sizes) && !crate::is_per_axis(builder.ty(input)));
    let (shape, ty) = (ints(builder, sizes)?, Type::tensor(sizes, builder.element(input)));
    Some(builder.emit_as(ty, Reshape { input, shape }))
}

pub fn transpose(builder: &mut Builder, input: Value, order: &[usize]) -> Option<Value> {
    let element = match builder.ty(input).quant().cloned() {
        Some(mut quant) => {
            if let tfmill_ir::QuantParams::PerAxis { axis, .. } = &mut quant.params {
                *axis = order.iter().position(|source| source == axis)?;
            }
            Type::new(tfmill_ir::TypeKind::Quant(quant))
        }
        None => builder.element(input),
    };
    let perm = ints(builder, &order.iter().map(|&axis| axis as i64).collect::<Vec<_>>())?;
    Some(builder.emit_to(element, Transpose { input, perm }))
}

/// A constant of quantized elements, from the integers that it stores.
pub fn quantized(builder: &mut Builder, integers: Tensor, element: Type) -> Value {
    let qtype = Type::tensor(&integers.dims(), element);
    builder.emit_as(qtype, crate::QConst { qtype, value: integers.into() })
}

/// On a quantized matrix whose type has no scales: one in half precision for each block of a row.
pub const BLOCK_SCALES: &str = "block_scales";

/// A matrix of four-bit weights that are quantized in blocks.
pub fn blockwise(builder: &mut Builder, integers: Tensor, scales: Tensor) -> Value {
    let weights = quantized(builder, integers, tfmill_ir::QuantType::storage(true, 4, false).ty());
    if let Some(op) = builder.defining_op(weights) {
        builder.set_attr(op, BLOCK_SCALES, scales);
    }
    weights
}

/// Moves `op` into a new `tfl.control_node` that waits for nothing, and returns that.
pub fn control_node(ir: &mut Ir, op: Op) -> Op {
    let (region, block) = ir.new_body(&[]);
    let state =
        OpState::new(ControlNode::NAME).results(&ir.result_types(op)).result(control_type());
    let node = Builder::before(ir, op).build(state.region(region));
    let results = ir.results(op).to_vec();
    for (&inner, outer) in results.iter().zip(ir.results(node).to_vec()) {
        ir.replace_uses(inner, outer);
    }
    ir.place(op, Position::End(block));
    Builder::after(ir, op).build(OpState::of(Yield::NAME, &results).results(&[]));
    node
}
