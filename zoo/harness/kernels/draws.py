"""Seeded scales, zero points and codes: half of them ordinary, and half extreme."""

from __future__ import annotations

from typing import Any

import numpy as np

from .files import Tensor

Shape = tuple[int, ...]
# By their numbers in a file.
ACTIVATIONS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}


class Draws:
    """Notes what it draws in `figures`, by which a trial is then described."""

    def __init__(self, seed: list[int], dtype: str) -> None:
        self.rng, self.dtype = np.random.default_rng(seed), dtype
        self.figures: dict[str, Any] = {}

    def pick(self, name: str, *choices: Any) -> Any:
        self.figures[name] = choices[self.rng.integers(len(choices))]
        return self.figures[name]

    def power(self, name: str, usual: tuple[int, int], extreme: tuple[int, int]) -> float:
        """Now and then it is a whole power of two, where kernels change their ways."""
        exponent = self.rng.uniform(*(usual if self.rng.random() < 0.5 else extreme))
        self.figures[name] = 2.0 ** (round(exponent) if self.rng.random() < 0.2 else exponent)
        return float(self.figures[name])

    def scale(self, name: str = "scale") -> float:
        finer = 8 * (self.dtype == "int16")
        return self.power(name, (-10 - finer, 4 - finer), (-40, 24))

    def gain(self, name: str = "gain") -> float:
        return self.power(name, (-10, 10), (-36, 32))

    def count(self, most: int) -> int:
        self.figures["count"] = round(self.power("count", (0, 8), (8, most)))
        return int(self.figures["count"])

    def activation(self) -> tuple[dict[str, int], tuple[float, float]]:
        number = self.pick("activation", 0, 0, 0, 1, 2, 3)
        return {"fusedActivationFunction": number}, ACTIVATIONS[number]

    def zero(self, dtype: str) -> int:
        ends = np.iinfo(dtype)
        anywhere = int(self.rng.integers(ends.min, ends.max))
        return (
            0 if dtype == "int16" else int(self.rng.choice([ends.min, ends.max, *[anywhere] * 4]))
        )

    def tensor(self, shape: Shape, scale: float, zero: int | None = None) -> Tensor:
        """Half of the codes lie anywhere, and half close to zero."""
        ends, zero = np.iinfo(self.dtype), self.zero(self.dtype) if zero is None else zero
        near = self.rng.choice([-1, 1], shape) * (2 ** self.rng.uniform(-1, ends.bits, shape) // 1)
        anywhere = self.rng.integers(ends.min, ends.max + 1, shape)
        codes = np.where(self.rng.random(shape) < 0.5, anywhere, zero + near)
        return Tensor(np.clip(codes, ends.min, ends.max).astype(self.dtype), scale, zero)

    def result(self, scale: float, zero: int | None = None, dtype: str = "") -> Tensor:
        dtype = dtype or self.dtype
        self.figures["result"] = scale = float(np.clip(scale, 1e-37, 1e30))
        return Tensor(np.zeros(0, dtype), scale, self.zero(dtype) if zero is None else zero)

    def fixed(self, scale: float, zero: int) -> Tensor:
        """The grid of an operator that has this one in int8."""
        if self.dtype == "int16":
            return self.result(2**-15)
        return self.result(scale, zero + 128 * (self.dtype == "uint8"))


def ints(*values: Any) -> Tensor:
    return Tensor(np.array(values, np.int32), constant=True)


def plain(dtype: str) -> Tensor:
    return Tensor(np.zeros(0, dtype))
