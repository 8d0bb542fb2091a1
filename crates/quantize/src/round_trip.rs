//! Round trips through a quantized type, by which quantization is stated.

pub use tfmill_ir::VOLATILE;
use tfmill_ir::{Attr, Builder, Ir, Op, OpState, QuantType, Tensor, Value, View};
use tfmill_tfl::{Dequantize, Quantize};

pub fn quantize(b: &mut Builder, input: Value, quant: &QuantType) -> Value {
    let qtype = b.ty(input).with_element(quant.clone().ty());
    b.emit_as(qtype, Quantize { input, qtype })
}

pub fn dequantize(b: &mut Builder, input: Value) -> Value {
    let ty = b.ty(input).with_element(tfmill_ir::Type::F32);
    b.emit_as(ty, Dequantize { input })
}

pub fn volatile_round_trip(b: &mut Builder, input: Value, quant: &QuantType) -> Value {
    let qtype = b.ty(input).with_element(quant.clone().ty());
    let state = OpState::of(Quantize::NAME, &[input]).attr("qtype", qtype);
    let stored = b.emit_as(qtype, state.attr(VOLATILE, Attr::Unit));
    dequantize(b, stored)
}

/// Sends `value` through `quant` on its way to every user.
pub fn annotate(ir: &mut Ir, value: Value, quant: &QuantType) {
    ir.intercept(value, |b| volatile_round_trip(b, value, quant));
}

/// The quantized value that `value` was dequantized from.
pub fn source(ir: &Ir, value: Value) -> Option<Value> {
    let input = ir.def_as::<Dequantize>(value)?.input;
    ir.ty(input).quant().map(|_| input)
}

pub fn source_type(ir: &Ir, value: Value) -> Option<&'static QuantType> {
    ir.ty(source(ir, value)?).quant()
}

/// The type that `value` is quantized to, if nothing else is done with it.
pub fn target_type(ir: &Ir, value: Value) -> Option<&'static QuantType> {
    let mut targets =
        ir.users(value).map(|op| ir.result_type(op).filter(|_| ir.is(op, Quantize::NAME)));
    let first = targets.next()??;
    targets.all(|other| other == Some(first)).then(|| first.quant())?
}

/// The type that a `tfl.quantize` gives, if the model was trained with that.
pub fn trained_target(ir: &Ir, op: Op) -> Option<&'static QuantType> {
    ir.result_type(op).filter(|_| ir.is(op, Quantize::NAME) && !ir.flag(op, VOLATILE))?.quant()
}

/// The `tfl.quantize` behind `value` and the constant that it takes.
pub fn quantized_constant(ir: &Ir, value: Value) -> Option<(Op, Tensor)> {
    let op = ir.defined_by(source(ir, value)?, Quantize::NAME)?;
    Some((op, ir.const_tensor(ir.operand(op, 0)?)?))
}

/// Changes the type of a `tfl.quantize` or of a quantized constant.
pub fn retype(ir: &mut Ir, op: Op, quant: QuantType) {
    if let Some(result) = ir.result(op) {
        let qtype = ir.ty(result).with_element(quant.ty());
        ir.set_type(result, qtype);
        ir.set_attr(op, "qtype", qtype);
    }
}

/// The type that spans the elements of a constant, unless some are not finite.
pub fn spanning(
    storage: &QuantType,
    constant: &Tensor,
    axis: Option<usize>,
    symmetric: bool,
) -> Option<QuantType> {
    let grid = |(min, max): (f32, f32)| {
        let (min, max) = (f64::from(min).min(0.0), f64::from(max).max(0.0));
        (max - min).is_finite().then(|| grid_for(storage, min, max, symmetric))
    };
    let grids: Option<Vec<_>> = constant.extremes(axis).ok()?.into_iter().map(grid).collect();
    Some(storage.with_grids(axis, &grids?))
}

pub fn grid_for(storage: &QuantType, min: f64, max: f64, symmetric: bool) -> tfmill_ir::Grid {
    if !symmetric {
        return storage.grid_for(min, max);
    }
    let reach = max.max(-min).max(tfmill_ir::NARROWEST_RANGE / 2.0);
    (reach / storage.range.1 as f64, 0)
}
