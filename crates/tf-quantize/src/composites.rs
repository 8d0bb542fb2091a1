//! `quant-quantize-composite-functions`: the calls of composite functions become calls into the
//! library, and the quantized types around them become plain bytes.

mod bytes;
mod calibrated;
mod hybrid;

use crate::choices::{Method, Opset};
use crate::library::{DEQUANTIZE, QUANTIZE};
use crate::spot::{self, ATTR_MAP, Lifted};
use tfmill_ir::{Builder, Ir, Mapping, Op, Result, Type, Value, ensure};
use tfmill_rewrite::{Greedy, Pass, Run, options};

options! {
    pub struct CompositeOptions {
        /// ptq, drq or weight_only, as for the library
        quantization_method: Method = Method::Static,
        /// For XLA, a result that nothing takes as bytes is not rounded
        target_opset: Opset = Opset::Tf,
        /// A scale for each channel, where a convolution's weights have no type yet
        enable_per_channel_quantization: bool = false,
        /// Round the averages of bytes back to bytes
        round_averages: bool = true,
    }
}

pub static QUANTIZE_COMPOSITES: Pass<CompositeOptions> = Pass::on_module(
    "quant-quantize-composite-functions",
    "Calls the quantized library in place of the composite functions that are marked for it",
    quantize_all,
);

fn quantize_all(ir: &mut Ir, module: Op, run: &mut Run<CompositeOptions>) -> Result {
    let is_static = run.options.quantization_method == Method::Static;
    let has_adaptors = [QUANTIZE, DEQUANTIZE].iter().all(|name| ir.lookup(module, name).is_some());
    let has_library = ir.lookup(module, "quantized_matmul_fn").is_some();
    ensure!(
        has_library && (has_adaptors || !is_static),
        "lacks the library that quant-insert-quantized-functions adds"
    );
    for function in ir.functions(module) {
        let lower = if is_static { calibrated::lower } else { hybrid::lower };
        if lower(ir, function, &run.options) {
            tidy(ir, function)?;
        }
    }
    run.print(crate::summary::of(ir, module));
    Ok(())
}

fn tidy(ir: &mut Ir, function: Op) -> Result {
    for op in ir.descendants(function).into_iter().rev() {
        let callee = ir.callee(op).and_then(|it| ir.symbol_name(it));
        let is_adaptor = callee.is_some_and(|it| [QUANTIZE, DEQUANTIZE].contains(&it));
        if ir.is_dead(op) || (is_adaptor && ir.is_unused(op)) {
            ir.erase(op);
        }
    }
    Greedy { fold: false, ..Greedy::new(&[]) }.run(ir, function)
}

/// Calls a copy of a function of the library, which has the attributes of the spot's layer.
fn call_library(
    b: &mut Builder,
    lifted: Lifted,
    name: &str,
    operands: &[Value],
    element: Type,
) -> Option<Value> {
    let layer = lifted.layer;
    let general =
        b.lookup(layer, name).filter(|&it| b.function_args(it).len() == operands.len())?;
    let copy = b.clone_op(general, &mut Mapping::default());
    for (arg, ty) in b.function_args(copy).to_vec().into_iter().zip(b.types(operands)) {
        b.set_type(arg, ty);
    }
    b.sync_signature(copy);
    let twin = *b.find_all(copy, b.name(layer)).first()?;
    b.remove_attr(twin, ATTR_MAP);
    for &attr in lifted.spot.layer.attrs {
        if let Some(value) = b.attr(layer, attr).cloned() {
            b.set_attr(twin, attr, value);
        }
    }
    let function = b.add_symbol(layer, copy);
    Some(b.emit_as(b.root_type().with_element(element), spot::call(function, operands)))
}
