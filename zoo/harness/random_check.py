"""Converts random graphs, and holds LiteRT's results against TensorFlow's."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from .case import Call, Case, Options, Tensors
from .isolate import Failed, isolated, preload
from .random_graph import Graph, Value
from .random_steps import STEPS
from .runtimes import run_litert

TOLERANCE = 1e-4  # Of the largest value on the way: a difference may cancel to almost nothing.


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


def difference(got: Tensors, want: Tensors, scale: float) -> str:
    for name, expected in want.items():
        actual = got[name]
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            return f"{name} is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
        error = np.abs(actual.astype(np.float64) - expected).max()
        if not error <= TOLERANCE * scale * (expected.dtype.kind == "f"):
            return f"{name} is off by {error:.3g}"
    return ""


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
    magnitudes = (np.abs(s.astype(np.float64)).max() for v in graph.values for s in v.samples)
    scale = max(1.0, *magnitudes)
    pairs = zip(results, case.calls, strict=True)
    return next(filter(None, (difference(got, call.outputs, scale) for got, call in pairs)), "")


def check_seed(tool: Path, seed: int, folder: Path) -> str:
    graph = Graph(seed)
    graph.grow(STEPS)
    distinct = list({value.tensor.name: value for value in graph.values}.values())
    outputs = [v for v in distinct[1:-1] if graph.chance(0.15)] + distinct[-1:]
    if not fault(tool, graph, outputs, folder):
        return ""
    for candidate in [*([value] for value in distinct[1:]), outputs]:
        if problem := fault(tool, graph, candidate, folder):
            where = ", ".join(
                f"{v.step} {v.tensor.name} {v.dtype}{v.tensor.shape}" for v in candidate
            )
            return f"{where}: {problem}"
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
