"""Seeded random networks of the kinds that are hard to quantize.

Each has layers, masks, norms and dead units, at magnitudes from 1e-6 to 1e7. Every value is a batch
of small pictures, so that any step can follow any other.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from .case import Tensors

T = TypeVar("T")
SAMPLES = 6


class Network:
    def __init__(self, seed: list[int]) -> None:
        self.rng = np.random.default_rng(seed)
        self.graph = tf.Graph()
        self.samples: Tensors = {}  # For each input: [SAMPLES, *its shape].
        self.values: list[Any] = []
        with self.graph.as_default():
            shape = [self.pick(1, 2), self.pick(1, 4, 6), self.pick(4, 6), self.pick(1, 3, 8, 32)]
            self.values.append(self.input(self.raw_data([SAMPLES, *shape])))
            for _ in range(self.rng.integers(2, 9)):
                x = self.values[-1] if self.chance(0.85) else self.pick(*self.values)
                self.values.append(self.pick(*STEPS)(self, x))
            inner = [value for value in self.values[1:-1] if self.chance(0.1)]
            ends = enumerate([*inner, self.values[-1]])
            self.outputs = [tf.identity(value, f"y{index}").op.name for index, value in ends]

    def pick(self, *options: T) -> T:
        return options[self.rng.integers(len(options))]

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def magnitude(self, usual: float = 0.7) -> float:
        return 1.0 if self.chance(usual) else float(10 ** self.rng.uniform(-6, 7))

    def raw_data(self, shape: list[int]) -> np.ndarray:
        data = self.rng.normal(size=shape)
        data = self.pick(data, data, abs(data), data**3, data + 100, data * (data > 1))
        if self.chance(0.15):
            data = data * 10 ** self.rng.uniform(-3, 3, shape[-1])
        return np.asarray(data * self.magnitude(0.5), np.float32)

    def input(self, samples: np.ndarray) -> Any:
        name = f"x{len(self.samples)}"
        self.samples[name] = samples
        return tf.compat.v1.placeholder(samples.dtype, samples.shape[1:], name)

    def weights(self, *shape: int, axis: int = -1) -> np.ndarray:
        """Sometimes with channels along `axis` that are far apart, or dead."""
        factors = np.ones(shape[axis])
        if self.chance(0.2):
            factors = 10 ** self.rng.uniform(-4, 0, shape[axis]) * (
                self.rng.random(shape[axis]) > 0.2
            )
        weights = np.moveaxis(
            np.moveaxis(self.rng.normal(size=shape), axis, -1) * factors, -1, axis
        )
        return np.asarray(
            weights * self.magnitude(0.85) / np.sqrt(weights.size / shape[axis]), np.float32
        )

    def finish(self, y: Any) -> Any:
        """What follows a layer. A very low bias before a ReLU leaves it dead."""
        bias = self.rng.normal(size=y.shape[-1]) * self.magnitude() - self.pick(0, 0, 0, 0, 1e3)
        y = y + np.float32(bias) if self.chance(0.6) else y
        return self.pick(tf.identity, tf.identity, tf.nn.relu, tf.nn.relu6)(y)

    def partner(self, x: Any) -> Any:
        """An earlier value, a constant or a new input that combines with `x`."""
        if self.chance(0.5):
            return self.pick(*(value for value in self.values if value.shape == x.shape))
        if self.chance(0.7):
            return self.raw_data(self.pick([1], [x.shape[-1]]))
        data = self.raw_data([SAMPLES, *x.shape])
        return self.input(data * np.float32(self.chance(0.8)))


def dense(n: Network, x: Any) -> Any:
    return n.finish(x @ n.weights(x.shape[-1], n.pick(4, 32, 64)))


def convolution(n: Network, x: Any) -> Any:
    size = n.pick(1, 3)
    kernel = n.weights(size, size, x.shape[-1], n.pick(4, 16))
    return n.finish(tf.nn.conv2d(x, kernel, n.pick(1, 1, 2), "SAME"))


def depthwise(n: Network, x: Any) -> Any:
    kernel = n.weights(3, 3, x.shape[-1], 1, axis=2)
    return n.finish(tf.nn.depthwise_conv2d(x, kernel, [1] * 4, "SAME"))


def transposed(n: Network, x: Any) -> Any:
    kernel = n.weights(3, 3, 8, x.shape[-1], axis=2)
    return n.finish(tf.nn.conv2d_transpose(x, kernel, [*x.shape[:3], 8], 1, "SAME"))


def attention(n: Network, x: Any) -> Any:
    length, filler = x.shape[2], n.pick(-1e4, -1e9, -1e30)
    scores = tf.matmul(x @ n.weights(x.shape[-1], x.shape[-1]), x, transpose_b=True)
    kept = np.arange(length) < n.rng.integers(1, length + 1, (SAMPLES, 1))
    match n.pick("none", "causal", "added", "selected"):
        case "causal":
            scores += np.triu(np.full((length, length), filler, np.float32), 1)
        case "added":
            scores += (1 - tf.cast(n.input(kept.astype(np.int32)), tf.float32)) * filler
        case "selected":
            scores = tf.where(n.input(kept), scores, filler)
    return tf.nn.softmax(scores) @ x


def norm(n: Network, x: Any) -> Any:
    epsilon, axes = n.pick(1e-12, 1e-6, 1e-3), n.pick([-1], [-1], [1, 2])
    if n.chance(0.4):
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, axes, keepdims=True) + epsilon)
    mean, variance = tf.nn.moments(x, axes, keepdims=True)
    if n.chance(0.3):
        return (x - mean) / tf.sqrt(variance + epsilon)
    return (x - mean) * tf.math.rsqrt(variance + epsilon)


def function(n: Network, x: Any) -> Any:
    smooth = (tf.sigmoid, tf.tanh, tf.nn.softmax, tf.nn.log_softmax, tf.nn.gelu, tf.nn.silu)
    others = (tf.nn.relu, tf.nn.leaky_relu, tf.nn.elu, tf.abs, tf.square, tf.negative)
    return n.pick(*smooth, *others)(x)


def formula(n: Network, x: Any) -> Any:
    formulas: list[Callable[[], Any]] = [
        lambda: tf.math.log(tf.abs(x) + 1e-6),
        lambda: tf.exp(-tf.abs(x)),
        lambda: tf.sqrt(tf.abs(x)),
        lambda: x / (tf.abs(n.partner(x)) + n.pick(1e-6, 1.0)),
        lambda: x * tf.nn.relu6(x + 3) / 6,
        lambda: tf.math.l2_normalize(x, -1),
        lambda: tf.where(x > n.partner(x), x, 0.0),
        lambda: x * n.magnitude(0),
    ]
    return n.pick(*formulas)()


def arithmetic(n: Network, x: Any) -> Any:
    kinds = (tf.add, tf.add, tf.subtract, tf.multiply, tf.maximum, tf.math.squared_difference)
    return n.pick(*kinds)(x, n.partner(x))


def reduction(n: Network, x: Any) -> Any:
    if n.chance(0.4):
        return n.pick(tf.nn.max_pool2d, tf.nn.avg_pool2d)(x, 2, n.pick(1, 2), "SAME")
    kind = n.pick(tf.reduce_mean, tf.reduce_sum, tf.reduce_max)
    return kind(x, n.pick([1, 2], [2], [-1]), keepdims=True)


def join(n: Network, x: Any) -> Any:
    other = n.pick(*(value for value in n.values if value.shape[:3] == x.shape[:3]))
    return tf.concat([x, other * n.magnitude(0.5)], -1)


STEPS = [dense, dense, convolution, depthwise, transposed, attention, norm]
STEPS += [function, function, formula, arithmetic, arithmetic, reduction, join]
