//! Quantizing a converted model.

use super::{ConvertOptions, Format, IoType, PerTensor, Quantization, Signature, Summary, Target};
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

/// The types of the inputs and of the outputs, each with the flag that chose it.
fn ends(options: &ConvertOptions) -> [(IoType, &'static str); 2] {
    let both = (options.io_type.unwrap_or(IoType::Float32), "--io-type");
    [(options.input_type, "--input-type"), (options.output_type, "--output-type")]
        .map(|(own, flag)| own.map_or(both, |own| (own, flag)))
}

/// Refuses the options that would have no effect.
pub(super) fn check_options(options: &ConvertOptions) -> Result<(), Error> {
    let bits = activation_bits(options);
    for (ty, flag) in ends(options) {
        let fault = match ty {
            IoType::Int8 | IoType::Uint8 if bits != Some(8) => {
                "int8 and uint8 need --quantize int8"
            }
            IoType::Int16 if bits != Some(16) => "int16 needs --quantize int16x8",
            _ => continue,
        };
        return Err(Error::new(format!("{flag} {fault}")));
    }
    let needs_integers = !options.calibration.is_empty() || options.integer_only;
    let fault = match options.quantize {
        Some(_) if !matches!(options.format, Format::Tflite | Format::C) => {
            "--quantize applies only to .tflite files"
        }
        None if !options.keep_float.is_empty() => "--keep-float needs --quantize",
        None | Some(Quantization::Fp16 | Quantization::Int4) if options.per_tensor.is_some() => {
            "--per-tensor needs --quantize dynamic, int8 or int16x8"
        }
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
    let kept = options.per_tensor.into_iter().chain(super::device::per_tensor(options)).fold(
        kept,
        |kept, layers| {
            let dense_only = (layers == PerTensor::Dense).to_string();
            kept.then_with(&quantize::MARK_PER_TENSOR, &[("dense-only", &dense_only)])
        },
    );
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
    // Micro has no kernels for integer weights on float inputs.
    let none = [("min-elements-for-weights", &*usize::MAX.to_string())];
    let leftovers = weights(if options.target == Some(Target::Micro) { &none } else { &[] });
    match options.quantize {
        None => Pipeline::default(),
        Some(Quantization::Dynamic) => weights(&[]),
        Some(Quantization::Fp16) => weights(&[("enable-float16-quantization", "true")]),
        Some(Quantization::Int4) => weights(&[("weight-bits", "4")]),
        // The layers that stay in float still have their weights shrunk.
        Some(Quantization::Int8) => activations("8", options).followed_by(leftovers),
        Some(Quantization::Int16x8) => activations("16", options).followed_by(leftovers),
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

fn activations(bits: &str, options: &ConvertOptions) -> Pipeline {
    let scheme = [
        ("quantize-signed", "true"),
        ("post-training-quantize", "true"),
        ("activation-number-of-bits", bits),
    ];
    let boundary = ends(options).map(|(ty, _)| match ty {
        IoType::Float32 => "float32",
        IoType::Int8 => "int8",
        IoType::Uint8 => "uint8",
        IoType::Int16 => "int16",
    });
    Pipeline::default()
        .then_with(&quantize::PREPARE_QUANTIZE, &scheme)
        .then(&[&quantize::CORRECT_BIASES, &quantize::QUANTIZE_LSTM])
        .then(&[&quantize::QUANTIZE, &quantize::QUANTIZE_VARIABLES])
        .then_with(&quantize::MODIFY_IO_NODES, &[("test-io-types", &boundary.join(","))])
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
    check_ends(ir, options)
}

fn check_ends(ir: &Ir, options: &ConvertOptions) -> Result<(), Error> {
    for (signature, function) in Signature::with_functions(ir) {
        let (inputs, outputs) = ir.signature(function);
        let sides = [(signature.inputs, inputs), (signature.outputs, outputs)];
        for ((ports, types), (wanted, flag)) in sides.into_iter().zip(ends(options)) {
            let float = ports.iter().zip(types).find(|(_, ty)| ty.element() == Type::F32);
            if let Some((port, _)) = float.filter(|_| wanted != IoType::Float32) {
                return Err(Error::new(format!(
                    "{flag}: '{}' has no range to be quantized with: it is unused, not finite or not calibrated",
                    port.name
                )));
            }
        }
    }
    Ok(())
}
