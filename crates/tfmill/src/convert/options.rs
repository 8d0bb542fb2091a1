//! What to convert, and to what.

use crate::{Error, Normalization, Samples};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use tfmill_input::Selection;

/// What [`crate::convert`] writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A LiteRT flatbuffer.
    #[default]
    Tflite,
    /// The model as imported, in MLIR text.
    Mlir,
    /// A frozen, inlined and folded GraphDef that TensorFlow can run.
    GraphDef,
    /// StableHLO text with one function, `main`, that XLA can compile.
    StableHlo,
    /// The flatbuffer as an array in C, with a header beside it that ends in `.h`.
    C,
}

/// A consumer of `.tflite` files that takes less than LiteRT does on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// TFLite Micro, and compilers that work with it, such as Arm's Vela.
    Micro,
    /// The Edge TPU compiler.
    EdgeTpu,
    /// LiteRT's GPU delegate.
    Gpu,
}

/// The form that recurrent layers take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rnn {
    /// A WHILE loop, which starts afresh in each call.
    #[default]
    Loop,
    /// One UNIDIRECTIONAL_SEQUENCE_LSTM for each LSTM, which keeps its state between calls.
    Fused,
    /// A copy of the cell for each step. Needs a fixed length.
    Unrolled,
}

/// A release of LiteRT or TensorFlow Lite, by TensorFlow's numbers. Parses from `2.14` or `2.14.1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct RuntimeVersion {
    /// The 2 of 2.14.1.
    pub major: u32,
    /// The 14 of 2.14.1.
    pub minor: u32,
    /// The 1 of 2.14.1.
    pub patch: u32,
}

impl FromStr for RuntimeVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<RuntimeVersion, Error> {
        let numbers: Option<Vec<u32>> = text.split('.').map(|part| part.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major, minor]) => Ok(RuntimeVersion { major, minor, patch: 0 }),
            Some(&[major, minor, patch]) => Ok(RuntimeVersion { major, minor, patch }),
            _ => Err(Error::new(format!("'{text}' is not a runtime version, such as 2.14"))),
        }
    }
}

impl fmt::Display for RuntimeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

/// How [`crate::convert`] makes a model smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantization {
    /// Weights of 8 bits. Kernels quantize their float inputs as they run.
    Dynamic,
    /// Weights in half precision.
    Fp16,
    /// As `Dynamic`, with 4 bits for the weights of dense layers, and given samples of convolutions.
    Int4,
    /// Weights and activations of 8 bits. Needs samples, or ranges from training.
    Int8,
    /// Weights of 8 bits and activations of 16. Needs samples.
    Int16x8,
    /// As `Int8`, with 4 bits for the weights of convolutions and dense layers. Needs samples.
    Int8x4,
}

impl Quantization {
    /// As `--quantize` spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Quantization::Dynamic => "dynamic",
            Quantization::Fp16 => "fp16",
            Quantization::Int4 => "int4",
            Quantization::Int8 => "int8",
            Quantization::Int16x8 => "int16x8",
            Quantization::Int8x4 => "int8x4",
        }
    }

    pub(crate) fn default_max_error(self) -> f64 {
        if self.has_narrow_weights() { 0.5 } else { 0.25 }
    }

    pub(crate) fn has_narrow_weights(self) -> bool {
        matches!(self, Quantization::Int4 | Quantization::Int8x4)
    }

    /// `None` if activations stay in float.
    pub(crate) fn activation_bits(self) -> Option<u32> {
        match self {
            Quantization::Int8 | Quantization::Int8x4 => Some(8),
            Quantization::Int16x8 => Some(16),
            Quantization::Dynamic | Quantization::Fp16 | Quantization::Int4 => None,
        }
    }
}

/// The integers that a quantized model takes and gives in place of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IoType {
    /// For [`Quantization::Int8`] and [`Quantization::Int8x4`].
    Int8,
    /// For [`Quantization::Int8`] and [`Quantization::Int8x4`].
    Uint8,
    /// For [`Quantization::Int16x8`].
    Int16,
    /// Floats after all, for one end of a model whose other end has integers.
    Float32,
}

impl IoType {
    pub(crate) fn name(self) -> &'static str {
        match self {
            IoType::Int8 => "int8",
            IoType::Uint8 => "uint8",
            IoType::Int16 => "int16",
            IoType::Float32 => "float32",
        }
    }
}

/// The layers whose weights get one scale, not one for each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PerTensor {
    /// Fully connected layers.
    Dense,
    /// Convolutions too.
    All,
}

/// What an app uses a model for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// It gives a score for each class.
    Classifier,
    /// It gives boxes, their classes, their scores and their number.
    Detector,
    /// It gives a score for each class at each pixel.
    Segmenter,
    /// It gives a vector.
    Embedder,
}

/// The choices of [`crate::convert`]. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// What to write.
    pub format: Format,
    /// The signatures of a SavedModel to convert; empty means all.
    pub signatures: Vec<String>,
    /// The tags of the MetaGraph to convert; empty means the only one, or else `serve`.
    pub tags: Vec<String>,
    /// Where to cut a GraphDef, or the order of a signature's inputs.
    pub inputs: Vec<String>,
    /// The outputs to keep, in order.
    pub outputs: Vec<String>,
    /// Sizes to pin, by input name; -1 leaves one open.
    pub input_shapes: Vec<(String, Vec<i64>)>,
    /// The inputs and outputs of an ONNX model that are to have their channels last, as in NHWC.
    /// On a side of which it names none, all that have four axes.
    pub channels_last: Option<Vec<String>>,
    /// The leading size of every input in which that is open. Targets and [`Rnn::Fused`] take 1.
    pub batch_size: Option<u32>,
    /// The consumer to make the file for.
    pub target: Option<Target>,
    /// The oldest runtime that must be able to load the file.
    pub max_runtime_version: Option<RuntimeVersion>,
    /// The form of recurrent layers.
    pub rnn: Rnn,
    /// Keep ops that have no builtin as Select TF ops, which need the Flex delegate.
    pub select_tf_ops: bool,
    /// Keep ops that TensorFlow does not define as custom ops.
    pub allow_custom_ops: bool,
    /// Compute in float32 what the model computes in float64. Inputs and outputs keep their types.
    pub narrow_float64: bool,
    /// How to quantize, if at all.
    pub quantize: Option<Quantization>,
    /// The samples to check the result on, and to calibrate integer activations with.
    pub calibration: Vec<Samples>,
    /// The largest error that an output may have on the samples: by default 0.25, or 0.5 with
    /// weights of 4 bits. Above it, ops get more precision or the conversion fails.
    pub max_error: Option<f64>,
    /// The most bytes that the file may have. Each layer's weights then get 4 bits or 8, whichever
    /// gives the least error within that. Needs samples.
    pub max_size: Option<u64>,
    /// Store pruned weights without their zeros.
    pub sparse: bool,
    /// The type of the inputs and outputs that were floats, if they are to be integers.
    pub io_type: Option<IoType>,
    /// Overrules `io_type` for the inputs.
    pub input_type: Option<IoType>,
    /// Overrules `io_type` for the outputs.
    pub output_type: Option<IoType>,
    /// For runtimes that mishandle weights with a scale for each channel.
    pub per_tensor: Option<PerTensor>,
    /// Fail if an op would stay in float.
    pub integer_only: bool,
    /// Show how far the conversion is on stderr, if that is a terminal.
    pub progress: bool,
    /// Regular expressions for the names of nodes that are not to be quantized.
    pub keep_float: Vec<String>,
    /// How pixels become inputs: for pictures among the samples, and for the metadata.
    pub normalize: Option<Normalization>,
    /// Write the metadata for this task. With `labels` the default is [`Task::Classifier`].
    pub task: Option<Task>,
    /// A file with the name of each class on a line, to pack with the metadata.
    pub labels: Option<PathBuf>,
    /// Print the module to stderr after the passes with these names, or after `all`.
    pub print_ir_after: Vec<String>,
    /// Also write an HTML page here that shows the result and how it came about.
    pub report: Option<PathBuf>,
}

impl ConvertOptions {
    pub(crate) fn selection(&self) -> Selection<'_> {
        let ConvertOptions { signatures, tags, inputs, outputs, input_shapes, .. } = self;
        let channels_last = self.channels_last.as_deref();
        Selection { signatures, tags, inputs, outputs, input_shapes, channels_last }
    }
}
