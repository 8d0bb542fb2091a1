"""Runs single operators on LiteRT's three sets of kernels, and holds tfmill's word against them.

Where tfmill finds an operator within its limits, each set must be right, and `tfmill run` must give
what the reference kernels give, or fail where they fail.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
import zlib
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from ..isolate import Failed, isolated, preload
from . import elementwise, layers, reductions
from .draws import Draws
from .files import Trial, serialize

TRIALS = {**elementwise.TRIALS, **reductions.TRIALS, **layers.TRIALS}
KERNELS = {
    "XNNPACK": OpResolverType.AUTO,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
}
# By the result's width: the steps that a right result may be off.
STEPS = {8: 2.5, 16: 64}
# The reference set has no kernel for weights in blocks, as it has none for some operators.
ABSENT = ("Didn't find op", "only supports blockwise")
# Their table for 16 bits has a few entries that are 1 off any formula, and tfmill computes its own.
TUNED_TABLES = ("LOGISTIC", "TANH")
WITHIN, REFUSED, TIGHT, FAILED = "within the limits", "beyond them", "right all the same", "failed"

# A result, or why there is none.
Outcome = np.ndarray | str


def invoke(file: Path, inputs: list[np.ndarray], sets: Sequence[str]) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    for name in sets:
        try:
            runtime = Interpreter(str(file), experimental_op_resolver_type=KERNELS[name])
            runtime.allocate_tensors()
            for detail, codes in zip(runtime.get_input_details(), inputs, strict=True):
                runtime.set_tensor(detail["index"], codes)
            runtime.invoke()
            outcomes[name] = runtime.get_tensor(runtime.get_output_details()[0]["index"])
        except (RuntimeError, ValueError) as error:
            if not any(words in str(error) for words in ABSENT):
                outcomes[name] = " ".join(str(error).split())[:120]
    return outcomes


def on_litert(file: Path, trial: Trial, sets: Sequence[str]) -> dict[str, Outcome]:
    try:
        return isolated(invoke, file, trial.inputs, sets)
    except Failed as failure:
        if len(sets) == 1:
            return {sets[0]: str(failure)}
        return {k: v for name in sets for k, v in on_litert(file, trial, [name]).items()}


def on_tfmill(tool: Path, file: Path, trial: Trial) -> Outcome:
    given = [(f"t{at}", it) for at, it in enumerate(filter(None, trial.operands))]
    inputs, outputs = file.with_name("in.npz"), file.with_name("out.npz")
    np.savez(inputs, allow_pickle=False, **{k: it.codes for k, it in given if not it.constant})
    done = subprocess.run(
        [tool, "run", file, "--input", inputs, "-o", outputs], capture_output=True, text=True
    )
    if done.returncode:
        return " ".join(done.stderr.split())[:160]
    (result,) = np.load(outputs).values()
    if trial.result.scale is not None and result.dtype.kind == "f":
        return np.asarray(np.rint(result / trial.result.scale) + trial.result.zero)
    return np.asarray(result)


def fault(trial: Trial, got: Outcome) -> str:
    """A result out of range must saturate. Where there is no exact one, any will do."""
    if isinstance(got, str):
        return got
    low, high = trial.exact - 1.0 * trial.slack, trial.exact + 1.0 * trial.slack
    allowed = 1e-5 * np.abs(1.0 * trial.exact)
    if trial.result.scale is not None:
        ends, result = np.iinfo(got.dtype), trial.result
        low, high = (
            np.clip(x / result.scale + result.zero, ends.min, ends.max) for x in (low, high)
        )
        allowed = STEPS[ends.bits]
    excess = np.maximum(low - got, got - high) - allowed
    wrong = np.isfinite(trial.exact) & ((excess > 0) | np.isnan(got))
    return (
        f"{wrong.sum()} values are off, by up to {excess[wrong].max():.3g}" if wrong.any() else ""
    )


def mismatch(trial: Trial, ours: Outcome, theirs: Outcome) -> str:
    """A hybrid kernel sums in another order, and rounds a few ties in a million the other way."""
    if isinstance(ours, str) or isinstance(theirs, str):
        is_alike = isinstance(ours, str) and isinstance(theirs, str)
        return "" if is_alike else ours if isinstance(ours, str) else "gives a result"
    apart = np.abs(1.0 * ours - theirs)
    if trial.operator in layers.TRIALS and theirs.dtype.kind == "f":
        # To round the input in any other way would give about a tenth of the slack.
        rms, allowed = np.sqrt(np.mean(apart**2)), np.mean(trial.slack) / 100
        return "" if rms <= allowed + 1e-6 * np.abs(theirs).max() else f"differs by {rms:.3g} rms"
    differs = ~(apart <= (trial.operator in TUNED_TABLES and theirs.dtype == np.int16))
    return f"{differs.sum()} values differ, by up to {apart.max():.3g}" if differs.any() else ""


def judge(tool: Path, trial: Trial, file: Path) -> tuple[str, str]:
    file.write_bytes(serialize(trial))
    text = subprocess.check_output([tool, "translate", "--tflite-flatbuffer-to-mlir", file])
    passes = ["--tfl-runtime-verify", "--tfl-check-integer-limits", "-o", os.devnull]
    checked = subprocess.run([tool, "opt", *passes], input=text, capture_output=True)
    if b"has no kernel" in checked.stderr:
        return REFUSED, ""
    outcomes = on_litert(file, trial, list(KERNELS))
    faults = {name: fault(trial, got) for name, got in outcomes.items()}
    if checked.returncode:
        reason = checked.stderr.decode().split("op ", 1)[-1].splitlines()[0]
        return (REFUSED if any(faults.values()) else TIGHT), reason
    ours, theirs = on_tfmill(tool, file, trial), list(outcomes.values())[-1]
    if isinstance(ours, str) and isinstance(theirs, str) and "cannot be run" not in ours:
        return REFUSED, ours  # For its values, which no limit can know.
    faults["tfmill"] = mismatch(trial, ours, theirs)
    note = "; ".join(f"{name}: {found}" for name, found in faults.items() if found)
    return (FAILED if note else WITHIN), note


def describe(trial: Trial) -> str:
    def figure(value: object) -> object:
        return f"2^{np.log2(value):.2f}" if isinstance(value, float) and value > 0 else value

    return " ".join(f"{name}={figure(value)}" for name, value in trial.figures.items())


def sweep(tool: Path, patterns: list[str], seeds: range, keep: Path | None) -> bool:
    """With `keep`, it also lists the trials that are refused though every kernel is right."""
    kinds = [
        (operator, dtype)
        for operator in TRIALS
        for dtype in ["int8", "int16", "uint8"] + ["float32"] * (operator in layers.TRIALS)
        if any(fnmatch(f"{operator}/{dtype}", f"{it}*") for it in patterns or [""])
    ]

    def one(operator: str, dtype: str, seed: int) -> str:
        with np.errstate(all="ignore"), tempfile.TemporaryDirectory() as scratch:
            draws = Draws([zlib.crc32(f"{operator}{dtype}".encode()), seed], dtype)
            trial, file = TRIALS[operator](operator, draws), Path(scratch) / "op.tflite"
            verdict, note = judge(tool, trial, file)
            if verdict == FAILED or (keep and verdict == TIGHT):
                mark = "FAIL" if verdict == FAILED else "tight"
                print(f"{mark} {operator}/{dtype} {seed}: {note} ({describe(trial)})", flush=True)
            if keep and verdict == FAILED:
                keep.mkdir(parents=True, exist_ok=True)
                (keep / f"{operator}.{dtype}.{seed}.tflite").write_bytes(file.read_bytes())
        return verdict

    preload(__name__)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [(*kind, seed) for kind in kinds for seed in seeds]
        counts = Counter(pool.map(lambda job: one(*job), jobs))
    print(", ".join(f"{counts[it]} {it}" for it in (WITHIN, REFUSED, TIGHT, FAILED)))
    return bool(counts[WITHIN]) and not counts[FAILED]
