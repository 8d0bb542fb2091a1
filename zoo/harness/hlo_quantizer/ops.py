"""Single ops on quantized types, against their definition: dequantize, compute, quantize."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .running import TO_INTEGERS, compare_codes, main_function, on_xla, opt, tensor

STORAGE: dict[str, Any] = {"i8": np.int8, "u8": np.uint8, "i16": np.int16, "i32": np.int32}


@dataclass
class Quantized:
    shape: tuple[int, ...]
    scale: Any
    zero_point: Any = 0
    storage: str = "i8"
    axis: int | None = None

    def __str__(self) -> str:
        scales, zero_points = np.broadcast_arrays(np.ravel(self.scale), self.zero_point)
        grids = ",".join(f"{a:e}:{b}" for a, b in zip(scales, zero_points, strict=True))
        grids = f", {grids}" if self.axis is None else f":{self.axis}, {{{grids}}}"
        return tensor(self.shape, f"!quant.uniform<{self.storage}:f32{grids}>")

    def along(self, numbers: Any) -> Any:
        trailing = 0 if self.axis is None else len(self.shape) - self.axis - 1
        return np.reshape(numbers, (-1, *[1] * trailing) if np.ndim(numbers) else ())

    def draw(self, random: Any) -> Any:
        ends = np.iinfo(STORAGE[self.storage])
        codes = random.integers(max(ends.min, -30000), min(ends.max, 30000) + 1, self.shape)
        return codes.astype(STORAGE[self.storage])

    def dequantize(self, codes: Any) -> Any:
        steps = codes.astype(np.int64) - self.along(self.zero_point)
        return np.asarray(steps * self.along(self.scale), np.float32)

    def quantize(self, real: Any) -> Any:
        ends = np.iinfo(STORAGE[self.storage])
        steps = np.round(real / self.along(self.scale) + self.along(self.zero_point))
        return steps.clip(ends.min, ends.max).astype(STORAGE[self.storage])


def convolution(layout: str, window: str, groups: int = 1) -> str:
    counts = f"batch_group_count = 1 : i64, feature_group_count = {groups} : i64"
    return f"convolution(%a0, %a1) dim_numbers = {layout}, window = {{{window}}} {{{counts}}}"


Q, THREE = Quantized, [0.011, 0.023, 0.037]
NHWC, NCHW = "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]", "[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]"
DOT = "dot_general %a0, %a1, contracting_dims = [1] x [0]"
BATCHED = "dot_general %a0, %a1, batching_dims = [0] x [2], contracting_dims = [2] x [1]"
ROWS = Q((40, 3), 0.031, -7)

# The op, its operands and its result.
OPS = {
    "requantize": ("uniform_quantize %a0", [ROWS], Q((40, 3), 0.047, 100, "u8")),
    "requantize, shift": ("uniform_quantize %a0", [ROWS], Q((40, 3), 0.031, 40)),
    "requantize, other axis": (
        "uniform_quantize %a0",
        [Q((3, 3), THREE, [1, -2, 3], axis=0)],
        Q((3, 3), THREE, [0, 5, 9], axis=1),
    ),
    "requantize, wide": (
        "uniform_quantize %a0",
        [Q((40, 3), THREE, 77, "i32", 1)],
        Q((40, 3), 0.0213, -5, "i16"),
    ),
    "add": ("add %a0, %a1", [ROWS, Q((40, 3), 0.017, 30)], Q((40, 3), 0.043, 3)),
    "add, saturating": ("add %a0, %a1", [ROWS, Q((40, 3), 0.031, 30)], Q((40, 3), 0.031, 9)),
    "multiply": ("multiply %a0, %a1", [ROWS, ROWS], Q((40, 3), 0.11, -2)),
    "tanh": ("tanh %a0", [ROWS], Q((40, 3), 1 / 128)),
    "maximum, two grids": ("maximum %a0, %a1", [ROWS, Q((40, 3), 0.017, 30)], ROWS),
    "transpose, per axis": (
        "transpose %a0, dims = [1, 0]",
        [Q((40, 3), THREE, axis=1)],
        Q((3, 40), THREE, axis=0),
    ),
    "concatenate, two grids": (
        "concatenate %a0, %a1, dim = 0",
        [ROWS, Q((2, 3), 0.017, 30)],
        Q((42, 3), 0.031, -7),
    ),
    "dot": (DOT, [ROWS, Q((3, 3), THREE, axis=1)], Q((40, 3), 0.13, 4)),
    "dot, summed axis": (DOT, [ROWS, Q((3, 5), THREE, axis=0)], Q((40, 5), 0.13, 4)),
    "dot, unsigned": (
        DOT,
        [Q((40, 3), 0.031, 120, "u8"), Q((3, 5), 0.02, 133, "u8")],
        Q((40, 5), 0.13, 128, "u8"),
    ),
    "dot, 16 bits": (DOT, [Q((9, 3), 1e-4, 0, "i16"), Q((3, 5), 0.02)], Q((9, 5), 0.13)),
    "dot, batched": (
        BATCHED,
        [Q((3, 5, 4), 0.03, 21), Q((6, 4, 3), THREE, axis=2)],
        Q((3, 5, 6), 0.17, 4),
    ),
    "convolution": (
        convolution(NHWC, "stride = [2, 1], pad = [[1, 2], [-1, 1]], rhs_dilate = [1, 2]"),
        [Q((2, 6, 7, 2), 0.03, -100), Q((3, 2, 2, 3), THREE, axis=3)],
        Q((2, 4, 5, 3), 0.7, 4),
    ),
    "convolution, transposed": (
        convolution(NCHW, "pad = [[1, 1], [1, 1]], lhs_dilate = [2, 2]", groups=3),
        [Q((1, 3, 4, 4), 0.03, 50), Q((3, 1, 3, 3), THREE, axis=0)],
        Q((1, 3, 7, 7), 0.19, 4),
    ),
    "convolution, zero points": (
        convolution(NHWC, "pad = [[1, 1], [1, 1]]"),
        [Q((1, 4, 4, 2), 0.03, 50), Q((3, 3, 2, 3), THREE, [9, -20, 0], axis=3)],
        Q((1, 4, 4, 3), 0.7, 4),
    ),
}


def program(op: str, inputs: list[str], result: str) -> str:
    body = f"%y = stablehlo.{op} : ({', '.join(inputs)}) -> {result}"
    return main_function(inputs, body, result)


def faults(tool: Path) -> Iterator[tuple[str, str]]:
    random = np.random.default_rng(0)
    for name, (op, operands, result) in OPS.items():
        codes = [operand.draw(random) for operand in operands]
        reals = [it.dequantize(x) for it, x in zip(operands, codes, strict=True)]
        *floats, float_result = (tensor(it.shape, "f32") for it in (*operands, result))
        in_float = program(op.replace("uniform_quantize", "convert"), floats, float_result)
        text = opt(tool, program(op, list(map(str, operands)), str(result)), *TO_INTEGERS)
        yield name, compare_codes(on_xla(text, *codes), result.quantize(on_xla(in_float, *reals)))
