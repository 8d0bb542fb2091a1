"""Runs a file on TFLite Micro, in the devices' environment: `on_micro.py FILE CALLS.pickle`.

The pickle holds a list of inputs for each call, and is replaced by the lists of outputs. The
interpreter reports its arena on stderr.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro import runtime

ARENA_BYTES = 1 << 27


def main(file: Path, exchange: Path) -> None:
    calls, output_count, resets = pickle.loads(exchange.read_bytes())
    interpreter = runtime.Interpreter.from_file(str(file), arena_size=ARENA_BYTES)
    results: list[list[bytes]] = []
    for inputs in calls:
        if resets and results:
            interpreter.reset()
        for index, (elements, dtype, shape) in enumerate(inputs):
            interpreter.set_input(np.frombuffer(elements, dtype).reshape(shape), index)
        interpreter.invoke()
        results.append([interpreter.get_output(index).tobytes() for index in range(output_count)])
    exchange.write_bytes(pickle.dumps(results))
    interpreter.print_allocations()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
