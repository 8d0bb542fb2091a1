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
Plain = tuple[Any, str, tuple[int, ...]]  # Items, type and shape: NumPy 1 reads no pickle of 2.


def invoke(interpreter: Interpreter, inputs: list[Plain]) -> list[Plain]:
    """The old wrappers can neither set nor get a tensor without elements."""
    indices = [detail["index"] for detail in interpreter.get_input_details()]
    for position, (_, _, shape) in enumerate(inputs):
        interpreter.resize_tensor_input(indices[position], np.array(shape, np.int32))
    interpreter.allocate_tensors()
    for position, (items, dtype, shape) in enumerate(inputs):
        if all(shape):
            interpreter.set_tensor(indices[position], np.array(items, dtype).reshape(shape))
    interpreter.invoke()
    outputs = [
        np.asarray(interpreter.get_tensor(it["index"]))
        if it["shape"].all()
        else np.zeros(it["shape"], it["dtype"])
        for it in interpreter.get_output_details()
    ]
    return [(y.tolist(), y.dtype.str, y.shape) for y in outputs]


def run(file: str, calls: list[list[Plain]], kernels: str) -> list[list[Plain]]:
    resolver = OpResolverType[kernels]
    interpreter = Interpreter(file, num_threads=1, experimental_op_resolver_type=resolver)
    return [invoke(interpreter, inputs) for inputs in calls]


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
