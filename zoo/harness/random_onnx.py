"""Draws ONNX graphs, converts them, and holds LiteRT's results against onnxruntime's."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .case import Call, Case
from .isolate import Failed, isolated, preload
from .measure import distance
from .random_onnx_graph import Graph, Value
from .random_onnx_steps import STEPS
from .runtimes import run_litert
from .seeds import try_seeds

TOLERANCE = 2e-4  # Of the largest expected value, or of 1 if that is less.
# The one refusal that a valid graph may get. It must then convert with its sizes pinned.
NEEDS_SIZES = "--input-shape"


def fault(tool: Path, graph: Graph, outputs: Sequence[Value], folder: Path) -> str:
    model, file = folder / "model.onnx", folder / "model.tflite"
    model.write_bytes(graph.model(outputs))
    calls = [
        Call("serving_default", feed, {value.name: value.samples[at] for value in outputs})
        for at, feed in enumerate(graph.feeds)
    ]
    case = Case(model.name, calls)
    command = [str(tool), "convert", str(model), "-o", str(file)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 1 and NEEDS_SIZES in done.stderr:
        case.options.input_shapes = {name: list(x.shape) for name, x in graph.feeds[0].items()}
        del calls[1:]
        done = subprocess.run(command + case.flags(folder, "float"), capture_output=True, text=True)
    case.save(folder)
    if done.returncode:
        return f"exit status {done.returncode}: {' '.join(done.stderr.split())[:300]}"
    try:
        for call, got in zip(calls, isolated(run_litert, file, case, "float"), strict=True):
            for name, want in call.outputs.items():
                error, _ = distance(got[name], want)
                if want.dtype.kind == "f":
                    error *= min(abs(want).max(initial=0) or 1, 1)
                if error > TOLERANCE:
                    return f"{name} is off by {error:.1e}"
    except (Failed, ValueError) as error:
        return f"the runtime: {error}"
    return ""


def check_seed(tool: Path, seed: int, folder: Path) -> str:
    graph = Graph(seed)
    graph.grow(STEPS)
    made = graph.values[1:]
    outputs = [value for value in made[:-1] if graph.chance(0.3)] + made[-1:]
    if not outputs or not fault(tool, graph, outputs, folder):
        return ""
    for candidate in [*([value] for value in made), outputs]:
        if problem := fault(tool, graph, candidate, folder):
            return f"{', '.join(value.step for value in candidate)}: {problem}"
    return "failed only once"


def check_seeds(tool: Path, seeds: range, keep: Path | None) -> bool:
    preload("harness.runtimes")
    return try_seeds(partial(check_seed, tool), seeds, keep)
