//! The passes before a plan is made, and after it has been applied.

use super::options::{activation_bits, ends};
use crate::convert::device;
use crate::{ConvertOptions, PerTensor, Quantization, Target};
use tfmill_quantize as quantize;
use tfmill_rewrite::Pipeline;
use tfmill_tfl_flow::control::AVOID_FLOW_FAULTS;

/// What follows conversion to float, and comes before calibration.
pub fn preparation(options: &ConvertOptions) -> Pipeline {
    let keep = |pipeline: Pipeline, nodes: &String| {
        pipeline.then_with(&quantize::KEEP_FLOAT, &[("nodes", nodes)])
    };
    let kept = options.keep_float.iter().fold(Pipeline::default(), keep);
    let kept = kept.then_if(options.quantize.is_some(), &[&quantize::EVEN_OUT_TABLES]);
    let kept = options.per_tensor.into_iter().chain(device::per_tensor(options)).fold(
        kept,
        |kept, layers| {
            let dense_only = (layers == PerTensor::Dense).to_string();
            kept.then_with(&quantize::MARK_PER_TENSOR, &[("dense-only", &dense_only)])
        },
    );
    activation_bits(options).into_iter().fold(kept, |kept, bits| {
        kept.then(&[&quantize::ADOPT_TRAINED_TYPES]).then_with(
            &quantize::PREFER_INTEGER_KERNELS,
            &[
                ("activation-number-of-bits", &bits.to_string()),
                ("integer-only", &options.integer_only.to_string()),
            ],
        )
    })
}

/// From the applied plan to the module that is written.
pub fn completion(options: &ConvertOptions) -> Pipeline {
    // Micro has no kernels for integer weights on float inputs.
    let leftovers = match options.target {
        Some(Target::Micro) => Pipeline::of(&[&AVOID_FLOW_FAULTS]),
        _ => integer_weights("8"),
    };
    match options.quantize {
        None => Pipeline::default(),
        Some(Quantization::Dynamic) => integer_weights("8"),
        Some(Quantization::Int4) => integer_weights("4"),
        Some(Quantization::Fp16) => weights(("enable-float16-quantization", "true")),
        // The layers that have no range still have their weights shrunk.
        Some(Quantization::Int8 | Quantization::Int16x8) => {
            activations(options).followed_by(leftovers)
        }
    }
    .followed_by(device::completion(options))
}

fn integer_weights(bits: &str) -> Pipeline {
    Pipeline::of(&[&quantize::QUANTIZE_STACKS]).followed_by(weights(("weight-bits", bits)))
}

fn weights(format: (&'static str, &str)) -> Pipeline {
    let fusion = [("enable-dynamic-range-quantization", "true"), ("within-limits", "true")];
    Pipeline::default()
        .then_with(&quantize::PREPARE_DYNAMIC_RANGE, &[format, ("spare-hazards", "true")])
        .then_with(&quantize::QUANTIZE, &fusion)
        .then_with(&quantize::POST_QUANTIZE, &[("emit-quant-adaptor-ops", "true")])
        // Folding has removed the copies that loops and branches need.
        .then(&[&AVOID_FLOW_FAULTS])
}

fn activations(options: &ConvertOptions) -> Pipeline {
    let boundary = ends(options).map(|end| end.ty.name());
    Pipeline::of(&[&quantize::CORRECT_BIASES, &quantize::QUANTIZE_LSTM])
        .then_with(&quantize::QUANTIZE, &[("within-limits", "true")])
        .then(&[&quantize::QUANTIZE_VARIABLES])
        .then_with(&quantize::MODIFY_IO_NODES, &[("test-io-types", &boundary.join(","))])
        .then_with(&quantize::POST_QUANTIZE, &[("emit-quant-adaptor-ops", "true")])
}
