"""Converts random graphs, and holds the results of LiteRT or XLA against TensorFlow's."""

from __future__ import annotations

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from .case import Call, Case, Options
from .isolate import Failed, isolated, preload
from .random_eval import LARGEST_FLOAT
from .random_formulas import FORMULAS
from .random_graph import EXTREMES, Graph, Value
from .random_steps import STEPS
from .random_tuned import TUNED
from .random_xla_steps import XLA_STEPS
from .runtimes import run_litert, run_xla
from .seeds import try_seeds

TOLERANCE = 1e-4  # Of the largest expected value.
NOISE_MARGIN = 8  # Beyond that, so many times what rounding alone was seen to do.
# The one refusal that may be right for StableHLO.
OPEN_RESULT = re.compile(r"node '([^']+)': .* whose size depends on the data")
# The operands whose values decide the size of an op's result.
SIZING = {"Range": slice(3), "StridedSlice": slice(1, 4), "Unique": slice(1), "Where": slice(1)}


def as_case(graph: Graph, outputs: Sequence[Value], folder: Path) -> Case:
    names = [value.tensor.name for value in outputs]
    roots = [value.tensor.op.name for value in outputs]
    model = tf.compat.v1.graph_util.extract_sub_graph(graph.graph.as_graph_def(), roots)
    (folder / "model").write_bytes(model.SerializeToString())
    nodes = {node.name for node in model.node}
    inputs = {v.tensor.op.name: v for v in graph.inputs if v.tensor.op.name in nodes}
    calls = [
        Call(
            None,
            {name: value.samples[call] for name, value in inputs.items()},
            {name: value.samples[call] for name, value in zip(names, outputs, strict=True)},
        )
        for call in range(2)
    ]
    return Case(calls=calls, options=Options(inputs=list(inputs), outputs=names))


def difference(actual: np.ndarray, expected: np.ndarray, noise: float, overflows: bool) -> str:
    """With `overflows`, the largest number counts as infinity: LiteRT's kernels stop at it."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    wrong = actual != expected
    if expected.dtype.kind == "f":
        finite = np.isfinite(expected)
        limit = TOLERANCE * np.abs(expected[finite]).max(initial=0) + NOISE_MARGIN * noise
        with np.errstate(invalid="ignore"):
            wrong &= ~(finite & (np.abs(actual.astype(np.float64) - expected) <= limit))
        if overflows:
            wrong &= np.not_equal(*np.clip([actual, expected], -LARGEST_FLOAT, LARGEST_FLOAT))
    return f"has {actual[wrong][0]} for {expected[wrong][0]}" if wrong.any() else ""


def is_data(tensor: tf.Tensor) -> bool:
    """Whether it follows from the values of an input, and not only from sizes and constants."""
    op = tensor.op
    if op.type in ("Shape", "ShapeN", "Size", "Rank"):
        return False
    return op.type == "Placeholder" or any(map(is_data, op.inputs))


def inexpressible(graph: Graph, problem: str) -> str:
    """The kind of op that a refusal names, if its size does depend on the data."""
    if not (refusal := OPEN_RESULT.search(problem)):
        return ""
    op = graph.graph.get_operation_by_name(refusal[1])
    sizing = op.inputs[SIZING.get(op.type, slice(0))]
    is_open = not op.outputs[0].shape.is_fully_defined()
    return str(op.type) if is_open and any(map(is_data, sizing)) else ""


class Check:
    """Converts graphs in one mode, `float` or `stablehlo`."""

    def __init__(self, tool: Path, mode: str) -> None:
        self.tool, self.mode = tool, mode
        self.refusals: Counter[str] = Counter()

    def convert(self, case: Case, folder: Path, file: Path) -> str:
        """Gives what the tool said, if it failed."""
        if self.mode == "stablehlo":
            del case.calls[1:]
            inputs = case.calls[0].inputs
            case.options.input_shapes = {name: list(x.shape) for name, x in inputs.items()}
        command = [str(self.tool), "convert", str(folder / "model"), "-o", str(file)]
        command += case.flags(folder, self.mode)
        done = subprocess.run(command, capture_output=True, text=True)
        said = " ".join(done.stderr.split())[:300]
        return f"exit status {done.returncode}: {said}" if done.returncode else ""

    def fault(self, graph: Graph, outputs: Sequence[Value], folder: Path) -> str:
        is_xla = self.mode == "stablehlo"
        case = as_case(graph, outputs, folder)
        file = folder / ("model.mlir" if is_xla else "model.tflite")
        if problem := self.convert(case, folder, file):
            return problem
        try:
            if is_xla:
                results = isolated(run_xla, file, case)
            else:
                results = isolated(run_litert, file, case, "float")
        except Failed as error:
            return f"the runtime: {error}"
        for value in outputs:
            name, noise = value.tensor.name, graph.evaluator.noise(value.tensor)
            for call, got in enumerate(results):
                overflows = name in graph.evaluator.unbounded
                if problem := difference(got[name], value.samples[call], noise[call], overflows):
                    return f"{name} {problem}"
        return ""

    def seed(self, seed: int, folder: Path) -> str:
        extreme = (None, *EXTREMES)[seed % (1 + len(EXTREMES))]
        graph = Graph(seed, extreme)
        steps = STEPS + FORMULAS if extreme else STEPS
        graph.grow(steps + (XLA_STEPS if self.mode == "stablehlo" else TUNED))
        distinct = list({value.tensor.name: value for value in graph.values}.values())
        outputs = [v for v in distinct[1:-1] if graph.chance(0.15)] + distinct[-1:]
        if not (problem := self.fault(graph, outputs, folder)):
            return ""
        if kind := inexpressible(graph, problem):
            self.refusals[kind] += 1
            return ""
        for candidate in [*([value] for value in distinct[1:]), outputs]:
            problem = self.fault(graph, candidate, folder)
            if problem and not inexpressible(graph, problem):
                where = ", ".join(
                    f"{v.step} {v.tensor.name} {v.dtype}{v.tensor.shape}" for v in candidate
                )
                return f"{extreme or 'ordinary'}, {where}: {problem}"
        return "failed only once"


def check_seeds(tool: Path, seeds: range, mode: str, keep: Path | None) -> bool:
    preload("harness.runtimes", *["jax.extend"] * (mode == "stablehlo"))
    tf.get_logger().setLevel("ERROR")
    check = Check(tool, mode)
    passed = try_seeds(check.seed, seeds, keep)
    for name, count in sorted(check.refusals.items()):
        print(f"{count} of those that passed were refused for the size of {name}")
    return passed
