//! `tfl-prepare-quantize`: gives a quantized type to every value that can have one.

pub mod biases;
mod given;
pub mod imported;
mod propagate;
pub mod stated;
pub mod steps;

pub use given::{ADOPT_TRAINED_TYPES, STATS};

use crate::per_tensor::is_per_tensor;
use crate::roles::{Role, is_real, real_operands, real_results, role};
use crate::round_trip::{annotate, source, source_type, spanning, target_type};
use crate::round_trip::{dequantize, quantize, volatile_round_trip};
use tfmill_ir::{Builder, Ir, Op, QuantType, Result, Value, ensure};
use tfmill_rewrite::{Greedy, Pass, Run, erase_dead_ops, options};

options! {
    pub struct PrepareQuantizeOptions {
        /// Use signed integers, and weights per channel
        quantize_signed: bool = false,
        /// 8, or 16 for symmetric activations
        activation_number_of_bits: u32 = 8,
        /// Give all weights one scale
        disable_per_channel: bool = false,
        /// Drop the ranges that kernels overrule
        post_training_quantize: bool = false,
        /// Round scales to single precision
        legacy_float_scale: bool = false,
        /// Static: only spread the types that are given
        qdq_conversion_mode: String = "None".into(),
        /// Functions whose inputs are bytes, from 0 to 255
        quantize_allowlist: Vec<String> = Vec::new(),
        /// Overrules quantize-allowlist
        disable_set_input_nodes_quantization_params: bool = false,
    }
}

pub static PREPARE_QUANTIZE: Pass<PrepareQuantizeOptions> = Pass::on_functions(
    "tfl-prepare-quantize",
    "Turns ranges into quantized types, and spreads those to weights, biases and neighbours",
    prepare,
);

options! {
    pub struct DefaultQuantOptions {
        /// The low end of the range
        default_min: f64 = -1.0,
        /// The high end of the range
        default_max: f64 = 1.0,
        /// Use signed integers
        is_signed: bool = false,
    }
}

pub static DEFAULT_QUANT: Pass<DefaultQuantOptions> = Pass::on_functions(
    "tfl-default-quant",
    "Gives one default range to the values that have none, for trying out a model's speed",
    default_ranges,
);

/// The kind of integers to aim for.
pub struct Scheme {
    activations: QuantType,
    per_channel: bool,
    post_training: bool,
    single_precision: bool,
}

impl Scheme {
    /// 16-bit kernels have no zero points.
    fn is_symmetric(&self) -> bool {
        self.activations.bits == 16
    }
}

fn prepare(ir: &mut Ir, function: Op, run: &mut Run<PrepareQuantizeOptions>) -> Result {
    let options = &run.options;
    let (signed, bits) = (options.quantize_signed, options.activation_number_of_bits);
    ensure!(bits == 8 || (bits == 16 && signed), "needs activations of 8 bits, or 16 signed ones");
    let scheme = Scheme {
        activations: QuantType::storage(signed, bits, false),
        per_channel: signed && !options.disable_per_channel,
        post_training: options.post_training_quantize,
        single_precision: options.legacy_float_scale,
    };
    let name = ir.symbol_name(function).unwrap_or_default();
    if options.quantize_allowlist.iter().any(|it| it == name)
        && !options.disable_set_input_nodes_quantization_params
    {
        let bytes = scheme.activations.with_grids(None, &[scheme.activations.grid_for(0.0, 255.0)]);
        for input in ir.function_args(function).to_vec().into_iter().rev() {
            if lacks_type(ir, input) {
                annotate(ir, input, &bytes);
            }
        }
    }
    Greedy::canonical(&[]).run(ir, function)?;
    given::adopt(ir, function, &scheme);
    let only_given = options.qdq_conversion_mode.as_str() != "None";
    if !only_given {
        propagate::fixed_grids(ir, function, &scheme);
    }
    propagate::shared_grids(ir, function);
    if !only_given {
        constants(ir, function, &scheme);
        propagate::shared_grids(ir, function);
    }
    biases::quantize_all(ir, function);
    erase_dead_ops(ir, function);
    Ok(())
}

fn lacks_type(ir: &Ir, value: Value) -> bool {
    is_real(ir, value) && source(ir, value).is_none() && target_type(ir, value).is_none()
}

/// Gives each constant the type that its user wants.
fn constants(ir: &mut Ir, function: Op, scheme: &Scheme) {
    let Scheme { activations, .. } = scheme;
    let weights = QuantType::storage(activations.signed, 8, true);
    for op in ir.descendants(function) {
        for (index, value) in real_operands(ir, op) {
            let Some(constant) = ir.const_tensor(value) else { continue };
            let quant = match role(ir, op) {
                Some(Role::Layer(layer)) if index == layer.bias => continue,
                Some(Role::Layer(layer)) if index == layer.weights => {
                    let axis = (scheme.per_channel && !is_per_tensor(ir, op)).then_some(layer.axis);
                    spanning(&weights, &constant, axis, weights.signed)
                }
                Some(Role::Multiplies) => {
                    let storage = QuantType::storage(activations.signed, activations.bits, true);
                    spanning(&storage, &constant, None, storage.signed)
                }
                // Other operands may have a wider range, unless this is the only one.
                Some(role) if role.keeps_grid() && real_operands(ir, op).len() > 1 => continue,
                None if !ir.is(op, "func.return") || ir.defined_by(value, "tf.Const").is_some() => {
                    continue;
                }
                _ => spanning(activations, &constant, None, scheme.is_symmetric()),
            };
            if let Some(quant) = quant {
                let rounded = volatile_round_trip(&mut ir.builder_after(value), value, &quant);
                ir.set_operand(op, index, rounded);
            }
        }
    }
}

fn default_ranges(ir: &mut Ir, function: Op, run: &mut Run<DefaultQuantOptions>) -> Result {
    let storage = QuantType::storage(run.options.is_signed, 8, false);
    let (min, max) = (run.options.default_min, run.options.default_max);
    let quant = storage.with_grids(None, &[storage.grid_for(min, max)]);
    let ops = ir.descendants(function);
    let is_bias = |ir: &Ir, value: Value| {
        ir.uses(value).iter().all(|used| {
            matches!(role(ir, used.op), Some(Role::Layer(layer)) if layer.bias == used.index())
        })
    };
    ensure!(
        !ops.iter().any(|&op| ir.is(op, "tf_executor.graph")),
        "must not hold an executor graph"
    );
    let mut values = ir.function_args(function).to_vec();
    values.extend(ops.iter().flat_map(|&op| real_results(ir, op)));
    let meets_kernel =
        |value| ir.users(value).chain(ir.defining_op(value)).any(|op| role(ir, op).is_some());
    values.retain(|&value| meets_kernel(value) && lacks_type(ir, value) && !is_bias(ir, value));
    let state = |ir: &mut Ir, value: Value, quant: &QuantType| {
        ir.intercept(value, |b: &mut Builder| {
            let stored = quantize(b, value, quant);
            dequantize(b, stored)
        });
    };
    values.into_iter().for_each(|value| state(ir, value, &quant));
    for op in ops {
        if let Some((bias, quant)) = biases::wanted(ir, op)
            && source_type(ir, bias).is_none()
        {
            state(ir, bias, &quant);
        }
    }
    Ok(())
}
