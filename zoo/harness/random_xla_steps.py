"""The steps that random graphs for StableHLO have, besides those of `random_steps`.

Those that are only defined or well-conditioned on part of the line first squash their operand.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from .random_graph import Graph, Step, Value, need
from .random_steps import filled, floats, operands
from .random_steps import step as any_step

XLA_STEPS: list[tuple[str, Step, str]] = []
step = partial(any_step, table=XLA_STEPS)


def squashed(x: Value, *ranks: int) -> Any:
    """Within 0.9 of zero."""
    filled(x)
    return tf.tanh(floats(x, *ranks)) * 0.9


def rows(g: Graph, x: Value, count: int, depth: int) -> Any:
    """Coordinates in the first `depth` axes."""
    return np.stack([g.rng.integers(0, x.least(axis), count) for axis in range(depth)], -1)


def fed(g: Graph, values: Any) -> Any:
    """An input with these values, which the converter cannot fold."""
    values = np.asarray(values, "int32")
    tensor = tf.compat.v1.placeholder("int32", values.shape, f"x{len(g.inputs)}")
    g.evaluator.feed(tensor, [values] * 2)
    g.inputs.append(Value(tensor, [values] * 2, True, "input"))
    return tensor


def indices(g: Graph, values: Any) -> Any:
    return fed(g, values) if g.chance(0.6) else tf.constant(values, "int32")


@step("rounds", 5)
def special(g: Graph, x: Value) -> Any:
    unit, math = squashed(x), tf.math
    return g.pick(
        lambda: g.pick(tf.asin, tf.acos, tf.atanh, math.erfinv, tf.tan)(unit),
        lambda: g.pick(tf.sinh, tf.cosh, math.erfc, math.expm1)(unit * 3),
        lambda: g.pick(math.bessel_i0e, math.bessel_i1e)(unit * 30),
        lambda: g.pick(math.lgamma, math.digamma)(unit * 4 + 4),
        lambda: math.ndtri(unit / 2 + 0.5),
        lambda: g.pick(math.igamma, math.igammac)(g.pick(0.5, 3.0), unit * 4 + 4),
        lambda: math.betainc(2.0, 0.5, unit / 2 + 0.5),
        lambda: math.zeta(g.pick(1.5, 4.0), unit + 2),
        lambda: math.atan2(unit + 1, unit),
    )()


@step("moves", 2)
def bits(g: Graph, x: Value) -> Any:
    need("int" in x.dtype)
    logic = tf.bitwise
    shift = np.array(g.between(0, 7), x.dtype)
    return g.pick(
        lambda: g.pick(logic.bitwise_and, logic.bitwise_or, logic.bitwise_xor)(*operands(g, x)),
        lambda: g.pick(logic.left_shift, logic.right_shift)(x.tensor, shift),
        lambda: logic.invert(x.tensor),
        lambda: tf.raw_ops.PopulationCount(x=x.tensor),
        lambda: tf.bitcast(x.tensor, "uint8"),
        lambda: g.pick(tf.truncatediv, tf.truncatemod)(x.tensor, shift + 1),
    )()


@step("rounds", 2)
def scan(g: Graph, x: Value) -> Any:
    if g.chance(0.3):
        return tf.reduce_prod(squashed(x) + 1, g.axis(x))
    if g.chance(0.5):
        return tf.math.cumulative_logsumexp(squashed(x), g.axis(x), reverse=g.chance(0.5))
    return tf.math.cumprod(squashed(x) + 1, g.axis(x), g.chance(0.5), g.chance(0.5))


@step("rounds", 3)
def segments(g: Graph, x: Value) -> Any:
    math, data = tf.math, squashed(x)
    ids = g.rng.integers(0, 4, x.fixed(0))
    if g.chance(0.5):
        kinds = (math.segment_sum, math.segment_mean, math.segment_max, math.segment_prod)
        return g.pick(*kinds)(data, np.sort(ids))
    if g.chance(0.3):
        return tf.maximum(math.unsorted_segment_max(data, indices(g, ids), 5), -2)
    function = g.pick(math.unsorted_segment_sum, math.unsorted_segment_prod)
    return function(data, indices(g, ids - 1), 4)


@step("rounds", 3)
def scatter(g: Graph, x: Value) -> Any:
    depth = g.between(1, x.rank)
    places = np.unique(rows(g, x, 3, depth), axis=0)
    updates = g.data([len(places), *map(x.fixed, range(depth, x.rank))], x.dtype)
    kinds = ("update", "add", "sub", "max", "min")
    return getattr(tf, f"tensor_scatter_nd_{g.pick(*kinds)}")(x.tensor, indices(g, places), updates)


@step("moves", 4)
def gather(g: Graph, x: Value) -> Any:
    need(x.rank)
    axis = g.axis(x)
    return g.pick(
        lambda: tf.gather_nd(x.tensor, indices(g, rows(g, x, 3, g.between(1, x.rank)))),
        lambda: tf.gather(
            x.tensor, indices(g, g.rng.integers(0, x.least(1), (x.fixed(0), 2))), batch_dims=1
        ),
        lambda: x.tensor[fed(g, g.between(-x.least(0), x.least(0) - 1))],
        lambda: tf.roll(x.tensor, fed(g, g.between(-9, 9)), axis),
        lambda: tf.slice(x.tensor, fed(g, rows(g, x, 1, x.rank)[0]), [1] * x.rank),
        lambda: tf.repeat(x.tensor, g.rng.integers(0, 3, x.fixed(axis)), axis),
        lambda: tf.reverse_sequence(
            x.tensor, indices(g, g.rng.integers(0, x.least(1) + 1, x.fixed(0))), 1, 0
        ),
    )()


@step("jumps", 3)
def order(g: Graph, x: Value) -> Any:
    need(x.rank and x.dtype in ("float32", "int32"))
    place, direction = g.between(0, x.least(-1) - 1), g.pick("ASCENDING", "DESCENDING")
    return g.pick(
        lambda: tf.sort(filled(x), g.axis(x), direction),
        lambda: tf.math.top_k(x.tensor, place + 1).indices,
        lambda: tf.raw_ops.NthElement(input=x.tensor, n=place, reverse=g.chance(0.5)),
        lambda: tf.searchsorted(tf.sort(x.tensor), x.tensor, g.pick("left", "right")),
        lambda: tf.one_hot(tf.argmax(x.tensor, -1), 3, axis=g.pick(0, -1)),
    )()


@step("jumps")
def choose(g: Graph, x: Value) -> Any:
    """Its size depends on the data, which XLA cannot take."""
    need(g.chance(0.3) and x.dtype != "bool")
    flat = tf.reshape(x.tensor, [-1])
    return tf.boolean_mask(flat, flat > 0) if g.chance(0.5) else tf.unique(flat).y


@step("moves", 2)
def band(g: Graph, x: Value) -> Any:
    need(x.rank >= 2)
    offset, matrices = g.between(-1, 1), filled(x)
    return g.pick(
        lambda: tf.linalg.band_part(matrices, g.between(-1, 1), g.between(-1, 1)),
        lambda: tf.linalg.diag_part(matrices, k=g.pick(offset, (offset - 1, offset))),
        lambda: tf.linalg.diag(matrices, k=offset),
        lambda: tf.linalg.set_diag(matrices, tf.linalg.diag_part(matrices)[..., ::-1]),
    )()


@step("rounds", 5)
def linear_algebra(g: Graph, x: Value) -> Any:
    need(x.rank >= 2)
    linalg, unit = tf.linalg, squashed(x)
    gram = tf.matmul(unit, unit, transpose_b=True) / x.least(-1) + np.eye(x.fixed(-2))
    lopsided = linalg.band_part(gram, 1, -1)[..., ::-1, :]
    return g.pick(
        lambda: g.pick(linalg.cholesky, linalg.eigvalsh)(gram),
        lambda: g.pick(linalg.inv, linalg.det)(lopsided),
        lambda: linalg.solve(lopsided, unit, g.chance(0.5)),
        lambda: linalg.triangular_solve(gram, unit, g.chance(0.5), g.chance(0.5)),
        lambda: g.pick(*linalg.qr(gram)),
        lambda: linalg.svd(unit, compute_uv=False),
    )()


@step("rounds", 2)
def einsum(g: Graph, x: Value) -> Any:
    letters = "abcdefg"[: x.rank]
    shared = [str(it) for it in g.rng.permutation(list(letters)) if g.chance(0.5)]
    other = g.data([x.fixed(letters.index(it)) for it in shared] + [2])
    kept = "".join(it for it in g.rng.permutation([*letters, "z"]) if g.chance(0.6))
    return tf.einsum(f"{letters},{''.join(shared)}z->{kept}", squashed(x), other)


@step("rounds", 2)
def fourier(g: Graph, x: Value) -> Any:
    signal, unit, length = tf.signal, squashed(x), [g.between(2, 9)]
    return g.pick(
        lambda: tf.abs(signal.rfft(unit, length)),
        lambda: signal.irfft(signal.rfft(unit), length),
        lambda: tf.math.real(g.pick(signal.fft, signal.ifft)(tf.complex(unit, 1 - unit))),
        lambda: tf.abs(signal.rfft2d(unit)),
    )()


@step("rounds", 5)
def volume(g: Graph, x: Value) -> Any:
    unit = squashed(x, 4, 5)
    unit = unit[None] if x.rank == 4 else unit
    window, padding = [g.between(1, 3) for _ in range(3)], g.pick("SAME", "VALID")
    strides = [1, *(g.between(1, 2) for _ in range(3)), 1]
    kernel = g.data([*window, x.fixed(-1), 2])
    larger = tf.concat([tf.shape(unit)[:4] * strides[:4], [2]], 0)
    return g.pick(
        lambda: tf.nn.conv3d(unit, kernel, strides, padding),
        lambda: tf.nn.conv3d_transpose(unit, kernel.swapaxes(3, 4), larger, strides),
        lambda: g.pick(tf.nn.max_pool3d, tf.nn.avg_pool3d)(unit, window, strides, "SAME"),
    )()


@step("rounds", 5)
def image(g: Graph, x: Value) -> Any:
    unit, size = squashed(x, 4), [g.between(1, 8), g.between(1, 8)]
    window, steps = [1, 2, g.between(1, 3), 1], [1, g.between(1, 2), 1, 1]
    return g.pick(
        lambda: tf.image.resize(unit, size, g.pick("area", "lanczos3", "gaussian")),
        lambda: tf.compat.v1.image.resize(unit, size, g.pick(0, 1), align_corners=g.chance(0.5)),
        lambda: tf.image.extract_patches(unit, window, steps, [1] * 4, "SAME"),
        lambda: tf.nn.dilation2d(unit, g.data([2, 2, x.fixed(3)]), steps, "SAME", "NHWC", [1] * 4),
        lambda: tf.nn.local_response_normalization(unit, 1),
        lambda: g.pick(tf.nn.depth_to_space, tf.nn.space_to_depth)(unit, 2),
        lambda: tf.space_to_batch(unit, [2, 1], [[x.fixed(1) % 2, 0], [0, 1]]),
    )()


@step("rounds", 4)
def gradient(g: Graph, x: Value) -> Any:
    unit, size = squashed(x, 4), [g.between(1, 8), g.between(1, 8)]
    stride, padding = g.between(1, 2), g.pick("SAME", "VALID")
    kernel = tf.constant(g.data([g.between(1, 3), 2, x.fixed(3), 2]))
    result, source = g.pick(
        lambda: (tf.nn.conv2d(unit, kernel, stride, padding), g.pick(unit, kernel)),
        lambda: (tf.nn.avg_pool2d(unit, g.between(1, 3), stride, padding), unit),
        lambda: (tf.image.resize(unit, size, g.pick("bilinear", "nearest")), unit),
        lambda: (tf.pad(unit, [[0, 0], [1, 0], [1, 1], [0, 0]], "SYMMETRIC"), unit),
    )()
    need(all(sample.size for sample in g.evaluator.samples(result)))
    return tf.gradients(tf.sin(result), source)[0]
