//! Quantized types. TensorFlow's ops take none, so they stand only between casts.

use tfmill_ir::{Attr, Builder, Ir, Op, OpState, QuantType, Type, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tf_quantize::Method;
use tfmill_tfl::{BatchMatMul, Dequantize, Layer, QConst, Quantize, Role};

pub static RULES: &[Rule] = rules![
    QConst => stored_bytes,
    Quantize => quantize_cast,
    Dequantize => dequantize_cast,
    "arith.constant" | "tfl.pseudo_const" => plain_constant,
];

/// Leaves `op` with floats, or with plain bytes if it only picks from a constant.
pub fn unfuse(ir: &mut Ir, op: Op) -> Option<()> {
    require!(ir.dialect_name(op) == "tfl");
    require!(!matches!(ir.name(op), QConst::NAME | Quantize::NAME | Dequantize::NAME));
    let b = &mut Builder::before(ir, op);
    if let Some(method) = method(b, op) {
        method.plan_for(b, op);
    }
    if pick_bytes(b, op).is_some() {
        return Some(());
    }
    for (index, value) in b.operands(op).to_vec().into_iter().enumerate() {
        if b.ty(value).quant().is_some() {
            let real = widened(b, value);
            b.set_operand(op, index, real);
        }
    }
    for result in b
        .results(op)
        .to_vec()
        .into_iter()
        .filter(|&it| b.ty(it).quant().is_some())
        .collect::<Vec<_>>()
    {
        let qtype = b.ty(result);
        retype(
            b,
            op,
            result,
            Type::F32,
            OpState::of(Quantize::NAME, &[result]).attr("qtype", qtype),
        );
    }
    Some(())
}

/// How a layer with constant bytes for weights takes its input. `None` if that is not rounded.
fn method(ir: &Ir, op: Op) -> Option<Method> {
    let layer = Layer::of(ir, op).map(|it| (it.input, it.weights));
    let (input, weights) = layer.or(ir.is(op, BatchMatMul::NAME).then_some((0, 1)))?;
    let (input, weights) = (ir.operand(op, input)?, ir.operand(op, weights)?);
    let quantized = |value: Value| {
        let source = ir.def_as::<Dequantize>(value).map_or(value, |it| it.input);
        ir.ty(source).quant().map(|_| source)
    };
    let stored = quantized(weights).filter(|&it| ir.defined_by(it, QConst::NAME).is_some())?;
    match quantized(input) {
        Some(_) => Some(Method::Static),
        None => (stored == weights).then_some(Method::Dynamic),
    }
}

fn widened(b: &mut Builder, input: Value) -> Value {
    let bias = || {
        let quant = b.ty(input).quant().filter(|it| it.bits > 8)?;
        quant.dequantize(b.def_as::<QConst>(input)?.value.as_tensor()?)
    };
    match bias() {
        Some(numbers) => b.constant_in("tf", numbers),
        None => b.emit_as(b.ty(input).with_element(Type::F32), Dequantize { input }),
    }
}

/// A table stays in bytes, and only what is taken from it becomes floats.
fn pick_bytes(b: &mut Builder, op: Op) -> Option<()> {
    let ((&table, others), &[result]) = (b.operands(op).split_first()?, b.results(op)) else {
        return None;
    };
    let quant = b.ty(table).quant().filter(|it| is_bytes(it) && it.axis().is_none())?;
    require!(Role::of(b, op) == Some(Role::Picks) && b.ty(result).quant() == Some(quant));
    require!(others.iter().all(|&it| b.ty(it).is_int()));
    let codes = b.def_as::<QConst>(table)?.value.as_tensor()?.clone();
    let codes = b.constant_in("tf", codes);
    b.set_operand(op, 0, codes);
    retype(b, op, result, Type::I8, OpState::of("quantization.scast", &[result]));
    Some(())
}

/// Gives a result other elements, and its users what `cast` makes of it in the type that it had.
fn retype(ir: &mut Ir, op: Op, result: Value, element: Type, cast: OpState) {
    let (ty, uses) = (ir.ty(result), ir.uses(result).to_vec());
    ir.set_type(result, ty.with_element(element));
    let restored = Builder::after(ir, op).emit_as(ty, cast);
    uses.into_iter().for_each(|it| ir.set_operand(it.op, it.index(), restored));
}

/// The only storage that the library computes on.
fn is_bytes(quant: &QuantType) -> bool {
    quant.signed && quant.bits == 8
}

fn stored_bytes(rw: &mut Rewriter, constant: QConst) -> Option<Value> {
    require!(is_bytes(rw.root_type().quant()?));
    let codes = rw.constant_in("tf", constant.value.as_tensor()?.clone());
    Some(rw.emit_as(rw.root_type(), OpState::of("quantization.scast", &[codes])))
}

fn quantize_cast(rw: &mut Rewriter, Quantize { input, .. }: Quantize) -> Option<Value> {
    require!(is_bytes(rw.root_type().quant()?));
    let real = if rw.ty(input).quant().is_some() { real_numbers(rw, input) } else { input };
    Some(rw.emit_as(rw.root_type(), OpState::of("quantization.qcast", &[real])))
}

fn dequantize_cast(rw: &mut Rewriter, Dequantize { input }: Dequantize) -> Option<Value> {
    rw.ty(input).quant().map(|_| real_numbers(rw, input))
}

fn real_numbers(b: &mut Builder, value: Value) -> Value {
    b.emit_as(b.ty(value).with_element(Type::F32), OpState::of("quantization.dcast", &[value]))
}

fn plain_constant(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let value: Attr = rw.attr(op, "value").filter(|it| it.as_tensor().is_some())?.clone();
    Some(rw.constant_in("tf", value))
}
