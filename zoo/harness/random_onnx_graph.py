"""An ONNX graph that grows by the steps that onnxruntime can run at two sizes of its input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .onnx_reference import run_onnx

T = TypeVar("T")
OPSET = 21
LARGEST = 20_000  # Elements of a value.


@dataclass
class Value:
    name: str
    samples: list[np.ndarray]
    step: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.samples[0].shape

    @property
    def rank(self) -> int:
        return len(self.shape)


# From a float value to the names of new ones. It may raise `Unfit`.
Step = Callable[["Graph", Value], str | list[str]]


class Unfit(Exception):
    """The step has no use for this value."""


def need(condition: bool) -> None:
    if not condition:
        raise Unfit


class Graph:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.count = 0
        rank = self.pick([2, 3, 3, 4, 4, 4, 4, 5])
        sizes = [self.between(1, 3), self.pick([1, 2, 4, 6])]
        sizes += [self.between(3, 9) for _ in range(rank - 2)]
        has_open_sizes = self.chance(0.6)
        self.declared: list[int | None] = [
            None if has_open_sizes and axis != 1 and self.chance(0.6) else size
            for axis, size in enumerate(sizes)
        ]
        others = [
            fixed or size + self.between(1, 3)
            for fixed, size in zip(self.declared, sizes, strict=True)
        ]
        self.feeds = [{"x": self.floats(*shape)} for shape in (sizes, others)]
        self.values = [Value("x", [feed["x"] for feed in self.feeds], "input")]

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def floats(self, *shape: int) -> np.ndarray:
        return np.asarray(self.rng.normal(size=shape), np.float32)

    def axis(self, x: Value) -> int:
        need(x.rank > 0)
        return self.between(-x.rank, x.rank - 1)

    def name(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def operand(self, given: Any) -> str:
        """A value, a name, `None` for one that is left out, or the numbers of a constant."""
        if given is None or isinstance(given, Value | str):
            return given.name if isinstance(given, Value) else given or ""
        array = np.asarray(given)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, self.name()))
        return str(self.constants[-1].name)

    def ops(self, kind: str, count: int, *operands: Any, **attributes: Any) -> list[str]:
        inputs, outputs = list(map(self.operand, operands)), [self.name() for _ in range(count)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        return self.ops(kind, 1, *operands, **attributes)[0]

    def size(self, x: Value, axis: int) -> str:
        """As exporters read it: a vector of one element."""
        return self.op("Unsqueeze", self.op("Gather", self.op("Shape", x), axis), [0])

    def subgraph(self, inputs: list[int], build: Callable[..., list[str]]) -> onnx.GraphProto:
        """`inputs` are element types."""
        outer, names = self.nodes, [self.name() for _ in inputs]
        self.nodes = []
        try:
            outputs = [onnx.ValueInfoProto(name=self.op("Identity", it)) for it in build(*names)]
            ports = [
                helper.make_tensor_value_info(*it, None) for it in zip(names, inputs, strict=True)
            ]
            return helper.make_graph(self.nodes, self.name(), ports, outputs)
        finally:
            self.nodes = outer

    def model(self, outputs: Sequence[Value | str]) -> bytes:
        inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.declared)]
        ports = [onnx.ValueInfoProto(name=self.operand(output)) for output in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, ports, self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
        )

    def grow(self, steps: Sequence[Step]) -> None:
        wanted = self.between(3, 8)
        for _ in range(8 * wanted):
            if len(self.values) <= wanted:
                self.attempt(self.pick(steps))

    def attempt(self, step: Step) -> None:
        floats = [value for value in self.values if value.samples[0].dtype == np.float32]
        x = floats[-1] if self.chance(0.7) else self.pick(floats)
        nodes, constants = len(self.nodes), len(self.constants)
        try:
            made = step(self, x)
            self.values += self.evaluate([made] if isinstance(made, str) else made, step.__name__)
        except Unfit:
            del self.nodes[nodes:], self.constants[constants:]

    def evaluate(self, names: list[str], step: str) -> list[Value]:
        try:
            results = run_onnx(self.model(names), self.feeds)
        except Exception as error:  # onnxruntime's errors have no other common base.
            raise Unfit from error
        for sample in (sample for result in results for sample in result.values()):
            need(0 < sample.size <= LARGEST and sample.ndim <= 5)
            need(bool(np.all(np.abs(sample.astype(np.float32)) < 1e3)))
        return [Value(name, [result[name] for result in results], step) for name in names]
