//! Offering a grid for each value that has one: from its measured range, from its elements, or from
//! the operands that it was picked from.

use crate::call::Call;
use crate::casts;
use crate::function::rectified;
use crate::method::Method;
use crate::{same_scale, weights};
use rustc_hash::FxHashSet;
use tfmill_hlo_io::call_module::ENTRY;
use tfmill_ir::{Builder, Ir, Op, QuantType, Result, Tensor, Traits, Type, ensure, require};
use tfmill_rewrite::{Pass, Run, options};

options! {
    pub struct PrepareOptions {
        /// Give weights a scale for each output channel
        enable_per_channel_quantized_weight: bool = true,
        /// The bits of the values that have a measured range
        bit_width: usize = 8,
    }
}

pub static PREPARE_QUANTIZE: Pass<PrepareOptions> = Pass::on_module(
    "tf-stablehlo-prepare-quantize",
    "Turns measured ranges into casts to quantized types, and adds those of weights and biases",
    prepare,
);

fn prepare(ir: &mut Ir, module: Op, run: &mut Run<PrepareOptions>) -> Result {
    let PrepareOptions { enable_per_channel_quantized_weight: per_channel, bit_width } =
        run.options;
    ensure!((2..=16).contains(&bit_width), "cannot have a bit-width of {bit_width}, only 2 to 16");
    let storage = QuantType::storage(true, bit_width as u32, false);
    let calls = ir.find_all(module, "tf.XlaCallModule");
    let entries: FxHashSet<Op> = calls.iter().filter_map(|&it| ir.resolve(it, ENTRY)).collect();
    let is_outer = |ir: &Ir, op| ir.enclosing_function(op).is_some_and(|it| !entries.contains(&it));
    for op in ir.descendants(module) {
        if ir.is(op, "tf.Const") && holds_numbers(ir, op) {
            ir.edit_attrs(op, |attrs| *attrs = attrs.filtered(|name| name == "value"));
            ir.rename(op, "stablehlo.constant");
        } else if let Some(range) = measured_range(ir, op) {
            let range = range.filter(|_| is_outer(ir, op));
            replace_range(ir, op, range, &storage);
        }
    }
    for function in ir.functions(module).into_iter().filter(|it| !entries.contains(it)) {
        for op in ir.descendants(function) {
            match Call::of(ir, op)? {
                Some(call) => _ = offer_around(ir, &call, per_channel),
                None => _ = same_scale::offer_around(ir, op),
            }
        }
        offer_for_constants(ir, function);
    }
    Ok(())
}

fn holds_numbers(ir: &Ir, constant: Op) -> bool {
    let ty = ir.get::<Tensor>(constant, "value").map(|value| Type::of(&value));
    ty.is_some_and(|ty| ty.dialect_name().is_none()) && ty == ir.result_type(constant)
}

/// If `op` only records the range of its operand: that range, where it has one.
fn measured_range(ir: &Ir, op: Op) -> Option<Option<[f64; 2]>> {
    match ir.name(op) {
        "quantization.stats" => {
            Some(ir.get::<Tensor>(op, "layerStats")?.to_f64s()?.try_into().ok())
        }
        "tf.CustomAggregator" => {
            require!(ir.results(op).iter().skip(1).all(|&statistic| !ir.is_used(statistic)));
            Some(ir.get(op, "min").zip(ir.get(op, "max")).map(<[f64; 2]>::from))
        }
        _ => None,
    }
}

fn replace_range(ir: &mut Ir, op: Op, range: Option<[f64; 2]>, storage: &QuantType) -> Option<()> {
    let (mut value, result) = (ir.operand(op, 0)?, ir.result(op)?);
    let is_redundant = ir.const_tensor(value).is_some() || casts::cast_after(ir, op).is_some();
    let range = range.filter(|ends| ends.iter().all(|end| end.is_finite()));
    if let Some([min, max]) = range.filter(|_| !is_redundant && ir.element(value) == Type::F32) {
        let quant = storage.with_grids(None, &[storage.grid_for(min.min(0.0), max.max(0.0))]);
        if casts::grid_of(ir, value) != Some(&quant) {
            value = casts::offer(&mut Builder::before(ir, op), value, &quant);
        }
    }
    ir.replace_uses(result, value);
    ir.erase(op);
    Some(())
}

fn offer_around(ir: &mut Ir, call: &Call, per_channel: bool) -> Option<()> {
    let Method::StaticRange(scales) = call.method else { return None };
    let (output, is_product) = (casts::grid_after(ir, call.op)?, call.product(ir).is_some());
    let activations = if is_product { 1 } else { ir.operands(call.op).len() };
    for index in 0..activations {
        if let Some(quant) = casts::grid_for_constant(ir, ir.operand(call.op, index)?) {
            casts::offer_operand(ir, call.op, index, &quant);
        }
    }
    if is_product {
        weights::offer_grids(ir, call, scales, per_channel)?;
    }
    casts::offer_result(ir, call.op, &rectified(output, call.spot.as_ref()?.ceiling?)?)
}

/// Offers the remaining users of each constant the grid of its elements, after its run of constants.
fn offer_for_constants(ir: &mut Ir, function: Op) {
    let mut run = Vec::new();
    for op in ir.descendants(function) {
        if ir.has(op, Traits::CONSTANT) {
            run.extend(ir.result(op));
            continue;
        }
        for constant in run.drain(..) {
            let mut uses = ir.uses(constant).to_vec();
            uses.retain(|used| tfmill_hlo::is_hlo(ir, used.op));
            if let Some(quant) = uses.first().and_then(|_| casts::grid_for_constant(ir, constant)) {
                let offered = casts::offer(&mut Builder::before(ir, op), constant, &quant);
                uses.into_iter().for_each(|used| ir.set_operand(used.op, used.index(), offered));
            }
        }
    }
}
