"""Holds `--max-runtime-version` to its word, on real releases of `tflite-runtime`."""

from __future__ import annotations

import pickle
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .case import CACHE, Call, Case, Tensors, in_name_order
from .check import Verdict
from .device import HARMLESS_RMS, Refused, Trial
from .isolate import Failed, isolated
from .measure import distance
from .runtimes import run_litert

RELEASES = ("2.14.0", "2.7.0")  # `zoo` installs each from its requirements-VERSION.txt.
# These are refused as a whole, by their flag.
LACKING_MODES = {"2.7.0": ["int8x4"]}
# A quantized file is right if it has at most so many times the error that it has on today's LiteRT.
MOST_ERROR_GROWTH = 1.5


class OldRuntime:
    """One process for all files, which forks for each, since a kernel may abort."""

    def __init__(self, release: str) -> None:
        self.release = release
        python = CACHE.parent / f"venv-{release}/bin/python"
        line = [str(python), "-I", str(Path(__file__).with_name("on_old.py"))]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        self.server = subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=quiet, text=True)
        self.verdicts: dict[tuple[Path, bytes], Verdict] = {}  # Modes often give the same file.

    def run(self, file: Path, calls: Sequence[Call]) -> list[list[Tensors]]:
        """The outputs of each call, on each set of kernels."""
        assert self.server.stdin and self.server.stdout
        order = list if calls[0].signature is None else in_name_order
        inputs = [[call.inputs[name] for name in order(call.inputs)] for call in calls]
        plain = [[(x.tolist(), x.dtype.str, x.shape) for x in arrays] for arrays in inputs]
        exchange = file.with_suffix(".pickle")
        exchange.write_bytes(pickle.dumps((str(file), plain), protocol=4))
        print(exchange, file=self.server.stdin, flush=True)
        if status := int(self.server.stdout.readline()):
            raise Failed(f"crashed with status {status}")
        answer = pickle.loads(exchange.read_bytes())
        if isinstance(answer, str):
            raise Failed(answer)
        return [
            [
                {
                    name: np.array(items, "S" if dtype == "|O" else dtype).reshape(shape)
                    for name, (items, dtype, shape) in zip(
                        order(call.outputs), outputs, strict=True
                    )
                }
                for call, outputs in zip(calls, results, strict=True)
            ]
            for results in answer
        ]

    def judge(self, tool: Path, folder: Path, mode: str) -> Verdict | None:
        """A file must be right, or be refused by node. None if `mode` cannot apply."""
        trial = Trial(tool, folder, mode, None, [])
        trial.case.options.io_type = None
        trial.case.options.signatures = list(filter(None, [trial.case.calls[0].signature]))
        if not trial.applies():
            return None
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / "out.tflite"
            try:
                trial.convert(file, ["--max-runtime-version", self.release])
            except Refused as refusal:
                said = " ".join(str(refusal).split())
                lacks_mode = mode in LACKING_MODES.get(self.release, ())
                cause = f"--quantize {mode}" if lacks_mode else "node '"
                return Verdict(cause in said, f"refused: {said[:160]}")
            except Failed as failure:
                return Verdict(False, str(failure))
            key = (folder, file.read_bytes())
            if key not in self.verdicts:
                self.verdicts[key] = self._judge_file(file, trial.case, mode)
            return self.verdicts[key]

    def _judge_file(self, file: Path, case: Case, mode: str) -> Verdict:
        pinned = case.options.input_shapes.items()
        first = case.calls[0].signature
        case.calls = [
            call
            for call in case.calls
            if call.signature == first
            and all(-1 in shape or list(call.inputs[name].shape) == shape for name, shape in pinned)
        ]
        try:
            found = max(error(it, case.calls, mode) for it in self.run(file, case.calls))
            limit = case.tolerance if mode == "float" else HARMLESS_RMS
            if mode != "float" and found > limit:
                today = error(isolated(run_litert, file, case, mode), case.calls, mode)
                limit = max(limit, MOST_ERROR_GROWTH * today)
        except (Failed, ValueError) as failure:
            return Verdict(False, str(failure))
        return Verdict(found <= limit, f"error {found:.1e}, at most {limit:.1e}")


def error(results: Sequence[Tensors], calls: Sequence[Call], mode: str) -> float:
    """The worst output's: its largest error in float, and else its rms error."""
    return max(
        distance(got[name], want)[mode != "float"]
        for got, call in zip(results, calls, strict=True)
        for name, want in call.outputs.items()
    )
