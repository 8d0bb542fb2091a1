"""Running passes over a program, and the program on XLA."""

from pathlib import Path
from typing import Any

import jax.extend
import numpy as np

from ..bridge import run

TO_INTEGERS = ["-stablehlo-legalize-quant-to-math", "-verify-quant-legalization"]


def opt(tool: Path, text: str, *passes: str) -> str:
    return run(tool, ["opt", *passes], text)


def on_xla(text: str, *inputs: Any) -> Any:
    backend = jax.extend.backend.get_backend()
    program = backend.compile_and_load(text.encode(), backend.local_devices()[:1])
    return np.asarray(program.execute([jax.device_put(x) for x in inputs])[0])


def tensor(shape: tuple[int, ...], element: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def main_function(inputs: list[str], body: str, result: str) -> str:
    """A function of `%a0`, `%a1`... that returns `%y`."""
    arguments = ", ".join(f"%a{index}: {ty}" for index, ty in enumerate(inputs))
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}"


def relative_error(ours: Any, expected: Any) -> float:
    return float(np.linalg.norm(ours.astype(np.float32) - expected) / np.linalg.norm(expected))


def compare_codes(ours: Any, expected: Any) -> str:
    """A number halfway between two integers may go to either, so a few may be off by one."""
    if ours.dtype != expected.dtype or ours.shape != expected.shape:
        return f"gives {ours.dtype}{ours.shape}, not {expected.dtype}{expected.shape}"
    if len(np.unique(expected)) < 4:
        return "has results too much alike to show anything"
    distance = np.abs(ours.astype(np.int64) - expected)
    if distance.max() > 1 or distance.mean() > 0.05:
        return f"is off by up to {distance.max()}, and by {distance.mean():.2f} on average"
    return ""
