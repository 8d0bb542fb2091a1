//! How much of a module has been quantized.

use crate::library::{DEQUANTIZE, QUANTIZE};
use crate::spot::{LAYERS, Layer, QUANTIZED_OPS, is_composite};
use std::collections::BTreeMap;
use tfmill_ir::{Ir, Op, Type};

pub fn of(ir: &Ir, module: Op) -> String {
    let mut functions = ir.functions(module);
    functions.retain(|&it| !is_composite(ir, it) && !ir.attrs(it).contains(QUANTIZED_OPS));
    let (mut layers, mut byte_outputs) = (BTreeMap::<&str, [usize; 2]>::new(), 0);
    let mut adaptors = [0, 0];
    for op in functions.into_iter().flat_map(|function| ir.descendants(function)) {
        let callee = ir.callee(op);
        let is_quantized = callee.is_some_and(|it| ir.attrs(it).contains(QUANTIZED_OPS));
        let spot = callee.filter(|&it| is_quantized || is_composite(ir, it));
        let inner = spot.map_or(vec![op], |spot| ir.descendants(spot));
        if let Some(layer) = inner.into_iter().find_map(|op| Layer::of(ir, op)) {
            let [quantized, total] = layers.entry(layer.title).or_default();
            (*quantized, *total) = (*quantized + usize::from(is_quantized), *total + 1);
        }
        byte_outputs += usize::from(
            is_quantized && ir.result_type(op).is_some_and(|ty| ty.element() == Type::I8),
        );
        for (count, name) in adaptors.iter_mut().zip([QUANTIZE, DEQUANTIZE]) {
            *count += usize::from(callee.and_then(|it| ir.symbol_name(it)) == Some(name));
        }
    }
    let quantized: usize = layers.values().map(|counts| counts[0]).sum();
    let rows: String = LAYERS
        .iter()
        .filter_map(|layer| layers.get_key_value(layer.title))
        .map(|(title, [done, total])| format!("{title:<16} {done}/{total}\n"))
        .collect();
    let [thin, thick] = ["-", "="].map(|stroke| stroke.repeat(32));
    format!(
        "-------- Quantization Summary --------\n\
         Number of quantized layers in the model\n\
         {thin}\n\
         Name             Count/Total\n\
         {thick}\n\
         {rows}\
         Number of quantized layers with quantized outputs: {byte_outputs}/{quantized}\n\
         Number of quantize layers added: {}\n\
         Number of dequantize layers added: {}",
        adaptors[0], adaptors[1]
    )
}
