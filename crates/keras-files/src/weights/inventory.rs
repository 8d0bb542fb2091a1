//! How many weights a layer has. An `.h5` file needs this to tell apart those of a nested model.

use crate::Layer;

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub trained: usize,
    /// Statistics, which come after the others.
    pub measured: usize,
}

/// Saves looking for the weights of the many layers that have none.
pub fn may_have_weights(layer: &Layer) -> bool {
    const WITHOUT: [&str; 5] = ["Activation", "Add", "InputLayer", "Multiply", "ReLU"];
    layer.children.is_empty() && !WITHOUT.contains(&&*layer.class)
}

/// Without those of its children.
pub fn count(layer: &Layer) -> Count {
    let on = |key, default| usize::from(layer.flag(key, default));
    let given = |key| usize::from(layer.config.get(key).is_some_and(|it| !it.is_none()));
    let says =
        |key, text| usize::from(layer.config.get(key).and_then(|it| it.text()) == Some(text));
    let (bias, affine) = (on("use_bias", true), on("scale", true) + on("center", true));
    let family = ["1D", "2D", "3D", "Cell"]
        .iter()
        .fold(layer.class.clone(), |name, it| name.replace(it, ""));
    let (trained, measured) = match &*family {
        "Dense" | "Conv" | "ConvTranspose" | "DepthwiseConv" | "LocallyConnected" => (1 + bias, 0),
        "SeparableConv" | "SimpleRNN" | "GRU" | "LSTM" | "ConvLSTM" => (2 + bias, 0),
        "CuDNNGRU" | "CuDNNLSTM" => (3, 0),
        "EinsumDense" => (1 + given("bias_axes"), 0),
        "Embedding" | "PReLU" | "RMSNormalization" | "LayerScale" => (1, 0),
        "ReversibleEmbedding" => (2 - on("tie_weights", true), 0),
        "LayerNormalization" if layer.flag("rms_scaling", false) => (1, 0),
        "LayerNormalization" | "GroupNormalization" => (affine, 0),
        "BatchNormalization" | "BatchNormalizationV1" | "SyncBatchNormalization" => {
            (affine, 2 + 3 * on("renorm", false))
        }
        "MultiHeadAttention" | "GroupedQueryAttention" | "GroupQueryAttention" => {
            ((4 + on("use_gate", false)) * (1 + bias), 0)
        }
        "Attention" => (on("use_scale", false) + says("score_mode", "concat"), 0),
        "AdditiveAttention" => (on("use_scale", true), 0),
        "STFTSpectrogram" => (2 - says("mode", "real") - says("mode", "imag"), 0),
        "Normalization" => (0, 3 - 3 * given("mean")),
        "SpectralNormalization" => (0, 1),
        _ => (0, 0),
    };
    Count { trained, measured }
}
