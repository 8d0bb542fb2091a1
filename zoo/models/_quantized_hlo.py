"""Writes a StableHLO program on quantized types, and its meaning as a second one in float.

StableHLO defines a quantized op as its float op, with the result rounded onto the grid. The second
program says just that, and XLA runs it for the expected results.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness.case import Call, Case, Tensors

Shape = tuple[int, ...]
ELEMENTS = {"float32": "f32", "int8": "i8", "uint8": "ui8", "int32": "i32", "bool": "i1"}


@dataclass(frozen=True)
class Grid:
    scale: Any  # One number, or one for each position of `axis`.
    zero: int = 0
    storage: str = "i8"
    axis: int | None = None
    limits: tuple[int, int] | None = None

    @property
    def ends(self) -> tuple[int, int]:
        count = 2 ** int(self.storage[1:])
        low = -count // 2 if self.storage[0] == "i" else 0
        return self.limits or (low, low + count - 1)

    def scales(self, rank: int) -> np.ndarray:
        trailing = 0 if self.axis is None else rank - self.axis - 1
        return np.asarray(self.scale, np.float32).reshape(np.shape(self.scale) + (1,) * trailing)

    def __str__(self) -> str:
        grids = ", ".join(f"{it:.17e}:{self.zero}" for it in self.scales(0).ravel().tolist())
        storage = self.storage + ("<{}:{}>".format(*self.limits) if self.limits else "")
        where = f", {grids}" if self.axis is None else f":{self.axis}, {{{grids}}}"
        return f"!quant.uniform<{storage}:f32{where}>"


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape
    element: Grid | str

    def type(self, in_float: bool) -> str:
        element = "f32" if in_float and isinstance(self.element, Grid) else self.element
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{element}>"


def dense(array: np.ndarray, shape: Shape, element: str) -> str:
    numbers = np.broadcast_to(array, shape)
    text = f'"0x{numbers.tobytes().hex()}"' if element == "f32" else numbers.tolist()
    return f"dense<{text}> : {Value('', shape, element).type(False)}"


class Program:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.inputs: list[tuple[Value, np.ndarray, np.ndarray]] = []
        self.quantized: list[str] = []
        self.in_float: list[str] = []

    def input(self, array: np.ndarray, grid: Grid | None = None) -> Value:
        """An argument with these numbers, which with a grid are its codes."""
        value = Value(f"%arg{len(self.inputs)}", array.shape, grid or ELEMENTS[array.dtype.name])
        self.inputs.append((value, array, self.reals(array, grid) if grid else array))
        return value

    def floats(self, *shape: int) -> Value:
        return self.input(self.rng.standard_normal(shape, np.float32))

    def activation(self, grid: Grid, *shape: int) -> Value:
        return self.quantize(self.floats(*shape), grid)

    @staticmethod
    def reals(codes: np.ndarray, grid: Grid) -> np.ndarray:
        return (codes.astype(np.float32) - grid.zero) * grid.scales(codes.ndim)

    def constant(self, codes: Any, grid: Grid) -> Value:
        codes = np.asarray(codes)
        value = Value(f"%v{len(self.quantized)}", codes.shape, grid)
        stored = dense(codes, codes.shape, grid.storage.replace("u", "ui"))
        start = f"{value.name} = stablehlo.constant"
        self.quantized.append(f"{start}() <{{value = {stored}}}> : () -> {value.type(False)}")
        self.in_float.append(f"{start} {dense(self.reals(codes, grid), codes.shape, 'f32')}")
        return value

    def weights(self, *shape: int, axis: int | None = None, storage: str = "i8") -> Value:
        """Symmetric codes that about keep the variance of an input, with channels along `axis`."""
        top, channels = 2 ** (int(storage[1:]) - 1) - 1, shape[-1 if axis is None else axis]
        scale = 1.7 / top * (np.prod(shape) / channels) ** -0.5
        scales = scale if axis is None else scale * self.rng.uniform(0.5, 1.3, channels)
        return self.constant(
            self.rng.integers(-top, top + 1, shape), Grid(scales, 0, storage, axis)
        )

    def op(
        self,
        name: str,
        operands: list[Value],
        element: Grid | str | None = None,
        shape: Shape | None = None,
        attrs: str = "",
        combiner: str = "",
    ) -> Value:
        """The result is like the first operand unless `element` or `shape` say otherwise."""
        shape = operands[0].shape if shape is None else shape
        value = Value(f"%v{len(self.quantized)}", shape, element or operands[0].element)
        is_rounded = isinstance(value.element, Grid)

        def line(name: str, result: str, in_float: bool) -> str:
            scalar, region = Value("", (), value.element).type(in_float), ""
            if combiner:
                body = f"%c = stablehlo.{combiner} %a, %b : {scalar} stablehlo.return %c : {scalar}"
                region = f"({{^bb0(%a: {scalar}, %b: {scalar}): {body}}})"
            names = ", ".join(it.name for it in operands)
            types = f"({', '.join(it.type(in_float) for it in operands)}) -> {value.type(in_float)}"
            return f'{result} = "stablehlo.{name}"({names}) {region} {{{attrs}}} : {types}'

        self.quantized.append(line(name, value.name, False))
        plain = "convert" if name.startswith("uniform_") else name
        self.in_float.append(line(plain, value.name + "_exact" * is_rounded, True))
        if isinstance(value.element, Grid):
            self.round(value, value.element)
        return value

    def round(self, value: Value, grid: Grid) -> None:
        v, ty = value.name, value.type(True)
        low, high = (np.float32(end - grid.zero) for end in grid.ends)
        for part, numbers in {
            "step": grid.scales(len(value.shape)),
            "low": low,
            "high": high,
        }.items():
            constant = dense(np.asarray(numbers), value.shape, "f32")
            self.in_float.append(f"{v}_{part} = stablehlo.constant {constant}")
        self.in_float += [
            f"{v}_steps = stablehlo.divide {v}_exact, {v}_step : {ty}",
            f"{v}_held = stablehlo.clamp {v}_low, {v}_steps, {v}_high : {ty}",
            f"{v}_whole = stablehlo.round_nearest_even {v}_held : {ty}",
            f"{v} = stablehlo.multiply {v}_whole, {v}_step : {ty}",
        ]

    def quantize(self, x: Value, grid: Grid) -> Value:
        return self.op("uniform_quantize", [x], grid)

    def dequantize(self, x: Value) -> Value:
        return self.op("uniform_dequantize", [x], "f32")

    def text(self, results: list[Value], in_float: bool) -> str:
        arguments = ", ".join(f"{it.name}: {it.type(in_float)}" for it, _, _ in self.inputs)
        types = ", ".join(it.type(in_float) for it in results)
        end = f"return {', '.join(it.name for it in results)} : {types}"
        body = "\n  ".join([*(self.in_float if in_float else self.quantized), end])
        return f"func.func @main({arguments}) -> ({types}) {{\n  {body}\n}}\n"

    def case(
        self, folder: Path, results: list[Value], artifact: bool = False, **fields: Any
    ) -> Case:
        import jax
        import jax.extend
        from jax.extend.mlir.dialects import stablehlo

        backend = jax.extend.backend.get_backend()
        meaning = backend.compile_and_load(self.text(results, True), backend.local_devices()[:1])
        reals = meaning.execute([jax.device_put(real) for _, _, real in self.inputs])
        outputs: Tensors = {}
        for index, (value, real) in enumerate(zip(results, map(np.asarray, reals), strict=True)):
            if isinstance(grid := value.element, Grid):
                dtype = grid.storage.replace("i", "int").replace("u", "uint")
                real = (np.rint(real / grid.scales(real.ndim)) + grid.zero).astype(dtype)
            outputs[f"output{index}"] = real
        inputs = {value.name[1:]: given for value, given, _ in self.inputs}
        text, file = self.text(results, False), "model.mlirbc" if artifact else "model.mlir"
        content = (
            stablehlo.serialize_portable_artifact_str(text, "1.8.0") if artifact else text.encode()
        )
        (folder / file).write_bytes(content)
        calls = [Call(None, inputs, outputs)]
        return Case(file, calls, skip_official="it does not read StableHLO", **fields)
