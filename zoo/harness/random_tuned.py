"""Steps for random graphs: what `tfl-tune` gives another form, and what only looks like it."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .random_graph import Graph, Step, Value, need
from .random_steps import filled, floats


def weights(g: Graph, *shape: int) -> np.ndarray:
    return (g.rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))).astype("float32")


def dense(g: Graph, x: Any, units: int) -> Any:
    return x @ weights(g, x.shape[-1], units) + weights(g, units)


def normalization(g: Graph, x: Value) -> Any:
    floats(x, 2, 3, 4)
    mean, variance = tf.nn.moments(filled(x), g.pick([-1], [-1], [1], [0, -1]), keepdims=True)
    gamma, beta = (g.pick(None, weights(g, x.fixed(-1))) for _ in range(2))
    return tf.nn.batch_normalization(x.tensor, mean, variance, beta, gamma, 1e-3)


def scores(g: Graph, x: Value) -> Any:
    floats(x, 2, 3)
    need(x.fixed(-1))
    apart = [dense(g, filled(x), 3) for _ in range(2)]
    queries, keys = g.pick(apart, tf.split(dense(g, x.tensor, 6), 2, -1))
    scaled = g.pick(tf.multiply, tf.divide)(tf.matmul(queries, keys, transpose_b=True), 3.0)
    return g.pick(scaled, tf.nn.softmax(scaled + 1e-9))


def siblings(g: Graph, x: Value) -> Any:
    floats(x, 2, 3)
    need(x.fixed(-1))
    parts = [g.pick(tf.identity, tf.negative)(dense(g, filled(x), 2)) for _ in range(2)]
    return g.pick(tf.stack, tf.concat)(parts, g.pick(-1, -1, -2))


def few_rows(g: Graph, x: Value) -> Any:
    floats(x, 2, 3)
    need(x.fixed(-1))
    wide = tf.tanh(dense(g, filled(x), 128))
    summed = dense(g, wide, 128) + g.pick(wide, g.partner(x)[None][..., :1], 1.0)
    centered = summed - tf.reduce_mean(summed, g.pick(-1, -1, -2), True)
    rows = g.pick(0, -1, 1, slice(2), slice(-2, None), slice(1, 2), slice(1, None))
    return centered[..., rows, :]


def causal_convolutions(g: Graph, x: Value) -> Any:
    floats(x, 3)
    y, depth = filled(x), x.fixed(-1)
    for _ in range(2):
        padded = tf.pad(g.pick(y, tf.tanh(y), y * 2.0), [[0, 0], [2, 0], [0, 0]])
        y = tf.nn.conv1d(padded, weights(g, 3, depth, depth), 1, "VALID") + g.pick(y, 0.0)
    return y


def upsampling(g: Graph, x: Value) -> Any:
    floats(x, 2, 3, 4)
    return tf.repeat(tf.repeat(filled(x), 2, g.axis(x)), g.pick(2, 2, 3), g.axis(x))


def narrow_convolution(g: Graph, x: Value) -> Any:
    """On an input of its own, since a small one is left as it is."""
    sizes = [g.pick((1, 1), (1, 2)), *[(g.between(36, 44),) * 2 for _ in range(2)], (32, 32)]
    kernel = weights(g, g.pick(3, 5, 8, 9), g.pick(3, 5, 8, 9), 32, g.between(1, 4))
    strides = [g.pick(1, 1, 2) for _ in range(2)]
    image = tf.abs(g.input(sizes, "float32").tensor)
    return tf.nn.conv2d(image, kernel, strides, g.pick("SAME", "VALID"))


TUNED: list[tuple[str, Step, str]] = [
    (function.__name__, function, kind)
    for function, kind, weight in [
        (normalization, "rounds", 3),
        (scores, "rounds", 2),
        (siblings, "rounds", 2),
        (few_rows, "rounds", 3),
        (causal_convolutions, "rounds", 3),
        (upsampling, "moves", 2),
        (narrow_convolution, "rounds", 1),
    ]
    for _ in range(weight)
]
