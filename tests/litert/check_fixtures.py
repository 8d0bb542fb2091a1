"""Converts each fixture with the given tfmill, runs it on LiteRT and compares with TensorFlow."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from harness.case import Case
from harness.check import Verdict, check
from harness.isolate import preload
from harness.judge import fault


def verdict(tool: Path, folder: Path, mode: str) -> Verdict:
    """A quantized file must be right on all three sets of kernels."""
    if mode == "float":
        return check(tool, folder, mode, strict=False)
    with tempfile.TemporaryDirectory() as scratch:
        found = fault(tool, folder, mode, Path(scratch))
    return Verdict(not found, found)


def main(tool: Path) -> int:
    folders = sorted((Path(__file__).parent / "fixtures").iterdir())
    preload("harness.judge")
    passed = []
    for folder in folders:
        for mode in Case.load(folder).modes:
            passed.append((found := verdict(tool, folder, mode)).passed)
            mark, note = "ok  " if found.passed else "FAIL", found.note.partition(" | ")[0]
            print(f"{mark} {folder.name:32} {mode:8} {note}", flush=True)
    print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
