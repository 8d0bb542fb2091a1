"""Runs files on an old `tflite-runtime`, in its own environment: `on_old.py`, for Python 3.9.

Each line on stdin names a pickle that holds a file and its calls. A child replaces that by the
outputs on each set of kernels, or by an error's text, and its exit status goes to stdout.
"""

from __future__ import annotations

import os
import pickle
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np
from tflite_runtime.interpreter import Interpreter, OpResolverType

KERNELS = ("AUTO", "BUILTIN_WITHOUT_DEFAULT_DELEGATES")
SECONDS = 60


def invoke(interpreter: Interpreter, signature: str | None, inputs: dict[str, Any]) -> list[Any]:
    """Outputs come by name, or in order for a file without signatures."""
    arrays = {name: np.array(items, dtype).reshape(shape) for name, (items, dtype, shape) in inputs.items()}
    if signature is not None:
        return list(interpreter.get_signature_runner(signature)(**arrays).items())
    indices = [detail["index"] for detail in interpreter.get_input_details()]
    for position, array in enumerate(arrays.values()):
        interpreter.resize_tensor_input(indices[position], array.shape)
    interpreter.allocate_tensors()
    for position, array in enumerate(arrays.values()):
        interpreter.set_tensor(indices[position], array)
    interpreter.invoke()
    return [(None, interpreter.get_tensor(it["index"])) for it in interpreter.get_output_details()]


def run(file: str, calls: list[Any], kernels: str) -> list[Any]:
    interpreter = Interpreter(file, num_threads=1, experimental_op_resolver_type=OpResolverType[kernels])
    results = [[(name, np.asarray(y)) for name, y in invoke(interpreter, *call)] for call in calls]
    return [[(name, (y.tolist(), y.dtype.str, y.shape)) for name, y in outputs] for outputs in results]


def serve(exchange: Path) -> None:
    signal.alarm(SECONDS)
    file, calls = pickle.loads(exchange.read_bytes())
    try:
        answer: Any = [run(file, calls, kernels) for kernels in KERNELS]
    except Exception as error:
        answer = " ".join(str(error).split())[:200]
    exchange.write_bytes(pickle.dumps(answer))


if __name__ == "__main__":
    for line in sys.stdin:
        if not os.fork():
            os.dup2(2, 1)
            serve(Path(line.rstrip("\n")))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
