"""Tiny Keras files: a row for each family of built-in layers, an output for each of its options.

A row is saved in each format that it lists, as `keras-layers/ROW-k3-keras` and so on. The expected
values come from the Keras that wrote the file. Output `y3` belongs to the row's third entry.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from _keras_rows import (
    EVERY,
    FIRST,
    IDS,
    IMAGE,
    K2,
    K3,
    OTHER,
    PADDED,
    PIXELS,
    SAME,
    SEQUENCE,
    STEPS,
    TOKENS,
    VECTOR,
    VOLUME,
    WIDE,
    ZIPS,
    Function,
    In,
    adapted,
    chain,
    each,
    graph,
    model,
    named,
    operations,
)

# fmt: off

# Dense layers and embeddings

each("dense", VECTOR, lambda L: [
    L.Dense(5), L.Dense(3, use_bias=False), L.Dense(4, "relu"), L.Dense(4, "softmax"),
    L.Dense(1, "sigmoid", kernel_regularizer="l2", kernel_constraint="non_neg")], EVERY)
each("dense_high_rank", IMAGE, lambda L: [L.Dense(5, "tanh"), L.Dense(3, "softmax")])
each("einsum_dense", SEQUENCE, lambda L: [
    L.EinsumDense("abc,cd->abd", (9, 5), bias_axes="d", activation="relu"),
    L.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="de"),
    L.EinsumDense("...x,xy->...y", 3), L.EinsumDense("abc,bcd->ad", 5, bias_axes="d"),
    L.EinsumDense("abc,dc->adb", (3, 9), bias_axes="d")])
each("embedding", IDS, lambda L: [L.Embedding(10, 4), L.Embedding(12, 3, trainable=False)], EVERY)
each("embedding_of_floats", In((7,), "ids"), lambda L: [L.Embedding(10, 4)])
each("low_rank_adapters", In((7,), "ids"), lambda L: [
    L.Dense(5, lora_rank=2), L.Embedding(10, 4, lora_rank=2)], K3)

# Convolutions

each("conv1d", SEQUENCE, lambda L: [
    L.Conv1D(3, 3), L.Conv1D(3, 4, strides=2, activation="relu", **SAME),
    L.Conv1D(3, 3, dilation_rate=2, use_bias=False), L.Conv1D(3, 3, padding="causal"),
    L.Conv1D(3, 2, padding="causal", dilation_rate=3), L.Conv1D(3, 3, 2, "causal")])
each("conv2d", IMAGE, lambda L: [
    L.Conv2D(3, 3), L.Conv2D(3, (2, 4), **SAME), L.Conv2D(5, 3, 2, activation="relu", **SAME),
    L.Conv2D(3, (3, 1), (1, 2), use_bias=False), L.Conv2D(3, 3, dilation_rate=(2, 3), **SAME),
    L.Conv2D(3, 1, activation="softmax")], EVERY)
each("conv3d", VOLUME, lambda L: [
    L.Conv3D(3, 2), L.Conv3D(3, (3, 2, 3), (2, 1, 2), activation="relu", **SAME)])
each("conv3d_dilated", VOLUME, lambda L: [L.Conv3D(2, 2, dilation_rate=(1, 2, 2), use_bias=False)])
graph("conv_groups", [SEQUENCE, IMAGE], lambda L, a, b: [
    L.Conv1D(6, 3, groups=2)(a), L.Conv2D(6, 3, 2, groups=2, **SAME)(b),
    L.Conv2D(8, 3, groups=4)(b)])
each("conv1d_transpose", SEQUENCE, lambda L: [
    L.Conv1DTranspose(3, 3), L.Conv1DTranspose(3, 4, 2, activation="relu", **SAME),
    L.Conv1DTranspose(3, 2, 3, use_bias=False), L.Conv1DTranspose(3, 3, 2, output_padding=1)])
each("conv2d_transpose", IMAGE, lambda L: [
    L.Conv2DTranspose(3, 3), L.Conv2DTranspose(3, 3, 2, activation="relu", **SAME),
    L.Conv2DTranspose(5, (4, 2), (2, 3), use_bias=False), L.Conv2DTranspose(3, 2, 2),
    L.Conv2DTranspose(3, 3, 2, output_padding=1),
    L.Conv2DTranspose(3, 3, 2, output_padding=0, **SAME)])
each("conv2d_transpose_dilated", IMAGE, lambda L: [
    L.Conv2DTranspose(3, 3, dilation_rate=2), L.Conv2DTranspose(3, 3, dilation_rate=2, **SAME)],
    xla=True)
each("conv3d_transpose", VOLUME, lambda L: [
    L.Conv3DTranspose(3, 2, 2), L.Conv3DTranspose(3, 3, (1, 2, 2), activation="relu", **SAME)])
graph("depthwise", [SEQUENCE, IMAGE], lambda L, a, b: [
    L.DepthwiseConv1D(3)(a), L.DepthwiseConv1D(3, 2, depth_multiplier=2, **SAME)(a),
    L.DepthwiseConv2D(3, activation="relu")(b), L.DepthwiseConv2D(3, dilation_rate=2, **SAME)(b),
    L.DepthwiseConv2D((2, 3), 2, depth_multiplier=3, use_bias=False, **SAME)(b)], EVERY)
graph("separable", [SEQUENCE, IMAGE], lambda L, a, b: [
    L.SeparableConv1D(3, 3)(a), L.SeparableConv1D(5, 3, 2, depth_multiplier=2, **SAME)(a),
    L.SeparableConv1D(3, 2, dilation_rate=3)(a), L.SeparableConv2D(4, 3, activation="relu")(b),
    L.SeparableConv2D(3, 3, 2, depth_multiplier=2, use_bias=False, **SAME)(b),
    L.SeparableConv2D(3, (3, 2), dilation_rate=2, **SAME)(b)], EVERY)
graph("conv_channels_first", [SEQUENCE, IMAGE], lambda L, a, b: [
    L.Conv1D(3, 2, **FIRST)(a), L.Conv2D(3, 3, 2, activation="relu", **SAME, **FIRST)(b),
    L.Conv2DTranspose(3, 3, 2, **FIRST)(b), L.DepthwiseConv2D(3, depth_multiplier=2, **FIRST)(b),
    L.SeparableConv2D(3, 3, **SAME, **FIRST)(b)], xla=True)
graph("locally_connected", [SEQUENCE, In((4, 5, 2))], lambda L, a, b: [
    L.LocallyConnected1D(3, 3, 2, activation="relu")(a), L.LocallyConnected2D(3, (3, 2))(b)], K2)

# Pooling

each("pool1d", SEQUENCE, lambda L: [
    L.MaxPooling1D(), L.MaxPooling1D(3, 2, **SAME), L.AveragePooling1D(2),
    L.AveragePooling1D(4, 1, **SAME)])
each("pool2d", IMAGE, lambda L: [
    L.MaxPooling2D(), L.MaxPooling2D((3, 2), (2, 1), **SAME), L.AveragePooling2D(3),
    L.AveragePooling2D((2, 3), 2, **SAME)])
each("pool3d", VOLUME, lambda L: [
    L.MaxPooling3D(), L.MaxPooling3D((1, 3, 2), 2, **SAME), L.AveragePooling3D(2),
    L.AveragePooling3D(3, (1, 2, 2), **SAME)])
graph("global_pool", [SEQUENCE, IMAGE, VOLUME], lambda L, *xs: [
    getattr(L, f"Global{kind}Pooling{rank}D")(**options)(x)
    for rank, x in enumerate(xs, 1) for kind in ("Average", "Max")
    for options in ({}, {"keepdims": True}, FIRST)])
graph("pool_channels_first", [SEQUENCE, IMAGE], lambda L, a, b: [
    L.MaxPooling1D(2, **FIRST)(a), L.MaxPooling2D(2, **FIRST)(b),
    L.AveragePooling2D(3, 2, **SAME, **FIRST)(b)], xla=True)
graph("adaptive_pool", [SEQUENCE, IMAGE], lambda L, a, b: [
    L.AdaptiveAveragePooling1D(3)(a), L.AdaptiveMaxPooling1D(4)(a),
    L.AdaptiveAveragePooling2D((4, 3))(b), L.AdaptiveMaxPooling2D((3, 2))(b)], K3)

# Normalization

each("batch_norm", IMAGE, lambda L: [
    L.BatchNormalization(), L.BatchNormalization(center=False), L.BatchNormalization(scale=False),
    L.BatchNormalization(center=False, scale=False, epsilon=0.1), L.BatchNormalization(axis=1),
    L.BatchNormalization(trainable=False)], EVERY)
graph("batch_norm_other_ranks", [VECTOR, SEQUENCE, VOLUME], lambda L, *xs: [
    L.BatchNormalization()(x) for x in xs])
each("batch_norm_keras2_only", IMAGE, lambda L: [
    L.BatchNormalization(axis=[1, 3]), L.BatchNormalization(renorm=True)], K2)
each("layer_norm", IMAGE, lambda L: [
    L.LayerNormalization(), L.LayerNormalization(epsilon=1e-6), L.LayerNormalization(axis=1),
    L.LayerNormalization(axis=[1, 2, 3], epsilon=0.1), L.LayerNormalization(center=False),
    L.LayerNormalization(axis=[1, 3], scale=False)])
each("group_norm", In((5, 4, 6)), lambda L: [
    L.GroupNormalization(2), L.GroupNormalization(-1), L.GroupNormalization(1, epsilon=0.1),
    L.GroupNormalization(3, center=False), L.GroupNormalization(3, scale=False)])
each("unit_norm", SEQUENCE, lambda L: [
    L.UnitNormalization(), L.UnitNormalization(1), L.UnitNormalization([1, 2])])
each("rms_norm", SEQUENCE, lambda L: [
    L.RMSNormalization(), L.RMSNormalization(epsilon=0.1), L.RMSNormalization(axis=[1, 2]),
    L.LayerNormalization(rms_scaling=True)], K3)
each("spectral_norm", IMAGE, lambda L: [
    L.SpectralNormalization(L.Dense(3)), L.SpectralNormalization(L.Conv2D(3, 3))], K3)

# Activations

each("activations", WIDE, named(
    "elu", "exponential", "gelu", "mish", "relu", "selu", "sigmoid", "softmax", "softplus",
    "softsign", "swish", "tanh"), EVERY)
# The same names, but other formulas in Keras 2 than in Keras 3.
each("hard_sigmoid", WIDE, named("hard_sigmoid"), EVERY)
each("leaky_relu", WIDE, lambda L: [L.Activation("leaky_relu"), L.LeakyReLU(), L.LeakyReLU(0.05)],
    EVERY)
each("activations_from_nn", WIDE, named("relu6", "silu", "log_softmax"))
each("activations_keras3_only", WIDE, named(
    "celu", "glu", "hard_shrink", "hard_silu", "hard_swish", "hard_tanh", "log_sigmoid",
    "soft_shrink", "sparse_plus", "sparse_sigmoid", "squareplus", "tanh_shrink"), K3)
each("sparsemax", In((8,)), named("sparsemax"), K3)
each("activation_layers", WIDE, lambda L: [
    L.ReLU(), L.ReLU(6.0), L.ReLU(2.5), L.ReLU(negative_slope=0.1), L.ReLU(threshold=1.5),
    L.ReLU(4.0, 0.2, 1.0), L.ELU(), L.ELU(0.4), L.Softmax(), L.Softmax(1), L.Softmax([1, 2])])
each("prelu", IMAGE, lambda L: [L.PReLU(), L.PReLU(shared_axes=[1, 2]), L.PReLU(shared_axes=[3])])
each("thresholded_relu", WIDE, lambda L: [L.ThresholdedReLU(), L.ThresholdedReLU(2.5)], K2)

# Merging

graph("merge", [SEQUENCE] * 3, lambda L, a, b, c: [
    L.Add()([a, b, c]), L.Subtract()([b, a]), L.Multiply()([a, b, c]), L.Average()([a, b, c]),
    L.Maximum()([a, b, c]), L.Minimum()([a, b]), L.Add()([a, a]), L.Concatenate()([c, a, b]),
    L.Concatenate(1)([a, b])], EVERY)
graph("merge_broadcast", [IMAGE, In((1, 1, 4)), In((4,))], lambda L, a, b, c: [
    L.Multiply()([a, b]), L.Add()([a, c]), L.Maximum()([c, a])])
graph("dot", [VECTOR, VECTOR, SEQUENCE, OTHER], lambda L, a, b, c, d: [
    L.Dot(1)([a, b]), L.Dot(-1, normalize=True)([a, b]), L.Dot(2)([c, d]), L.Dot(1)([c, c]),
    L.Dot((2, 1), normalize=True)([c, L.Permute((2, 1))(d)])])

# Reshaping

each("reshape", IMAGE, lambda L: [
    L.Flatten(), L.Flatten(**FIRST), L.Reshape((12, 24)), L.Reshape((-1, 2, 3)),
    L.Permute((3, 1, 2)), L.Identity()])
each("repeat_vector", VECTOR, lambda L: [L.RepeatVector(3)])
graph("pad_and_crop", [SEQUENCE, IMAGE, VOLUME], lambda L, a, b, c: [
    L.ZeroPadding1D((1, 2))(a), L.ZeroPadding2D(1)(b), L.ZeroPadding2D(((0, 1), (2, 3)))(b),
    L.ZeroPadding2D((1, 2), **FIRST)(b), L.ZeroPadding3D((1, 0, 2))(c), L.Cropping1D((2, 0))(a),
    L.Cropping2D(((1, 0), (2, 3)))(b), L.Cropping2D((1, 1), **FIRST)(b),
    L.Cropping3D(((0, 1), (2, 0), (1, 1)))(c)])
graph("upsampling", [SEQUENCE, IMAGE, VOLUME], lambda L, a, b, c: [
    L.UpSampling1D(3)(a), L.UpSampling2D()(b), L.UpSampling2D((3, 2), **FIRST)(b),
    L.UpSampling2D((2, 3), interpolation="bilinear")(b), L.UpSampling3D((2, 1, 3))(c)])
graph("open_sizes", [In((None, None, 3)), In((None, 4))], lambda L, a, b: [
    chain(a, L.Conv2D(4, 3, 2, **SAME), L.UpSampling2D(), L.Conv2DTranspose(2, 3, 2, **SAME)),
    chain(a, L.MaxPooling2D(), L.GlobalAveragePooling2D()), L.Reshape((-1, 3))(a),
    chain(b, L.Conv1D(3, 3, padding="causal"), L.GRU(3, **STEPS), L.Dense(2))])

# Recurrent layers

each("simple_rnn", OTHER, lambda L: [
    L.SimpleRNN(3), L.SimpleRNN(3, "relu", use_bias=False, **STEPS),
    L.SimpleRNN(3, go_backwards=True, return_state=True, **STEPS)])
each("lstm", OTHER, lambda L: [L.LSTM(3), L.LSTM(3, return_state=True, **STEPS)], EVERY)
each("lstm_options", OTHER, lambda L: [
    L.LSTM(3, go_backwards=True, dropout=0.3, recurrent_dropout=0.3, **STEPS),
    L.LSTM(3, "relu", use_bias=False), L.LSTM(3, recurrent_activation="hard_sigmoid", unroll=True)])
each("gru", OTHER, lambda L: [L.GRU(3), L.GRU(3, reset_after=False, **STEPS)], EVERY)
each("gru_options", OTHER, lambda L: [
    L.GRU(3, go_backwards=True, return_state=True, **STEPS), L.GRU(3, "elu", use_bias=False),
    L.GRU(3, recurrent_activation="hard_sigmoid", reset_after=False, unroll=True)])
graph("initial_state", [OTHER, In((3,)), In((3,))], lambda L, x, h, c: [
    L.LSTM(3, return_state=True)(x, initial_state=[h, c]), L.GRU(3, **STEPS)(x, initial_state=h),
    L.SimpleRNN(3)(x, initial_state=[c])])
each("stateful", OTHER, lambda L: [
    L.LSTM(3, stateful=True), L.GRU(3, stateful=True, **STEPS), L.SimpleRNN(3, stateful=True)],
    batch=2)
each("time_major", OTHER, lambda L: [L.LSTM(3, time_major=True, **STEPS)], K2)
each("cells", OTHER, lambda L: [
    L.RNN(L.GRUCell(3)), L.RNN([L.LSTMCell(4), L.SimpleRNNCell(3)], **STEPS)])
each("bidirectional", OTHER, lambda L: [L.Bidirectional(L.LSTM(3, return_state=True, **STEPS))],
    EVERY)
each("bidirectional_options", OTHER, lambda L: [
    *(L.Bidirectional(L.SimpleRNN(3, **STEPS), mode) for mode in ("sum", "mul", "ave", None)),
    L.Bidirectional(L.GRU(3), backward_layer=L.SimpleRNN(2, go_backwards=True))])
each("time_distributed", VOLUME, lambda L: [
    L.TimeDistributed(L.Dense(3, "relu")), L.TimeDistributed(L.Conv2D(3, 3)),
    L.TimeDistributed(L.BatchNormalization()), L.TimeDistributed(L.Flatten()),
    L.TimeDistributed(L.GlobalMaxPooling2D())], EVERY)
each("conv_lstm2d", In((3, 6, 5, 2)), lambda L: [
    L.ConvLSTM2D(3, 3, **SAME, **STEPS), L.ConvLSTM2D(2, 2, 2, go_backwards=True)])
graph("conv_lstm1d_3d", [In((3, 6, 2)), In((2, 3, 4, 3, 2))], lambda L, a, b: [
    L.ConvLSTM1D(3, 3, return_state=True)(a), L.ConvLSTM3D(2, 2, **SAME)(b)])

# Attention

graph("multi_head", [SEQUENCE, OTHER, In((5, 3))], lambda L, q, k, v: [
    L.MultiHeadAttention(2, 3)(q, q), L.MultiHeadAttention(2, 3, 5, dropout=0.2)(q, v, k),
    L.MultiHeadAttention(3, 2, use_bias=False, output_shape=6)(query=q, value=k)], (*ZIPS, *K2))
graph("multi_head_options", [OTHER, In((5, 5), "flags", "bool"), In((3, 4, 2))],
    lambda L, x, allowed, image: [
        L.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True),
        L.MultiHeadAttention(2, 3)(x, x, attention_mask=allowed, return_attention_scores=True),
        L.MultiHeadAttention(2, 3, attention_axes=(1, 2))(image, image)])
graph("group_query", [SEQUENCE, OTHER], lambda L, q, v: [
    L.GroupQueryAttention(3, 4, 2)(q, v),
    L.GroupQueryAttention(3, 2, 1, use_bias=False)(q, q, use_causal_mask=True)], K3)
graph("attention", [SEQUENCE, OTHER, OTHER], lambda L, q, v, k: [
    L.Attention()([q, v]), L.Attention(use_scale=True)([q, v, k], return_attention_scores=True),
    L.Attention(use_scale=True, score_mode="concat")([q, v]),
    L.Attention()([q, q], use_causal_mask=True), L.AdditiveAttention()([q, v, k]),
    L.AdditiveAttention(use_scale=False)([q, v])])

# Masks


def masked(name: str, function: Function, *rest: Any) -> None:
    """Registers `function(keras.layers, x)` on an embedding with `mask_zero`."""
    graph(name, [TOKENS], lambda L, x: function(L, L.Embedding(10, 4, mask_zero=True)(x)), *rest)


masked("mask_into_rnn", lambda L, x: [
    L.LSTM(3, return_state=True, **STEPS)(x), L.GRU(3, go_backwards=True)(x),
    L.SimpleRNN(3, zero_output_for_mask=True, **STEPS)(x)])
# The second layer gets no mask in Keras 3.16, whose recurrent layers do not pass it on.
masked("mask_into_bidirectional", lambda L, x: chain(
    x, L.Bidirectional(L.GRU(3, **STEPS)), L.Bidirectional(L.SimpleRNN(2, **STEPS))))
masked("mask_into_pooling", lambda L, x: [
    L.GlobalAveragePooling1D()(x), L.GlobalMaxPooling1D()(x),
    chain(x, L.Dense(3), L.Dropout(0.5), L.BatchNormalization(), L.LayerNormalization(),
          L.Activation("tanh"), L.GlobalAveragePooling1D()),
    chain(x, L.TimeDistributed(L.Dense(3)), L.GlobalAveragePooling1D()),
    chain(x, L.Conv1D(3, 3, **SAME), L.GlobalAveragePooling1D())], (*ZIPS, *K2))  # Drops it.
masked("mask_into_attention", lambda L, x: [
    L.MultiHeadAttention(2, 3)(x, x), L.Attention()([x, x]), L.AdditiveAttention()([x, x]),
    L.GlobalAveragePooling1D()(L.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True))])
graph("mask_through_merges", [TOKENS, replace(TOKENS, shift=1), In((7, 4))], lambda L, a, b, c: [
    L.GlobalAveragePooling1D()(merge([L.Embedding(10, 4, mask_zero=True)(a), other]))
    for other in (c, L.Embedding(10, 4, mask_zero=True)(b))
    for merge in (L.Add(), L.Multiply(), L.Concatenate())])
graph("masking", [PADDED], lambda L, x: [
    chain(x, L.Masking(), L.LSTM(3)), chain(x, L.Masking(), L.GlobalAveragePooling1D()),
    chain(x, L.Rescaling(1.0, -1.0), L.Masking(-1.0), L.Dense(3), L.SimpleRNN(3, **STEPS))])
graph("mask_as_argument", [OTHER, In((5,), "flags", "bool"), In((5,))], lambda L, x, mask, v: [
    L.GRU(3, **STEPS)(x, mask=mask), L.GlobalAveragePooling1D()(x, mask=mask),
    L.Softmax()(v, mask=mask)])

# Preprocessing

each("normalization_adapted", SEQUENCE, lambda L: [
    adapted(L.Normalization(**options), SEQUENCE)
    for options in ({}, {"axis": None}, {"axis": (1, 2)}, {"invert": True})], (*ZIPS, *K2))
each("normalization_given", SEQUENCE, lambda L: [
    L.Normalization(mean=[1.0, -2.0, 0.5, 0.0], variance=[4.0, 0.25, 1.0, 9.0]),
    L.Normalization(axis=None, mean=0.5, variance=3.0)])
each("rescaling", PIXELS, lambda L: [
    L.Rescaling(1 / 255), L.Rescaling(1 / 127.5, -1), L.Rescaling([0.1, 0.2, 0.3], [1.0, 0, -1.0])])
each("rescaling_bytes", In((4, 5, 3), "pixels", "uint8"), lambda L: [L.Rescaling(1 / 255)])
each("resizing", PIXELS, lambda L: [
    L.Resizing(7, 15), L.Resizing(14, 5, "nearest"), L.Resizing(6, 4, crop_to_aspect_ratio=True),
    L.CenterCrop(5, 7), L.CenterCrop(12, 12)])
each("resizing_bicubic", PIXELS, lambda L: [
    L.Resizing(7, 15, "bicubic"), L.UpSampling2D(interpolation="bicubic")])
each("resizing_keras3_only", PIXELS, lambda L: [
    L.Resizing(8, 8, pad_to_aspect_ratio=True), L.Resizing(4, 5, antialias=True),
    L.Pipeline([L.Rescaling(0.5), L.RandomFlip(), L.CenterCrop(4, 4)]), L.AutoContrast()], K3)
each("discretization", VECTOR, lambda L: [
    L.Discretization([-0.5, 0.0, 0.7]), L.Discretization([-0.5, 0.7], output_mode="multi_hot")])
each("discretization_adapted", VECTOR, lambda L: [
    adapted(L.Discretization(num_bins=4), VECTOR)], K3)
graph("category_encoding", [IDS, In((1,), "ids", "int32")], lambda L, many, one: [
    L.CategoryEncoding(10, "multi_hot")(many), L.CategoryEncoding(10, "count")(many),
    L.CategoryEncoding(10, "one_hot")(one)])
each("integer_lookup", In((7,), "ids", "int64"), lambda L: [
    L.IntegerLookup(vocabulary=[7, 2, 5, 3]), adapted(L.IntegerLookup(4), In((7,), "ids", "int64")),
    L.IntegerLookup(vocabulary=[7, 2, 5, 3], output_mode="multi_hot")], ZIPS)
graph("spectrograms", [In((256,)), In((256, 1))], lambda L, a, b: [
    L.MelSpectrogram(64, 32, num_mel_bins=8, sampling_rate=8000)(a),
    L.STFTSpectrogram("magnitude", 64, 32, 64)(b)], K3)

# What acts in training only

graph("dropouts", [SEQUENCE, IMAGE, VOLUME], lambda L, a, b, c: [
    chain(a, L.Dropout(0.5), L.AlphaDropout(0.5), L.GaussianDropout(0.5), L.GaussianNoise(1.0),
          L.SpatialDropout1D(0.5), L.ActivityRegularization(0.1)),
    L.SpatialDropout2D(0.5)(b), L.SpatialDropout3D(0.5)(c), L.Dropout(0.5)(a, training=False)])
graph("augmentation", [PIXELS], lambda L, x: chain(
    x, L.RandomFlip(), L.RandomRotation(0.2), L.RandomZoom(0.2), L.RandomContrast(0.3),
    L.RandomTranslation(0.2, 0.2), L.RandomBrightness(0.3)))
# Keras 3.16 declares the cropped shape but returns the whole image, so it is no standard here.
each("random_crop", PIXELS, lambda L: [L.RandomCrop(6, 7), L.RandomCrop(8, 4)], K2)
graph("augmentation_keras2_only", [PIXELS], lambda L, x: chain(
    x, L.RandomHeight(0.2), L.RandomWidth(0.2)), K2)
graph("augmentation_keras3_only", [PIXELS], lambda L, x: chain(
    x, L.RandomHue(0.3), L.RandomSaturation(0.3), L.RandomSharpness(0.3), L.RandomShear(0.2, 0.2),
    L.RandomGrayscale(), L.RandomInvert(), L.RandomErasing(), L.RandomGaussianBlur(),
    L.RandomColorJitter(brightness_factor=0.2), L.RandomColorDegeneration(0.3), L.MixUp(),
    L.RandomPosterization(4), L.RandomPerspective(), L.RandomElasticTransform(), L.CutMix(),
    L.Solarization(0.2, 0.2), L.RandAugment(), L.AugMix()), K3)

# Operations between layers

RAMP = np.array([0.5, -1.0, 2.0, 3.0], np.float32)
graph("operators", [SEQUENCE, SEQUENCE], lambda L, a, b: [
    a + b, a - b, a * b, a / (abs(b) + 1), 1 - a, 2.5 * a, a / 3, 2 / (b * b + 1), a**2, -a,
    a * RAMP], (*ZIPS, *K2))
graph("slicing", [IMAGE], lambda L, x: [
    x[:, 0], x[:, -1, 2:5], x[..., ::-1], x[:, 1::2, :-2], x[:, None, 3], x[..., 1]])
operations("math", [SEQUENCE, SEQUENCE], lambda ops, a, b: [
    ops.exp(a), ops.log(ops.abs(a) + 0.1), ops.sqrt(ops.square(a) + 1), ops.sin(a), ops.tanh(a),
    ops.clip(a, -0.5, 1.0), ops.maximum(a, b), ops.minimum(a, 0.2), ops.where(a > b, a, 2 * b),
    ops.cast(a > 0, "float32"), ops.floor(3 * a), ops.rsqrt(a * a + 1), ops.cumsum(a, 1),
], lambda tf, a, b: [
    tf.exp(a), tf.math.log(tf.abs(a) + 0.1), tf.sqrt(tf.square(a) + 1), tf.sin(a), tf.tanh(a),
    tf.clip_by_value(a, -0.5, 1.0), tf.maximum(a, b), tf.minimum(a, 0.2), tf.where(a > b, a, 2 * b),
    tf.cast(a > 0, tf.float32), tf.floor(3 * a), tf.math.rsqrt(a * a + 1), tf.cumsum(a, 1)])
operations("reductions", [IMAGE], lambda ops, x: [
    ops.mean(x, (1, 2)), ops.sum(x, -1, keepdims=True), ops.max(x, 1), ops.min(x, axis=2),
    ops.prod(x, -1), ops.std(x, 1), ops.argmax(x, -1), ops.norm(x, axis=-1),
], lambda tf, x: [
    tf.reduce_mean(x, (1, 2)), tf.reduce_sum(x, -1, keepdims=True), tf.reduce_max(x, 1),
    tf.reduce_min(x, axis=2), tf.reduce_prod(x, -1), tf.math.reduce_std(x, 1), tf.argmax(x, -1),
    tf.norm(x, axis=-1)])
operations("shapes", [SEQUENCE, OTHER], lambda ops, a, b: [
    ops.reshape(a, (-1, 6, 6)), ops.transpose(a, (0, 2, 1)), ops.concatenate([a, b], 1),
    ops.squeeze(ops.expand_dims(a, 1), 1), ops.stack([b, 2 * b], -1), ops.split(a, 2, -1),
    ops.pad(b, ((0, 0), (1, 2), (0, 0)), "reflect"), ops.tile(b, (1, 2, 1)), ops.flip(a, 1),
    ops.take(a, np.array([3, 0]), 1),
], lambda tf, a, b: [
    tf.reshape(a, (tf.shape(a)[0], 6, 6)), tf.transpose(a, (0, 2, 1)), tf.concat([a, b], 1),
    tf.squeeze(tf.expand_dims(a, 1), 1), tf.stack([b, 2 * b], -1), tf.split(a, 2, -1),
    tf.pad(b, ((0, 0), (1, 2), (0, 0)), "REFLECT"), tf.tile(b, (1, 2, 1)), tf.reverse(a, [1]),
    tf.gather(a, [3, 0], axis=1)])
operations("neural", [SEQUENCE, IMAGE, IDS], lambda ops, a, b, ids: [
    ops.relu(a), ops.relu6(4 * a), ops.gelu(a), ops.leaky_relu(a), ops.silu(a), ops.sigmoid(a),
    ops.softmax(a, 1), ops.normalize(a), ops.matmul(a, ops.swapaxes(a, 1, 2)),
    ops.einsum("bic,bijd->bjcd", a, b), ops.image.resize(b, (5, 11)), ops.one_hot(ids, 10),
], lambda tf, a, b, ids: [
    tf.nn.relu(a), tf.nn.relu6(4 * a), tf.nn.gelu(a), tf.nn.leaky_relu(a), tf.nn.silu(a),
    tf.sigmoid(a), tf.nn.softmax(a, 1), tf.math.l2_normalize(a, -1),
    tf.matmul(a, a, transpose_b=True), tf.nn.depth_to_space(b, 2), tf.image.resize(b, (5, 11)),
    tf.one_hot(ids, 10)])

# fmt: on

# How models are put together


@model(IMAGE, formats=EVERY)
def sequential(keras: Any, x: Any) -> Any:
    """With a dozen layers of one class, `dense_10` sorts before `dense_2`."""
    L = keras.layers
    hidden = [L.Dense(6, "tanh", name=f"step{12 - i}") for i in range(12)]
    front = [L.Conv2D(3, 3), L.BatchNormalization(), L.Flatten()]
    return keras.Sequential([x, *front, *hidden, L.Dense(3, name="y")])


@model(VECTOR, VECTOR, formats=EVERY)
def shared_layers(keras: Any, a: Any, b: Any) -> Any:
    """One layer is called on its own result, so the config's order is not the order of calls."""
    L = keras.layers
    twice, norm = L.Dense(6, "tanh"), L.BatchNormalization()
    left, right = twice(L.Dense(6)(norm(twice(a)))), norm(twice(b))
    return keras.Model([a, b], [L.Subtract(name="y1")([left, right]), L.Dense(2, name="y2")(left)])


@model(VECTOR, VECTOR, formats=EVERY)
def nested_models(keras: Any, a: Any, b: Any) -> Any:
    """A Sequential within a two-output Functional, which is called twice."""
    L = keras.layers
    stack = keras.Sequential([L.Dense(6), L.BatchNormalization(), L.Dense(6, "tanh")])
    inner = keras.Input((6,))
    tower = keras.Model(inner, [stack(inner), L.Dense(6)(L.BatchNormalization()(inner))])
    (p, q), (r, s) = tower(a), tower(b)
    return keras.Model([a, b], L.Concatenate(name="y")([s, p, r, q]))


@model(VECTOR, formats=EVERY)
def partly_frozen(keras: Any, x: Any) -> Any:
    """HDF5 lists a nested model's trainable weights first. All of these have matching shapes."""
    L = keras.layers
    inner = keras.Input((6,))
    frozen = [L.Dense(6, trainable=False), L.BatchNormalization(trainable=False)]
    base = keras.Model(inner, chain(inner, *frozen, L.BatchNormalization(), L.Dense(6)))
    return keras.Model(x, L.Dense(3, name="y")(base(x, training=False)))


@model(VECTOR, formats=K2)
def shared_across_models(keras: Any, x: Any) -> Any:
    """The layer is stored twice. Keras 3.16 cannot load what it saves of this model."""
    L = keras.layers
    common, inner = L.Dense(6, "tanh"), keras.Input((6,))
    block = keras.Model(inner, L.Dense(6)(common(inner)))
    return keras.Model(x, L.Dense(3, name="y")(common(block(x))))


@model(VECTOR, IDS, formats=(*ZIPS, *K2))
def dictionaries(keras: Any, a: Any, b: Any) -> Any:
    """The keys name the signature's tensors; the layers have other names."""
    L = keras.layers
    x = L.Concatenate()([a, L.Flatten()(L.Embedding(10, 2)(b))])
    outputs = {"label": L.Dense(3, "softmax", name="y1")(x), "score": L.Dense(1, name="y2")(x)}
    return keras.Model({"features": a, "words": b}, outputs)


@model(IMAGE, tolerance=1e-2)
def mixed_float16(keras: Any, x: Any) -> Any:
    """The tolerance admits computing in float32 as well."""
    L = keras.layers
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        hidden = chain(x, L.Conv2D(4, 3), L.BatchNormalization(), L.ReLU(), L.Flatten(), L.Dense(5))
        return keras.Model(x, L.Activation("linear", dtype="float32", name="y")(hidden))
    finally:
        keras.mixed_precision.set_global_policy("float32")


@model(VECTOR, formats=EVERY)
def compiled(keras: Any, x: Any) -> Any:
    """The loss is a function that the file does not hold, and Adam's slots mirror the weights."""

    def quartic_loss(wanted: Any, got: Any) -> Any:
        return (wanted - got) ** 4

    L = keras.layers
    net = keras.Model(x, chain(x, L.Dense(6, "relu"), L.BatchNormalization(), L.Dense(6, name="y")))
    net.compile("adam", quartic_loss, metrics=["mae"], run_eagerly=True)
    data = VECTOR.draw(np.random.default_rng(2), 4, 0)
    net.train_on_batch(data, data)
    return net
