//! The flags with which a conversion passes where a quantized file has failed.
//!
//! They are found by converting again, without writing, so only flags that work are ever given.

use crate::convert::{Trial, rehearse};
use crate::{ConvertOptions, IoType, ModelSource, Quantization, Samples};
use tfmill_ir::{Ir, Op, Tensor, Type, Value};

/// The mode that made a module, unless that is in float.
pub fn mode_of(ir: &Ir) -> Option<Quantization> {
    let ops = ir.descendants(ir.module());
    let is_stored = |value: Value| ir.defined_by(value, "tfl.pseudo_qconst").is_some();
    let computes = |&&op: &&Op| !matches!(ir.name(op), "tfl.quantize" | "tfl.dequantize");
    let activations = ops.iter().filter(computes).flat_map(|&op| ir.operands(op));
    let ends = ir.functions(ir.module()).into_iter().flat_map(|it| ir.function_args(it));
    let bits = |&value: &Value| Some(ir.ty(value).quant()?.bits).filter(|_| !is_stored(value));
    let weight_bits = |&op: &Op| Some(ir.result_type(op)?.quant()?.bits);
    match (activations.chain(ends).filter_map(bits).min(), ops.iter().filter_map(weight_bits).min())
    {
        (Some(..=8), Some(..8)) => Some(Quantization::Int8x4),
        (Some(..=8), _) => Some(Quantization::Int8),
        (Some(_), _) => Some(Quantization::Int16x8),
        (None, Some(..8)) => Some(Quantization::Int4),
        (None, Some(_)) => Some(Quantization::Dynamic),
        (None, None) => {
            ops.iter().any(|&op| ir.is(op, "tfl.dequantize")).then_some(Quantization::Fp16)
        }
    }
}

/// A quantized GraphDef or StableHLO has no types that tell its mode. It rounds values to bytes,
/// and has bytes for weights.
pub fn mode_on_server(ir: &Ir) -> Option<Quantization> {
    let ops = ir.descendants(ir.module());
    let bytes_from = |name: &'static str| {
        let named = ops.iter().filter(move |&&op| ir.is(op, name));
        named.filter(|&&op| ir.result_type(op).is_some_and(|ty| ty.element() == Type::I8))
    };
    let rounds = |&op: &Op| ir.ty(ir.operands(op)[0]).element() == Type::F32;
    let is_weight = |&op: &Op| ir.result_type(op).and_then(|ty| ty.rank()) >= Some(2);
    (bytes_from("tf.Cast").any(rounds) && bytes_from("tf.Const").any(is_weight))
        .then_some(Quantization::Int8)
}

/// What the failed file tells of the options that made it.
pub fn options_of(ir: &Ir, function: Op, mut options: ConvertOptions) -> ConvertOptions {
    let end = |types: &[Type]| {
        let quant = types.iter().find_map(|ty| ty.quant())?;
        Some(match (quant.bits, quant.signed) {
            (16, _) => IoType::Int16,
            (_, true) => IoType::Int8,
            (_, false) => IoType::Uint8,
        })
    };
    let (inputs, outputs) = ir.signature(function);
    (options.quantize, options.input_type, options.output_type) =
        (mode_of(ir), end(inputs), end(outputs));
    options
}

/// Has `convert` check itself on the inputs that showed the fault. It may take floats at one end or
/// at both.
pub fn with_samples(
    original: &ModelSource,
    options: &ConvertOptions,
    samples: &Samples,
) -> Option<Vec<String>> {
    let floats: [&[&str]; 4] =
        [&[], &["--output-type"], &["--input-type"], &["--input-type", "--output-type"]];
    floats.into_iter().find_map(|ends| {
        let mut options = ConvertOptions { calibration: vec![samples.clone()], ..options.clone() };
        let mut flags = mode_flags(&options)?;
        flags.extend(samples.as_flags());
        flags.extend(["--max-error".into(), options.max_error?.to_string()]);
        for &flag in ends {
            let end = if flag == "--input-type" {
                &mut options.input_type
            } else {
                &mut options.output_type
            };
            end.replace(IoType::Float32)?;
            flags.extend([flag.into(), IoType::Float32.name().into()]);
        }
        rehearse(original, &options, Trial::Samples(options.calibration.clone()))
            .ok()
            .map(|_| flags)
    })
}

/// For a mode that needs no samples: names the layers that must stay in float for these runs.
pub fn by_keeping_floats(
    original: &ModelSource,
    options: &ConvertOptions,
    runs: Vec<(String, Vec<Tensor>)>,
) -> Option<Vec<String>> {
    let summary = rehearse(original, options, Trial::ToKeepFloat(runs)).ok()?;
    let floats = summary.raised.iter().filter(|raised| raised.precision == "float");
    let mut names: Vec<_> = floats.map(|raised| regex_lite::escape(&raised.node)).collect();
    names.dedup();
    let kept = ["--keep-float".into(), format!("^({})$", names.join("|"))];
    Some(
        mode_flags(options)?
            .into_iter()
            .chain(kept.into_iter().filter(|_| !names.is_empty()))
            .collect(),
    )
}

fn mode_flags(options: &ConvertOptions) -> Option<Vec<String>> {
    Some(vec!["--quantize".into(), options.quantize?.name().into()])
}
