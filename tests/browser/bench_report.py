"""Times the opening of reports on large models: bench_report.py TFMILL"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from chromium import new_tab
from report_models import residual_blocks

RUNS = 5


def main() -> None:
    with new_tab() as tab, tempfile.TemporaryDirectory() as folder:
        model, page = Path(folder) / "model.mlir", Path(folder) / "page.html"
        for blocks in (400, 4000):
            model.write_text(residual_blocks(blocks))
            command: list[str | Path] = [sys.argv[1], "inspect", model, "--html", page]
            subprocess.run(command, check=True, capture_output=True)
            times = []
            for _ in range(RUNS):
                start = time.perf_counter()
                tab.open(page)
                times.append(time.perf_counter() - start)
            print(
                f"{5 * blocks} nodes, {page.stat().st_size / 1e6:.1f} MB: painted after"
                f" {statistics.median(times):.2f} s (median), {max(times):.2f} s at worst"
            )


if __name__ == "__main__":
    main()
