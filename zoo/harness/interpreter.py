"""Holds tfmill's interpreter against TensorFlow's results, and LiteRT's results and speed."""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from .case import QUANTIZED, Case, Tensors
from .check import Verdict, command
from .isolate import Failed, isolated
from .measure import distance
from .runtimes import invoke, run_litert

TIMED_RUNS = 30


def _tfmill(*argv: str | Path) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failed(" ".join((done.stderr + done.stdout).split())[:200])
    return done.stderr


def _worst(got: Tensors, want: Tensors, figure: int) -> float:
    """A GraphDef's outputs may be named with their port, so those are paired in order."""
    paired = [got[name] for name in want] if set(got) == set(want) else list(got.values())
    pairs = zip(paired, want.values(), strict=True)
    return max((distance(ours, theirs)[figure] for ours, theirs in pairs), default=0.0)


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
                theirs = isolated(run_litert, file, case, mode)[0]
                limit, figure = 1.5 * _worst(theirs, call.outputs, 1) + 1e-3, 1
            error = _worst(got, call.outputs, figure)
            options = ["--input", str(inputs), "--tolerance", str(limit)]
            notes = _tfmill(tool, "verify", folder / case.model, file, *options)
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


def race(tool: Path, folder: Path) -> tuple[float, float]:
    """The seconds of one run of the same float file on all cores: ours, and LiteRT's.

    Ours is what each further sample adds to calibration, so it includes gathering statistics.
    """
    case = Case.load(folder)
    with tempfile.TemporaryDirectory() as scratch:
        file, samples = Path(scratch) / "float.tflite", Path(scratch) / "samples.npz"
        _tfmill(*command(tool, folder, case, "float", file))
        seconds = []
        for count in (1, 1 + TIMED_RUNS):
            repeated = {name: np.stack([x] * count) for name, x in case.calls[0].inputs.items()}
            np.savez(samples, allow_pickle=False, **repeated)
            flags = ["--quantize", "int8", "--calibration", str(samples), "--timing"]
            timing = _tfmill(tool, "convert", file, "-o", f"{scratch}/int8.tflite", *flags)
            seconds.append(float(re.findall(r"([\d.]+) ms +calibrate", timing)[0]) / 1000)
        return (seconds[1] - seconds[0]) / TIMED_RUNS, isolated(_litert_seconds, file, case)
