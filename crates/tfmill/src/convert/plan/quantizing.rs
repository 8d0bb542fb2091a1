//! What the options ask of the quantizer, and what they allow it.

use crate::{ConvertOptions, Format, IoType, PerTensor, Quantization, Samples, Target};
use tfmill_ir::Tensor;
use tfmill_quantize::{Precision, Scheme};

pub struct Quantizing {
    pub mode: Quantization,
    /// The width of activations, if they are to be integers.
    pub activation_bits: Option<u32>,
    pub scheme: Scheme,
    pub inputs: End,
    pub outputs: End,
    /// The layers whose weights get one scale, at the wish of the user or the consumer.
    pub per_tensor: Option<PerTensor>,
    pub integer_only: bool,
    pub keep_float: Vec<String>,
    pub trial: Trial,
    pub max_error: f64,
    pub max_size: Option<u64>,
}

/// What the result is judged on.
pub enum Trial {
    /// Those of `--calibration`, if any.
    Samples(Vec<Samples>),
    /// One run of each of these signatures, to learn what `--keep-float` must name for a conversion
    /// that has no samples.
    ToKeepFloat(Vec<(String, Vec<Tensor>)>),
}

/// The inputs of the model, or its outputs.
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

impl Quantizing {
    pub(super) fn new(options: &ConvertOptions) -> Option<Quantizing> {
        let mode = options.quantize?;
        let ([inputs, outputs], activation_bits) = (ends(options), activation_bits(options));
        let wishes = [options.per_tensor, per_tensor_for_consumer(mode, options)];
        let normalized = |it: &Samples| it.clone().or_normalized(options.normalize.as_ref());
        Some(Quantizing {
            mode,
            activation_bits,
            scheme: Scheme {
                ladder: ladder(mode, options),
                has_integer_activations: activation_bits.is_some(),
                has_integer_inputs: inputs.is_integer(),
                has_integer_outputs: outputs.is_integer(),
                chooses_widths: chooses_widths(options),
                only_layers: is_for_server(options),
            },
            inputs,
            outputs,
            per_tensor: wishes.into_iter().flatten().max_by_key(|&it| it == PerTensor::All),
            integer_only: options.integer_only,
            keep_float: options.keep_float.clone(),
            trial: Trial::Samples(options.calibration.iter().map(normalized).collect()),
            max_error: options.max_error.unwrap_or(mode.default_max_error()),
            max_size: options.max_size,
        })
    }
}

pub(super) fn activation_bits(options: &ConvertOptions) -> Option<u32> {
    options.quantize?.activation_bits()
}

pub(super) fn is_for_server(options: &ConvertOptions) -> bool {
    options.quantize.is_some() && matches!(options.format, Format::GraphDef | Format::StableHlo)
}

/// The inputs, and then the outputs.
pub(super) fn ends(options: &ConvertOptions) -> [End; 2] {
    let both = End { ty: options.io_type.unwrap_or(IoType::Float32), flag: "--io-type" };
    [(options.input_type, "--input-type"), (options.output_type, "--output-type")]
        .map(|(own, flag)| own.map_or(both, |ty| End { ty, flag }))
}

pub(super) fn is_before(options: &ConvertOptions, release: (u32, u32)) -> bool {
    options.max_runtime_version.is_some_and(|it| (it.major, it.minor) < release)
}

/// Whether `--max-size` may choose between 4 bits and 8 for the weights of each layer.
fn chooses_widths(options: &ConvertOptions) -> bool {
    let has_kernels = match options.quantize {
        Some(Quantization::Int4 | Quantization::Int8x4) => true,
        Some(Quantization::Int8) => {
            !is_before(options, (2, 11)) && options.target.is_none_or(|it| it == Target::Micro)
        }
        Some(Quantization::Dynamic) => {
            !is_before(options, (2, 18)) && options.target.is_none() && options.per_tensor.is_none()
        }
        _ => false,
    };
    options.max_size.is_some() && has_kernels
}

/// The precisions that an op may have, from the mode's own upwards.
fn ladder(mode: Quantization, options: &ConvertOptions) -> Vec<Precision> {
    use Precision::{Dynamic, Float, Half, Int4, Int8, Int16};
    // Both are for hardware that runs one kind of kernel.
    let is_uniform = options.integer_only || options.target == Some(Target::EdgeTpu);
    // Runtimes up to 2.14 at least cannot widen 8 bits to 16.
    let cannot_widen = is_before(options, (2, 22)) || options.target == Some(Target::Gpu);
    let mut ladder = match mode {
        Quantization::Fp16 => vec![Half, Float],
        Quantization::Dynamic | Quantization::Int4 => vec![Int8, Float],
        Quantization::Int8 if is_for_server(options) => vec![Int8, Dynamic, Float],
        Quantization::Int8 | Quantization::Int8x4 if is_uniform => vec![Int8],
        Quantization::Int8 | Quantization::Int8x4 if cannot_widen => vec![Int8, Float],
        Quantization::Int8 | Quantization::Int8x4 => vec![Int8, Int16, Float],
        Quantization::Int16x8 if is_uniform => vec![Int16],
        Quantization::Int16x8 => vec![Int16, Float],
    };
    if mode.has_narrow_weights() || chooses_widths(options) {
        ladder.insert(0, Int4);
    }
    ladder
}

/// The layers whose weights the consumer takes only with one scale.
fn per_tensor_for_consumer(mode: Quantization, options: &ConvertOptions) -> Option<PerTensor> {
    match mode {
        Quantization::Fp16 | Quantization::Int4 => None,
        Quantization::Dynamic if is_before(options, (2, 3)) => Some(PerTensor::All),
        Quantization::Dynamic if options.target == Some(Target::Gpu) => Some(PerTensor::Dense),
        // The version of a dense layer on integers does not tell that it needs a recent kernel.
        _ => (is_before(options, (2, 17)) || options.target == Some(Target::EdgeTpu))
            .then_some(PerTensor::Dense),
    }
}
