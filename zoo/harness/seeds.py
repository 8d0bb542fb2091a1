"""The loop over the seeds of random graphs."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path


def try_seeds(check: Callable[[int, Path], str], seeds: range, keep: Path | None) -> bool:
    """`check` gets a seed and an empty folder, and says what went wrong, if anything did."""
    failed = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            if problem := check(seed, Path(scratch)):
                failed += 1
                print(f"FAIL seed {seed}: {problem}", flush=True)
                if keep:
                    shutil.copytree(scratch, keep / str(seed), dirs_exist_ok=True)
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return not failed
