"""Holds tfmill's interpreter against TensorFlow's results, and LiteRT's results and speed."""

from __future__ import annotations

import json
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .case import QUANTIZED, Call, Case, Tensors, in_name_order
from .check import Verdict, command
from .isolate import Failed, isolated
from .measure import census, distance
from .runtimes import encode, invoke, run_litert

TIMED_RUNS, RACES = 30, 7


def _tfmill(*argv: str | Path) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failed(" ".join((done.stderr + done.stdout).split())[:200])
    return done.stderr


def _verified(tool: Path, model: Path, file: Path, inputs: Path, figure: int) -> tuple[float, str]:
    """The worst largest or rms error that `verify` finds, and its notes."""
    command: list[str | Path] = [tool, "verify", model, file, "--input", inputs, "--json"]
    done = subprocess.run([*command, "--tolerance", "inf"], capture_output=True, text=True)
    if done.returncode:
        raise Failed(" ".join((done.stderr + done.stdout).split())[:200])
    errors = [output[("max", "rms")[figure]] for output in json.loads(done.stdout)["outputs"]]
    return max((math.inf if it is None else it for it in errors), default=0.0), done.stderr


def _worst(got: Tensors, want: Tensors, figure: int) -> float:
    """A GraphDef's outputs may be named with their port, so those are paired in order."""
    paired = [got[name] for name in want] if set(got) == set(want) else list(got.values())
    pairs = zip(paired, want.values(), strict=True)
    return max((distance(ours, theirs)[figure] for ours, theirs in pairs), default=0.0)


def _on_reference_kernels(file: Path, call: Call, as_stored: bool) -> tuple[Tensors, Tensors]:
    """The inputs as the file takes them, and the outputs: `as_stored`, or as real numbers."""
    interpreter = Interpreter(str(file), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    names = call.inputs if call.signature is None else in_name_order(call.inputs)
    details = zip(names, interpreter.get_input_details(), strict=True)
    stored = {name: encode(call.inputs[name], detail, True) for name, detail in details}
    # `run` gives stored integers only if it gets some.
    as_stored &= any(stored[name].dtype != x.dtype for name, x in call.inputs.items())
    return stored, invoke(interpreter, replace(call, inputs=stored), not as_stored)


def _litert_error(file: Path, case: Case, mode: str) -> float:
    """XNNPACK rounds otherwise than the reference kernels do. This is the larger rms error."""
    call, results = case.calls[0], [isolated(run_litert, file, case, mode)[0]]
    with suppress(Failed):
        results.append(isolated(_on_reference_kernels, file, call, False)[1])
    return max(_worst(result, call.outputs, 1) for result in results)


def _same_bytes(tool: Path, folder: Path, case: Case, scratch: Path) -> str:
    """With int8 ends, `run` must give what the reference kernels give. Says if it cannot judge."""
    call = case.calls[0]
    file, inputs, outputs = (scratch / name for name in ("ends.tflite", "codes.npz", "got.npz"))
    ends = [] if case.options.io_type else ["--io-type", "int8"]
    try:
        _tfmill(*command(tool, folder, case, "int8", file), *ends)
    except Failed:
        return "no file with int8 ends"
    # Float is summed in another order, and the fused LSTM is computed on real numbers.
    if {"DEQUANTIZE", "UNIDIRECTIONAL_SEQUENCE_LSTM"} & set(census(file).operators):
        return "not all in integers"
    try:
        stored, theirs = isolated(_on_reference_kernels, file, call, True)
    except Failed as failure:
        if "Didn't find op" in str(failure):
            return "the reference set lacks a kernel"
        raise
    signature = ["--signature", call.signature] if call.signature else []
    np.savez(inputs, allow_pickle=False, **stored)
    _tfmill(tool, "run", file, "--input", inputs, "-o", outputs, *signature)
    if share := _worst(dict(np.load(outputs)), theirs, 1):
        raise Failed(f"with int8 ends, {share:.2%} of an output differs from the reference kernels")
    return "the reference kernels' bytes"


def interpret(tool: Path, folder: Path, mode: str) -> Verdict:
    """Runs the first call with `run`, on the converted file, and with `verify`, on both."""
    case = Case.load(folder)
    call = case.calls[0]
    with tempfile.TemporaryDirectory() as scratch:
        file, inputs, outputs = (Path(scratch) / n for n in ("out.tflite", "in.npz", "out.npz"))
        np.savez(inputs, allow_pickle=False, **call.inputs)
        signature = ["--signature", call.signature] if call.signature else []
        try:
            _tfmill(*command(tool, folder, case, mode, file))
            _tfmill(tool, "run", file, "--input", inputs, "-o", outputs, *signature)
            got, limit, figure = dict(np.load(outputs)), case.tolerance, 0
            if mode in QUANTIZED:
                # Rounding differs here and there, but the error as a whole must be LiteRT's.
                limit, figure = 1.5 * _litert_error(file, case, mode) + 1e-3, 1
            error = _worst(got, call.outputs, figure)
            verified, notes = _verified(tool, folder / case.model, file, inputs, figure)
            error = max(error, verified)
            if mode == "int8":
                notes = f"({_same_bytes(tool, folder, case, Path(scratch))}) {notes}"
        except (Failed, ValueError) as fault:
            return Verdict(False, str(fault))
    return Verdict(error <= limit, f"error {error:.1e}, limit {limit:.1e} {notes.strip()}")


def _litert_seconds(file: Path, case: Case) -> float:
    interpreter = Interpreter(model_path=str(file), num_threads=os.cpu_count())
    seconds = []
    for _ in range(TIMED_RUNS):
        start = time.perf_counter()
        invoke(interpreter, case.calls[0], False)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def _calibration_seconds(tool: Path, file: Path, case: Case, count: int) -> float:
    samples, output = file.with_name("samples.npz"), file.with_name("int8.tflite")
    repeated = {name: np.stack([x] * count) for name, x in case.calls[0].inputs.items()}
    np.savez(samples, allow_pickle=False, **repeated)
    flags = ["--quantize", "int8", "--calibration", str(samples), "--timing"]
    timing = _tfmill(tool, "convert", file, "-o", output, *flags)
    return float(re.findall(r"([\d.]+) ms +calibrate", timing)[0]) / 1000


def race(tool: Path, folder: Path) -> tuple[float, float]:
    """The seconds of one run of the same float file on all cores: ours, and LiteRT's.

    Ours is what each further sample adds to calibration, so it includes gathering statistics. The
    two take turns, and each counts with its median.
    """
    case = Case.load(folder)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "float.tflite"
        _tfmill(*command(tool, folder, case, "float", file))
        ours, theirs = [], []
        for _ in range(RACES):
            few, many = (_calibration_seconds(tool, file, case, n) for n in (1, 1 + TIMED_RUNS))
            ours.append((many - few) / TIMED_RUNS)
            theirs.append(isolated(_litert_seconds, file, case))
        return statistics.median(ours), statistics.median(theirs)
