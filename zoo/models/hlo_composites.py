"""The composites of PyTorch's and JAX's exporters, against their decompositions on XLA."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from _samples import normal, weight
from harness.case import Call, Case
from harness.registry import recipe

Function = Callable[..., Any]


def composite(name: str, decomposition: Function, *operands: Any, **attributes: Any) -> Any:
    from jax import lax

    named = lax.composite(lambda *arrays, **_: decomposition(*arrays), name)
    return named(*operands, **attributes)


def exported(folder: Path, function: Function, arrays: list[np.ndarray], **fields: Any) -> Case:
    import jax
    import jax.export

    (folder / "model.jax").write_bytes(jax.export.export(jax.jit(function))(*arrays).serialize())
    inputs = {f"arg{index}": array for index, array in enumerate(arrays)}
    results = jax.jit(function)(*arrays)
    outputs = {f"output{index}": np.asarray(result) for index, result in enumerate(results)}
    calls = [Call(None, inputs, outputs)]
    return Case("model.jax", calls, skip_official="it does not read StableHLO", **fields)


@recipe("hlo-composites/activations")
def activations(folder: Path) -> Case:
    import jax

    rng = np.random.default_rng(0)
    table = normal(rng, 20, 6, scale=3)

    def forward(ids: Any) -> list[Any]:
        x = composite("odml.embedding_lookup", lambda ids, rows: rows[ids], ids, table)
        return [
            composite("aten.hardswish.default", jax.nn.hard_swish, x),
            composite("aten.gelu.default", lambda x: jax.nn.gelu(x, False), x, approximate="none"),
            composite("aten.gelu.default", jax.nn.gelu, x, approximate="tanh"),
            composite("tfl.gelu", jax.nn.gelu, -x, approximate=True),
            composite("tfl.gelu", lambda x: jax.nn.gelu(2 * x), x, approximate=True, gain=2),
            composite("odml.rms_norm", lambda x: x / (x * x).mean(-1, keepdims=True) ** 0.5, x),
        ]

    ids = rng.integers(0, 20, 7, np.int32)
    return exported(folder, forward, [ids], builtins=["EMBEDDING_LOOKUP", "HARD_SWISH", "GELU"])


def averaging(length: int, size: int, stride: int, margin: int, ceil: bool, counts: bool) -> Any:
    """The matrix that pools one axis, as `torch.nn.AvgPool2d` is documented to."""
    count = (math.ceil if ceil else math.floor)((length + 2 * margin - size) / stride) + 1
    starts = range(-margin, length, stride)[:count]
    matrix = np.zeros((len(starts), length), np.float32)
    for row, start in zip(matrix, starts, strict=True):
        inside = range(max(start, 0), min(start + size, length))
        row[inside] = 1 / (min(start + size, length + margin) - start if counts else len(inside))
    return matrix


def along_sides(rows: np.ndarray, columns: np.ndarray) -> Function:
    return lambda x: rows @ x @ columns.T


@recipe("hlo-composites/pools")
def pools(folder: Path) -> Case:
    def pool(x: Any, size: int, stride: int, margin: int, ceil: bool, counts: bool) -> Any:
        sides = (averaging(length, size, stride, margin, ceil, counts) for length in x.shape[2:])
        amounts = {"kernel_size": size, "stride": stride, "padding": margin}
        attributes = {name: np.array([it, it], np.int64) for name, it in amounts.items()}
        flags = {"ceil_mode": ceil, "count_include_pad": counts, "divisor_override": "py_None"}
        return composite("aten.avg_pool2d.default", along_sides(*sides), x, **attributes, **flags)

    def forward(x: Any) -> list[Any]:
        windows = [(2, 2, 0), (3, 1, 1), (3, 2, 1), (2, 2, 1), (4, 3, 1), (2, 3, 0)]
        flags = [(ceil, counts) for ceil in (False, True) for counts in (False, True)]
        return [pool(x, *window, *pair) for window in windows for pair in flags]

    image = normal(np.random.default_rng(0), 2, 3, 7, 8)
    return exported(folder, forward, [image], builtins=["AVERAGE_POOL_2D"])


@recipe("hlo-composites/resizing")
def resizing(folder: Path) -> Case:
    import jax

    def resize(name: str, method: str, x: Any, size: list[int], is_planar: bool) -> Any:
        shape = (*x.shape[:2], *size) if is_planar else (len(x), *size, x.shape[3])
        attributes = {"size": np.array(size, np.int64), "is_nchw_op": is_planar}
        return composite(name, lambda x: jax.image.resize(x, shape, method), x, **attributes)

    def between_corners(length: int, count: int) -> np.ndarray:
        places = np.linspace(0, length - 1, count)[:, None]
        return np.maximum(1 - np.abs(places - np.arange(length)), 0).astype(np.float32)

    def forward(x: Any) -> list[Any]:
        kinds = {"odml.upsample_bilinear2d": "linear", "tfl.resize_nearest_neighbor": "nearest"}
        results = [
            resize(*kind, x, size, is_planar)
            for kind in kinds.items()
            for size in ([12, 18], [9, 7], [3, 2])
            for is_planar in (False, True)
        ]
        corners = along_sides(between_corners(6, 11), between_corners(6, 4))
        attributes = {"size": np.array([11, 4], np.int64), "align_corners": True}
        return [*results, composite("odml.upsample_bilinear2d", corners, x, **attributes)]

    image = normal(np.random.default_rng(0), 1, 6, 6, 6)
    builtins = ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]
    return exported(folder, forward, [image], builtins=builtins)


def stated(scale: Any, zero: int, narrow: bool = False) -> dict[str, Any]:
    scales = np.atleast_1d(np.asarray(scale, np.float32))
    attributes = {"scale": scales, "zero_point": np.full(len(scales), zero, np.int32)}
    return attributes | {"dtype": "i8", "narrow_range": narrow}


def steps(x: Any, scale: Any, zero: int, narrow: bool = False) -> Any:
    return ((x / scale).round() + zero).clip(-128 + narrow, 127)


def fake_quant(x: Any, scale: Any, zero: int, narrow: bool = False) -> Any:
    attributes = stated(scale, zero, narrow) | {"quantization_dimension": x.ndim - 1}
    return composite(
        "quant.fake_quant",
        lambda x: (steps(x, scale, zero, narrow) - zero) * scale,
        x,
        **attributes,
    )


@recipe("hlo-composites/quantization")
def quantization(folder: Path) -> Case:
    import jax

    rng = np.random.default_rng(0)
    kernel, bias = weight(rng, 3, 3, 3, 8), normal(rng, 8, scale=0.2)
    codes = rng.integers(-127, 128, (288, 5), np.int8)

    def real(stored: Any, scale: float, zero: int) -> Any:
        def decomposition(stored: Any) -> Any:
            return (stored.astype(np.float32) - zero) * scale

        return composite("quant.dequantize", decomposition, stored, **stated(scale, zero))

    def forward(x: Any) -> list[Any]:
        weights = fake_quant(kernel, np.abs(kernel).max((0, 1, 2)) / 127, 0, narrow=True)
        layout = ("NHWC", "HWIO", "NHWC")
        x = fake_quant(x, 0.027, 2)
        x = jax.lax.conv_general_dilated(x, weights, (1, 1), "SAME", dimension_numbers=layout)
        x = fake_quant(jax.nn.relu(x + bias), 0.015, -128)
        x = fake_quant(composite("aten.hardswish.default", jax.nn.hard_swish, x), 0.016, -120)
        x = x.reshape(2, -1) @ real(codes, 8e-4, 0)
        x = composite(
            "quant.quantize", lambda x: steps(x, 0.012, 3).astype(np.int8), x, **stated(0.012, 3)
        )
        return [real(x, 0.012, 3)]

    builtins = ["CONV_2D", "HARD_SWISH", "FULLY_CONNECTED"]
    fields = {"builtins": builtins, "float_operators": 0, "tolerance": 0.03}
    return exported(folder, forward, [normal(rng, 2, 6, 6, 3)], **fields)
