//! Quantizing a converted model.

use super::{ConvertOptions, Format, IoType, Quantization, Signature, Summary};
use crate::{Error, Module};
use std::collections::BTreeMap;
use tfmill_ir::{Ir, Type};
use tfmill_quantize as quantize;
use tfmill_rewrite::Pipeline;
use tfmill_tfl_flow::control::AVOID_FLOW_FAULTS;

/// The width of activations, if they are to be integers.
pub(super) fn activation_bits(options: &ConvertOptions) -> Option<u32> {
    match options.quantize? {
        Quantization::Int8 => Some(8),
        Quantization::Int16x8 => Some(16),
        _ => None,
    }
}

/// Refuses the options that would have no effect.
pub(super) fn check_options(options: &ConvertOptions) -> Result<(), Error> {
    let bits = activation_bits(options);
    let needs_integers = !options.calibration.is_empty() || options.integer_only;
    let fault = match options.io_type {
        _ if options.quantize.is_some()
            && !matches!(options.format, Format::Tflite | Format::C) =>
        {
            "--quantize applies only to .tflite files"
        }
        _ if options.quantize.is_none() && !options.keep_float.is_empty() => {
            "--keep-float needs --quantize"
        }
        Some(IoType::Int8 | IoType::Uint8) if bits != Some(8) => {
            "--io-type int8 and uint8 need --quantize int8"
        }
        Some(IoType::Int16) if bits != Some(16) => "--io-type int16 needs --quantize int16x8",
        _ if needs_integers && bits.is_none() => {
            "--calibration and --integer-only need --quantize int8 or int16x8"
        }
        _ => return Ok(()),
    };
    Err(Error::new(fault))
}

/// What follows conversion to float, and comes before calibration.
pub(super) fn preparation(options: &ConvertOptions) -> Pipeline {
    let keep = |pipeline: Pipeline, nodes: &String| {
        pipeline.then_with(&quantize::KEEP_FLOAT, &[("nodes", nodes)])
    };
    let kept = options.keep_float.iter().fold(Pipeline::default(), keep);
    activation_bits(options).into_iter().fold(kept, |kept, bits| {
        kept.then_with(
            &quantize::PREFER_INTEGER_KERNELS,
            &[
                ("activation-number-of-bits", &bits.to_string()),
                ("integer-only", &options.integer_only.to_string()),
            ],
        )
    })
}

/// What follows calibration.
pub(super) fn pipeline(options: &ConvertOptions) -> Pipeline {
    match options.quantize {
        None => Pipeline::default(),
        Some(Quantization::Dynamic) => weights(&[]),
        Some(Quantization::Fp16) => weights(&[("enable-float16-quantization", "true")]),
        Some(Quantization::Int4) => weights(&[("weight-bits", "4")]),
        // The layers that stay in float still have their weights shrunk.
        Some(Quantization::Int8) => activations("8", options.io_type).followed_by(weights(&[])),
        Some(Quantization::Int16x8) => activations("16", options.io_type).followed_by(weights(&[])),
    }
}

fn weights(format: &[(&'static str, &str)]) -> Pipeline {
    Pipeline::default()
        .then_with(&quantize::PREPARE_DYNAMIC_RANGE, format)
        .then_with(&quantize::QUANTIZE, &[("enable-dynamic-range-quantization", "true")])
        .then_with(&quantize::POST_QUANTIZE, &[("emit-quant-adaptor-ops", "true")])
        // Folding has removed the copies that loops and branches need.
        .then(&[&AVOID_FLOW_FAULTS])
}

fn activations(bits: &str, io_type: Option<IoType>) -> Pipeline {
    let scheme = [
        ("quantize-signed", "true"),
        ("post-training-quantize", "true"),
        ("activation-number-of-bits", bits),
    ];
    let boundary = match io_type {
        None => "float32,float32",
        Some(IoType::Int8) => "int8,int8",
        Some(IoType::Uint8) => "uint8,uint8",
        Some(IoType::Int16) => "int16,int16",
    };
    Pipeline::default()
        .then_with(&quantize::PREPARE_QUANTIZE, &scheme)
        .then(&[&quantize::CORRECT_BIASES, &quantize::QUANTIZE])
        .then_with(&quantize::MODIFY_IO_NODES, &[("test-io-types", boundary)])
        .then_with(&quantize::POST_QUANTIZE, &[("emit-quant-adaptor-ops", "true")])
}

/// Tells what has stayed in float, or refuses it.
pub(super) fn account(
    module: &Module,
    options: &ConvertOptions,
    summary: &mut Summary,
) -> Result<(), Error> {
    let ir = &module.ir;
    if activation_bits(options).is_none() {
        return Ok(());
    }
    let left = quantize::float_ops(ir);
    if options.integer_only && !left.is_empty() {
        let why = "has no integer kernel or no range, and --integer-only allows no float op";
        return Err(Error::of(left.into_iter().map(|op| ir.error(op, why)).collect()));
    }
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for op in left {
        kinds.entry(ir.name(op)).or_default().push(ir.loc(op).node_name().unwrap_or("unnamed"));
    }
    summary.notes.extend(kinds.into_iter().map(|(kind, nodes)| match nodes.len() - 1 {
        0 => format!("left in float: {kind} at {}", nodes[0]),
        more => format!("left in float: {kind} at {} and {more} more", nodes[0]),
    }));
    match float_port(ir).filter(|_| options.io_type.is_some()) {
        Some(name) => Err(Error::new(format!(
            "--io-type: '{name}' has no range to be quantized with: it is unused, not finite or not calibrated"
        ))),
        None => Ok(()),
    }
}

fn float_port(ir: &Ir) -> Option<String> {
    Signature::with_functions(ir).into_iter().find_map(|(signature, function)| {
        let (inputs, outputs) = ir.signature(function);
        let mut ports = signature
            .inputs
            .into_iter()
            .zip(inputs)
            .chain(signature.outputs.into_iter().zip(outputs));
        ports.find(|(_, ty)| ty.element() == Type::F32).map(|(port, _)| port.name)
    })
}
