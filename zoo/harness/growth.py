"""Holds the time for a tenfold input against that for the plain one."""

from __future__ import annotations

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from . import large_modules, registry
from .case import Case
from .check import command

LIMIT = 13
RUNS = 5
MODELS = [
    ("scale/deep_2000", "scale/deep_20000"),
    ("scale/wide_2000", "scale/wide_20000"),
    ("scale/nested_functions_200", "scale/nested_functions_2000"),
    ("scale/called_functions_200", "scale/called_functions_2000"),
    ("scale/weights_50mb", "scale/weights_500mb"),
]
OPS = (2_000, 20_000)


def fastest(argv: list[str], output: Path) -> float:
    seconds = []
    for _ in range(RUNS):
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run(argv, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def pairs(tool: Path, output: Path) -> Iterator[tuple[str, list[list[str]]]]:
    for names in MODELS:
        folders = [registry.build(name, False) for name in names]
        yield (
            f"convert {names[1]}",
            [command(tool, folder, Case.load(folder), "float", output) for folder in folders],
        )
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
            small, large = (fastest(argv, output) for argv in commands)
            ratios.append(large / small)
            print(f"{1e3 * small:8.1f}{1e3 * large:9.1f}{ratios[-1]:6.1f}x  {name}", flush=True)
    print(f"{sum(ratio <= LIMIT for ratio in ratios)} of {len(ratios)} within {LIMIT}x")
    return max(ratios) <= LIMIT
