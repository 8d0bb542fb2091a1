"""More of what rounding destroys, and of the weights that are hard to reach. For `zoo judge`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from _optable import Input, bools, const, f32, index, tf
from _reported import graph, network
from harness.authoring import from_function
from harness.case import Case
from harness.registry import recipe

GROUP = "rounding"
BOTH = ["int8", "int16x8"]
MEAN = np.array([2000, 1013, 50000, 0.02, 37.7, 120, 5, 0.5], np.float32)
SPREAD = np.array([5, 8, 20000, 0.01, 0.1, 15, 2, 0.3], np.float32)
ROWS = np.geomspace(0.02, 3, 16)[:, None]
TOKENS = f32(2, 12, 16)
UNEVEN = Input((1, 16, 64), "float32", lambda rng, shape: rng.normal(size=shape) * ROWS)


def padding(dtype: str) -> Input:
    return Input((2, 12), dtype, lambda rng, _: np.arange(12) < rng.integers(2, 12, (2, 1)))


def table(columns: int) -> Input:
    mean, spread = MEAN[:columns], SPREAD[:columns]
    return Input((16, columns), "float32", lambda rng, shape: rng.normal(mean, spread, shape))


def scores(x: Any) -> Any:
    return tf.matmul(x @ const(16, 16), x, transpose_b=True) / 8


# Masks


@graph(GROUP, TOKENS, padding("int32"), modes=BOTH)
def mask_of_the_lowest_float(x: Any, kept: Any) -> Any:
    mask = (1 - tf.cast(kept, tf.float32))[:, None] * np.finfo(np.float32).min
    return tf.nn.softmax(scores(x) + mask) @ x


@graph(GROUP, TOKENS, padding("bool"), modes=BOTH)
def mask_of_infinity(x: Any, kept: Any) -> Any:
    return tf.nn.softmax(tf.where(kept[:, None], scores(x), -np.inf)) @ x


@graph(GROUP, TOKENS, padding("float32"), modes=BOTH)
def masked_pooling(x: Any, kept: Any) -> Any:
    y, kept = x @ const(16, 16), kept[..., None]
    mean = tf.reduce_sum(y * kept, 1) / tf.maximum(tf.reduce_sum(kept, 1), 1e-9)
    return tf.reduce_max(y - 1e9 * (1 - kept), 1), mean


@graph(
    GROUP,
    Input((8, 8), "float32", lambda rng, shape: rng.choice([-1e12, 0.5, 2], shape)),
    modes=BOTH,
)
def input_that_is_masked_already(x: Any) -> Any:
    """QUANTIZE overflows on the filler, and may give the upper end of its grid."""
    return tf.sigmoid(x) @ const(8, 4)


@recipe(f"{GROUP}/masks_that_the_samples_lack")
def masks_that_the_samples_lack(folder: Path) -> Case:
    def attend(x: Any, kept: Any, added: Any) -> dict[str, Any]:
        products = tf.matmul(x, x, transpose_b=True)
        masks = {"by_switch": (1 - kept) * -1e9, "by_caller": added}
        return {name: tf.nn.softmax(products + mask) @ x for name, mask in masks.items()}

    kept = np.array([1, 1, 0, 1, 0, 0], np.float32)
    sample = {"x": uniform(0, 6, 4), "kept": kept, "added": (kept - 1) * 1e9}
    ones = np.ones((32, 6), np.float32)
    calibration = {"x": uniform(1, 32, 6, 4), "kept": ones, "added": 0 * ones}
    return from_function(folder, attend, sample, modes=BOTH, calibration=calibration)


# Units and magnitudes


@graph(GROUP, f32(16, 8), modes=[*BOTH, "dynamic"])
def price_beside_rate(x: Any) -> Any:
    """The scales fold into the last layer, which must stay in integers all the same."""
    y = tf.nn.relu(x @ const(8, 256)) @ const(256, 4) / 16
    return y * tf.constant([3e4, 1, 200, 0.01]) + tf.constant([2e5, 0, 10, 0.03])


@graph(GROUP, f32(16, 64), modes=["fp16"])
def metres_beside_nanometres(x: Any) -> Any:
    return (x @ const(64, 4)) * tf.constant([1, 1e-9, 1, 1])


@graph(GROUP, f32(16, 8, low=0, high=1e-7), modes=BOTH)
def tiny_values(x: Any) -> Any:
    return tf.nn.relu(x @ (const(8, 16) * 1e-6)) @ const(16, 3)


@graph(GROUP, f32(16, 8, low=0, high=1e20), modes=BOTH)
def vast_values(x: Any) -> Any:
    return tf.nn.relu(x @ (const(8, 16) * 1e5)) @ const(16, 3)


@graph(GROUP, f32(16, 64), modes=["dynamic"])
def tiny_weights(x: Any) -> Any:
    return x @ (const(64, 64) * 1e-10)


@network(GROUP, table(8), modes=[*BOTH, "dynamic", "fp16"])
def keras_normalization(layers: Any, x: Any) -> Any:
    x = layers.Normalization(mean=MEAN, variance=SPREAD**2)(x)
    return layers.Dense(3)(layers.Dense(200, activation="relu")(x))


@graph(GROUP, table(8), modes=["dynamic"])
def weights_that_make_up_for_units(x: Any) -> Any:
    return x @ (const(8, 256) / MEAN[:, None])


@graph(GROUP, index(200, 16), modes=["dynamic", "fp16"])
def table_of_unlike_columns(rows: Any) -> Any:
    return (tf.gather(const(200, 8) * SPREAD + MEAN, rows) - MEAN) / SPREAD


@graph(GROUP, f32(16, 64, low=296, high=304), modes=["dynamic"], max_bytes=22000)
def offset_before_a_layer(x: Any) -> Any:
    """In the bias, the offset would leave the layer to round inputs that differ by little."""
    return tf.nn.bias_add(((x - 300) / 2) @ (const(64, 128) * 0.2), const(128))


@graph(GROUP, table(4), f32(16, 4), modes=BOTH)
def joined_then_normalized(raw: Any, plain: Any) -> Any:
    mean, spread = np.pad(MEAN[:4], (0, 4)), np.pad(SPREAD[:4], (0, 4), constant_values=1)
    return ((tf.concat([raw, plain], 1) - mean) / spread) @ const(8, 16)


@graph(GROUP, f32(1, 300, 300, 2, low=0.5, high=1), modes=BOTH)
def pool_of_many_values(x: Any) -> Any:
    return tf.nn.avg_pool2d(x, 300, 1, "VALID"), tf.reduce_sum(x, [1, 2])


@graph(GROUP, f32(1, (300, 400), (300, 400), 1, low=0.5, high=1), modes=["int16x8"])
def mean_over_open_sizes(x: Any) -> Any:
    return tf.reduce_mean(x, [1, 2])


# Values near zero


@network(GROUP, UNEVEN, modes=BOTH)
def layer_norm(layers: Any, x: Any) -> Any:
    return layers.Dense(8)(layers.LayerNormalization(epsilon=1e-6)(x))


@graph(GROUP, UNEVEN, modes=BOTH)
def unit_vectors(x: Any) -> Any:
    return tf.math.l2_normalize(x, -1), x / (tf.norm(x, axis=-1, keepdims=True) + 1e-8)


@graph(GROUP, f32(16, 10), modes=BOTH)
def log_of_softmax(x: Any) -> Any:
    return tf.math.log(tf.nn.softmax(x @ const(10, 10) * 2) + 1e-9)


# Whole numbers


@graph(GROUP, Input((4, 8), "float32", lambda rng, shape: rng.integers(0, 900, shape)), modes=BOTH)
def tokens_as_floats(x: Any) -> Any:
    return tf.gather(const(900, 4), tf.cast(tf.reshape(x, [32]), tf.int32)) @ const(4, 4)


@graph(GROUP, bools(16, 8), modes=BOTH)
def count_in_floats(kept: Any) -> Any:
    return tf.cast(tf.reduce_sum(tf.cast(kept, tf.float32), -1), tf.int32)


# Weights


@graph(GROUP, f32(2, 64), modes=[*BOTH, "dynamic", "fp16"], max_bytes=42000)
def unlike_layers_under_a_loop(x: Any) -> Any:
    stack = tf.constant(const(4, 64, 64) * np.array([0.2, 0.01, 3, 0.2], "f")[:, None, None])

    def step(at: Any, y: Any) -> Any:
        return at + 1, tf.nn.leaky_relu(y @ stack[at], 0.5)

    return tf.while_loop(lambda at, _: at < 4, step, (0, x))[1]


def fake(x: Any, low: float, high: float, bits: int = 8, narrow: bool = False) -> Any:
    return tf.quantization.fake_quant_with_min_max_args(x, low, high, bits, narrow)


def uniform(seed: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def trained(*modes: str) -> Callable[[Callable[[Any], Any]], None]:
    """For a function of a picture with ranges from training, which gets no samples."""

    def register(function: Callable[[Any], Any]) -> None:
        @recipe(f"{GROUP}/{function.__name__}")
        def build(folder: Path) -> Case:
            sample = {"x": uniform(3, 1, 8, 8, 3)}
            return from_function(folder, lambda x: {"y": function(x)}, sample, modes=list(modes))

    return register


@trained("int8")
def trained_transposed_then_scaled(x: Any) -> Any:
    """Some factors are negative, as those of batch normalization may be."""
    kernel = fake(uniform(0, 3, 3, 8, 3), -1, 1, narrow=True)
    y = tf.nn.conv2d_transpose(fake(x, -1, 1), kernel, [1, 16, 16, 8], 2)
    return fake(tf.nn.relu(y * uniform(1, 8) + uniform(2, 8)), 0, 6)


@trained("int8")
def trained_lopsided_then_scaled(x: Any) -> Any:
    y = fake(x, -1, 1) @ fake(uniform(0, 3, 8), -0.8, 1)
    return fake(y * uniform(1, 8) + uniform(2, 8), -4, 4)


@trained(*BOTH)
def trained_at_16_bits(x: Any) -> Any:
    y = tf.nn.conv2d(
        fake(x, -1, 1, 16), fake(uniform(0, 3, 3, 3, 8), -1, 1, narrow=True), 1, "SAME"
    )
    y = fake(y + uniform(2, 8), 0, 4, 16) @ fake(uniform(5, 8, 4), -1, 1, 16)
    return fake(tf.nn.softmax(fake(y, -9, 9, 16)), 0, 1, 16)
