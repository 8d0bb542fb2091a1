"""The random choices of a step of a JAX program. They come out the same each time it is traced."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array

T = TypeVar("T")
NUMBERS = 64  # The length of a program's input of integers.
INTEGERS = ("int32", "int32", "uint32", "int16", "uint16", "int8", "uint8")


class Unfit(Exception):
    """The step has no use for this value."""


def need(condition: bool) -> None:
    if not condition:
        raise Unfit


def eighths(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """Floats whose sums and short products are exact in any order."""
    return np.asarray(rng.integers(-24, 25, shape) / 8, np.float32)


class Draw:
    def __init__(self, seed: Sequence[int], numbers: Array) -> None:
        self.rng = np.random.default_rng(seed)
        self.numbers = numbers

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.rng.random() < probability)

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, int(high) + 1))

    def several(self, count: int, low: int, high: int) -> tuple[int, ...]:
        return tuple(self.between(low, high) for _ in range(count))

    def pick(self, *options: T) -> T:
        return options[self.between(0, len(options) - 1)]

    def named(self, module: Any, names: str) -> Any:
        return getattr(module, self.pick(*names.split()))

    def order(self, count: int) -> tuple[int, ...]:
        return tuple(map(int, self.rng.permutation(count)))

    def axis(self, x: Array) -> int:
        return self.between(0, x.ndim - 1)

    def axes(self, x: Array) -> tuple[int, ...]:
        return tuple(sorted(self.order(x.ndim)[: self.between(1, x.ndim)]))

    def weights(self, *shape: int) -> np.ndarray:
        return eighths(self.rng, shape)

    def other(self, x: Array) -> Array:
        """A second operand of the same shape."""
        if self.chance():
            return jnp.flip(x, self.axis(x)) * 0.5
        return jnp.broadcast_to(self.weights(x.shape[-1]), x.shape)

    def indices(self, low: int, high: int, *shape: int) -> Array:
        """Integers from `low` to `high`, which are constants or depend on the input."""
        count = math.prod(shape)
        if count > NUMBERS or self.chance(0.3):
            return jnp.asarray(self.rng.integers(low, int(high) + 1, shape), jnp.int32)
        start = self.between(0, NUMBERS - count)
        return (self.numbers[start : start + count] % (high - low + 1) + low).reshape(shape)

    def integers(self, x: Array, wide: bool = False) -> Array:
        """`x` in some integer type. With `wide`, they use all of its bits."""
        whole = (jnp.clip(x, -9, 9) * 8).astype(jnp.int32)
        return (whole * 1_234_567_891 if wide else whole).astype(self.pick(*INTEGERS))

    def any_type(self, x: Array) -> Array:
        kind = self.between(0, 7)
        return self.integers(x) if kind < 3 else x > 0 if kind == 3 else x
