"""Holds converted files to fixed limits on each of LiteRT's three sets of kernels."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .case import CALIBRATED, Case
from .check import FIXED_RMS, bad_refusal, command
from .isolate import Failed, isolated
from .measure import census, distance
from .runtimes import invoke

KERNELS = {
    "XNNPACK": OpResolverType.AUTO,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
}
LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
# Files of release 0.1.0 that are wrong on LiteRT, named CASE.MODE.tflite.
BROKEN = Path(__file__).resolve().parents[3] / "shared/cases/data/broken"


def load(file: Path, kernels: str) -> Interpreter | None:
    """None where the reference kernels lack an operator, or the one for 4-bit weights in blocks."""
    resolver = KERNELS[kernels]
    try:
        interpreter = Interpreter(str(file), num_threads=1, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as fault:
        if kernels == "reference" and re.search("Didn't find op|supports blockwise", str(fault)):
            return None
        raise
    return interpreter


def error(folder: Path, mode: str, file: Path, kernels: str) -> float:
    """The worst output's: the largest error in float, else the rms. Integers are exact."""
    case, interpreter = Case.load(folder), load(file, kernels)
    if interpreter is None:
        return 0.0

    def parts(array: np.ndarray) -> list[np.ndarray]:
        """In a case named `..._beside_...`, each column of an output has its own unit."""
        return list(np.moveaxis(array, -1, 0)) if "_beside_" in folder.name else [array]

    results = [invoke(interpreter, call, case.options.io_type is not None) for call in case.calls]
    worst = 0.0
    for name, first in case.calls[0].outputs.items():
        distances = [
            [
                distance(*pair)
                for pair in zip(parts(got[name]), parts(call.outputs[name]), strict=True)
            ]
            for got, call in zip(results, case.calls, strict=True)
        ]
        largest, rms = np.moveaxis(np.array(distances), -1, 0)
        is_exact = mode == "float" or first.dtype.kind != "f"
        worst = max(worst, largest.max() if is_exact else rms.mean(axis=0).max())
    return float(worst)


def float_layers(file: Path) -> int:
    model = schema.ModelT.InitFromPackedBuf(file.read_bytes(), 0)
    codes = {getattr(schema.BuiltinOperator, name) for name in LAYERS}
    return sum(
        model.operatorCodes[operator.opcodeIndex].builtinCode in codes
        and graph.tensors[operator.outputs[0]].type == schema.TensorType.FLOAT32
        for graph in model.subgraphs
        for operator in graph.operators or []
    )


def unlowered(case: Case, file: Path) -> str:
    """Why the file's operators are not those that the case asks for, or an empty string."""
    found = census(file)
    if missing := [name for name in case.builtins if name not in found.operators]:
        return f"lacks {missing} among {found.operators}"
    if case.float_operators is not None and found.float_operators > case.float_operators:
        return f"{found.float_operators} operators compute in float among {found.operators}"
    return ""


def verify(tool: Path, folder: Path, file: Path, scratch: Path) -> int:
    """The exit status of `tfmill verify` on the case's first call."""
    case, inputs = Case.load(folder), scratch / "in.npz"
    np.savez(inputs, allow_pickle=False, **case.calls[0].inputs)
    arguments: list[str | Path] = [tool, "verify", folder / case.model, file, "--input", inputs]
    return subprocess.run(arguments, capture_output=True).returncode


def fault(tool: Path, folder: Path, mode: str, scratch: Path) -> str:
    """Why the case fails in this mode, or an empty string."""
    case, file = Case.load(folder), scratch / "out.tflite"
    done = subprocess.run(command(tool, folder, case, mode, file), capture_output=True, text=True)
    if case.refusal and (done.returncode or not case.may_refuse):
        return bad_refusal(case, done, file)
    if done.returncode:
        return f"exit status {done.returncode}: {' '.join(done.stderr.split())[:160]}"
    if case.max_bytes and file.stat().st_size > case.max_bytes:
        return f"{file.stat().st_size} bytes, at most {case.max_bytes} are needed"
    if mode in CALIBRATED and (count := float_layers(file)):
        return f"{count} convolutions or dense layers compute in float"
    if mode == "float" and (lack := unlowered(case, file)):
        return lack
    limit = FIXED_RMS.get(mode, case.tolerance)
    for kernels in KERNELS:
        try:
            if not (found := isolated(error, folder, mode, file, kernels)) <= limit:
                return f"{kernels}: error {found:.2g} > {limit}"
        except Failed as failure:
            return f"{kernels}: {str(failure)[:160]}"
    status = verify(tool, folder, file, scratch) if mode in FIXED_RMS else 0
    return f"the file is right, but `verify` exits {status}" if status else ""


def false_comfort(tool: Path, folder: Path, broken: Path, scratch: Path) -> str:
    """`verify` must fail a file that is wrong on LiteRT, and not merely fail to read it."""
    if subprocess.run([tool, "inspect", broken], capture_output=True).returncode:
        return "`inspect` cannot read it"
    status = verify(tool, folder, broken, scratch)
    return "" if status == 1 else f"`verify` exits {status}"


def judge(tool: Path, folder: Path) -> Iterator[tuple[str, str]]:
    """Each thing that is judged of a case, with its fault or an empty string."""
    for mode in Case.load(folder).modes:
        if mode == "float" or mode in FIXED_RMS:
            with tempfile.TemporaryDirectory() as scratch:
                yield mode, fault(tool, folder, mode, Path(scratch))
    for broken in sorted(BROKEN.glob(f"{folder.name}.*.tflite")):
        with tempfile.TemporaryDirectory() as scratch:
            yield f"verify{broken.suffixes[0]}", false_comfort(tool, folder, broken, Path(scratch))
