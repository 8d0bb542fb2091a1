"""A seeded random graph, built step by step on values whose contents are known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from .random_eval import Evaluator

T = TypeVar("T")
Size = tuple[int, int]  # In the first call and in the second; open where they differ.
DTYPES = ["float32"] * 9 + ["int32", "int32", "int64", "uint8", "int16", "bool"]
RANKS = [0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5, 6, 7]
MOST_ELEMENTS, LARGEST = 20_000, 1e4
# What a graph's numbers or sizes may be like, besides ordinary.
EXTREMES = ("offset", "magnitude", "infinity", "int64", "empty", "broadcast")


class Unsuitable(Exception):
    """A step does not apply to the value that it was given."""


def need(condition: object) -> None:
    if not condition:
        raise Unsuitable


@dataclass
class Value:
    tensor: Any
    samples: Sequence[np.ndarray]  # What TensorFlow computes in each call.
    exact: bool  # Whether no rounding went into it, so that comparing it is repeatable.
    step: str

    @property
    def sizes(self) -> list[Size]:
        return list(zip(self.samples[0].shape, self.samples[1].shape, strict=True))

    @property
    def rank(self) -> int:
        return self.samples[0].ndim

    @property
    def dtype(self) -> str:
        return str(self.samples[0].dtype)

    def fixed(self, axis: int) -> int:
        """The size of an axis, which must not be open."""
        need(-self.rank <= axis < self.rank and self.tensor.shape.rank is not None)
        need(self.tensor.shape[axis] is not None)
        return int(self.tensor.shape[axis])

    def least(self, axis: int) -> int:
        return min(self.sizes[axis])


Step = Callable[["Graph", Value], Any]


class Graph:
    def __init__(self, seed: int, extreme: str | None = None) -> None:
        self.rng = np.random.default_rng(seed)
        self.graph = tf.Graph()
        self.inputs: list[Value] = []
        self.values: list[Value] = []
        self.exact = True  # Of the operands that the current step has taken.
        self.evaluator = Evaluator(seed)
        self.extreme = extreme
        self.scale = self.pick(1e3, 1e4, 1e6) if extreme else 1.0

    def pick(self, *options: T) -> T:
        return options[self.rng.integers(len(options))]

    def between(self, low: int, high: int) -> int:
        """Both ends included."""
        need(low <= high)
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def axis(self, x: Value, extra: int = 0) -> int:
        return self.between(-x.rank - extra, x.rank + extra - 1)

    def data(self, shape: Sequence[int], dtype: str = "float32") -> np.ndarray:
        """Small multiples of a quarter, so that ties and zeros happen."""
        numbers = self.rng.integers(-8, 9, shape)
        scaled = {"float32": numbers / 4, "bool": numbers > 0, "uint8": abs(numbers) * 25}
        plain = np.asarray(scaled.get(dtype, numbers), dtype)
        is_extreme = self.extreme and (not self.values or self.chance(0.5))
        return np.asarray(self._extreme(plain), dtype) if is_extreme else plain

    def _extreme(self, plain: np.ndarray) -> Any:
        if plain.dtype == np.int64 and self.extreme == "int64":
            wide = self.rng.choice([0, 0, 2**31, 2**32, -(2**32), 2**53, -(2**62)], plain.shape)
            return plain + wide
        if plain.dtype != np.float32:
            return plain
        if self.extreme == "offset":
            return plain + self.scale
        if self.extreme == "magnitude":
            return plain * self.pick(self.scale, 1 / self.scale) ** self.pick(1, 2, 3)
        if self.extreme == "infinity":
            return np.where(self.rng.random(plain.shape) < 0.2, self.pick(-np.inf, np.inf), plain)
        return plain

    def input(self, sizes: Sequence[Size], dtype: str) -> Value:
        shape = [first if first == second else None for first, second in sizes]
        tensor = tf.compat.v1.placeholder(dtype, shape, f"x{len(self.inputs)}")
        samples = [self.data([size[call] for size in sizes], dtype) for call in range(2)]
        self.evaluator.feed(tensor, samples)
        self.inputs.append(Value(tensor, samples, True, "input"))
        return self.inputs[-1]

    def partner(self, x: Value, broadcast: bool = True) -> Any:
        """An earlier value, a constant or a new input that combines with `x`."""
        alike = [v for v in self.values if v.dtype == x.dtype and v.sizes == x.sizes]
        if self.chance(0.3):
            other = self.pick(*alike)
            self.exact &= other.exact
            return other.tensor
        sizes = x.sizes
        if broadcast:
            kept = [self.pick(size, size, (1, 1)) for size in sizes]
            if self.extreme == "broadcast":
                sizes = [self.pick(size, (1, size[1]), (size[0], 1)) for size in sizes]
                return self.input(sizes[self.between(0, x.rank // 2) :], x.dtype).tensor
            raised = [(1, 1)] * (x.rank < 6) + kept
            sizes = self.pick([], sizes[-1:], sizes[-1:], kept[self.between(0, x.rank) :], raised)
        if self.chance(0.7) and all(first == second for first, second in sizes):
            return tf.constant(self.data([size[0] for size in sizes], x.dtype))
        return self.input(sizes, x.dtype).tensor

    def grow(self, steps: Sequence[tuple[str, Step, str]]) -> None:
        """Adds an input and a few steps, each a name, a function and its kind of exactness."""
        with self.graph.as_default():
            rank, open_share = self.pick(*RANKS), self.pick(0, 0, 0.3)
            sizes = [self.between(1, 7 if rank < 5 else 3) for _ in range(rank)]
            pairs = [(n, n + self.between(1, 2) * self.chance(open_share)) for n in sizes]
            if self.extreme in ("empty", "broadcast") and rank:
                least, axis = int(self.extreme == "broadcast"), self.between(0, rank - 1)
                pairs[axis] = self.pick((least, least), (least, 3), (2, least))
            dtype = {"int64": "int64", "empty": None, "broadcast": None, None: None}.get(
                self.extreme, "float32"
            )
            self.values.append(self.input(pairs, dtype or self.pick(*DTYPES)))
            wanted = self.between(2, 9)
            for _ in range(10 * wanted):
                if len(self.values) <= wanted:
                    self._try(*self.pick(*steps))

    def _try(self, name: str, step: Step, kind: str) -> None:
        x = self.values[-1] if self.chance(0.8) else self.pick(*self.values)
        self.exact = x.exact
        try:
            tensor = step(self, x)
            need(self.exact or kind != "jumps")
            samples = self.evaluator.samples(tensor)
            for sample, noise in zip(samples, self.evaluator.noise(tensor), strict=True):
                # Where rounding decides the value, as in the logarithm of a sum that cancels,
                # any result would be right.
                need(
                    noise
                    <= 0.01 * np.abs(sample[np.isfinite(sample)].astype(np.float64)).max(initial=0)
                    + 1e-30
                )
                need(sample.size or self.extreme == "empty")
                need(sample.size <= MOST_ELEMENTS and sample.ndim <= 7)
                need(
                    np.all(
                        np.abs(sample.astype(np.float64)) <= (np.inf if self.extreme else LARGEST)
                    )
                )
        except (Unsuitable, IndexError, TypeError, ValueError, tf.errors.OpError):
            return  # TensorFlow itself does not take it.
        exact = self.exact and (kind != "rounds" or samples[0].dtype.kind != "f")
        self.values.append(Value(tensor, samples, exact, name))
