//! Matrix products that take over the reshapes and transposes around them.

use tfmill_ir::{Ir, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

use crate::matching::*;

pub static RULES: &[Rule] = rules![
    BatchMatMul => transposed_weights_as_dense,
    BatchMatMul => absorb_transposes,
    Transpose => transpose_by_swapping,
    FullyConnected => flatten_implicitly,
    FullyConnected => constant_on_the_right,
    BatchMatMul => weights_on_the_right,
    Reshape => keep_leading_axes,
    Reshape => multiply_unflattened,
];

/// For when nothing more can be fused into a layer.
pub static LAST: &[Rule] =
    rules![FullyConnected => outer_product, Reshape => keep_axes_until_reshaped];

/// A fully-connected op that stands for a product of `input` and the transpose of `filter`.
pub fn dense(
    input: Value,
    filter: Value,
    asymmetric_quantize_inputs: Option<bool>,
) -> FullyConnected {
    FullyConnected {
        input,
        filter,
        bias: None,
        fused_activation_function: Activation::None,
        weights_format: WeightsFormat::Default,
        keep_num_dims: true,
        asymmetric_quantize_inputs,
    }
}

/// matmul(x, transpose(w))  =>  fully_connected(x, w)
fn transposed_weights_as_dense(rw: &mut Rewriter, product: BatchMatMul) -> Option<Value> {
    let (filter, order) = transposed(rw, product.y)?;
    require!(order == [1, 0] && !product.adj_x && !product.adj_y && !rw.root_type().is_int());
    Some(rw.emit_as(rw.root_type(), dense(product.x, filter, product.asymmetric_quantize_inputs)))
}

/// Splits the axes after the first `batch` of a transposed `x` into the two that a matrix of the
/// sizes `[rows, columns]` has, if the transpose only swaps those two groups.
fn swaps_groups(ir: &Ir, x: Value, order: &[usize], matrices: &[i64]) -> Option<()> {
    let (sizes, [batch @ .., rows, columns]) = (ir.shape(x)?, matrices) else { return None };
    let split = *order.get(batch.len())?;
    let expected = (0..batch.len()).chain(split..sizes.len()).chain(batch.len()..split);
    require!(split > batch.len() && expected.eq(order.iter().copied()) && shape::is_static(sizes));
    let groups = (shape::product(&sizes[split..]), shape::product(&sizes[batch.len()..split]));
    (sizes[..batch.len()] == *batch && groups == (*rows, *columns)).then_some(())
}

/// The matrices whose transposes are those of `value`, if they cost no more ops than it.
fn untransposed(rw: &mut Rewriter, value: Value) -> Option<Value> {
    require!(!is_per_axis(rw.ty(value)));
    if let Some((x, order)) = transposed(rw, value) {
        return (Some(&order) == matrix_transposition(order.len()).as_ref()).then_some(x);
    }
    let inner = reshaped(rw, value).filter(|_| rw.has_one_use(value))?;
    let ((x, order), matrices) = (transposed(rw, inner)?, rw.shape(value)?);
    swaps_groups(rw, x, &order, matrices)?;
    let swapped = matrix_transposition(matrices.len())?.into_iter().map(|axis| matrices[axis]);
    build::reshape(rw, x, &swapped.collect::<Vec<_>>())
}

/// matmul(transpose(x), y)  =>  matmul(x, y, adj_x)
pub fn absorb_transposes(rw: &mut Rewriter, product: BatchMatMul) -> Option<Value> {
    let absorbed = match untransposed(rw, product.y) {
        Some(y) => BatchMatMul { y, adj_y: !product.adj_y, ..product },
        None => BatchMatMul { x: untransposed(rw, product.x)?, adj_x: !product.adj_x, ..product },
    };
    Some(rw.emit_as(rw.root_type(), absorbed))
}

/// transpose(matmul(x, y))  =>  matmul(y', x'), unless that moves weights to the left.
fn transpose_by_swapping(rw: &mut Rewriter, _: Transpose) -> Option<Value> {
    let (moved, order) = transposed(rw, rw.result(rw.root())?)?;
    let result = reshaped(rw, moved).filter(|_| rw.has_one_use(moved)).unwrap_or(moved);
    let product: BatchMatMul = rw.single_use_def(result)?;
    require!(rw.constant_attr(product.y).is_none());
    require!(rw.element(product.x) == rw.element(product.y));
    if result == moved {
        require!(order == matrix_transposition(order.len())?);
        return Some(rw.emit_as(rw.root_type(), swapped(product)));
    }
    let matrices = rw.emit_to(rw.element(result), swapped(product));
    swaps_groups(rw, moved, &order, rw.shape(matrices)?)?;
    build::reshape(rw, matrices, rw.root_type().shape()?)
}

/// The product whose result is the transpose of this one's.
fn swapped(product: BatchMatMul) -> BatchMatMul {
    let BatchMatMul { x, y, adj_x, adj_y, .. } = product;
    BatchMatMul { x: y, y: x, adj_x: !adj_y, adj_y: !adj_x, ..product }
}

/// matmul(w, x)  =>  transpose(matmul(x', w')): only weights on the right are prepared or quantized.
fn weights_on_the_right(rw: &mut Rewriter, product: BatchMatMul) -> Option<Value> {
    require!(float_constant(rw, product.x)?.rank() == 2 && rw.constant_attr(product.y).is_none());
    let order = matrix_transposition(rw.rank(product.y)?)?;
    let result = rw.emit_to(rw.root_type().element(), swapped(product));
    build::transpose(rw, result, &order)
}

/// reshape(matmul(reshape(x), w))  =>  reshape(matmul(x, w)), if x only has more leading axes of 1.
fn multiply_unflattened(rw: &mut Rewriter, reshape: Reshape) -> Option<Value> {
    let product: BatchMatMul = rw.single_use_def(reshape.input)?;
    let x = reshaped(rw, product.x).filter(|_| !product.adj_x && rw.has_one_use(product.x))?;
    let dropped = rw.shape(x)?.strip_suffix(rw.shape(product.x)?)?;
    require!(rw.ty(x).is_static() && dropped.iter().all(|&size| size == 1));
    let input = rw.emit_to(rw.element(reshape.input), BatchMatMul { x, ..product });
    if_runnable(rw, input)?;
    Some(rw.emit_as(rw.root_type(), Reshape { input, ..reshape }))
}

/// fully_connected(reshape(x))  =>  fully_connected(x), since it sees its input as rows anyway.
fn flatten_implicitly(rw: &mut Rewriter, layer: FullyConnected) -> Option<Value> {
    let input = reshaped(rw, layer.input)?;
    let only_squeezes = || {
        let (before, after) = (rw.shape(input)?, rw.shape(layer.input)?);
        let ones =
            before.strip_suffix(after).filter(|_| after.len() == 2 && shape::is_static(after))?;
        Some(ones.iter().all(|&size| size == 1))
    };
    require!(!layer.keep_num_dims || only_squeezes()?);
    require!(rw.ty(input).dim(-1)? == rw.ty(layer.filter).dim(1)?);
    let product =
        rw.emit_as(rw.root_type(), FullyConnected { input, keep_num_dims: false, ..layer });
    if_runnable(rw, product)
}

/// fully_connected(w, x)  =>  transpose(fully_connected(x, w)): kernels prepare constant filters.
fn constant_on_the_right(rw: &mut Rewriter, layer: FullyConnected) -> Option<Value> {
    let FullyConnected { input, filter, bias: None, .. } = layer else { return None };
    require!(float_constant(rw, input)?.rank() == 2 && rw.constant_attr(filter).is_none());
    require!(rw.ty(input).dim(1)? == rw.ty(filter).dim(1)? && rw.ty(filter).is_float());
    let swapped = rw.emit(with_operands(rw, rw.root(), &[(0, filter), (1, input)]));
    build::transpose(rw, swapped, &[1, 0])
}

/// reshape(dense(reshape(x)))  =>  dense(reshape(x)), if the last axis stays as it is. A product
/// with one matrix treats the leading axes alike however they are arranged.
fn keep_leading_axes(rw: &mut Rewriter, reshape: Reshape) -> Option<Value> {
    let (op, result) = (fusable(rw, reshape.input)?, rw.root_type());
    let (input, weights) = (rw.operand(op, 0)?, rw.ty(rw.operand(op, 1)?));
    let layer = rw.view::<FullyConnected>(op);
    let depth_axis = match rw.view(op) {
        Some(BatchMatMul { adj_x: false, adj_y, .. }) if result.rank()? >= 2 => i64::from(adj_y),
        _ if layer.is_some() => 1,
        _ => return None,
    };
    require!(weights.rank()? == 2 && result.dim(-1)? == rw.ty(reshape.input).dim(-1)?);
    let depth = weights.dim(depth_axis)?;
    let wanted = [result.shape()?.split_last()?.1, &[depth]].concat();
    require!(build::is_spellable(&wanted));
    let fits = |&value: &Value| rw.ty(value) == Type::tensor(&wanted, rw.element(value));
    let arranged = match [Some(input), reshaped(rw, input)].into_iter().flatten().find(fits) {
        Some(arranged) => arranged,
        None => {
            let source = reshaped(rw, input).filter(|_| rw.has_one_use(input))?;
            build::reshape(rw, source, &wanted)?
        }
    };
    let product = match layer {
        Some(it) => {
            rw.emit_as(result, FullyConnected { input: arranged, keep_num_dims: true, ..it })
        }
        None => rw.emit_as(result, with_operands(rw, op, &[(0, arranged)])),
    };
    if_runnable(rw, product)
}

/// fully_connected(x, w)  =>  x * w, if each sum has one term.
fn outer_product(rw: &mut Rewriter, layer: FullyConnected) -> Option<Value> {
    let FullyConnected { input: lhs, bias: None, fused_activation_function, .. } = layer else {
        return None;
    };
    let (filter, rank) = (float_constant(rw, layer.filter)?, rw.rank(lhs)?);
    let &[units, 1] = filter.shape() else { return None };
    require!(rw.ty(lhs).dim(-1)? == 1 && rw.root_type().rank()? == rank && rank <= 4);
    require!(rw.element(lhs) == rw.element(layer.filter) && rw.element(lhs) == Type::F32);
    let rhs = rw.constant(filter.reshape(&[units]).ok()?);
    Some(rw.emit_as(rw.root_type(), Mul { lhs, rhs, fused_activation_function }))
}

/// A layer whose result is reshaped anyway need not flatten its input, which delegates do by a copy.
fn keep_axes_until_reshaped(rw: &mut Rewriter, reshape: Reshape) -> Option<Value> {
    let layer =
        rw.single_use_def::<FullyConnected>(reshape.input).filter(|it| !it.keep_num_dims)?;
    let ((&depth, leading), units) =
        (rw.shape(layer.input)?.split_last()?, rw.ty(layer.filter).dim(0)?);
    require!(
        leading.len() > 1 && rw.ty(layer.input).is_static() && rw.ty(layer.filter).dim(1)? == depth
    );
    require!(layer.weights_format == WeightsFormat::Default);
    let ty = rw.ty(reshape.input).with_shape(&[leading, &[units]].concat());
    let state = with_operands(rw, rw.defining_op(reshape.input)?, &[]);
    let input = rw.emit_as(ty, state.attr("keep_num_dims", true));
    if_runnable(rw, input)?;
    Some(rw.emit_as(rw.root_type(), Reshape { input, ..reshape }))
}
