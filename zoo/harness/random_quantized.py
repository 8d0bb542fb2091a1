"""Quantizes random networks, and holds LiteRT's error against the one that `convert` reports."""

from __future__ import annotations

import itertools
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from .case import Call, Tensors
from .isolate import Failed, isolated, preload
from .random_networks import SAMPLES, Network
from .spread import errors_on_litert

INACCURATE = "off on"
REPORTED = re.compile(r"error of (\w+)(?::0)?: (\S+) on \d+ samples")
# Where a file in float is off by more, the results are rounding noise, as is a constant's norm.
STEADY = 0.005


def evaluate(network: Network) -> Tensors:
    """Each output, stacked over the samples."""
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=1
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    fetches = [f"{name}:0" for name in network.outputs]
    feeds = [{f"{k}:0": v[at] for k, v in network.samples.items()} for at in range(SAMPLES)]
    with tf.compat.v1.Session(graph=network.graph, config=config) as session:
        runs = [session.run(fetches, feed) for feed in feeds]
    return dict(zip(network.outputs, map(np.stack, zip(*runs, strict=True)), strict=True))


class Trial:
    """One network on disk."""

    def __init__(self, tool: Path, network: Network, expected: Tensors, folder: Path) -> None:
        graph = tf.compat.v1.graph_util.extract_sub_graph(
            network.graph.as_graph_def(), network.outputs
        )
        (folder / "model.pb").write_bytes(graph.SerializeToString())
        samples = {it.name: network.samples[it.name] for it in graph.node if it.op == "Placeholder"}
        np.savez(folder / "samples.npz", allow_pickle=False, **samples)
        self.folder = folder
        self.command = [str(tool), "convert", str(folder / "model.pb")]
        self.command += ["--inputs", ",".join(samples), "--outputs", ",".join(expected)]
        self.calls = [
            Call(
                None,
                {k: v[at] for k, v in samples.items()},
                {k: v[at] for k, v in expected.items()},
            )
            for at in range(SAMPLES)
        ]

    def fault(self, mode: str) -> str:
        file, samples = self.folder / "model.tflite", self.folder / "samples.npz"
        command = [
            *self.command,
            "-o",
            str(file),
            "--quantize",
            mode,
            "--calibration",
            str(samples),
        ]
        (self.folder / "command").write_text(" ".join(command[1:]))
        done = subprocess.run(command, capture_output=True, text=True)
        reported = {name: float(error) for name, error in REPORTED.findall(done.stderr)}
        if done.returncode or set(reported) != set(self.calls[0].outputs):
            return f"exit status {done.returncode}: {' '.join(done.stderr.split())[:300]}"
        try:
            found = isolated(errors_on_litert, file, self.calls, timeout=60)
        except Failed as failure:
            return f"the runtime: {failure}"
        for (kernels, name), error in found.items():
            if not error <= 2 * reported[name] + 0.02:
                return f"{INACCURATE} {kernels}: {name} by {error:.3g}, not {reported[name]}"
        return ""

    def is_noise(self) -> bool:
        file = self.folder / "float.tflite"
        subprocess.run([*self.command, "-o", str(file)], capture_output=True, check=True)
        return max(isolated(errors_on_litert, file, self.calls).values()) > STEADY


def check_seed(tool: Path, seed: int, mode: str, folder: Path) -> tuple[str, int]:
    """The fault or an empty string, and how many networks were passed over as noise."""
    noisy = 0
    for attempt in itertools.count():
        expected = evaluate(network := Network([seed, attempt]))
        if all(np.isfinite(values).all() for values in expected.values()):
            problem = (trial := Trial(tool, network, expected, folder)).fault(mode)
            if not (problem.startswith(INACCURATE) and trial.is_noise()):
                break
            noisy += 1
    return problem, noisy


def check_seeds(tool: Path, seeds: range, modes: Sequence[str], keep: Path | None) -> bool:
    """Each seed takes one of the modes, in turn."""
    preload("harness.spread")
    tf.get_logger().setLevel("ERROR")
    failed = passed_over = 0
    for seed in seeds:
        mode = modes[seed % len(modes)]
        with tempfile.TemporaryDirectory() as scratch:
            problem, noisy = check_seed(tool, seed, mode, Path(scratch))
            failed, passed_over = failed + bool(problem), passed_over + noisy
            if problem:
                print(f"FAIL seed {seed}, {mode}: {problem}", flush=True)
                if keep:
                    shutil.copytree(scratch, keep / str(seed), dirs_exist_ok=True)
    print(f"{passed_over} were drawn again, since LiteRT and TensorFlow disagree on them in float")
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return not failed
