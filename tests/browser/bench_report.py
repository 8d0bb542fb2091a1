"""Times the opening of reports on large models: bench_report.py TFMILL"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from chromium import Tab, new_tab
from report_models import residual_blocks

RUNS = 5


def processor_time(tab: Tab) -> float:
    """That of the page's process, which other work on the machine hardly changes."""
    metrics = tab.call("Performance.getMetrics")["metrics"]
    return float(next(it["value"] for it in metrics if it["name"] == "ProcessTime"))


def main() -> None:
    with new_tab() as tab, tempfile.TemporaryDirectory() as folder:
        model, page = Path(folder) / "model.mlir", Path(folder) / "page.html"
        blank = Path(folder) / "blank.html"
        blank.write_text("<!doctype html>")
        for blocks in (400, 4000):
            model.write_text(residual_blocks(blocks))
            command: list[str | Path] = [sys.argv[1], "inspect", model, "--html", page]
            subprocess.run(command, check=True, capture_output=True)
            times, work = [], []
            for _ in range(RUNS):
                tab.open(blank)
                tab.call("Performance.enable", timeDomain="threadTicks")
                start, before = time.perf_counter(), processor_time(tab)
                tab.open(page)
                times.append(time.perf_counter() - start)
                work.append(processor_time(tab) - before)
                tab.call("Performance.disable")
            print(
                f"{5 * blocks} nodes, {page.stat().st_size / 1e6:.1f} MB: painted after"
                f" {statistics.median(times):.2f} s (median), {max(times):.2f} s at worst;"
                f" {statistics.median(work):.2f} s of the page's processor time"
            )


if __name__ == "__main__":
    main()
