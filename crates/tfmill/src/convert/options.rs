//! What to convert, and to what.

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
    /// Regular expressions for the names of nodes that are not to be quantized.
    pub keep_float: Vec<String>,
    /// Print the module to stderr after the passes with these names, or after `all`.
    pub print_ir_after: Vec<String>,
}
