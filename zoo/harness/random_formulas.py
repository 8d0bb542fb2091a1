"""More steps for graphs with extremes: formulas that tempt a converter to rewrite them."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .random_graph import Graph, Step, Value, need
from .random_steps import filled, floats, largest, operands


def standardized_layer(g: Graph, x: Value) -> Any:
    """Raw features, centered and scaled in front of a layer."""
    filled(x)
    depth, units = x.fixed(-1), g.between(1, 4)
    shape = g.pick((), (depth,))
    centered = floats(x, 2, 3, 4) - g.data(shape)
    scaled = g.pick(centered, centered / (abs(g.data(shape)) + 0.25), centered * g.data(shape))
    weights, bias = g.rng.normal(size=(depth, units)).astype("float32"), g.data([units])
    if x.rank == 4:
        return tf.nn.conv2d(scaled, weights[None, None], 1, "VALID") + bias
    return scaled @ weights + bias


def constants_in_a_row(g: Graph, x: Value) -> Any:
    function = g.pick(tf.add, tf.multiply)
    return function(function(floats(x), g.pick(1, -1) * g.data(())), g.data(()))


def norm(g: Graph, x: Value) -> Any:
    squares = tf.reduce_sum(floats(x) * x.tensor, -1, True)
    epsilon = g.pick(1e-12, 1e-12, 1e-30, 1e-6)
    guarded = g.pick(squares, squares + epsilon, tf.maximum(squares, epsilon))
    return g.pick(x.tensor / tf.sqrt(guarded), x.tensor * tf.math.rsqrt(guarded))


def near_zero(g: Graph, x: Value) -> Any:
    magnitude = tf.abs(floats(x))
    return g.pick(
        lambda: tf.math.log(tf.nn.softplus(x.tensor)),
        lambda: g.pick(tf.math.log1p, tf.math.rsqrt, tf.math.log)(magnitude),
        lambda: tf.math.expm1(x.tensor),
    )()


def angle(g: Graph, x: Value) -> Any:
    floats(x)
    need(all(sample.all() for sample in x.samples))  # The sign of a zero would decide.
    return tf.atan2(*operands(g, x))


def whole_quotient(g: Graph, x: Value) -> Any:
    if x.dtype == "float32":
        return x.tensor // g.pick(0.1, 0.3, 1e-3)
    need(x.dtype in ("int32", "int64"))
    function = g.pick(tf.math.floordiv, tf.truncatediv, tf.truncatemod)
    return function(x.tensor, np.array(g.pick(7, -3, 2**31 - 1), x.dtype))


def as_indices(g: Graph, x: Value) -> Any:
    need(x.dtype in ("int32", "int64") and x.rank < 4)
    bound, table = tf.reduce_max(x.tensor), g.input([(5, 5)], "float32").tensor
    return g.pick(
        lambda: tf.one_hot(x.tensor, 4),
        lambda: g.pick(table[:bound], table[-bound:]),
        lambda: tf.math.unsorted_segment_sum(
            tf.ones_like(x.tensor, "float32"), -tf.abs(x.tensor), 2
        ),
    )()


def steps_up_to(g: Graph, x: Value) -> Any:
    need(1 <= largest(x) <= 100)
    return tf.range(0.0, tf.reduce_max(tf.abs(floats(x))), g.pick(0.007, 0.25))


FORMULAS: list[tuple[str, Step, str]] = [
    (function.__name__, function, kind)
    for function, kind, weight in [
        (standardized_layer, "rounds", 5),
        (constants_in_a_row, "rounds", 3),
        (norm, "rounds", 3),
        (near_zero, "rounds", 3),
        (angle, "rounds", 2),
        (whole_quotient, "jumps", 2),
        (as_indices, "jumps", 4),
        (steps_up_to, "jumps", 1),
    ]
    for _ in range(weight)
]
