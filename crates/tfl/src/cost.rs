//! How much arithmetic an op does.

use tfmill_ir::{DYNAMIC, Ir, Op, Query};
use tfmill_kernels::shape::{add, mul, product};

use crate::{BatchMatMul, Layer, LayerKind, Role, Spec};

#[derive(Clone, Copy)]
pub enum Cost {
    /// So many operations for each element of the result.
    PerResult(i64),
    /// For each element of the result, one operation for each operand after the first.
    PerOperand,
    /// For each element of the result, one operation for each position of a pool's window.
    Window,
    /// A multiplication and an addition for each weight that an element meets.
    Layer(Layer),
    MatrixProduct,
    /// Each step multiplies by each matrix of weights once.
    Recurrent,
}

impl Cost {
    /// What an exponential is taken to cost.
    pub(crate) const EXPONENTIAL: Cost = Cost::PerResult(64);

    pub fn of(ir: &Ir, op: Op) -> Option<Cost> {
        Spec::of(ir, op)?.cost
    }
}

/// All the arithmetic operations, for the ops that TensorFlow counts them for. [`DYNAMIC`] if a
/// size is open.
pub fn operations(ir: &Ir, op: Op) -> Option<i64> {
    let q = Query::new(ir, op);
    let elements = |shape: Option<&[i64]>| shape.map_or(DYNAMIC, product);
    let per_result = match Cost::of(ir, op)? {
        Cost::PerResult(count) => count,
        Cost::PerOperand => q.operand_count() as i64 - 1,
        Cost::Window => mul(q.get("filter_height")?, q.get("filter_width")?),
        Cost::MatrixProduct | Cost::Recurrent => return None,
        // Those without integer kernels are the layers in three dimensions.
        Cost::Layer(_) if Role::of(ir, op).is_none() => return None,
        Cost::Layer(Layer { kind: LayerKind::Transposed, input, weights, .. }) => {
            let positions = elements(q.shape(input).and_then(|input| Some(input.split_last()?.1)));
            return Some(mul(2, mul(positions, elements(q.shape(weights)))));
        }
        Cost::Layer(Layer { weights, bias, axis, .. }) => {
            let taps = q.shape(weights).map_or(DYNAMIC, |sizes| product(&without(sizes, axis)));
            add(mul(2, taps), q.ty(bias).is_some_and(|it| it.is_tensor()).into())
        }
    };
    Some(mul(per_result, elements(ir.result_type(op)?.shape())))
}

/// The multiply-adds of layers and matrix products, and zero for any other op. An open size counts
/// as 1. `None` if a rank that it depends on is not known.
pub fn multiply_adds(ir: &Ir, op: Op) -> Option<u64> {
    let operand = |index| ir.shape(ir.operand(op, index)?);
    let result = || ir.shape(ir.result(op)?);
    // The elements of one tensor, and how many products each of them takes part in.
    let (elements, products) = match Cost::of(ir, op) {
        Some(Cost::Layer(Layer { kind: LayerKind::Transposed, input, weights, .. })) => {
            (operand(input)?, volume(operand(weights)?.split_last()?.1))
        }
        Some(Cost::Layer(Layer { weights, axis, .. })) => {
            (result()?, volume(&without(operand(weights)?, axis)))
        }
        Some(Cost::MatrixProduct) => {
            let BatchMatMul { x, adj_x, .. } = ir.view(op)?;
            (result()?, volume(&[*ir.shape(x)?.iter().rev().nth(adj_x.into())?]))
        }
        Some(Cost::Recurrent) => (operand(0)?.split_last()?.1, matrix_elements(ir, op)),
        Some(Cost::PerResult(_) | Cost::PerOperand | Cost::Window) | None => return Some(0),
    };
    Some(volume(elements).saturating_mul(products))
}

/// The number of elements, where an open size counts as 1.
pub fn volume(sizes: &[i64]) -> u64 {
    sizes.iter().fold(1, |product, size| product.saturating_mul(size.unsigned_abs()))
}

fn without(sizes: &[i64], axis: usize) -> Vec<i64> {
    sizes.iter().enumerate().filter(|&(own, _)| own != axis).map(|(_, &size)| size).collect()
}

/// Of the matrices that are neither the input nor state.
fn matrix_elements(ir: &Ir, op: Op) -> u64 {
    let state = Spec::of(ir, op).map_or(&[][..], |spec| spec.state);
    let operands = ir.operands(op).iter().enumerate().skip(1);
    let weights = operands.filter(|(index, _)| !state.contains(index));
    let shapes = weights.filter_map(|(_, &value)| ir.shape(value));
    shapes.filter(|shape| shape.len() == 2).map(volume).fold(0, u64::saturating_add)
}
