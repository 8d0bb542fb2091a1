//! Stating the grid of a value, by a cast onto it and one back.

pub use tfmill_ir::VOLATILE;
use tfmill_ir::{Attr, Builder, Ir, Name, Op, OpState, QuantType, Tensor, Type, Value, require};
use tfmill_tf_quantize::grids;

pub const QCAST: Name = "quantization.qcast";
pub const DCAST: Name = "quantization.dcast";

fn cast_both_ways(b: &mut Builder, cast: OpState, quant: &QuantType) -> Value {
    let ty = b.ty(cast.operands[0]);
    let codes = b.emit(cast.result(ty.with_element(quant.clone().ty())));
    b.emit(OpState::of(DCAST, &[codes]).result(ty))
}

/// `real`, rounded to a grid.
pub fn impose(b: &mut Builder, real: Value, quant: &QuantType) -> Value {
    cast_both_ways(b, OpState::of(QCAST, &[real]), quant)
}

/// `real`, with a grid for the ops that can use one.
pub fn offer(b: &mut Builder, real: Value, quant: &QuantType) -> Value {
    cast_both_ways(b, OpState::of(QCAST, &[real]).attr(VOLATILE, Attr::Unit), quant)
}

/// Offers a grid for one operand of `op`.
pub fn offer_operand(ir: &mut Ir, op: Op, index: usize, quant: &QuantType) -> Option<()> {
    let real = ir.operand(op, index).filter(|&real| grid_of(ir, real) != Some(quant))?;
    let offered = offer(&mut Builder::before(ir, op), real, quant);
    ir.set_operand(op, index, offered);
    Some(())
}

/// Offers a grid for the result of `op`, in place of the one that was offered before.
pub fn offer_result(ir: &mut Ir, op: Op, quant: &QuantType) -> Option<()> {
    let real = ir.result(op)?;
    if let Some(cast) = cast_after(ir, op) {
        let codes = ir.result(cast)?;
        require!(ir.flag(cast, VOLATILE) && ir.users(codes).all(|user| ir.is(user, DCAST)));
        ir.set_type(codes, ir.ty(codes).with_element(quant.clone().ty()));
    } else {
        let uses = ir.uses(real).to_vec();
        let next = ir.next(op)?;
        let offered = offer(&mut Builder::before(ir, next), real, quant);
        uses.into_iter().for_each(|used| ir.set_operand(used.op, used.index(), offered));
    }
    Some(())
}

/// The quantized value that `real` is made from.
pub fn codes_behind(ir: &Ir, real: Value) -> Option<Value> {
    let op = ir.defining_op(real)?;
    require!(ir.is(op, DCAST) || ir.is(op, "stablehlo.uniform_dequantize"));
    ir.operand(op, 0).filter(|&codes| ir.ty(codes).quant().is_some_and(|it| !it.grids().is_empty()))
}

pub fn grid_of(ir: &Ir, real: Value) -> Option<&'static QuantType> {
    ir.ty(codes_behind(ir, real)?).quant()
}

/// The cast that is all that reads the result of `op`.
pub fn cast_after(ir: &Ir, op: Op) -> Option<Op> {
    ir.single_user(ir.result(op)?).filter(|&user| ir.is(user, QCAST))
}

/// The one grid that the result of `op` is cast to.
pub fn grid_after(ir: &Ir, op: Op) -> Option<&'static QuantType> {
    let quant = ir.result_type(cast_after(ir, op)?)?.quant()?;
    (quant.axis().is_none() && !quant.grids().is_empty()).then_some(quant)
}

pub fn real_constant(ir: &Ir, value: Value) -> Option<Tensor> {
    ir.const_tensor(value).filter(|_| ir.element(value) == Type::F32)
}

/// The least and the greatest element.
pub fn range_of(tensor: &Tensor) -> Option<(f64, f64)> {
    let (min, max) = *tensor.extremes(None).ok()?.first()?;
    Some((min.into(), max.into()))
}

/// Bytes that span the elements of a constant.
pub fn grid_for_constant(ir: &Ir, value: Value) -> Option<QuantType> {
    let (min, max) = range_of(&real_constant(ir, value)?)?;
    grids::for_range(min, max)
}

/// The least and the greatest number of a type with one grid.
pub fn span(quant: &QuantType) -> Option<(f64, f64)> {
    let (scale, zero_point) = *quant.grids().first()?;
    let real = |stored: i64| (stored as f64 - zero_point as f64) * scale;
    Some((real(quant.range.0), real(quant.range.1)))
}
