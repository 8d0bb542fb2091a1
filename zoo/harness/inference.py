"""Times two files of one model in turn on LiteRT with XNNPACK, on one thread.

Where the weights land in memory moves a large file's time by several percent, and the file that is
loaded first lands differently from the second. So a round loads the two in one order and then in
the other, and rounds go on until their mean is sure. Once loaded, the files take short turns, so
that both meet the same disturbances. A turn counts with its fastest call, in the thread's processor
time.
"""

from __future__ import annotations

import math
import statistics
import time
from dataclasses import dataclass, replace
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

from .case import Call, Case
from .runtimes import invoke

HEADER = f"{'tfmill ms':>10}{'official':>10}{'inference':>10}{'within':>8}{'partitions':>12}"
SECONDS_PER_TURN, TURNS_PER_LOAD = 0.02, 3
FEWEST_ROUNDS, WANTED_DOUBT, MOST_SECONDS = 6, 0.015, 45


@dataclass
class Inference:
    ratio: float  # Our file's time over the official one's.
    doubt: float  # Half the width of the ratio's 95% confidence interval.
    seconds: tuple[float, float]  # Ours first.
    partitions: tuple[int, int]

    def row(self) -> str:
        times = "".join(f"{1e3 * seconds:10.3f}" for seconds in self.seconds)
        partitions = " : ".join(map(str, self.partitions))
        return f"{times}{self.ratio:9.3f}x{self.doubt:8.1%}{partitions:>12}"


class Loaded:
    """A file that has run once, so that it holds its inputs and has packed its weights."""

    def __init__(self, file: Path, call: Call, quantized_io: bool) -> None:
        self.interpreter = Interpreter(model_path=str(file), num_threads=1)
        invoke(self.interpreter, call, quantized_io)
        # The public way to run a signature copies its inputs and outputs each time.
        self.native, self.subgraph = self.interpreter._interpreter, 0
        if call.signature is not None:
            self.subgraph = self.native.GetSubgraphIndexFromSignature(call.signature)

    def partitions(self) -> int:
        """Of the first subgraph. LiteRT tells of no other."""
        nodes = range(self.native.NumNodes())
        return sum(self.native.NodeName(node) == "DELEGATE" for node in nodes)

    def turn(self) -> float:
        fastest, spent = math.inf, 0.0
        while spent < SECONDS_PER_TURN:
            start = time.thread_time()
            self.native.Invoke(self.subgraph)
            seconds = time.thread_time() - start
            fastest, spent = min(fastest, seconds), spent + seconds
        return fastest


def compare(folder: Path, mode: str, ours: Path, theirs: Path) -> Inference:
    case = Case.load(folder)
    quantized_io = mode == "int8" and case.options.io_type is not None
    # The official converter gives the ends of a Keras model other names.
    call = replace(case.calls[0], signature=None) if case.is_keras_file else case.calls[0]
    turns: dict[Path, list[float]] = {ours: [], theirs: []}
    partitions: dict[Path, int] = {}

    def log_ratio(order: list[Path]) -> float:
        loaded = {file: Loaded(file, call, quantized_io) for file in order}
        partitions.update((file, loaded[file].partitions()) for file in order)
        ratios = []
        for _ in range(TURNS_PER_LOAD):
            for file in order:
                turns[file].append(loaded[file].turn())
            ratios.append(turns[ours][-1] / turns[theirs][-1])
        return math.log(statistics.median(ratios))

    rounds: list[float] = []
    doubt, end = math.inf, time.monotonic() + MOST_SECONDS
    while len(rounds) < FEWEST_ROUNDS or (doubt > WANTED_DOUBT and time.monotonic() < end):
        rounds.append((log_ratio([ours, theirs]) + log_ratio([theirs, ours])) / 2)
        doubt = _doubt(rounds)
    seconds = statistics.median(turns[ours]), statistics.median(turns[theirs])
    ratio = math.exp(statistics.mean(rounds))
    return Inference(ratio, doubt, seconds, (partitions[ours], partitions[theirs]))


def _doubt(samples: list[float]) -> float:
    """Half the width of the mean's 95% confidence interval."""
    if len(samples) < FEWEST_ROUNDS:
        return math.inf
    student = 1.96 + 3 / (len(samples) - 1)  # Within 2% of the t distribution's quantile.
    return student * statistics.stdev(samples) / math.sqrt(len(samples))


def within_limits(timed: dict[str, Inference], most_mean: float, most_each: float) -> bool:
    """Prints the mean and the worst. A limit is not met if nothing was timed."""
    if not timed:
        return math.isinf(most_mean) and math.isinf(most_each)
    mean = statistics.geometric_mean(inference.ratio for inference in timed.values())
    worst = max(timed, key=lambda name: timed[name].ratio)
    print(
        f"inference time over the official files', geometric mean of {len(timed)}: {mean:.3f}x; "
        f"at most {timed[worst].ratio:.3f}x, in {worst}"
    )
    return mean <= most_mean and timed[worst].ratio <= most_each
