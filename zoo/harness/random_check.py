"""Converts random graphs, and holds LiteRT's results against TensorFlow's."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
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
from .runtimes import run_litert

TOLERANCE = 1e-4  # Of the largest expected value.
NOISE_MARGIN = 8  # Beyond that, so many times what rounding alone was seen to do.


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


def fault(tool: Path, graph: Graph, outputs: Sequence[Value], folder: Path) -> str:
    case, file = as_case(graph, outputs, folder), folder / "model.tflite"
    command = [str(tool), "convert", str(folder / "model"), "-o", str(file)]
    done = subprocess.run(command + case.flags(folder, "float"), capture_output=True, text=True)
    if done.returncode:
        return f"exit status {done.returncode}: {' '.join(done.stderr.split())[:300]}"
    try:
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


def check_seed(tool: Path, seed: int, folder: Path) -> str:
    extreme = (None, *EXTREMES)[seed % (1 + len(EXTREMES))]
    graph = Graph(seed, extreme)
    graph.grow(STEPS + TUNED + (FORMULAS if extreme else []))
    distinct = list({value.tensor.name: value for value in graph.values}.values())
    outputs = [v for v in distinct[1:-1] if graph.chance(0.15)] + distinct[-1:]
    if not fault(tool, graph, outputs, folder):
        return ""
    for candidate in [*([value] for value in distinct[1:]), outputs]:
        if problem := fault(tool, graph, candidate, folder):
            where = ", ".join(
                f"{v.step} {v.tensor.name} {v.dtype}{v.tensor.shape}" for v in candidate
            )
            return f"{extreme or 'ordinary'}, {where}: {problem}"
    return "failed only once"


def check_seeds(tool: Path, seeds: range, keep: Path | None) -> bool:
    preload("harness.runtimes")
    tf.get_logger().setLevel("ERROR")
    failed = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            if problem := check_seed(tool, seed, Path(scratch)):
                failed += 1
                print(f"FAIL seed {seed}: {problem}", flush=True)
                if keep:
                    shutil.copytree(scratch, keep / str(seed), dirs_exist_ok=True)
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return not failed
