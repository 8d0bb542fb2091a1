"""Loops, lists and state in the forms where LiteRT's kernels, or a lowering, easily go wrong."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from _optable import tf
from _samples import normal, weight
from harness.authoring import from_function
from harness.case import Case
from harness.registry import recipe

Outputs = dict[str, Any]


def counted(*counts: int) -> list[dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    return [{"x": normal(rng, 3), "n": np.array([count], np.int32)} for count in counts]


@recipe("flow/swap_and_grow")
def swap_and_grow(folder: Path) -> Case:
    """WHILE spoils a swapped value and misses a first row; IF fills one of two equal results."""

    def model(x: Any, n: Any) -> Outputs:
        _, a, b = tf.while_loop(lambda i, *_: i < n[0], lambda i, a, b: (i + 1, b, a), (0, x, -x))
        _, rows = tf.while_loop(
            lambda i, _: i <= n[0],
            lambda i, rows: (i + 1, tf.concat([rows, x[None]], 0)),
            (0, tf.zeros([0, 3])),
            (tf.TensorShape([]), tf.TensorShape([None, 3])),
        )
        c, d = tf.cond(n[0] > 1, lambda: (x * 2,) * 2, lambda: (x + 1, x - 1))
        return {"a": a, "b": b, "rows": rows, "product": c * d}

    return from_function(folder, model, counted(0, 1, 2, 5))


@recipe("flow/ragged_array")
def ragged_array(folder: Path) -> Case:
    """A growing array whose items differ in length."""

    def model(x: Any, n: Any) -> Outputs:
        empty = tf.TensorArray(tf.float32, 0, True, infer_shape=False, element_shape=[None])
        _, tails = tf.while_loop(
            lambda i, _: i < n[0], lambda i, tails: (i + 1, tails.write(i, x[i:])), (0, empty)
        )
        return {"joined": tails.concat(), "last": tails.read(n[0] - 1)}

    return from_function(folder, model, counted(2, 1, 3))


@recipe("flow/growing_variable")
def growing_variable(folder: Path) -> Case:
    """READ_VARIABLE and XNNPACK both hold on to a variable's first shape."""
    seen = tf.Variable(tf.zeros([0]), shape=[None])

    def model(x: Any, n: Any) -> Outputs:
        return {"seen": seen.assign(tf.concat([seen, x[: n[0]]], 0)) * 2}

    return from_function(folder, model, counted(1, 3, 2), owner=seen)


@recipe("flow/table_types")
def table_types(folder: Path) -> Case:
    """Tables of the types that LiteRT's own lack."""

    def table(keys: Any, values: Any, default: Any) -> Any:
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)

    names = table([7, -3, 100, 5, 9], ["a", "b", "c", "d", "e"], "?")
    weights = table(["e", "a", "b"], [0.5, 1.5, 2.5], -1.0)
    sample = {"ids": np.array([7, 8, -3, 100, 9, -9, 999, 5], np.int32)}
    return from_function(
        folder, lambda ids: weights.lookup(names.lookup(ids)), sample, owner=[names, weights]
    )


@recipe("flow/suppress_any_overlap")
def suppress_any_overlap(folder: Path) -> Case:
    """At a threshold of 0 only the boxes that overlap are suppressed."""
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 0.8, (2, 12, 2, 2)).astype(np.float32)
    sample = {
        "boxes": np.concatenate([corners, corners + 0.2], -1),
        "scores": normal(rng, 2, 12, 2),
    }
    return from_function(
        folder,
        lambda boxes, scores: tuple(
            tf.image.combined_non_max_suppression(boxes, scores, 4, 9, 0.0)
        ),
        sample,
    )


@recipe("flow/train_convolutions")
def train_convolutions(folder: Path) -> Case:
    """The gradients of convolutions, pools and slices."""
    rng = np.random.default_rng(0)
    kernels = [tf.Variable(weight(rng, *shape)) for shape in ((3, 3, 2, 3), (2, 2, 3, 2))]

    def train(x: Any) -> Outputs:
        with tf.GradientTape() as tape:
            y = tf.nn.max_pool2d(tf.nn.conv2d(x, kernels[0], 1, "SAME"), 3, 2, "SAME")
            y = tf.nn.depthwise_conv2d(y, kernels[1], [1, 1, 1, 1], "VALID")
            loss = tf.reduce_mean(tf.nn.avg_pool2d(y, 3, 2, "SAME")[:, ::2] ** 2)
        for kernel, slope in zip(kernels, tape.gradient(loss, kernels), strict=True):
            kernel.assign_sub(0.1 * slope)
        return {"loss": loss}

    return from_function(folder, train, [{"x": normal(rng, 2, 11, 8, 2)}] * 3, owner=kernels)
