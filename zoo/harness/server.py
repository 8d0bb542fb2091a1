"""Holds a quantized GraphDef and StableHLO against the `.tflite` file of the same mode."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .case import OTHER_TARGETS, Case
from .check import Verdict
from .isolate import Failed, isolated
from .measure import Measures, measure

MOST_ERROR = 1.2  # Times that of the .tflite file.
MOST_SIZE = 0.3  # Times that of the float file of the same format.
# With fewer bytes of weights, a file's size is that of its ops.
FEWEST_BYTES_TO_JUDGE = 5_000_000
# One value that falls the other way in a trained rounding causes about this much.
LEAST_ERROR = 0.004


def integer_layers(file: Path, target: str) -> tuple[int, int]:
    """The number of layers that multiply integers, and of those that multiply floats."""
    if target == "stablehlo":
        pattern = rb"stablehlo\.(?:convolution|dot_general|dot)\b.*[<x](i32|f32)>\n"
        elements = re.findall(pattern, file.read_bytes())
        return elements.count(b"i32"), elements.count(b"f32")
    from tensorflow.core.framework.graph_pb2 import GraphDef
    from tensorflow.core.framework.types_pb2 import DT_INT32

    graph = GraphDef.FromString(file.read_bytes())
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    layers = [node for node in nodes if re.search("Conv(2|3|V2)|MatMul|XlaDot", node.op)]
    sums = [node.attr["preferred_element_type" if "Xla" in node.op else "T"] for node in layers]
    integers = sum(it.type == DT_INT32 for it in sums)
    return integers, len(layers) - integers


def _convert(tool: Path, model: Path, flags: list[str], output: Path) -> None:
    command = [str(tool), "convert", str(model), "-o", str(output), *flags]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failed(f"exit status {done.returncode}: {' '.join(done.stderr.split())[:300]}")


def _measure(folder: Path, mode: str, file: Path) -> Measures:
    measures = isolated(measure, folder, mode, file)
    if measures.problem:
        raise Failed(f"the runtime: {measures.problem}")
    return measures


def _pins(case: Case) -> list[str]:
    """StableHLO has no open sizes, so it gets those of the first call."""
    shapes = {name: value.shape for name, value in case.calls[0].inputs.items() if value.ndim}
    pins = (f"{name}={','.join(map(str, shape))}" for name, shape in shapes.items())
    return [] if case.options.input_shapes else [f"--input-shape={pin}" for pin in pins]


def _with_first_sizes(case: Case, scratch: Path) -> Path:
    """The folder of a case that has only those calls which the pinned file can take."""
    sizes = [[value.shape for value in call.inputs.values()] for call in case.calls]
    calls = [call for call, own in zip(case.calls, sizes, strict=True) if own == sizes[0]]
    folder = scratch / "pinned"
    folder.mkdir()
    Case(**{**vars(case), "calls": calls}).save(folder)
    return folder


def judge(tool: Path, folder: Path, mode: str) -> Iterator[tuple[str, Verdict]]:
    """A verdict for each format that the model has in float."""
    case = Case.load(folder)
    case.options.io_type = None
    model, flags = folder / case.model, case.flags(folder, mode)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        lite, plain, small = (scratch / file for file in ("lite", "plain", "small"))
        pinned = _with_first_sizes(case, scratch)
        for target in OTHER_TARGETS:
            calls, pins = (pinned, _pins(case)) if target == "stablehlo" else (folder, [])
            try:
                _convert(tool, model, case.flags(folder, target) + pins, plain)
            except Failed:
                continue
            try:
                if not lite.exists():
                    _convert(tool, model, flags, lite)
                _convert(tool, model, [*flags, *pins, "--to", target], small)
                # As "float", the .tflite file is not held to the case's integer ends.
                theirs, ours = _measure(calls, "float", lite), _measure(calls, target, small)
                layers = isolated(integer_layers, small, target)
            except Failed as error:
                yield target, Verdict(False, str(error))
                continue
            is_large = lite.stat().st_size > MOST_SIZE * FEWEST_BYTES_TO_JUDGE
            yield target, _verdict(ours, theirs, plain.stat().st_size, layers, is_large)


def _verdict(
    ours: Measures, theirs: Measures, float_size: int, layers: tuple[int, int], is_large: bool
) -> Verdict:
    error, size = ours.rms_error / max(theirs.rms_error, LEAST_ERROR), ours.size / float_size
    note = (
        f"error {ours.rms_error:.4f}, {error:.2f}x of .tflite; "
        f"{ours.size} B, {size:.3f}x of float; "
        f"{layers[0]} products in integers, {layers[1]} in float"
    )
    is_quantized = size < MOST_SIZE and layers[0] > 0
    return Verdict(error <= MOST_ERROR and (is_quantized or not is_large), note)
