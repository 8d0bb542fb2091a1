"""Converts each fixture with the given tfmill, runs it on LiteRT and compares with TensorFlow."""

from __future__ import annotations

import sys
from pathlib import Path

from harness.check import check


def main(tool: Path) -> int:
    folders = sorted((Path(__file__).parent / "fixtures").iterdir())
    failed = 0
    for folder in folders:
        verdict = check(tool, folder, "float", strict=False)
        failed += not verdict.passed
        mark, note = "ok  " if verdict.passed else "FAIL", verdict.note.partition(" | ")[0]
        print(f"{mark} {folder.name:32} {note}", flush=True)
    print(f"{len(folders) - failed} passed, {failed} failed")
    return 1 if failed or not folders else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
