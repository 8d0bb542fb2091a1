"""Those who take a file on a device: TFLite Micro, Arm's Vela, and the GPU delegate's checker."""

from __future__ import annotations

import contextlib
import io
import pickle
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .case import CACHE
from .isolate import Failed
from .measure import census

TOOLS = CACHE.parent / "venv-devices/bin"
SECONDS = 300

Arrays = list[np.ndarray]


def _run(command: Sequence[str | Path]) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Failed(f"no answer in {SECONDS} s") from None
    if done.returncode:
        said = re.sub(r"Traceback.*\n(?: .*\n)*", "", done.stderr or done.stdout)
        raise Failed(f"status {done.returncode}: {' '.join(said.split())[:200]}")
    return done.stderr


def micro(file: Path, calls: list[Arrays], like: Arrays, resets: bool) -> tuple[list[Arrays], int]:
    """The outputs of each call, with the types and shapes of `like`, and the arena in bytes."""
    plain = [[(x.tobytes(), x.dtype.str, x.shape) for x in inputs] for inputs in calls]
    with tempfile.NamedTemporaryFile() as handle:
        exchange = Path(handle.name)
        exchange.write_bytes(pickle.dumps((plain, len(like), resets)))
        said = _run([TOOLS / "python", "-I", Path(__file__).parent / "on_micro.py", file, exchange])
        results = pickle.loads(exchange.read_bytes())
    if [len(data) for data in results[0]] != [y.nbytes for y in like]:
        raise Failed("its outputs have other sizes than LiteRT's")
    outputs = [
        [np.frombuffer(data, y.dtype).reshape(y.shape) for data, y in zip(row, like, strict=True)]
        for row in results
    ]
    return outputs, int(re.findall(r"Arena allocation total (\d+)", said)[0])


def vela(file: Path) -> dict[str, int]:
    """The operators that stay on the CPU beside an Ethos-U55."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--accelerator-config", "ethos-u55-128", "--output-dir", scratch]
        _run([TOOLS / "vela", file, *flags])
        compiled = list(Path(scratch).glob("*.tflite"))
        if not compiled:
            raise Failed("wrote no file")
        operators = census(compiled[0]).operators
    return {name: count for name, count in operators.items() if name != "custom:ethos-u"}


def gpu_objections(file: Path) -> list[str]:
    """What TensorFlow's analyzer finds that the GPU delegate cannot take."""
    import tensorflow as tf

    with contextlib.redirect_stdout(io.StringIO()) as report:
        tf.lite.experimental.Analyzer.analyze(str(file), gpu_compatibility=True)
    return re.findall(r"GPU COMPATIBILITY WARNING: (?!Subgraph)(.*)", report.getvalue())
