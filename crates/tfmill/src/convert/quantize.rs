//! Quantizing a converted model.

use super::{ConvertOptions, Quantization};
use tfmill_quantize as quantize;
use tfmill_rewrite::Pipeline;

/// The passes that follow conversion to float.
pub(super) fn pipeline(options: &ConvertOptions) -> Pipeline {
    let keep = |pipeline: Pipeline, nodes: &String| {
        pipeline.then_with(&quantize::KEEP_FLOAT, &[("nodes", nodes)])
    };
    let kept = options.keep_float.iter().fold(Pipeline::default(), keep);
    kept.followed_by(match options.quantize {
        None => Pipeline::default(),
        Some(Quantization::Dynamic) => weights(&[]),
        Some(Quantization::Fp16) => weights(&[("enable-float16-quantization", "true")]),
        Some(Quantization::Int4) => weights(&[("weight-bits", "4")]),
    })
}

fn weights(format: &[(&'static str, &str)]) -> Pipeline {
    Pipeline::default()
        .then_with(&quantize::PREPARE_DYNAMIC_RANGE, format)
        .then_with(&quantize::QUANTIZE, &[("enable-dynamic-range-quantization", "true")])
        .then_with(&quantize::POST_QUANTIZE, &[("emit-quant-adaptor-ops", "true")])
}
