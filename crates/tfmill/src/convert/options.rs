//! What to convert, and to what.

use std::path::PathBuf;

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
}

/// How [`crate::convert`] makes a model smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantization {
    /// Weights of 8 bits. Kernels quantize their float inputs as they run.
    Dynamic,
    /// Weights in half precision.
    Fp16,
    /// As `Dynamic`, with 4 bits for the weights of layers.
    Int4,
    /// Weights and activations of 8 bits. Needs samples, or ranges from training.
    Int8,
    /// Weights of 8 bits and activations of 16. Needs samples.
    Int16x8,
}

/// The integers that a quantized model takes and gives in place of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IoType {
    /// For [`Quantization::Int8`].
    Int8,
    /// For [`Quantization::Int8`].
    Uint8,
    /// For [`Quantization::Int16x8`].
    Int16,
}

/// Typical inputs, from which the ranges of activations are learned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Samples {
    /// An `.npz` file with an array for each input, whose first axis counts the samples.
    pub file: PathBuf,
    /// The signature that they are for; `None` means each whose inputs the file holds.
    pub signature: Option<String>,
}

impl Samples {
    /// The samples in a file, for each signature whose inputs it holds.
    pub fn new(file: impl Into<PathBuf>) -> Samples {
        Samples { file: file.into(), signature: None }
    }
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
    /// Keep ops that have no builtin as Select TF ops, which need the Flex delegate.
    pub select_tf_ops: bool,
    /// Keep ops that TensorFlow does not define as custom ops.
    pub allow_custom_ops: bool,
    /// How to quantize, if at all.
    pub quantize: Option<Quantization>,
    /// The samples to calibrate integer activations with.
    pub calibration: Vec<Samples>,
    /// The type of the inputs and outputs that were floats, if they are to be integers.
    pub io_type: Option<IoType>,
    /// Fail if an op would stay in float.
    pub integer_only: bool,
    /// Show a progress bar on stderr while calibrating.
    pub progress: bool,
    /// Regular expressions for the names of nodes that are not to be quantized.
    pub keep_float: Vec<String>,
    /// Print the module to stderr after the passes with these names, or after `all`.
    pub print_ir_after: Vec<String>,
}
