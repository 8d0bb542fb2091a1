"""Keras files as tutorials and notebooks write them: whole small models, and unusual options."""

from __future__ import annotations

import importlib
from dataclasses import replace
from functools import partial
from typing import Any

import _keras_rows as rows
import numpy as np
from _keras_rows import (
    BOTH,
    EVERY,
    FIRST,
    IDS,
    IMAGE,
    K2,
    K3,
    OTHER,
    PIXELS,
    SAME,
    SEQUENCE,
    STEPS,
    TOKENS,
    VECTOR,
    VOLUME,
    ZIPS,
    In,
    adapted,
    chain,
)

GROUP = "keras-notebooks"
each, graph = partial(rows.each, group=GROUP), partial(rows.graph, group=GROUP)
operations = partial(rows.operations, group=GROUP)
model = partial(rows.model, group=GROUP, formats=EVERY)
THREES, TWOS = ("k3-keras", "k3-h5"), ("k2-keras", "k2-h5")
WORDS, BYTES = In((3,), "words", "string"), replace(PIXELS, dtype="uint8")


@model(PIXELS)
def flowers(keras: Any, x: Any) -> Any:
    L = keras.layers
    augment = keras.Sequential(
        [L.RandomFlip("horizontal"), L.RandomRotation(0.1), L.RandomZoom(0.1)]
    )
    blocks = [[L.Conv2D(n, 3, activation="relu", **SAME), L.MaxPooling2D()] for n in (4, 8)]
    head = [L.Dropout(0.2), L.Flatten(), L.Dense(8, "relu"), L.Dense(5, name="outputs")]
    return keras.Sequential([x, augment, L.Rescaling(1 / 255), *rows.flat(blocks), *head])


@model(In((8, 8, 3)))
def fine_tuning(keras: Any, x: Any) -> Any:
    """The base is thawed from a layer on, and holds a block that is frozen as a whole."""
    L = keras.layers
    block = keras.Sequential([L.Conv2D(3, 1), L.BatchNormalization(), L.Conv2D(3, 1)])
    inner = keras.Input((8, 8, 3))
    stages = [L.Conv2D(3, 1), L.BatchNormalization(), block, L.Conv2D(3, 1), L.BatchNormalization()]
    base = keras.Model(inner, chain(inner, *stages))
    for layer in base.layers[:4]:
        layer.trainable = False
    return keras.Sequential([x, base, L.GlobalAveragePooling2D(), L.Dense(2, name="y")])


@model(VECTOR)
def thawed_under_a_frozen_base(keras: Any, x: Any) -> Any:
    """Each Keras lists such weights in an order of its own."""
    L = keras.layers
    block = keras.Sequential([L.Dense(6), L.BatchNormalization(), L.Dense(6)])
    base = keras.Sequential([L.Dense(6), L.BatchNormalization(), block, L.Dense(6)])
    y = base(x)
    base.trainable = False
    base.layers[-1].trainable = block.layers[-1].trainable = True
    return keras.Model(x, L.Dense(2, name="y")(y))


@model(In((8, 8, 1)))
def u_net(keras: Any, x: Any) -> Any:
    L = keras.layers
    skip = chain(x, L.Conv2D(4, 3, **SAME), L.BatchNormalization(), L.LeakyReLU(0.2))
    low = chain(skip, L.MaxPooling2D(), L.SeparableConv2D(6, 3, **SAME), L.SpatialDropout2D(0.1))
    up = L.concatenate([L.Conv2DTranspose(4, 2, 2, **SAME)(low), skip, L.UpSampling2D()(low)])
    return keras.Model(x, L.Conv2D(3, 1, activation="softmax", name="y")(up))


@model(In((5,)))
def generator(keras: Any, x: Any) -> Any:
    L = keras.layers
    seed = [
        L.Dense(32, use_bias=False),
        L.BatchNormalization(),
        L.LeakyReLU(),
        L.Reshape((2, 2, 8)),
    ]
    grow = [L.Conv2DTranspose(4, 5, 2, use_bias=False, **SAME), L.PReLU(shared_axes=[1, 2])]
    return keras.Sequential(
        [x, *seed, *grow, L.Conv2DTranspose(1, 4, 2, "same", activation="tanh")]
    )


@model(In((None,), "padded ids", "int32"))
def sentiment(keras: Any, x: Any) -> Any:
    L = keras.layers
    reading = [L.Bidirectional(L.LSTM(4, **STEPS)), L.Bidirectional(L.GRU(3, dropout=0.2))]
    return keras.Sequential([x, L.Embedding(10, 4, mask_zero=True), *reading, L.Dense(1)])


@model(TOKENS, replace(TOKENS, shift=1))
def translator(keras: Any, source: Any, target: Any) -> Any:
    L = keras.layers
    read, *state = L.LSTM(4, return_state=True, **STEPS)(L.Embedding(10, 3, mask_zero=True)(source))
    words = L.Embedding(10, 3, mask_zero=True)(target)
    written = L.LSTM(4, **STEPS)(words, initial_state=state)
    joined = L.Concatenate()([written, L.Attention()([written, read])])
    return keras.Model(
        [source, target], L.TimeDistributed(L.Dense(10, "softmax"), name="y")(joined)
    )


@model(TOKENS, replace(TOKENS, shift=1))
def transformer(keras: Any, source: Any, target: Any) -> Any:
    L = keras.layers

    def block(x: Any, other: Any, **options: Any) -> Any:
        x = L.LayerNormalization()(
            L.Add()([x, L.MultiHeadAttention(2, 3, dropout=0.1)(x, other, **options)])
        )
        return L.LayerNormalization()(L.Add()([x, chain(x, L.Dense(8, "gelu"), L.Dense(4))]))

    embed = L.Embedding(10, 4, mask_zero=True)
    read, written = embed(source), embed(target)
    written = block(block(written, written, use_causal_mask=True), block(read, read))
    return keras.Model([source, target], L.GlobalAveragePooling1D(name="y")(written))


@model(In((None, 4)))
def time_series_transformer(keras: Any, x: Any) -> Any:
    L = keras.layers
    attended = (
        L.LayerNormalization(epsilon=1e-6)(L.MultiHeadAttention(2, 4, dropout=0.25)(x, x)) + x
    )
    mixed = chain(attended, L.Conv1D(4, 1, activation="relu"), L.Conv1D(4, 1)) + attended
    return keras.Model(x, chain(mixed, L.GlobalAveragePooling1D(), L.Dense(2, name="y")))


@model(OTHER)
def sequence_autoencoder(keras: Any, x: Any) -> Any:
    L = keras.layers
    code = [L.LSTM(4, "relu"), L.RepeatVector(5), L.LSTM(4, "relu", **STEPS)]
    return keras.Sequential([x, *code, L.TimeDistributed(L.Dense(4))])


@model(In((None, 6, 6, 2)))
def video(keras: Any, x: Any) -> Any:
    L = keras.layers
    frame = keras.Sequential(
        [L.Conv2D(3, 3), L.BatchNormalization(), L.MaxPooling2D(), L.Flatten()]
    )
    return keras.Sequential([x, L.TimeDistributed(frame), L.GRU(3), L.Dense(2)])


@model(In((None, 5, 5, 1)))
def next_frame(keras: Any, x: Any) -> Any:
    L = keras.layers
    memory = [L.ConvLSTM2D(2, 3, activation="relu", **SAME, **STEPS), L.BatchNormalization()]
    return keras.Sequential([x, *memory, L.Conv3D(1, 3, activation="sigmoid", **SAME)])


@model(In((3, 6), "padded ids", "int32"), formats=TWOS)
def hierarchical(keras: Any, x: Any) -> Any:
    L = keras.layers
    words = L.TimeDistributed(L.LSTM(3))(L.Embedding(10, 4, mask_zero=True)(x))
    return keras.Model(x, L.GRU(2, name="y")(words))


@model(VECTOR, VECTOR)
def siamese(keras: Any, a: Any, b: Any) -> Any:
    L = keras.layers
    tower = keras.Sequential([L.Dense(4, "tanh"), L.BatchNormalization(), L.Dense(3)])
    left, right = tower(a), tower(b)
    return keras.Model(
        [a, b], L.Concatenate(name="y")([L.Dot(1, True)([left, right]), abs(left - right)])
    )


@model(In((1,), "ids"), In((1,), "ids"))
def recommender(keras: Any, user: Any, item: Any) -> Any:
    L = keras.layers
    vectors = [L.Flatten()(L.Embedding(10, 4)(x)) for x in (user, item)]
    return keras.Model([user, item], L.Activation("sigmoid", name="y")(L.dot(vectors, 1)))


@model(In((8, 8, 4)))
def squeeze_and_excite(keras: Any, x: Any) -> Any:
    L = keras.layers
    gate = chain(x, L.GlobalAveragePooling2D(), L.Dense(2, "relu"), L.Dense(4, "sigmoid"))
    return keras.Model(x, L.Add(name="y")([x, L.multiply([x, L.Reshape((1, 1, 4))(gate)])]))


@model(VECTOR, formats=("k2-keras", "k3-keras"))
def layer_in_two_models(keras: Any, x: Any) -> Any:
    """The archive stores it at its first mention only."""
    L = keras.layers
    common = L.Dense(6, "tanh")
    first, second = (keras.Sequential([common, L.Dense(6)]) for _ in range(2))
    return keras.Model(x, L.Dense(3, name="y")(second(first(x))))


@model(VECTOR)
def part_of_another_model(keras: Any, x: Any) -> Any:
    """Its layers and its nested model have other calls, which the file leaves out."""
    L = keras.layers
    inner = keras.Input((6,))
    block, dense = keras.Model(inner, L.Dense(6, "tanh")(inner)), L.Dense(6)
    dense(block(keras.Input((6,))))
    return keras.Model(x, L.Add(name="y")([dense(block(block(x))), dense(x)]))


@model(VECTOR)
def nested_model_as_output(keras: Any, x: Any) -> Any:
    inner = keras.Input((6,))
    head = keras.Model(inner, keras.layers.Dense(6)(inner), name="head")
    return keras.Model(x, head(head(x)))


@model(VECTOR, VECTOR)
def nested_dictionaries(keras: Any, a: Any, b: Any) -> Any:
    L = keras.layers
    z, m = keras.Input((6,), name="z"), keras.Input((6,), name="m")
    inner = keras.Model({"z": z, "m": m}, {"sum": L.Dense(2)(z + m), "first": L.Dense(2)(z)})
    results = inner({"z": a, "m": b})
    return keras.Model([a, b], L.Subtract(name="y")([results["sum"], results["first"]]))


@model(In((3, 8, 8)), xla=True, formats=BOTH)
def channels_first(keras: Any, x: Any) -> Any:
    L = keras.layers
    block = [L.ZeroPadding2D(**FIRST), L.Conv2D(4, 3, **FIRST), L.BatchNormalization(1), L.ReLU()]
    rest = [L.MaxPooling2D(**FIRST), L.Conv2D(2, 3, activation="relu", **FIRST), L.Flatten()]
    return keras.Sequential([x, *block, *rest, L.Dense(3)])


@model(WORDS, In((1,), "ids", "int64"), VECTOR, formats=ZIPS)
def structured_data(keras: Any, words: Any, number: Any, x: Any) -> Any:
    L = keras.layers
    named = L.Embedding(8, 2)(adapted(L.StringLookup(), WORDS)(words))
    coded = L.IntegerLookup(vocabulary=[3, 1, 4], output_mode="one_hot")(number)
    features = [L.Flatten()(named), L.Dense(2)(coded), adapted(L.Normalization(), VECTOR)(x)]
    return keras.Model([words, number, x], L.Dense(2, name="y")(L.concatenate(features)))


@model(VECTOR, IDS)
def unsorted_names(keras: Any, *_: Any) -> Any:
    """The ends keep the model's order, which is not that of their names."""
    L = keras.layers
    zebra, ant = keras.Input((6,), name="zebra"), keras.Input((7,), dtype="int32", name="ant")
    x = L.Concatenate()([zebra, L.Flatten()(L.Embedding(10, 2)(ant))])
    return keras.Model([zebra, ant], [L.Dense(2, name=name)(x) for name in ("y10", "y9", "b", "c")])


def tensorflow() -> Any:
    return importlib.import_module("tensorflow")


# fmt: off

each("layers_as_activations", VECTOR, lambda L: [
    L.Dense(4, L.LeakyReLU(0.1)), L.Dense(4, L.ReLU(1.0)), L.Dense(4, L.ELU(0.5))], EVERY)
each("functions_as_activations", VECTOR, lambda L: [
    L.Dense(4, getattr(tensorflow().nn, name))
    for name in ("relu", "softmax", "sigmoid", "tanh", "leaky_relu", "relu6", "elu")], EVERY)
each("infinite_options", VECTOR, lambda L: [L.ReLU(float("inf"))], EVERY)
# Called eagerly, as here, Keras 3 rounds what it has resized. `predict` and tfmill do not.
graph("bytes_in", [BYTES], lambda L, x: [
    L.Rescaling(1.0)(layer(x))
    for layer in (L.Resizing(7, 9), L.Resizing(5, 6, "nearest"), L.CenterCrop(4, 4))],
    tolerance=5e-3)
each("pictures_of_any_size", In((None, None, 3), "pixels"), lambda L: [
    L.Resizing(5, 4), L.Resizing(4, 7, crop_to_aspect_ratio=True), L.CenterCrop(4, 5),
    L.Cropping2D(1), L.UpSampling2D(interpolation="bilinear"), L.Conv2DTranspose(2, 3, 2),
    L.GroupNormalization(3), L.Flatten()])
each("other_resizing", PIXELS, lambda L: [
    L.Resizing(7, 9, way) for way in ("lanczos3", "area", "gaussian")], K2)
each("more_convolutions", VOLUME, lambda L: [
    L.Conv3D(4, 2, groups=2), L.Conv3DTranspose(2, 3, 2, output_padding=1, **SAME),
    L.Conv3D(2, 2, **FIRST), L.MaxPooling3D(**FIRST), L.UpSampling3D(**FIRST)], xla=True)
each("more_transposed", IMAGE, lambda L: [
    L.Conv2DTranspose(2, size, stride, padding)
    for size, stride in ((1, 2), (2, 3), (4, 2), (5, 1), (3, 3)) for padding in ("same", "valid")])
each("more_einsum_dense", IMAGE, lambda L: [
    L.EinsumDense("ab...,bc->ac...", 3, bias_axes="c"),
    L.EinsumDense("abcd,de->abce", (9, 8, 3), bias_axes="be")])
each("more_norms", IMAGE, lambda L: [
    L.GroupNormalization(3, axis=1), L.LayerNormalization(axis=[-2, -1]),
    L.Normalization(axis=1, mean=2.0, variance=3.0)])
each("spectral_norm", IMAGE, lambda L: [L.SpectralNormalization(L.Conv2D(3, 3))], ("k3-h5",))
graph("recurrent_options", [OTHER, In((3,)), In((3,))], lambda L, x, h, c: [
    L.Bidirectional(L.GRU(3, return_state=True))(x, initial_state=[h, c]),
    L.Bidirectional(L.RNN(L.LSTMCell(2), **STEPS))(x),
    L.RNN(L.StackedRNNCells([L.GRUCell(2), L.GRUCell(3)]))(x)], EVERY)
graph("masks_and_states", [TOKENS, In((3,))], lambda L, ids, h: [
    L.GRU(3, go_backwards=backwards, return_state=True, return_sequences=steps)(
        L.Embedding(10, 4, mask_zero=True)(ids), initial_state=h)
    for backwards in (False, True) for steps in (False, True)])
graph("masks_in_more_merges", [TOKENS, replace(TOKENS, shift=1)], lambda L, a, b: [
    [y, L.GRU(2)(y)] for merge in (L.Maximum(), L.Minimum(), L.Average(), L.Concatenate(1))
    for y in [merge([L.Embedding(10, 4, mask_zero=True)(x) for x in (a, b)])]])
each("stateful_in_both_directions", OTHER, lambda L: [
    L.Bidirectional(L.LSTM(3, stateful=True, **STEPS))], EVERY, batch=2)
graph("newer_attention", [OTHER], lambda L, x: [
    L.MultiHeadAttention(2, 3, use_gate=True)(x, x),
    L.MultiHeadAttention(2, 3, sliding_window=2)(x, x),
    L.MultiHeadAttention(2, 3, output_shape=(2, 3))(x, x),
    L.GroupQueryAttention(3, 4, 2, use_gate=True)(x, x)], THREES)
graph("tied_embedding", [IDS], lambda L, x: [
    layer(layer(x), reverse=True) for layer in (
        L.ReversibleEmbedding(10, 4),
    L.ReversibleEmbedding(10, 4, tie_weights=False, logit_soft_cap=2.0))], K3)
each("integer_lookups", In((7,), "ids", "int64"), lambda L: [
    L.IntegerLookup(vocabulary=[7, 2, 5], mask_token=1, num_oov_indices=3),
    L.IntegerLookup(vocabulary=[7, 2, 5], mask_token=1, output_mode="count"),
    L.IntegerLookup(vocabulary=[7, 2, 5], invert=True),
    L.IntegerLookup(8, vocabulary=[7, 2, 5], output_mode="multi_hot", pad_to_max_tokens=True)],
    ZIPS)
each("weighted_lookup", In((7,), "ids", "int64"), lambda L: [
    adapted(L.IntegerLookup(6, output_mode="tf_idf"), In((7,), "ids", "int64"))], K3)
each("string_lookups", WORDS, lambda L: [
    L.StringLookup(vocabulary=["b", "é", "a"]), adapted(L.StringLookup(4, mask_token=""), WORDS),
    L.StringLookup(vocabulary=["b", "c"], output_mode="multi_hot")], ZIPS)
graph("more_spectrograms", [In((256,)), In((256, 2))], lambda L, a, b: [
    L.MelSpectrogram(64, 16, 47, "hamming", num_mel_bins=8, power_to_db=False)(a),
    *(L.STFTSpectrogram(mode, 64, 32, 64, padding="same")(b) for mode in ("psd", "stft", "real")),
    L.STFTSpectrogram("log", 64, 32, 64, expand_dims=True)(b)], K3)
graph("operators", [SEQUENCE, SEQUENCE], lambda L, a, b: [
    L.Add()([a + b, a * b]), L.Concatenate()([a[..., :2], -b / 2]), L.Reshape((-1,))(a ** 2)],
    THREES)

operations("more_math", [SEQUENCE, IDS], lambda ops, a, ids: [
    ops.round(3 * a), ops.sign(a), ops.log1p(a * a), ops.erf(a), ops.arctan2(a, a + 1), ids / 2,
    ids // 2, ids % 3, ids * 0.5, ops.logical_and(a > 0, a < 1), ops.ones_like(a) + a,
    ops.log10(a * a + 1),
    ops.var(a, 1), ops.logsumexp(a, -1), ops.moments(a, [1]), ops.top_k(a, 2), ops.sort(a, 1),
    ops.tril(a),
], lambda tf, a, ids: [
    tf.round(3 * a), tf.sign(a), tf.math.log1p(a * a), tf.math.erf(a), tf.atan2(a, a + 1),
    tf.cast(ids / 2, "float32"), ids // 2, ids % 3, (a > 0) & (a < 1), tf.ones_like(a) + a,
    tf.math.reduce_variance(a, 1), tf.reduce_logsumexp(a, -1), tf.nn.moments(a, [1]),
    tf.add_n([a, a]),
    tf.math.top_k(a, 2)[0], tf.sort(a, 1), tf.math.squared_difference(a, 1.0), tf.equal(ids, 3),
    tf.stop_gradient(a), tf.identity(a), tf.divide(a, 2.0), tf.add(a, 1), tf.nn.softplus(a),
    tf.nn.softsign(a)])
operations("more_shapes", [In((None, 4)), IMAGE], lambda ops, a, b: [
    ops.repeat(a, 2, 1), ops.unstack(a, axis=2), ops.split(a, [1, 3], 2), ops.roll(b, 2, 1),
    ops.moveaxis(b, 1, -1), ops.pad(a, ((0, 0), (2, 0), (0, 0)), constant_values=1.5), a[:, -1],
    ops.matmul(a, np.ones((4, 2), "float32")), ops.dot(a, np.arange(4.0, dtype="float32")),
    ops.tensordot(b, np.ones((8, 4, 2), "float32"), 2), ops.max_pool(b, 2),
    ops.average_pool(b, 3, 1, "same"),
    ops.log_softmax(a), ops.hard_swish(a), ops.elu(a, 0.5), ops.take(a, np.array([-1, 0]), 2),
], lambda tf, a, b: [
    tf.repeat(a, 2, 1), tf.unstack(a, axis=2), tf.split(a, [1, 3], 2), tf.roll(b, 2, 1), a[:, -1],
    tf.pad(a, ((0, 0), (2, 0), (0, 0)), constant_values=1.5),
    tf.slice(b, [0, 1, 2, 0], [-1, 3, 2, -1]),
    tf.matmul(a, np.ones((4, 2), "float32")), tf.tensordot(b, np.ones((8, 4, 2), "float32"), 2),
    tf.reshape(a, (-1, tf.shape(a)[1] * 2, 2)), a[:, :tf.shape(a)[1] - 1], tf.nn.log_softmax(a),
    a + tf.cast(tf.range(tf.shape(a)[1]), "float32")[:, None], a + tf.zeros(tf.shape(a)),
    tf.image.resize(b, tf.shape(b)[1:3] * 2, "nearest"), tf.nn.space_to_depth(b[:, 1:], 2),
    tf.nn.bias_add(a, np.ones(4, "float32")), tf.broadcast_to(a[:, :1], tf.shape(a)),
    tf.image.rgb_to_grayscale(b[..., :3]), tf.reduce_mean(b, (1, 2), keepdims=True)])

# fmt: on
