"""The error of a quantized file over the spread of the expected values, on every set of kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .case import Call
from .judge import KERNELS, load
from .runtimes import invoke


def error_over_spread(got: np.ndarray, want: np.ndarray) -> float:
    """Relative rms, in which an offset is no signal. Values that are all the same count by size."""
    if not (np.isfinite(got).all() and np.isfinite(want).all()):
        return math.inf
    wide = want.astype(np.float64)
    size = float(np.sqrt(np.mean(wide**2)))
    signal = float(wide.std()) if wide.std() > 1e-5 * size else size
    return float(np.sqrt(np.mean((got - wide) ** 2))) / (signal or 1.0)


def errors_on_litert(file: Path, calls: Sequence[Call]) -> dict[tuple[str, str], float]:
    """By set of kernels and by output, over all calls."""
    errors = {}
    for kernels in KERNELS:
        if interpreter := load(file, kernels):
            results = [invoke(interpreter, call, False) for call in calls]
            for name in calls[0].outputs:
                got = np.stack([result[name] for result in results])
                want = np.stack([call.outputs[name] for call in calls])
                errors[kernels, name] = error_over_spread(got, want)
    return errors
