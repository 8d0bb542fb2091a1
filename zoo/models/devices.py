"""What devices lack: recurrent layers to fuse, and ops to write in other ways."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from _keras_nets import fresh_keras, fresh_keras2
from _recurrent import sequence_model
from _samples import normal, weight
from harness.authoring import from_function
from harness.case import Case
from harness.registry import recipe

MODES = ["float", "int8"]
Stack = Callable[[Any], list[Any]]

LSTMS: dict[str, tuple[tuple[int | None, ...], Stack]] = {
    "stacked": (
        (None, 9, 6),
        lambda layers: [
            layers.Bidirectional(layers.LSTM(12, return_sequences=True)),
            layers.LSTM(10, return_sequences=True, go_backwards=True, use_bias=False),
            layers.LSTM(8, dropout=0.2),
        ],
    ),
    "batch": ((3, 7, 6), lambda layers: [layers.LSTM(12, return_sequences=True), layers.LSTM(5)]),
    "separate_gates": ((1, 7, 6), lambda layers: [layers.LSTM(12, recurrent_dropout=0.2)]),
    "any_length": (
        (1, None, 6),
        lambda layers: [layers.LSTM(12, return_sequences=True), layers.LSTM(5)],
    ),
}


def lstm_recipe(name: str, library: Callable[[], Any], key: str) -> None:
    @recipe(name)
    def build(folder: Path) -> Case:
        keras, (shape, stack) = library(), LSTMS[key]
        data = normal(np.random.default_rng(0), 18, shape[0] or 1, shape[1] or 8, 6)
        layers, calibration = stack(keras.layers), {"sequence": data[2:]}
        return sequence_model(
            folder, keras, layers, shape, data[:2], modes=MODES, calibration=calibration
        )


for key in LSTMS:
    lstm_recipe(f"devices/lstm_{key}", fresh_keras, key)
    lstm_recipe(f"devices/lstm_{key}_keras2", fresh_keras2, key)


@recipe("devices/attention")
def attention(folder: Path) -> Case:
    """Products of two activations, and both forms of GELU."""
    import tensorflow as tf

    rng = np.random.default_rng(0)
    kernels = [tf.constant(weight(rng, 16, 16)) for _ in range(5)]

    def block(x: Any) -> dict[str, Any]:
        heads = [tf.reshape(x @ kernel, [1, 6, 2, 8]) for kernel in kernels[:3]]
        query, keys, values = (tf.transpose(head, [0, 2, 1, 3]) for head in heads)
        mixed = tf.nn.softmax(tf.matmul(query, keys, transpose_b=True) / 3) @ values
        x += tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [1, 6, 16])
        return {"y": tf.nn.gelu(tf.nn.gelu(x @ kernels[3]) @ kernels[4], approximate=True)}

    data = normal(rng, 18, 1, 6, 16)
    samples = [{"x": x} for x in data[:2]]
    return from_function(folder, block, samples, modes=MODES, calibration={"x": data[2:]})


@recipe("devices/camera")
def camera(folder: Path) -> Case:
    """Pixels as unsigned bytes, a grouped convolution, and repeats that are no resize."""
    import tensorflow as tf

    rng = np.random.default_rng(0)
    stem, grouped = weight(rng, 3, 3, 3, 8), weight(rng, 3, 3, 4, 8)

    def enlarge(image: Any) -> dict[str, Any]:
        x = tf.nn.conv2d(tf.cast(image, tf.float32) / 255, stem, 2, "SAME")
        x = tf.nn.leaky_relu(tf.nn.conv2d(x, grouped, 1, "SAME"))
        context = tf.broadcast_to(tf.reduce_mean(x, [1, 2], keepdims=True), [1, 18, 18, 8])
        return {"y": tf.concat([tf.repeat(tf.repeat(x, 3, 1), 3, 2), context], 3)}

    data = rng.integers(0, 256, (18, 1, 12, 12, 3), np.uint8)
    samples = [{"image": image} for image in data[:2]]
    return from_function(folder, enlarge, samples, modes=MODES, calibration={"image": data[2:]})
