"""Holds the time for a tenfold input against that for the plain one, and bounds the memory."""

from __future__ import annotations

import math
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from . import large_modules, registry
from .bench import timed
from .case import Case
from .check import command

LIMIT = 13
RUNS = 9
# The smaller case, the larger one, and the mode.
MODELS = [
    ("deep_2000", "deep_20000", "float"),
    ("wide_2000", "wide_20000", "float"),
    ("nested_functions_200", "nested_functions_2000", "float"),
    ("called_functions_200", "called_functions_2000", "float"),
    ("weights_50mb", "weights_500mb", "float"),
    ("transposed_500", "transposed_5000", "float"),
    ("concatenated_300", "concatenated_3000", "int8"),
    ("unpacked_300", "unpacked_3000", "int8"),
    ("outputs_300", "outputs_3000", "int8"),
    ("signatures_50", "signatures_500", "float"),
    ("keras_chain_200", "keras_chain_2000", "float"),
    ("onnx_chain_900", "onnx_chain_9000", "float"),
]
OPS = (2_000, 20_000)
HEAVY, MOST_MEGABYTES = ("scale/weights_500mb", "huge/weights_2500mb"), 300


def fastest(commands: list[list[str]], output: Path) -> list[float]:
    """The commands take turns, so that a busy spell of the machine does not fall on one alone."""
    best = [math.inf] * len(commands)
    for _ in range(RUNS):
        for at, argv in enumerate(commands):
            output.unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run(argv, check=True, capture_output=True)
            best[at] = min(best[at], time.perf_counter() - start)
    return best


def conversion(tool: Path, name: str, output: Path, mode: str = "float") -> list[str]:
    folder = registry.build(name, False)
    return command(tool, folder, Case.load(folder), mode, output)


def pairs(tool: Path, output: Path) -> Iterator[tuple[str, list[list[str]]]]:
    for *names, mode in MODELS:
        commands = [conversion(tool, f"scale/{name}", output, mode) for name in names]
        yield f"convert {names[1]} {mode}", commands
    for generate, passes in large_modules.PIPELINES:
        files = [output.with_name(f"{count}.mlir") for count in OPS]
        for file, count in zip(files, OPS, strict=True):
            file.write_text(generate(count))
        flags = [*passes.split(), "-o", str(output)]
        yield (
            f"opt {generate.__name__} {passes}",
            [[str(tool), "opt", str(file), *flags] for file in files],
        )


def check_growth(tool: Path) -> bool:
    ratios = []
    print(f"{'ms':>8}{'tenfold':>9}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "out"
        for name, commands in pairs(tool, output):
            small, large = fastest(commands, output)
            ratios.append(large / small)
            print(f"{1e3 * small:8.1f}{1e3 * large:9.1f}{ratios[-1]:6.1f}x  {name}", flush=True)
        peaks = [timed(conversion(tool, name, output), 1).megabytes for name in HEAVY]
    print(*(f"{name}: {peak:.0f} MB" for name, peak in zip(HEAVY, peaks, strict=True)), sep="\n")
    print(f"{sum(ratio <= LIMIT for ratio in ratios)} of {len(ratios)} within {LIMIT}x")
    return max(ratios) <= LIMIT and max(peaks) <= MOST_MEGABYTES
