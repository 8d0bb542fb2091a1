//! The quantizer for StableHLO. Each spot is the entry function of a `tf.XlaCallModule`.

mod function;
mod method;
mod spot;

use crate::grids;
use crate::lift::{Outline, lift_all};
use crate::spot::QUANT_TRAIT;
use function::{Operand, Plan};
use method::{METHOD, Method};
use spot::Spot;
use tfmill_hlo_io::call_module::{self, ENTRY, FROM_MODULE};
use tfmill_ir::{Attr, Builder, Ir, Op, OpState, QuantType, Result, Type, Value, require};
use tfmill_rewrite::{Pass, Run, options};

pub static LIFT_SPOTS: Pass = Pass::on_module(
    "tf-stablehlo-lift-quantizable-spots-as-functions",
    "Moves each StableHLO layer, with its bias and activation, into an XlaCallModule",
    |ir, module, _| {
        lift_all(ir, module, outline, |ir, function, operands, results| {
            ir.set_attr(function.op, FROM_MODULE, Attr::Unit);
            call_module::call(function.name, operands, results)
                .attr("_original_entry_function", function.name)
        });
        Ok(())
    },
);

options! {
    pub struct QuantizeCompositesOptions {
        /// Give weights a scale for each output channel
        enable_per_channel_quantized_weight: bool = true,
    }
}

pub static QUANTIZE_COMPOSITES: Pass<QuantizeCompositesOptions> = Pass::on_module(
    "tf-stablehlo-quantize-composite-functions",
    "Gives quantized types to the lifted StableHLO functions that have ranges, and calls them",
    quantize_all,
);

pub static TO_CALL: Pass = Pass::on_module(
    "tf-stablehlo-xla-call-module-to-call",
    "Turns the XlaCallModule of each lifted spot into a func.call",
    |ir, module, _| {
        for op in ir.find_all(module, "tf.XlaCallModule") {
            call_plainly(ir, op);
        }
        Ok(())
    },
);

/// The ops whose results only hold elements of their first operand.
const REARRANGING: [&str; 6] =
    ["broadcast_in_dim", "gather", "reshape", "reverse", "slice", "transpose"];

fn outline(ir: &mut Ir, last: Op) -> Option<Outline> {
    // The bodies of StableHLO's ops cannot hold TensorFlow's.
    require!(ir.parent(last) == ir.enclosing_function(last));
    let spot = Spot::ending_at(ir, last)?;
    require!(
        !ir.is(spot.layer, "stablehlo.gather")
            || ir.const_tensor(ir.operand(spot.layer, 0)?).is_some()
    );
    Some(Outline { name: spot.name(ir), inputs: spot.inputs() })
}

/// The function of a lifted spot.
fn lifted(ir: &Ir, call: Op) -> Option<Op> {
    require!(ir.is(call, "tf.XlaCallModule") && ir.attrs(call).contains(QUANT_TRAIT));
    let fits = |&function: &Op| {
        ir.signature(function) == (&ir.operand_types(call)[..], &ir.result_types(call)[..])
    };
    ir.resolve(call, ENTRY).filter(fits)
}

fn call_plainly(ir: &mut Ir, op: Op) -> Option<()> {
    lifted(ir, op)?;
    let state = OpState::of("func.call", ir.operands(op)).results(&ir.result_types(op));
    let state = state.attr("callee", ir.attr(op, ENTRY)?.clone());
    let call = Builder::before(ir, op).build(state);
    let results = ir.results(call).to_vec();
    ir.replace(op, &results);
    Some(())
}

fn quantize_all(ir: &mut Ir, module: Op, run: &mut Run<QuantizeCompositesOptions>) -> Result {
    let per_channel = run.options.enable_per_channel_quantized_weight;
    let mut replaced = Vec::new();
    for op in ir.descendants(module) {
        if let Some(function) = lifted(ir, op) {
            match plan(ir, op, function, per_channel)? {
                Some(plan) => {
                    call_quantized(&mut Builder::before(ir, op), op, function, &plan);
                    replaced.push(function);
                }
                None => _ = call_plainly(ir, op),
            }
        } else if ir.dialect_name(op) == "stablehlo"
            && REARRANGING.contains(&tfmill_hlo::mnemonic(ir, op))
        {
            rearrange_bytes(&mut Builder::before(ir, op), op);
        }
    }
    for op in ir.descendants(module).into_iter().rev() {
        match ir.name(op) {
            "quantization.stats" if let Some([measured]) = ir.inputs(op) => {
                ir.replace(op, &[measured])
            }
            "quantization.qcast" => ir.rename(op, "stablehlo.uniform_quantize"),
            "quantization.dcast" => ir.rename(op, "stablehlo.uniform_dequantize"),
            "tf.Const" if ir.attr(op, "value").and_then(Attr::as_tensor).is_some() => {
                ir.edit_attrs(op, |attrs| *attrs = attrs.filtered(|name| name == "value"));
                ir.rename(op, "stablehlo.constant");
            }
            _ => {}
        }
    }
    tfmill_rewrite::erase_dead_ops(ir, module);
    let used = ir.functions(module).into_iter().flat_map(|it| ir.symbol_uses(it));
    let used: Vec<Op> = used.filter_map(|(user, name)| ir.lookup(user, name)).collect();
    for function in replaced {
        if !ir.is_erased(function) && !ir.is_public(function) && !used.contains(&function) {
            ir.erase(function);
        }
    }
    Ok(())
}

/// `value` without the ranges that were measured on it.
fn unmeasured(ir: &Ir, mut value: Value) -> Value {
    while let Some(input) =
        ir.defined_by(value, "quantization.stats").and_then(|op| ir.operand(op, 0))
    {
        value = input;
    }
    value
}

/// The bytes that `real` was made from, if they have one grid.
fn bytes_behind(ir: &Ir, real: Value) -> Option<(Value, &'static QuantType)> {
    let op = ir.defining_op(unmeasured(ir, real))?;
    require!(matches!(ir.name(op), "stablehlo.uniform_dequantize" | "quantization.dcast"));
    let bytes = ir.operand(op, 0)?;
    let quant = ir.ty(bytes).quant().filter(grids::is_signed_byte)?;
    quant.axis().is_none().then_some((bytes, quant))
}

fn plan(ir: &Ir, call: Op, function: Op, per_channel: bool) -> Result<Option<Plan>> {
    let method = Method::of(ir, call).map_err(|fault| ir.error(call, fault.message))?;
    let describe = |&value: &Value| Operand {
        constant: ir.const_tensor(unmeasured(ir, value)),
        quant: (ir.defined_by(value, "quantization.stats").and_then(|op| grids::stated_by(ir, op)))
            .or_else(|| Some(bytes_behind(ir, value)?.1.clone())),
    };
    let operands: Vec<_> = ir.operands(call).iter().map(describe).collect();
    let range = ir.result(call).and_then(|result| ir.single_user(result));
    let output = range.and_then(|op| grids::stated_by(ir, op)).filter(|it| it.axis().is_none());
    let Some(spot) = Spot::filling(ir, function) else {
        return match range.filter(|_| output.is_some() && method != Method::None) {
            Some(range) => Err(ir.error(range, "is the range of a function that cannot be quantized: it must be one op, or a layer with its bias and activation")),
            None => Ok(None),
        };
    };
    Ok(match method {
        Method::None => None,
        Method::WeightOnly(axis) => {
            Plan::weight_only(ir, &spot, &operands, axis.only_if(per_channel))
        }
        Method::StaticRange(axis) => output
            .and_then(|output| Plan::static_range(ir, &spot, &operands, output, axis, per_channel)),
    })
}

fn convert(b: &mut Builder, value: Value, element: Type) -> Value {
    let name = if element.quant().is_some() {
        "stablehlo.uniform_quantize"
    } else {
        "stablehlo.uniform_dequantize"
    };
    match b.element(value) == element {
        true => value,
        false => b.emit_as(b.ty(value).with_element(element), OpState::of(name, &[value])),
    }
}

fn call_quantized(b: &mut Builder, op: Op, function: Op, plan: &Plan) -> Option<()> {
    let mut operands = b.operands(op).to_vec();
    for (operand, planned) in operands.iter_mut().zip(&plan.operands) {
        let Some(element) = planned.quant.clone().map(QuantType::ty) else { continue };
        let real = unmeasured(b, *operand);
        *operand = match (&planned.constant, bytes_behind(b, real)) {
            (Some(stored), _) => {
                let (ty, original) = (b.ty(real).with_element(element), b.defining_op(real)?);
                let constant = OpState::new("stablehlo.constant").attr("value", stored.clone());
                Builder::before(b, original).emit(constant.result(ty))
            }
            (None, Some((bytes, _))) if b.element(bytes) == element => bytes,
            _ => convert(b, real, element),
        };
    }
    let (callee, ty) = plan.define(b, function)?;
    let mut state = OpState::of("func.call", &operands).attr("callee", Attr::Symbol(callee));
    if let Some(method) = b.attr(op, METHOD) {
        state = state.attr(METHOD, method.clone());
    }
    let result = b.emit(state.result(ty));
    let real = convert(b, result, Type::F32);
    b.replace(op, &[real]);
    Some(())
}

/// rearrange(dequantize(x))  =>  dequantize(rearrange(x))
fn rearrange_bytes(b: &mut Builder, op: Op) -> Option<()> {
    let (bytes, _) = bytes_behind(b, b.operand(op, 0)?)?;
    let (ty, mut operands) = (b.result_type(op)?, b.operands(op).to_vec());
    operands[0] = bytes;
    let state = OpState::of(b.name(op), &operands).attrs(b.attrs(op).clone());
    let moved = b.emit(state.result(ty.with_element(b.element(bytes))));
    let real = convert(b, moved, ty.element());
    b.replace(op, &[real]);
    Some(())
}
