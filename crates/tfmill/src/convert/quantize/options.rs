//! What the options ask of the quantizer, and what they allow it.

use crate::{ConvertOptions, Error, Format, IoType, Quantization, Target};
use tfmill_quantize::{Precision, Scheme};

/// The width of activations, if they are to be integers.
pub fn activation_bits(options: &ConvertOptions) -> Option<u32> {
    match options.quantize? {
        Quantization::Int8 => Some(8),
        Quantization::Int16x8 => Some(16),
        _ => None,
    }
}

pub fn max_error(options: &ConvertOptions) -> f64 {
    options.max_error.or(options.quantize.map(Quantization::default_max_error)).unwrap_or(0.0)
}

/// One end of the model.
#[derive(Clone, Copy)]
pub struct End {
    pub ty: IoType,
    /// The flag that chose the type.
    pub flag: &'static str,
}

impl End {
    pub fn is_integer(self) -> bool {
        self.ty != IoType::Float32
    }
}

/// The inputs, and then the outputs.
pub fn ends(options: &ConvertOptions) -> [End; 2] {
    let both = End { ty: options.io_type.unwrap_or(IoType::Float32), flag: "--io-type" };
    [(options.input_type, "--input-type"), (options.output_type, "--output-type")]
        .map(|(own, flag)| own.map_or(both, |ty| End { ty, flag }))
}

pub fn scheme(options: &ConvertOptions) -> Scheme {
    use Precision::{Float, Half, Int4, Int8, Int16};
    let mut ladder = match options.quantize {
        None => vec![Float],
        Some(Quantization::Fp16) => vec![Half, Float],
        Some(Quantization::Dynamic) => vec![Int8, Float],
        Some(Quantization::Int4) => vec![Int4, Int8, Float],
        Some(Quantization::Int8) => vec![Int8, Int16, Float],
        Some(Quantization::Int16x8) => vec![Int16, Float],
    };
    let has_integer_activations = activation_bits(options).is_some();
    // Runtimes up to 2.14 at least cannot widen 8 bits to 16.
    let is_old = options.max_runtime_version.is_some_and(|it| (it.major, it.minor) < (2, 22));
    if has_integer_activations && (options.integer_only || options.target == Some(Target::EdgeTpu))
    {
        // Both are for hardware that runs one kind of kernel.
        ladder.truncate(1);
    } else if options.quantize == Some(Quantization::Int8)
        && (is_old || options.target == Some(Target::Gpu))
    {
        ladder.retain(|&precision| precision != Int16);
    }
    let [has_integer_inputs, has_integer_outputs] = ends(options).map(End::is_integer);
    Scheme { ladder, has_integer_activations, has_integer_inputs, has_integer_outputs }
}

/// Refuses the options that would have no effect.
pub fn check_options(options: &ConvertOptions) -> Result<(), Error> {
    let bits = activation_bits(options);
    for End { ty, flag } in ends(options) {
        let fault = match ty {
            IoType::Int8 | IoType::Uint8 if bits != Some(8) => {
                "int8 and uint8 need --quantize int8"
            }
            IoType::Int16 if bits != Some(16) => "int16 needs --quantize int16x8",
            _ => continue,
        };
        return Err(Error::new(format!("{flag} {fault}")));
    }
    let has_samples = !options.calibration.is_empty();
    let fault = match (options.quantize, options.max_error) {
        (Some(_), _) if !matches!(options.format, Format::Tflite | Format::C) => {
            "--quantize applies only to .tflite files"
        }
        (None, _) if !options.keep_float.is_empty() => "--keep-float needs --quantize",
        (None, _) if has_samples => "--calibration needs --quantize",
        (None, Some(_)) => "--max-error needs --quantize",
        (None | Some(Quantization::Fp16 | Quantization::Int4), _)
            if options.per_tensor.is_some() =>
        {
            "--per-tensor needs --quantize dynamic, int8 or int16x8"
        }
        (_, Some(error)) if error.is_nan() || error < 0.0 => "--max-error must not be negative",
        (_, Some(error)) if error.is_finite() && !has_samples => {
            "--max-error needs samples to measure the error on: give --calibration FILE.npz"
        }
        _ if options.integer_only && bits.is_none() => {
            "--integer-only needs --quantize int8 or int16x8"
        }
        _ => return Ok(()),
    };
    Err(Error::new(fault))
}
