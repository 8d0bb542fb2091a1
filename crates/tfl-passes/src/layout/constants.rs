//! Constants in another order. Each is a recipe until the file is written, so no weight is read.

use tfmill_ir::{Builder, Ir, Op, Tensor, Type, Value, require};
use tfmill_tfl::{Axes, Dequantize, FullyConnected, QConst, Quantize, build, is_per_axis};

use super::order::Order;
use crate::optimize::layer::MAX_DUPLICATED;

/// The elements of a plain or quantized constant, as they are stored.
fn stored(ir: &Ir, value: Value) -> Option<Tensor> {
    let tensor = match ir.def_as::<QConst>(value) {
        Some(constant) => constant.value.as_tensor()?.clone(),
        None => ir.const_tensor(value).filter(|_| ir.ty(value).quant().is_none())?,
    };
    require!(ir.attr(ir.defining_op(value)?, build::BLOCK_SCALES).is_none());
    (ir.shape(value)? == tensor.dims()).then_some(tensor)
}

/// Whether `value` is a constant of which a changed copy is worth its place in the file.
pub fn is_changeable(ir: &Ir, value: Value) -> bool {
    stored(ir, value).is_some_and(|it| ir.has_one_use(value) || it.len() <= MAX_DUPLICATED)
}

fn emit(b: &mut Builder, tensor: Tensor, element: Type) -> Value {
    match element.quant() {
        Some(_) => build::quantized(b, tensor, element),
        None => b.constant_in("tfl", tensor),
    }
}

/// The constant transposed, and then given axes of size 1 if `sizes` has more.
pub fn arranged(
    b: &mut Builder,
    value: Value,
    order: &Order,
    sizes: Option<&[i64]>,
) -> Option<Value> {
    let mut tensor = stored(b, value)?.transpose(&order.0).ok()?;
    if let Some(sizes) = sizes {
        tensor = tensor.reshape(&tfmill_kernels::shape::sizes(sizes).ok()?).ok()?;
    }
    Some(emit(b, tensor, order.apply(b.ty(value)).element()))
}

/// The dense layers that take the rows of `matrix`, which are `depth` long, if nothing else does and
/// their columns of weights can be shuffled. Functions of one element may stand between.
pub fn dense_readers(ir: &Ir, mut matrix: Value, depth: i64) -> Option<Vec<Op>> {
    let is_unary = |op: Op| matches!(Axes::of(ir, op), Axes::Alike) && ir.operands(op).len() == 1;
    while let Some(op) = ir.single_user(matrix).filter(|&op| is_unary(op)) {
        matrix = ir.result(op).filter(|&result| !is_per_axis(ir.ty(result)))?;
    }
    let reader = |used: &tfmill_ir::Use| {
        let layer: FullyConnected = ir.view(used.op).filter(|_| used.index() == 0)?;
        require!(layer.weights_format == tfmill_tfl::WeightsFormat::Default);
        require!(ir.ty(layer.filter).dim(1)? == depth);
        let chain = weight_chain(ir, layer.filter);
        let has_row_scales = |&it: &Value| ir.ty(it).quant().and_then(|it| it.axis()) <= Some(0);
        let (&source, derived) = chain.split_last()?;
        require!(derived.iter().all(|&it| ir.has_one_use(it)) && chain.iter().all(has_row_scales));
        is_changeable(ir, source).then_some(used.op)
    };
    ir.uses(matrix).iter().map(reader).collect()
}

/// `weights`, and what they are dequantized and quantized from.
fn weight_chain(ir: &Ir, weights: Value) -> Vec<Value> {
    let source = |&value: &Value| {
        let dequantized = ir.def_as(value).map(|it: Dequantize| it.input);
        dequantized.or(ir.def_as(value).map(|it: Quantize| it.input))
    };
    std::iter::successors(Some(weights), source).collect()
}

/// Lets a dense layer take rows that are flattened from `sizes` in another order.
pub fn shuffle_columns(ir: &mut Ir, layer: Op, sizes: &[usize], order: &Order) -> Option<()> {
    let position = tfmill_tfl::Layer::of(ir, layer)?.weights;
    let chain = weight_chain(ir, ir.operand(layer, position)?);
    let (&source, derived) = chain.split_last()?;
    let matrix = stored(ir, source)?;
    let unflattened = matrix.reshape(&[&matrix.shape()[..1], sizes].concat()).ok()?;
    let rows_first: Vec<usize> = [0].into_iter().chain(order.0.iter().map(|it| it + 1)).collect();
    let shuffled = unflattened.transpose(&rows_first).ok()?.reshape(matrix.shape()).ok()?;
    let (reader, position) = match derived.last() {
        Some(&value) => (ir.defining_op(value)?, 0),
        None => (layer, position),
    };
    let element = ir.element(source);
    let shuffled = emit(&mut Builder::before(ir, reader), shuffled, element);
    ir.set_operand(reader, position, shuffled);
    Some(())
}
