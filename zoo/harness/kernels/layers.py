"""Trials of convolutions and matrix products. On float32 inputs they are the hybrid kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .draws import Draws, Shape, ints, plain
from .files import BLOCK, Tensor, Trial

Product = Callable[[np.ndarray, np.ndarray], np.ndarray]
UNITS = 20
INT32, INT64 = 2, 4


def _input(d: Draws, shape: Shape) -> Tensor:
    """The first row is the one that strains the sums most."""
    if d.dtype == "float32":
        return Tensor((d.rng.normal(0.3, 1, shape) * d.scale()).astype(np.float32))
    x, ends = d.tensor(shape, d.scale()), np.iinfo(d.dtype)
    x.codes[0] = ends.max if x.zero < (ends.min + ends.max) / 2 else ends.min
    return x


def _weights(d: Draws, shape: Shape, axis: int | None, nibbles: bool = False) -> Tensor:
    scale, most = d.power("weights", (-12, -4), (-30, 8)), 7 if nibbles else 127
    if d.dtype == "uint8":
        weights = d.tensor(shape, scale)
        return Tensor(weights.codes, scale, weights.zero, constant=True)
    codes = d.rng.integers(d.pick("least", -most, -most, most // 2), most + 1, shape)
    if axis is None or d.pick("per_tensor", False, False, True):
        return Tensor(codes.astype(np.int8), scale, constant=True, nibbles=nibbles)
    scales = scale * np.append(1, 2 ** d.rng.uniform(-3, 0, shape[axis] - 1))
    return Tensor(codes.astype(np.int8), scales, 0, axis, constant=True, nibbles=nibbles)


def _bias(d: Draws, x: Tensor, weights: Tensor, options: Any) -> Tensor | None:
    """Sets the option that goes with it, or now and then leaves that out."""
    is_optional, fields = options[0] in ("FullyConnected", "TransposeConv"), options[1]
    kinds = ["int64", "int64", "int32"] if d.dtype == "int16" else ["int32", "int32"]
    kind = d.pick("bias", *kinds, *[None] * is_optional)
    if d.dtype == "int16" and "depthMultiplier" not in fields and d.pick("told", True, True, False):
        fields["quantizedBiasType"] = INT32 if kind == "int32" else INT64
    codes = d.rng.integers(-5000, 5000, UNITS) >> d.rng.integers(0, 13, UNITS)
    if kind is None:
        return None
    if d.dtype == "float32":
        scale = d.figures["scale"] * d.figures["weights"] / 10
        return Tensor((codes * scale).astype(np.float32), constant=True)
    return Tensor(codes.astype(kind), x.scale * weights.scale, constant=True)


def _finish(d: Draws, x: Tensor, weights: Tensor, product: Product) -> tuple[Tensor, np.ndarray]:
    """The result's grid, and the slack. A hybrid kernel rounds its input to a byte."""
    if d.dtype == "float32":
        noise = np.sqrt(product(np.ones_like(x.real), weights.real**2))
        return plain("float32"), 3 * noise * np.abs(x.real).max() / 127
    unit = x.scale * np.max(weights.scale)
    spanning = np.abs(product(x.real, weights.real)).max() / np.iinfo(d.dtype).max or unit
    result = d.result(spanning if d.pick("spanning", True, False) else unit / d.gain())
    d.figures["gain"] = unit / result.scale
    return result, unit


def _layer(
    operator: str, d: Draws, x: Tensor, weights: Tensor, product: Product, options: Any
) -> Trial:
    activation, bounds = d.activation()
    options[1].update(activation)
    bias, (result, slack) = _bias(d, x, weights, options), _finish(d, x, weights, product)
    exact = np.clip(product(x.real, weights.real) + (bias.real if bias else 0), *bounds)
    operands = [x, weights, bias]
    if operator == "TRANSPOSE_CONV":
        operands = [ints(*exact.shape), weights, x, *([bias] if bias else [])]
    return Trial(operator, operands, result, exact, d.figures, options, slack)


def _windows(x: np.ndarray, stride: int) -> np.ndarray:
    """Of three by three pixels, padded as SAME does for an odd size."""
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    return sliding_window_view(padded, (3, 3), (1, 2))[:, ::stride, ::stride]


def dense(operator: str, d: Draws) -> Trial:
    depth, nibbles = d.count(17), d.dtype != "uint8" and d.pick("nibbles", False, False, True)
    blocks = nibbles and d.dtype == "float32" and d.pick("blocks", False, True)
    depth += -depth % BLOCK * blocks
    x, weights = _input(d, (7, depth)), _weights(d, (UNITS, depth), 0, nibbles)
    if blocks:
        weights.scale = d.rng.uniform(1e-3, 1e-2, (UNITS, depth // BLOCK)).astype(np.float16)
    elif d.dtype == "int8" and d.pick("computed", False, False, False, True):
        weights = d.tensor(weights.codes.shape, d.figures["weights"])
    fields = {"asymmetricQuantizeInputs": d.dtype == "float32" and d.pick("shifted", True, False)}
    return _layer(operator, d, x, weights, lambda x, w: x @ w.T, ("FullyConnected", fields))


def convolution(operator: str, d: Draws) -> Trial:
    depth, groups, stride = d.count(13), d.pick("groups", 1, 1, 1, 2), d.pick("stride", 1, 2)
    nibbles = d.dtype != "uint8" and d.pick("nibbles", False, False, False, True)
    x = _input(d, (2, 3, 5, groups * depth))
    weights = _weights(d, (UNITS, 3, 3, depth), 0, nibbles)

    def product(x: np.ndarray, w: np.ndarray) -> np.ndarray:
        parts = zip(np.split(_windows(x, stride), groups, 3), np.split(w, groups), strict=True)
        return np.concatenate([np.tensordot(x, w, ([4, 5, 3], [1, 2, 3])) for x, w in parts], 3)

    options = ("Conv2D", {"strideW": stride, "strideH": stride})
    return _layer(operator, d, x, weights, product, options)


def depthwise(operator: str, d: Draws) -> Trial:
    copies, stride = d.pick("copies", 1, 1, 2), d.pick("stride", 1, 2)
    nibbles = d.dtype != "uint8" and d.pick("nibbles", False, False, False, True)
    x, weights = _input(d, (2, 5, 7, UNITS // copies)), _weights(d, (1, 3, 3, UNITS), 3, nibbles)

    def product(x: np.ndarray, w: np.ndarray) -> np.ndarray:
        return np.asarray(
            np.einsum("nyxcij,ijc->nyxc", _windows(x.repeat(copies, 3), stride), w[0])
        )

    fields = {"strideW": stride, "strideH": stride, "depthMultiplier": copies}
    return _layer(operator, d, x, weights, product, ("DepthwiseConv2D", fields))


def transposed(operator: str, d: Draws) -> Trial:
    depth, stride = d.count(13), d.pick("stride", 1, 2)
    x, weights = _input(d, (2, 3, 4, depth)), _weights(d, (UNITS, 3, 3, depth), 0)

    def product(x: np.ndarray, w: np.ndarray) -> np.ndarray:
        y = np.zeros((2, 2 * stride + 3, 3 * stride + 3, UNITS))
        for i, j in np.ndindex(3, 3):
            y[:, i::stride, j::stride][:, :3, :4] += x @ w[:, i, j].T
        return y

    options = ("TransposeConv", {"padding": 1, "strideW": stride, "strideH": stride})
    return _layer(operator, d, x, weights, product, options)


def matmul(operator: str, d: Draws) -> Trial:
    depth, flip = d.count(16), d.pick("flip", False, True)
    batch = d.pick("batch", (), (), (1,), (3,), (2, 1), (2, 3), (1, 1, 3))
    x = _input(d, d.pick("left", (2, 3), (2, 3), (1, 3), (1, 1), (2, 2, 3)) + (2, depth))
    shape = batch + ((5, depth) if flip else (depth, 5))
    if d.dtype == "float32":
        y = _weights(d, shape, len(shape) - 1 - flip)
    elif d.pick("bytes", False, False, True):
        y = _weights(d, shape, None)
    else:
        y = d.tensor(shape, d.scale("weights"))
        y.codes[..., 0, :] = y.codes[..., 0] = np.iinfo(d.dtype).max
        y.constant = d.pick("constant", False, True)

    def product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(x @ (y.swapaxes(-1, -2) if flip else y))

    shifted = d.dtype == "float32" and d.pick("shifted", True, False)
    (result, slack), exact = _finish(d, x, y, product), product(x.real, y.real)
    if turn := d.pick("turn", False, False, False, True):
        x.codes = np.ascontiguousarray(x.codes.swapaxes(-1, -2))
    options = ("BatchMatMul", {"adjX": turn, "adjY": flip, "asymmetricQuantizeInputs": shifted})
    return Trial(operator, [x, y], result, exact, d.figures, options, slack)


TRIALS: dict[str, Callable[[str, Draws], Trial]] = {
    "FULLY_CONNECTED": dense,
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": depthwise,
    "TRANSPOSE_CONV": transposed,
    "BATCH_MATMUL": matmul,
}
