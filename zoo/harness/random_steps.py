"""The steps that random graphs are made of.

A step `moves` data or computes exactly, `rounds`, or `jumps`: its result is not continuous in its
operands, so it only takes those that no rounding went into.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from .random_graph import DTYPES, Graph, Step, Value, need

STEPS: list[tuple[str, Step, str]] = []


def step(
    kind: str, weight: int = 1, table: list[tuple[str, Step, str]] = STEPS
) -> Callable[[Step], Step]:
    def add(function: Step) -> Step:
        table.extend([(function.__name__, function, kind)] * weight)
        return function

    return add


def floats(x: Value, *ranks: int) -> Any:
    need(x.dtype == "float32" and (not ranks or x.rank in ranks))
    return x.tensor


def operands(g: Graph, x: Value) -> list[Any]:
    return [x.tensor, g.partner(x)][:: g.pick(1, 1, -1)]


def filled(x: Value) -> Any:
    """For the ops that LiteRT fails on without elements; docs/ops.md lists them."""
    need(all(sample.size for sample in x.samples))
    return x.tensor


def largest(x: Value) -> float:
    return max(float(np.abs(sample.astype(np.float64)).max(initial=0)) for sample in x.samples)


def positive(tensor: Any) -> Any:
    return tf.abs(tensor) + 1


@step("rounds", 3)
def smooth(g: Graph, x: Value) -> Any:
    plain = (tf.tanh, tf.sigmoid, tf.nn.elu, tf.nn.selu, tf.nn.softplus, tf.nn.softsign, tf.nn.silu)
    rare = (tf.nn.gelu, tf.math.erf, tf.atan, tf.asinh, tf.square, tf.exp, tf.sin, tf.cos)
    if g.chance(0.2):
        return g.pick(tf.sqrt, tf.math.rsqrt, tf.math.log, tf.math.reciprocal)(positive(floats(x)))
    function = g.pick(*plain, *rare)
    need(function not in (tf.sin, tf.cos) or largest(x) < 1e7)  # See docs/ops.md.
    return function(floats(x))


@step("moves", 4)
def clamp(g: Graph, x: Value) -> Any:
    low, high = g.pick((0, 6), (-1, 1), (0, 1), (0, 5), (1, 2))
    slope = g.pick(0.25, 1.5, -0.5)
    leaky = (lambda t: tf.nn.leaky_relu(t, slope), lambda t: tf.maximum(t, t * slope))
    clips = (tf.nn.relu, tf.nn.relu, tf.nn.relu6, lambda t: tf.clip_by_value(t, low, high))
    return g.pick(tf.abs, tf.negative, *clips, *leaky)(x.tensor)


@step("rounds", 8)
def arithmetic(g: Graph, x: Value) -> Any:
    a, b = operands(g, x)
    if x.dtype == "float32" and g.chance(0.2):
        return g.pick(lambda: a / positive(b), lambda: positive(a) ** tf.tanh(b))()
    plain = (tf.add, tf.subtract, tf.multiply) * 2
    return g.pick(*plain, tf.maximum, tf.minimum, tf.math.squared_difference)(a, b)


@step("rounds")
def neutral(g: Graph, x: Value) -> Any:
    shape = [g.pick(1, 1, n) if n == m else 1 for n, m in x.sizes][g.between(0, x.rank) :]
    constant = np.full(g.pick(shape, [2] + [1] * x.rank), g.pick(0, 1, -1, 2)).astype(x.dtype)
    pair = [x.tensor, tf.constant(constant)][:: g.pick(1, -1)]
    return g.pick(tf.add, tf.subtract, tf.multiply)(*pair)


@step("jumps")
def integral(g: Graph, x: Value) -> Any:
    need(x.dtype != "bool")
    if g.chance(0.5):
        return g.pick(tf.floor, tf.math.ceil, tf.round, tf.sign)(x.tensor)
    return g.pick(tf.math.floordiv, tf.math.floormod)(
        x.tensor, np.array(g.pick(2, 3, -2)).astype(x.dtype)
    )


@step("jumps", 2)
def compare(g: Graph, x: Value) -> Any:
    if x.dtype == "bool":
        return g.pick(tf.logical_and, tf.logical_or, tf.equal)(*operands(g, x))
    tests = (tf.less, tf.less_equal, tf.greater, tf.greater_equal, tf.equal, tf.not_equal)
    holds = g.pick(*tests)(*operands(g, x))
    return holds if g.chance(0.4) else tf.where(holds, *operands(g, x))


@step("jumps")
def cast(g: Graph, x: Value) -> Any:
    dtype = g.pick(*DTYPES)
    need(x.dtype != "float32" or dtype != "uint8")  # Undefined for negative numbers.
    need(x.dtype != "float32" or "int" not in dtype or largest(x) < 2**15)  # And for large ones.
    return tf.cast(x.tensor, dtype)


@step("rounds", 3)
def reduce(g: Graph, x: Value) -> Any:
    axes = sorted({g.axis(x) % x.rank - g.pick(0, x.rank) for _ in range(g.pick(1, 1, 2))})
    numeric = [tf.reduce_sum, tf.reduce_max, tf.reduce_min]
    if x.dtype in ("float32", "int32"):
        numeric += [tf.reduce_mean] * 2
    function = g.pick(tf.reduce_any, tf.reduce_all) if x.dtype == "bool" else g.pick(*numeric)
    return function(x.tensor, g.pick(axes, axes, axes, None), g.chance(0.5))


@step("rounds")
def normalize(g: Graph, x: Value) -> Any:
    filled(x)
    function = g.pick(tf.nn.softmax, tf.nn.log_softmax, tf.reduce_logsumexp)
    return function(floats(x), g.pick(-1, g.axis(x)))


@step("rounds")
def cumsum(g: Graph, x: Value) -> Any:
    return tf.cumsum(x.tensor, g.axis(x), g.chance(0.5), g.chance(0.5))


@step("jumps")
def rank_order(g: Graph, x: Value) -> Any:
    need(x.rank and x.dtype != "bool")
    if g.chance(0.5):
        return g.pick(tf.argmax, tf.argmin)(x.tensor, g.axis(x), g.pick("int32", "int64"))
    return tf.math.top_k(x.tensor, g.between(1, x.least(-1))).values


@step("moves", 4)
def transpose(g: Graph, x: Value) -> Any:
    return tf.transpose(x.tensor, g.rng.permutation(x.rank))


@step("moves", 4)
def reshape(g: Graph, x: Value) -> Any:
    sizes = tf.unstack(tf.shape(filled(x)), x.rank)
    at = g.between(0, x.rank - 1)
    merged = [*sizes[:at], -1, *sizes[at + 2 :]]
    split = [*sizes[:at], *g.pick([2, -1], [-1, 2], [1, -1]), *sizes[at + 1 :]]
    return tf.reshape(x.tensor, g.pick(merged, split, sizes[::-1], [-1], [-1, sizes[-1]]))


@step("moves", 2)
def unit_axis(g: Graph, x: Value) -> Any:
    units = [axis for axis, size in enumerate(x.sizes) if size == (1, 1)]
    if units and g.chance(0.7):
        return tf.squeeze(x.tensor, g.pick(*units))
    return tf.expand_dims(x.tensor, g.axis(x, 1))


@step("moves", 3)
def index(g: Graph, x: Value) -> Any:
    def entry(axis: int) -> Any:
        n = x.least(axis)
        start, stop = (g.pick(None, g.between(-n - 1, n + 1)) for _ in range(2))
        return g.pick(
            slice(None), slice(start, stop, g.pick(1, 1, 2, -1, -2)), g.between(-n, n - 1)
        )

    leading = g.between(0, x.rank)
    entries = [entry(axis) for axis in range(leading)]
    if g.chance(0.4):
        entries += [..., *(entry(axis) for axis in range(g.between(leading, x.rank), x.rank))]
    for _ in range(g.pick(0, 0, 1, 2)):
        entries.insert(g.between(0, len(entries)), None)
    return x.tensor[tuple(entries)]


@step("moves")
def window(g: Graph, x: Value) -> Any:
    begin = [g.between(0, min(size) - 1) for size in x.sizes]
    sizes = [g.pick(-1, g.between(1, x.least(axis) - at)) for axis, at in enumerate(begin)]
    return tf.slice(x.tensor, begin, sizes)


@step("moves", 2)
def join(g: Graph, x: Value) -> Any:
    parts = [x.tensor, *(g.partner(x, False) for _ in range(g.between(0, 2)))]
    return tf.concat(parts, g.axis(x)) if g.chance(0.6) else tf.stack(parts, g.axis(x, 1))


@step("moves", 2)
def cut(g: Graph, x: Value) -> Any:
    axis = g.axis(x)
    if g.chance(0.4):
        parts = tf.unstack(filled(x), x.fixed(axis), axis)
        return g.pick(g.pick(*parts), tf.stack(parts[:: g.pick(1, -1)], g.axis(x)))
    parts = tf.split(x.tensor, g.pick(2, [1, -1]), axis)
    return g.pick(*parts, tf.concat(parts[:: g.pick(1, -1)], axis))


@step("moves", 2)
def pad(g: Graph, x: Value) -> Any:
    amounts = [[g.pick(0, 0, 1, 2), g.pick(0, 0, 1)] for _ in range(x.rank)]
    if x.rank == 4 and g.chance(0.7):
        amounts[0] = amounts[3] = [0, 0]
    mode = g.pick("CONSTANT", "CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC")
    return tf.pad(x.tensor, amounts, mode, np.array(g.pick(0, 0, 1), x.dtype))


@step("moves", 2)
def repeat(g: Graph, x: Value) -> Any:
    if g.chance(0.5):
        return tf.tile(x.tensor, [g.pick(1, 1, 2) for _ in range(x.rank)])
    target = tf.shape(x.tensor) * [3 if size == (1, 1) else 1 for size in x.sizes]
    return tf.broadcast_to(x.tensor, tf.concat([g.pick([1], [2]), target], 0))


@step("moves", 2)
def reorder(g: Graph, x: Value) -> Any:
    axis = g.axis(x)
    indices = g.rng.integers(0, x.least(axis), g.pick((), (1,), (3,), (2, 2)))
    return g.pick(
        lambda: tf.gather(x.tensor, indices, axis=axis),
        lambda: tf.reverse(filled(x), list({axis % x.rank, g.axis(x) % x.rank})),
        lambda: tf.roll(x.tensor, g.between(-3, 3), axis),
        lambda: tf.ones_like(x.tensor),
    )()


@step("rounds", 5)
def product(g: Graph, x: Value) -> Any:
    need(x.rank >= 2)
    if not x.tensor.shape.is_fully_defined():
        filled(x)
    flip_x, flip_y = g.chance(0.2), g.chance(0.3)
    depth, units = x.fixed(-2 if flip_x else -1), g.between(1, 5)
    matrix = [(depth, depth), (units, units)][:: -1 if flip_y else 1]
    if g.chance(0.7):
        other = g.data([size for size, _ in matrix])
    else:
        other = g.input(x.sizes[g.between(0, x.rank - 2) : -2] + matrix, "float32").tensor
    return tf.matmul(floats(x), other, flip_x, flip_y)


@step("rounds", 8)
def convolve(g: Graph, x: Value) -> Any:
    filled(x)
    image, channels, outputs = floats(x, 3, 4), x.fixed(-1), g.between(1, 4)
    height, width, padding = g.between(1, 3), g.between(1, 3), g.pick("SAME", "VALID")
    stride, dilation = g.pick((1, 1), (1, 1), (2, 1), (1, 2))
    if x.rank == 3:
        kernel = g.data([width, channels, outputs])
        return tf.nn.convolution(image, kernel, stride, padding, dilations=dilation)
    kernel, strides = g.data([height, width, channels, outputs]), [1, stride, stride, 1]
    size = tf.shape(image)
    upsampled = [size[0], size[1] * stride, size[2] * stride, outputs]
    return g.pick(
        lambda: tf.nn.conv2d(image, kernel, stride, padding, dilations=dilation),
        lambda: tf.nn.convolution(image, kernel, stride, padding, dilations=dilation),
        lambda: tf.nn.depthwise_conv2d(image, kernel, strides, padding, dilations=[dilation] * 2),
        lambda: tf.nn.conv2d_transpose(image, kernel.swapaxes(2, 3), upsampled, stride),
    )()


@step("rounds", 2)
def pool(g: Graph, x: Value) -> Any:
    filled(x)
    function = g.pick(tf.nn.max_pool, tf.nn.avg_pool)
    return function(floats(x, 3, 4), g.between(1, 3), g.between(1, 2), g.pick("SAME", "VALID"))


@step("rounds")
def resize(g: Graph, x: Value) -> Any:
    size = [g.between(1, 8), g.between(1, 8)]
    return tf.image.resize(floats(x, 3, 4), size, g.pick("bilinear", "nearest"))


@step("rounds", 2)
def batch_norm(g: Graph, x: Value) -> Any:
    scale, offset, mean, variance = (g.data([x.fixed(-1)]) for _ in range(4))
    normalize = tf.compat.v1.nn.fused_batch_norm
    return normalize(floats(x, 4), scale, offset, mean, abs(variance) + 0.5, is_training=False)[0]
