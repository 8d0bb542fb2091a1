//! The combinations of options that are refused.

use super::quantizing::{activation_bits, ends, is_before, is_for_server};
use crate::{
    ConvertOptions, Diagnostic, Error, Format, IoType, Quantization, Rnn, Samples, Target,
};

pub fn check(options: &ConvertOptions) -> Result<(), Error> {
    let fault = of_server(options).or_else(|| of_ends(options)).or_else(|| {
        of_quantization(options)
            .or_else(|| of_result(options))
            .or_else(|| of_description(options))
            .map(String::from)
    });
    fault.map_or(Ok(()), |fault| Err(Error::new(fault)))
}

/// A graph or StableHLO has integers only within its layers, and those have 8 bits.
fn of_server(options: &ConvertOptions) -> Option<String> {
    let mode = options.quantize.filter(|_| is_for_server(options))?;
    if !matches!(mode, Quantization::Dynamic | Quantization::Int8) {
        return Some(format!(
            "--quantize {} applies only to .tflite files: for a GraphDef or StableHLO, give dynamic or int8",
            mode.name()
        ));
    }
    let end = ends(options).into_iter().find(|end| end.is_integer()).map(|end| end.flag);
    let flag = end
        .or(options.integer_only.then_some("--integer-only"))
        .or(options.max_size.map(|_| "--max-size"))?;
    Some(format!("{flag} applies only to .tflite files"))
}

fn of_ends(options: &ConvertOptions) -> Option<String> {
    let bits = activation_bits(options);
    ends(options).into_iter().find_map(|end| match end.ty {
        IoType::Int8 | IoType::Uint8 if bits != Some(8) => {
            Some(format!("{} int8 and uint8 need --quantize int8 or int8x4", end.flag))
        }
        IoType::Int16 if bits != Some(16) => {
            Some(format!("{} int16 needs --quantize int16x8", end.flag))
        }
        _ => None,
    })
}

fn of_quantization(options: &ConvertOptions) -> Option<&'static str> {
    let has_samples = !options.calibration.is_empty();
    Some(match (options.quantize, options.max_error) {
        (Some(_), _) if options.format == Format::Mlir => {
            "--quantize applies only to .tflite files, GraphDefs and StableHLO"
        }
        (None, _) if !options.keep_float.is_empty() => "--keep-float needs --quantize",
        (None, _) if has_samples => "--calibration needs --quantize",
        (None, Some(_)) => "--max-error needs --quantize",
        (None, _) if options.max_size.is_some() => "--max-size needs --quantize",
        _ if options.max_size.is_some() && !has_samples => {
            "--max-size needs samples to weigh the layers by: give --calibration FILE.npz"
        }
        (Some(Quantization::Int8x4), _) if options.target.is_some_and(|it| it != Target::Micro) => {
            "this --target has no kernels for --quantize int8x4: give --quantize int8"
        }
        (Some(Quantization::Int8x4), _) if is_before(options, (2, 11)) => {
            "--quantize int8x4 needs runtime 2.11, which --max-runtime-version rules out"
        }
        (None | Some(Quantization::Fp16 | Quantization::Int4), _)
            if options.per_tensor.is_some() =>
        {
            "--per-tensor needs --quantize dynamic, int8, int8x4 or int16x8"
        }
        (_, Some(error)) if error.is_nan() || error < 0.0 => "--max-error must not be negative",
        (_, Some(error)) if error.is_finite() && !has_samples => {
            "--max-error needs samples to measure the error on: give --calibration FILE.npz"
        }
        _ if options.integer_only && activation_bits(options).is_none() => {
            "--integer-only needs --quantize int8, int8x4 or int16x8"
        }
        _ => return None,
    })
}

fn of_result(options: &ConvertOptions) -> Option<&'static str> {
    let has_consumer = options.target.is_some() || options.max_runtime_version.is_some();
    let is_weights_only = options.quantize.is_some() && activation_bits(options).is_none();
    Some(match options.format {
        _ if (has_consumer || options.rnn != Rnn::Loop) && !writes_litert(options) => {
            "--target, --max-runtime-version and --rnn apply only to .tflite files"
        }
        Format::Mlir | Format::GraphDef if options.narrow_float64 => {
            "--narrow-float64 applies only to .tflite files and StableHLO"
        }
        _ if options.sparse && !writes_litert(options) => "--sparse applies only to .tflite files",
        _ if options.sparse && options.target.is_some() => {
            "--sparse is for LiteRT on a CPU, and does not go with --target"
        }
        _ if options.sparse && is_before(options, (2, 3)) => {
            "--sparse needs runtime 2.3, which --max-runtime-version rules out"
        }
        _ if options.batch_size.is_some_and(|size| size == 0 || size > i32::MAX as u32) => {
            "--batch-size takes a size from 1 to 2147483647"
        }
        _ if options.target == Some(Target::Micro) && is_weights_only => {
            "TFLite Micro has no kernels for narrow weights on float inputs: \
             with --target micro, --quantize takes int8, int8x4 or int16x8"
        }
        _ => return None,
    })
}

fn of_description(options: &ConvertOptions) -> Option<&'static str> {
    let describes = options.task.is_some() || options.labels.is_some();
    let has_pictures = options.calibration.iter().any(Samples::are_pictures);
    Some(match options.normalize {
        _ if describes && !writes_litert(options) => {
            "--task and --labels apply only to .tflite files"
        }
        Some(_) if !describes && !has_pictures => {
            "--normalize needs a folder of pictures for --calibration, or --task"
        }
        _ => return None,
    })
}

/// Warnings of options that can be met, but are unlikely to be meant.
pub fn doubts(options: &ConvertOptions) -> Vec<Diagnostic> {
    let warning = |normalization| {
        let message = format!(
            "--normalize {normalization} applies to pixels from 0 to 255: if these numbers are for \
             pixels from 0 to 1, multiply each by 255"
        );
        tfmill_ir::Diagnostic { severity: tfmill_ir::Severity::Warning, ..message.into() }
    };
    Diagnostic::all(
        options.normalize.iter().filter(|it| it.is_for_fractions()).map(warning).collect(),
    )
}

fn writes_litert(options: &ConvertOptions) -> bool {
    matches!(options.format, Format::Tflite | Format::C)
}
