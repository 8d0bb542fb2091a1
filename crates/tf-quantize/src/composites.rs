//! `quant-quantize-composite-functions`: the calls of composite functions become calls into the
//! library, and the quantized types around them become plain bytes.

mod bytes;
mod calibrated;
mod hybrid;

use crate::choices::{Method, Opset};
use crate::library::{DEQUANTIZE, QUANTIZE};
use crate::spot::{self, ATTR_MAP, Lifted};
use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Builder, Ir, Mapping, Op, Result, Type, Value, ensure, intern};
use tfmill_rewrite::{Greedy, Pass, Run, options};

options! {
    pub struct CompositeOptions {
        /// ptq, drq or weight_only, as for the library
        quantization_method: Method = Method::Static,
        /// For XLA, an op in float gets the result of a layer before it is rounded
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
        let (lower, before) =
            (if is_static { calibrated::lower } else { hybrid::lower }, ir.op_capacity());
        let calls = lower(ir, function, &run.options);
        if ir.op_capacity() > before {
            calls.iter().rev().for_each(|call| _ = call.specialize(ir));
            tidy(ir, function, &calls);
            Greedy { fold: false, ..Greedy::new(&[]) }.run(ir, function)?;
        }
    }
    run.print(crate::summary::of(ir, module));
    Ok(())
}

/// Removes what has lost its use, and the empty devices that keep equal constants apart.
fn tidy(ir: &mut Ir, function: Op, calls: &[LibraryCall]) {
    let calls: FxHashSet<Op> = calls.iter().map(|call| call.op).collect();
    for op in ir.descendants(function).into_iter().rev() {
        let callee = ir.callee(op).and_then(|it| ir.symbol_name(it));
        let is_ours =
            calls.contains(&op) || callee.is_some_and(|it| [QUANTIZE, DEQUANTIZE].contains(&it));
        if ir.is_dead(op) || (is_ours && ir.is_unused(op)) {
            ir.erase(op);
        } else if ir.is(op, "tf.Const") && ir.str_attr(op, "device") == Some("") {
            ir.remove_attr(op, "device");
        }
    }
}

/// A call of a function of the library, which stands for a spot.
#[derive(Clone, Copy)]
struct LibraryCall {
    op: Op,
    result: Value,
    lifted: Lifted,
}

impl LibraryCall {
    fn new(
        b: &mut Builder,
        lifted: Lifted,
        name: &str,
        operands: &[Value],
        element: Type,
    ) -> Option<Self> {
        b.lookup(lifted.layer, name).filter(|&it| b.function_args(it).len() == operands.len())?;
        let result =
            b.emit_as(b.root_type().with_element(element), spot::call(intern(name), operands));
        Some(LibraryCall { op: b.defining_op(result)?, result, lifted })
    }

    /// Calls a copy in place of the function, with these types and the attributes of the spot's layer.
    fn specialize(self, ir: &mut Ir) -> Option<()> {
        let (general, layer) = (ir.callee(self.op)?, self.lifted.layer);
        let copy = ir.clone_op(general, &mut Mapping::default());
        for (arg, ty) in ir.function_args(copy).to_vec().into_iter().zip(ir.operand_types(self.op))
        {
            ir.set_type(arg, ty);
        }
        ir.sync_signature(copy);
        let twin = *ir.find_all(copy, ir.name(layer)).first()?;
        ir.remove_attr(twin, ATTR_MAP);
        for &attr in self.lifted.spot.layer.attrs {
            if let Some(value) = ir.attr(layer, attr).cloned() {
                ir.set_attr(twin, attr, value);
            }
        }
        let name = ir.add_symbol(layer, copy);
        ir.set_attr(self.op, "f", Attr::Symbol(name));
        Some(())
    }
}
