"""Runs all of the checks."""

from pathlib import Path

from . import models, ops, uniform


def check_hlo_quantizer(tool: Path) -> bool:
    passed = []
    for part in (ops, uniform, models):
        for name, fault in part.faults(tool):
            passed.append(not fault)
            print(f"{'FAIL' if fault else 'ok  '} {name:44}{fault}", flush=True)
    print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return all(passed)
