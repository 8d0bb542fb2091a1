"""Trials of the operators that combine many elements, and of those that only move them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .draws import Draws, ints, plain
from .files import Tensor, Trial


def _with_full_rows(d: Draws, shape: tuple[int, ...]) -> Tensor:
    """The first two rows hold only the least code and the greatest, which strains a sum."""
    x, ends = d.tensor(shape, d.scale()), np.iinfo(d.dtype)
    x.codes[0], x.codes[1] = ends.min, ends.max
    return x


def reduction(operator: str, d: Draws) -> Trial:
    side = round(d.count(19) ** 0.5)
    d.figures["count"] = side**2
    shape, axes = d.pick(
        "layout", ((3, side, side, 2), (1, 2)), ((3, side**2), (1,)), ((3, side, 2, side), (1, -1))
    )
    x, keep = _with_full_rows(d, shape), d.pick("keep", False, True)
    exact = getattr(np, operator.lower())(x.real, axes, keepdims=keep)
    same = d.pick("alike", False, False, False, True)
    result = d.result(x.scale, x.zero) if same else d.result(x.scale / d.gain())
    options = ("Reducer", {"keepDims": keep})
    return Trial(operator, [x, ints(*axes)], result, exact, d.figures, options, x.scale / 2)


def pool(operator: str, d: Draws) -> Trial:
    side = round(d.count(19) ** 0.5)
    d.figures["count"] = side**2
    x, (fields, bounds) = _with_full_rows(d, (3, side, 2 * side, 2)), d.activation()
    fold = np.mean if operator == "AVERAGE_POOL_2D" else np.max
    exact = np.clip(fold(x.real.reshape(3, 1, side, 2, side, 2), (2, 4)), *bounds)
    sizes = dict.fromkeys(("strideW", "strideH", "filterWidth", "filterHeight"), side)
    options = ("Pool2D", {"padding": 1, **sizes, **fields})
    return Trial(operator, [x], _shared(d, x), exact, d.figures, options)


def normalization(operator: str, d: Draws) -> Trial:
    x, options, slack = _with_full_rows(d, (8, d.count(17))), None, 0
    beta = d.pick("beta", 1.0, 1.0, 0.25, 5.0) if operator == "SOFTMAX" else 1.0
    logits = beta * (x.real - x.real.max(1, keepdims=True))
    exact = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    result = d.fixed(2**-4, 127)
    if operator == "SOFTMAX":
        exact, result, options = np.exp(exact), d.fixed(2**-8, -128), ("Softmax", {"beta": beta})
        # The table for 16 bits ends at exp(-10), so each value adds to the sum, however low it is.
        slack = exact * x.codes.shape[1] / 2**14 * (d.dtype == "int16")
    elif operator == "L2_NORMALIZATION":
        exact = np.nan_to_num(x.real / np.linalg.norm(x.real, axis=1, keepdims=True))
        result, options = d.fixed(2**-7, 0), ("L2Norm", {})
    return Trial(operator, [x], result, exact, d.figures, options, slack)


def _shared(d: Draws, x: Tensor) -> Tensor:
    """Mostly the grid of `x`."""
    return d.result(x.scale * d.pick("rescale", 1, 1, 1, 1, 1.5), x.zero)


def resize(operator: str, d: Draws) -> Trial:
    corners, centres = d.pick("way", (False, False), (True, False), (False, True))
    x = d.tensor((2, 5, 7, 8), d.scale())
    sizes, exact, slack = d.pick("sizes", (10, 14), (40, 56), (3, 4), (13, 9), (97, 3)), x.real, 0
    for axis, size in enumerate(sizes, 1):
        old = exact.shape[axis]
        step = (old - corners) / (size - corners)
        at = np.clip((np.arange(size) + centres / 2) * step - centres / 2, 0, old - 1)
        weights = np.maximum(0, 1 - np.abs(at[:, None] - np.arange(old)))
        exact = np.moveaxis(np.tensordot(weights, exact, (1, axis)), 0, axis)
        # Positions have ten bits after the point, and their error adds up along the axis.
        slack += size / 2048 * np.ptp(x.real)
    options = ("ResizeBilinear", {"alignCorners": corners, "halfPixelCenters": centres})
    return Trial(operator, [x, ints(*sizes)], _shared(d, x), exact, d.figures, options, slack)


MARGINS = [[0, 0], [1, 1], [2, 0], [0, 0]]
MASK = np.arange(96).reshape(2, 4, 4, 3) % 5 < 2
# For two tensors `x` and `y` of the shape of the mask: the operands, the result and the options.
MOVES: dict[str, Callable[[Tensor, Tensor], tuple[Any, ...]]] = {
    "BROADCAST_TO": lambda x, y: ([x, ints(2, 2, 4, 4, 3)], np.stack([x.real] * 2)),
    "CONCATENATION": lambda x, y: ([x, y], np.vstack([x.real, y.real]), ("Concatenation", {})),
    "GATHER": lambda x, y: ([x, ints(1, 0, 1)], x.real[[1, 0, 1]], ("Gather", {})),
    "GATHER_ND": lambda x, y: ([x, ints([1], [0])], x.real[::-1]),
    "MAXIMUM": lambda x, y: ([x, y], np.maximum(x.real, y.real)),
    "MINIMUM": lambda x, y: ([x, y], np.minimum(x.real, y.real)),
    "MIRROR_PAD": lambda x, y: (
        [x, ints(*MARGINS)],
        np.pad(x.real, MARGINS, "reflect"),
        ("MirrorPad", {}),
    ),
    "PACK": lambda x, y: ([x, y], np.stack([x.real, y.real]), ("Pack", {"valuesCount": 2})),
    "PAD": lambda x, y: ([x, ints(*MARGINS)], np.pad(x.real, MARGINS)),
    "PADV2": lambda x, y: (
        [x, ints(*MARGINS), Tensor(y.codes[0, 0, 0, 0, ...], y.scale, y.zero, constant=True)],
        np.pad(x.real, MARGINS, constant_values=y.real.flat[0]),
    ),
    "REDUCE_MAX": lambda x, y: ([x, ints(1)], x.real.max(1), ("Reducer", {})),
    "REDUCE_MIN": lambda x, y: ([x, ints(1)], x.real.min(1), ("Reducer", {})),
    "RESHAPE": lambda x, y: ([x, ints(8, 12)], x.real.reshape(8, 12)),
    "RESIZE_NEAREST_NEIGHBOR": lambda x, y: (
        [x, ints(8, 4)],
        x.real.repeat(2, 1),
        ("ResizeNearestNeighbor", {}),
    ),
    "REVERSE_V2": lambda x, y: ([x, ints(0)], x.real[::-1]),
    "SELECT": lambda x, y: ([Tensor(MASK), x, y], np.where(MASK, x.real, y.real)),
    "SELECT_V2": lambda x, y: ([Tensor(MASK), x, y], np.where(MASK, x.real, y.real)),
    "SLICE": lambda x, y: ([x, ints(1, 0, 0, 0), ints(1, 4, 4, 3)], x.real[1:]),
    "SPACE_TO_BATCH_ND": lambda x, y: (
        [x, ints(1, 1), ints(*MARGINS[1:3])],
        np.pad(x.real, MARGINS),
    ),
    "BATCH_TO_SPACE_ND": lambda x, y: ([x, ints(1, 1), ints([1, 0], [0, 0])], x.real[:, 1:]),
    "TILE": lambda x, y: ([x, ints(2, 1, 1, 1)], np.vstack([x.real] * 2)),
    "TRANSPOSE": lambda x, y: ([x, ints(3, 2, 1, 0)], x.real.T),
}


def move(operator: str, d: Draws) -> Trial:
    x = d.tensor(MASK.shape, d.scale())
    operands, exact, *options = MOVES[operator](x, d.tensor(MASK.shape, x.scale, x.zero))
    return Trial(operator, operands, _shared(d, x), exact, d.figures, *options)


def arg_max(operator: str, d: Draws) -> Trial:
    x, options = d.tensor((8, 37), d.scale()), ("ArgMax", {"outputType": 2})
    return Trial(operator, [x, ints(1)], plain("int32"), x.real.argmax(1), d.figures, options)


TRIALS: dict[str, Callable[[str, Draws], Trial]] = {
    **dict.fromkeys(("MEAN", "SUM"), reduction),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), pool),
    **dict.fromkeys(("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"), normalization),
    "RESIZE_BILINEAR": resize,
    "ARG_MAX": arg_max,
    **dict.fromkeys(MOVES, move),
}
