"""Draws JAX programs, exports and converts them, and holds LiteRT's results against JAX's."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .case import Call, Case
from .isolate import Failed, isolated, preload
from .random_jax_draw import NUMBERS, Draw, Unfit, eighths, need
from .random_jax_steps import COARSE, EXACT, STEPS
from .runtimes import run_litert

TOLERANCE = 2e-4  # Of the largest expected value, or of 1 if that is less.
COARSE_TOLERANCE = 3e-2
LARGEST = 5_000  # Elements of a value.
# Eigenvalues and singular values are found by LAPACK's iterations, which no builtins stand for.
BEYOND_BUILTINS = re.compile(r"lapack_s(syevd|gesdd)")
# What JAX raises for a value that a step cannot take, or for a size that it must know.
UNFIT = (Unfit, TypeError, ValueError, IndexError, NotImplementedError)
OPEN_UNFIT = (*UNFIT, jax.errors.InconclusiveDimensionOperation)


@dataclass
class Link:
    """A step, and the earlier link whose first result it takes. `None` is the input."""

    step: str
    seed: tuple[int, int]
    source: Link | None

    def is_exact(self) -> bool:
        return self.step in EXACT and (not self.source or self.source.is_exact())

    def compute(self, x: Array, numbers: Array) -> list[Array]:
        if self.source:
            x = jnp.atleast_1d(self.source.compute(x, numbers)[0])
            # An index out of range leaves NaN, and an empty window an infinity.
            x = jnp.where(abs(x) < 99, x, 1) if x.dtype == "float32" else (x % 7).astype("float32")
        return jax.tree.leaves(STEPS[self.step](Draw(self.seed, numbers), x))

    def __str__(self) -> str:
        return f"{self.source} > {self.step}" if self.source else self.step


class Program:
    def __init__(self, seed: int) -> None:
        """The seeds take the steps in turn as their first, so that a run tries them all."""
        self.rng, names = np.random.default_rng(seed), list(STEPS)
        self.links: list[Link] = []
        while not self.links:
            rank = self.rng.choice([1, 2, 2, 3, 3, 4, 4, 5])
            self.shape = [int(size) for size in self.rng.integers(1, 5 if rank > 3 else 8, rank)]
            self.inputs = self.sample(self.shape)
            self.add(names[seed % len(names)], None)
        for name in self.rng.choice(names, 2):
            source = self.links[-1]
            is_fit = source.step not in COARSE and (name not in EXACT or source.is_exact())
            self.add(str(name), source if is_fit and name not in COARSE else None)
        self.is_open = self.rng.random() < 0.3
        self.larger = self.sample([self.shape[0] + 2, *self.shape[1:]])

    def sample(self, shape: Sequence[int]) -> list[np.ndarray]:
        return [eighths(self.rng, shape), self.rng.integers(0, 1000, NUMBERS, np.int32)]

    def add(self, step: str, source: Link | None) -> None:
        link = Link(step, (int(self.rng.integers(1 << 30)), len(self.links)), source)
        try:
            results = jax.eval_shape(lambda *inputs: link.compute(*inputs), *self.inputs)
            need(all(0 < it.size <= LARGEST and it.ndim <= 5 for it in results))
        except UNFIT:
            return
        self.links.append(link)

    def export(self, links: Sequence[Link]) -> tuple[Any, list[list[np.ndarray]]]:
        """With an open batch if the program has one and JAX can trace it so, and its samples."""
        export = jax.export.export(jax.jit(lambda *xs: [link.compute(*xs) for link in links]))
        if self.is_open:
            shape = jax.export.symbolic_shape("b, ...", like=self.shape)
            try:
                exported = export(jax.ShapeDtypeStruct(shape, np.float32), self.inputs[1])
                return exported, [self.inputs, self.larger]
            except OPEN_UNFIT:
                pass
        return export(*self.inputs), [self.inputs]


def difference(got: np.ndarray, want: np.ndarray, tolerance: float) -> str:
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    wrong = got != want
    if want.dtype.kind == "f":
        limit = tolerance * np.abs(want[np.isfinite(want)]).max(initial=1)
        # LiteRT's kernels stop at the largest number.
        got, want = np.clip([got, want], *np.finfo("f").max * np.array([-1, 1]))
        wrong = ~np.isclose(got, want, rtol=0, atol=limit, equal_nan=True)
    return f"has {got[wrong][0]} for {want[wrong][0]}" if wrong.any() else ""


def fault(tool: Path, program: Program, links: Sequence[Link], folder: Path) -> str:
    model, file = folder / "model.jax", folder / "model.tflite"
    exported, samples = program.export(links)
    model.write_bytes(exported.serialize())
    calls = []
    for inputs in samples:
        results = exported.call(*inputs)
        outputs = {f"output{at}": np.asarray(it) for at, it in enumerate(jax.tree.leaves(results))}
        kept = {f"arg{at}": inputs[at] for at in exported.module_kept_var_idx}
        calls.append(Call(None, kept, outputs))
    owners = [link for link, values in zip(links, results, strict=True) for _ in values]
    case = Case(model.name, calls)
    command = [str(tool), "convert", str(model), "-o", str(file)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 1 and len(calls) > 1 and "--input-shape" in done.stderr:
        case.options.input_shapes = {"arg0": program.shape}
        del calls[1:]
        done = subprocess.run(command + case.flags(folder, "float"), capture_output=True, text=True)
    case.save(folder)
    if done.returncode:
        verdict = "refused" if done.returncode == 1 else f"exit status {done.returncode}"
        return f"{verdict}: {' '.join(done.stderr.split())[:300]}"
    try:
        for call, got in zip(calls, isolated(run_litert, file, case, "float"), strict=True):
            for link, (name, want) in zip(owners, call.outputs.items(), strict=True):
                tolerance = COARSE_TOLERANCE if link.step in COARSE else TOLERANCE
                if problem := difference(got[name], want, tolerance):
                    return f"{name} {problem}"
    except Failed as error:
        return f"the runtime: {error}"
    return ""


def check_seed(tool: Path, seed: int, folder: Path) -> tuple[str, str]:
    """The first steps that go wrong, and how. A refusal that must be hides no other fault."""
    program, excused = Program(seed), ("", "")
    whole = fault(tool, program, program.links, folder)
    for link in program.links if whole else []:
        problem = fault(tool, program, [link], folder)
        if BEYOND_BUILTINS.search(problem):
            excused = excused if excused[0] else (link.step, problem)
        elif problem:
            return str(link), problem
    return excused if excused[0] or not whole else (", ".join(map(str, program.links)), whole)


def check_seeds(tool: Path, seeds: range, keep: Path | None) -> bool:
    preload("harness.runtimes")
    # The programs are tiny and run once, so compiling them is all of the cost.
    jax.config.update("jax_disable_most_optimizations", True)
    failed, refused, skipped = 0, 0, 0
    excused: Counter[str] = Counter()
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                steps, problem = check_seed(tool, seed, Path(scratch))
            except jax.errors.JaxRuntimeError as error:
                print(f"skip seed {seed}, which XLA cannot run: {str(error)[:100]}", flush=True)
                skipped += 1
                continue
            refused += problem.startswith("refused")
            if BEYOND_BUILTINS.search(problem):
                excused[steps] += 1
            elif problem:
                failed += 1
                print(f"FAIL seed {seed}: {steps}: {problem}", flush=True)
                if keep:
                    shutil.copytree(scratch, keep / str(seed), dirs_exist_ok=True)
    for steps, count in excused.items():
        print(f"{count} refused for {steps}, which no builtins express")
    passed = len(seeds) - failed - skipped - excused.total()
    print(f"{passed} passed, {failed} failed; {refused} refused in all")
    return not failed
