//! The stages around the choice of widths. Each is empty unless the plan quantizes.

use crate::convert::plan::{End, Plan, Quantizing};
use crate::{IoType, PerTensor, Quantization};
use tfmill_quantize::{self as quantize, EndType, EndTypes, Precision};
use tfmill_rewrite::Pipeline;
use tfmill_tfl_control::AVOID_FLOW_FAULTS;

/// A file's compressed weights become floats again, unless they are as narrow as the mode's own.
pub fn expand_weights(plan: &Plan) -> Pipeline {
    let Some(quantizing) = &plan.quantizing else { return Pipeline::default() };
    let kept_bits = match quantizing.mode {
        Quantization::Int8 | Quantization::Int8x4 | Quantization::Int16x8 => 0,
        Quantization::Dynamic if quantizing.scheme.chooses_widths => 4,
        Quantization::Int4 => 4,
        Quantization::Dynamic | Quantization::Fp16 => 8,
    };
    Pipeline::of(&[&quantize::DENSIFY_WEIGHTS])
        .then_with(&quantize::EXPAND_WEIGHTS, |it| it.keep_bits = kept_bits)
}

/// An op whose operands and results all have a stated grid becomes an integer one.
pub fn adopt_stated_grids(_: &Plan) -> Pipeline {
    Pipeline::of(&[&quantize::ADOPT_TRAINED_TYPES, &quantize::SPREAD_STATED_GRIDS])
        .then_with(&quantize::QUANTIZE, |it| it.within_limits = true)
        .then_with(&quantize::POST_QUANTIZE, |it| it.emit_quant_adaptor_ops = true)
        .then(&[&AVOID_FLOW_FAULTS])
        .only_if(|ir| !ir.find_all(ir.module(), "tfl.quantize").is_empty())
}

pub fn prepare_to_quantize(plan: &Plan) -> Pipeline {
    let mut passes = Pipeline::default();
    let Some(quantizing) = &plan.quantizing else { return passes };
    for nodes in &quantizing.keep_float {
        passes = passes.then_with(&quantize::KEEP_FLOAT, |it| it.nodes = nodes.clone());
    }
    passes = passes.then(&[&quantize::EVEN_OUT_TABLES]);
    if let Some(layers) = quantizing.per_tensor {
        let dense_only = layers == PerTensor::Dense;
        passes = passes.then_with(&quantize::MARK_PER_TENSOR, |it| it.dense_only = dense_only);
    }
    let Some(bits) = quantizing.activation_bits.filter(|_| !plan.serves()) else { return passes };
    passes.then(&[&quantize::ADOPT_TRAINED_TYPES]).then_with(
        &quantize::PREFER_INTEGER_KERNELS,
        |it| {
            it.activation_number_of_bits = bits;
            it.integer_only = quantizing.integer_only;
        },
    )
}

pub fn quantize_activations(plan: &Plan) -> Pipeline {
    let Some(quantizing) = plan.quantizing.as_ref().filter(|it| it.activation_bits.is_some())
    else {
        return Pipeline::default();
    };
    if plan.serves() {
        return Pipeline::of(&[&quantize::CORRECT_BIASES, &quantize::KEEP_ROUND_TRIPS]);
    }
    let types =
        EndTypes { inputs: end_type(quantizing.inputs), outputs: end_type(quantizing.outputs) };
    Pipeline::of(&[&quantize::CORRECT_BIASES, &quantize::QUANTIZE_LSTM])
        .then_with(&quantize::QUANTIZE, |it| it.within_limits = true)
        .then(&[&quantize::QUANTIZE_VARIABLES])
        .then_with(&quantize::MODIFY_IO_NODES, |it| it.types = types)
        .then_with(&quantize::POST_QUANTIZE, |it| it.emit_quant_adaptor_ops = true)
}

fn end_type(end: End) -> EndType {
    match end.ty {
        IoType::Int8 => EndType::Int8,
        IoType::Uint8 => EndType::Uint8,
        IoType::Int16 => EndType::Int16,
        IoType::Float32 => EndType::Float32,
    }
}

pub fn quantize_weights(plan: &Plan) -> Pipeline {
    let Some(Quantizing { mode, scheme, .. }) = &plan.quantizing else {
        return Pipeline::default();
    };
    let is_narrow = scheme.base() == Precision::Int4 && !scheme.has_integer_activations;
    // Micro has no kernels for integer weights on float inputs.
    let only_tables = plan.is_for_micro();
    Pipeline::default()
        .then_if(*mode != Quantization::Fp16 && !only_tables, &[&quantize::QUANTIZE_STACKS])
        .then_with(&quantize::PREPARE_DYNAMIC_RANGE, |it| {
            it.enable_float16_quantization = *mode == Quantization::Fp16;
            it.weight_bits = if is_narrow { 4 } else { 8 };
            it.spare_hazards = true;
            it.only_tables = only_tables;
        })
        .then_with(&quantize::QUANTIZE, |it| {
            it.enable_dynamic_range_quantization = !only_tables;
            it.within_limits = true;
        })
        .then_with(&quantize::POST_QUANTIZE, |it| it.emit_quant_adaptor_ops = true)
        // Folding has removed the copies that loops and branches need.
        .then(&[&AVOID_FLOW_FAULTS])
}

pub fn convolve_narrow_layers(_: &Plan) -> Pipeline {
    Pipeline::of(&[&quantize::CONVOLVE_NARROW_DENSE])
}

pub fn store_sparsely(_: &Plan) -> Pipeline {
    Pipeline::of(&[&quantize::SPARSIFY_WEIGHTS])
}
