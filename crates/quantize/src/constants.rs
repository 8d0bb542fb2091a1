//! Folding that involves quantized constants.

use crate::round_trip::{VOLATILE, quantized_constant, source};
use tfmill_ir::{Ir, Op, QuantType, Tensor, Value, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Pass, Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, Dequantize, QConst, Quantize, Reshape, ReverseV2, Transpose, build};

pub static FOLD_QUANTIZED_WEIGHTS: Pass = Pass::rules(
    "tfl-fold-quantized-weights",
    "Transposes, flips and reshapes quantized weights in place, so that layers take them directly",
    &[REARRANGE],
);

pub static REARRANGE: &[Rule] = rules![Transpose | Reshape | ReverseV2 => rearrange];
pub static FOLD_QUANTIZE: &[Rule] = rules![Quantize => fold_quantize];

/// The integers and the type of a quantized constant.
pub fn stored(ir: &Ir, value: Value) -> Option<(Tensor, &'static QuantType)> {
    let constant: QConst = ir.def_as(value)?;
    Some((constant.value.as_tensor()?.clone(), ir.ty(value).quant()?))
}

/// The numbers of a constant, whether it is quantized or not.
pub fn real_constant(ir: &Ir, value: Value) -> Option<Tensor> {
    let dequantized =
        || stored(ir, source(ir, value)?).and_then(|(it, quant)| quant.dequantize(&it));
    ir.const_tensor(value).or_else(|| Some(quantized_constant(ir, value)?.1)).or_else(dequantized)
}

fn fold_quantize(rw: &mut Rewriter, quantize: Quantize) -> Option<Value> {
    let ty = rw.root_type();
    let integers = ty.quant()?.quantize(&rw.const_tensor(quantize.input)?)?;
    let stored = build::quantized(rw, integers, ty.element());
    if let Some(mark) = rw.attr(rw.root(), VOLATILE).filter(|_| is_widened(rw)).cloned() {
        let op = rw.defining_op(stored)?;
        rw.set_attr(op, VOLATILE, mark);
    }
    Some(stored)
}

/// Whether no kernel takes the integers that the root gives, so that they are still optional.
fn is_widened(rw: &Rewriter) -> bool {
    let mut users = rw.results(rw.root()).iter().flat_map(|&result| rw.users(result));
    users.all(|user| rw.is(user, Dequantize::NAME))
}

fn rearrange(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [input, how] = rw.inputs(op)?;
    let dequantized = rw.def_as::<Dequantize>(input).map(|it| it.input);
    let (integers, quant) = stored(rw, dequantized.unwrap_or(input))?;
    let mut grids = Some(quant.grids()).filter(|grids| !grids.is_empty())?;
    let (integers, axis) = if rw.is(op, tfl::Transpose::NAME) {
        let order = shape::permutation(&rw.const_ints(how)?, integers.rank()).ok()?;
        let axis = quant.axis().and_then(|axis| order.iter().position(|&from| from == axis));
        (integers.transpose(&order).ok()?, axis)
    } else if rw.is(op, ReverseV2::NAME) {
        let own =
            |axis| shape::axis(axis, integers.rank()).ok().filter(|&it| Some(it) != quant.axis());
        let axes: Vec<usize> = rw.const_ints(how)?.into_iter().map(own).collect::<Option<_>>()?;
        (integers.reverse(&axes).ok()?, quant.axis())
    } else {
        let sizes = rw.root_type().static_shape()?;
        let axis = quant.axis().and_then(|axis| reshaped_axis(integers.shape(), axis, &sizes));
        // Where the axis has absorbed the ones before it, its grids repeat.
        grids = grids.iter().copied().cycle().take(axis.map_or(1, |axis| sizes[axis])).collect();
        (integers.reshape(&sizes).ok()?, axis)
    };
    require!(axis.is_some() == quant.axis().is_some());
    let input = build::quantized(rw, integers, quant.with_grids(axis, &grids).ty());
    Some(if dequantized.is_some() {
        rw.emit_as(rw.root_type(), Dequantize { input })
    } else {
        input
    })
}

/// Where an axis ends up, if a reshape leaves it whole or joins it to those before it.
pub fn reshaped_axis(from: &[usize], axis: usize, to: &[usize]) -> Option<usize> {
    let (size, after) = (*from.get(axis)?, from[axis + 1..].iter().product::<usize>());
    (0..to.len())
        .rfind(|&at| to[at].is_multiple_of(size) && to[at + 1..].iter().product::<usize>() == after)
}

/// The smallest and largest element of each value that is a constant.
pub fn constant_ranges(ir: &Ir, values: impl Iterator<Item = Value>) -> Vec<(f32, f32)> {
    values.filter_map(|it| ir.const_tensor(it)?.extremes(None).ok()).flatten().collect()
}
