//! The composites by which an exporter that has no quantized types states grids.

use super::Composite;
use crate::codes::Codes;
use tfmill_ir::{Attr, Ir, Op, OpState, QuantType, Type, TypeKind, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};

pub static QUANTIZATION_COMPOSITES: Pass = Pass::on_functions(
    "stablehlo-ext-legalize-quant-composite",
    "Turns the composites quant.fake_quant, quant.quantize and quant.dequantize into ops on quantized types",
    |ir, function, _| Greedy::conversion(&[RULES]).run(ir, function),
);

static RULES: &[Rule] = rules![
    "stablehlo.composite" | "mhlo.composite" => named_fake_quant,
    "stablehlo.composite" | "mhlo.composite" => named_dequantize,
];

const KNOWN: &[&str] = &[
    "dtype",
    "narrow_range",
    "quantization_dimension",
    "scale",
    "storage_type_max",
    "storage_type_min",
    "zero_point",
];

fn numbers(attr: &Attr) -> Option<Vec<f64>> {
    let number = |attr: &Attr| attr.get::<f64>().or(attr.get::<i64>().map(|it| it as f64));
    match (attr.as_tensor(), attr.as_array()) {
        (Some(tensor), _) => Some(tensor).filter(|it| it.len() <= 1 << 24)?.to_f64s(),
        (_, Some(items)) => items.iter().map(number).collect(),
        _ => Some(vec![number(attr)?]),
    }
}

/// Whether integers are signed, and their width.
fn width_of(element: Type) -> Option<(bool, u32)> {
    let &TypeKind::Int(bits, _) = element.element().kind() else { return None };
    Some((!element.is_unsigned(), bits))
}

/// The same for a `dtype`, which is a type or its name.
fn stated_width(dtype: &Attr) -> Option<(bool, u32)> {
    let Some(name) = dtype.as_str() else { return width_of(dtype.get()?) };
    let (prefix, bits) = name.split_once('i')?;
    require!(matches!(prefix, "" | "u"));
    Some((prefix.is_empty(), bits.parse().ok()?))
}

impl Composite<1> {
    /// The type that the attributes state. Without scales they ask for a range that is found as the
    /// model runs, which is none.
    fn quantization(&self, container: Option<(bool, u32)>) -> Option<QuantType> {
        let (signed, bits) = self.attrs.get("dtype").map_or(container, stated_width)?;
        require!((2..=32).contains(&bits));
        let whole = QuantType::storage(signed, bits, self.get_or("narrow_range", false)?);
        let low = self.get_or("storage_type_min", whole.range.0)?;
        let high = self.get_or("storage_type_max", whole.range.1)?;
        require!(whole.range.0 <= low && low < high && high <= whole.range.1);
        let scales = numbers(self.attrs.get("scale")?)?;
        let zeros = self.attrs.get("zero_point").map_or(Some(vec![0.0]), numbers)?;
        require!(!scales.is_empty() && [1, scales.len()].contains(&zeros.len()));
        let mut axis = None;
        if scales.len() > 1 {
            axis = Some(self.attrs.get("quantization_dimension")?.get::<usize>()?);
            require!(self.ty.dim(axis? as i64)? == scales.len() as i64);
        }
        let grid = |(&scale, &zero): (&f64, &f64)| {
            let is_stored = zero.fract() == 0.0 && (low as f64..=high as f64).contains(&zero);
            (scale > 0.0 && (scale as f32).is_normal() && is_stored).then_some((scale, zero as i64))
        };
        let grids: Vec<_> =
            scales.iter().zip(zeros.iter().cycle()).map(grid).collect::<Option<_>>()?;
        Some(QuantType { range: (low, high), ..whole }.with_grids(axis, &grids))
    }
}

fn dequantized(rw: &mut Rewriter, stored: Value) -> Value {
    rw.emit_as(rw.root_type(), OpState::of("stablehlo.uniform_dequantize", &[stored]))
}

fn round_trip(rw: &mut Rewriter, input: Value, quant: QuantType) -> Option<Value> {
    let ty = Some(rw.ty(input)).filter(|&ty| ty == rw.root_type() && ty.element() == Type::F32)?;
    let state = OpState::of("stablehlo.uniform_quantize", &[input]);
    let stored = rw.emit_as(ty.with_element(quant.ty()), state);
    Some(dequantized(rw, stored))
}

fn named_fake_quant(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let it = Composite::of(rw, op, &["quant.fake_quant"], KNOWN)?;
    round_trip(rw, it.inputs[0], it.quantization(None)?)
}

/// The floats that `stored` was quantized from, and their type.
fn quantized_from(ir: &Ir, stored: Value) -> Option<(Value, QuantType)> {
    let it = Composite::of(ir, ir.defining_op(stored)?, &["quant.quantize"], KNOWN)?;
    Some((it.inputs[0], it.quantization(width_of(it.ty))?))
}

/// Of weights, or of what has just been quantized. Other integers have no type that says their grid.
fn named_dequantize(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let it = Composite::of(rw, op, &["quant.dequantize"], KNOWN)?;
    let [stored] = it.inputs;
    let (signed, bits) = width_of(rw.ty(stored))?;
    let stated = it.quantization(Some((signed, bits)))?;
    require!(it.ty == rw.ty(stored).with_element(Type::F32));
    if let Some(integers) = rw.const_tensor(stored) {
        let quant =
            QuantType::storage(signed, bits, false).with_grids(stated.axis(), &stated.grids());
        let weights = Codes { integers, quant }.emit_in_stablehlo(rw);
        return Some(dequantized(rw, weights));
    }
    let (input, quant) = quantized_from(rw, stored).filter(|it| it.1.params == stated.params)?;
    round_trip(rw, input, quant)
}
