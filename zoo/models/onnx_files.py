"""ONNX files as people have them: the order of their names, external data, and PyTorch's own."""

from __future__ import annotations

import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from _samples import normal
from harness.case import Call, Case, Options, Tensors
from harness.onnx_reference import run_onnx
from harness.registry import recipe

MODEL = "model.onnx"
TAGGER = Path(__file__).resolve().parents[2] / "examples/tagger.onnx"
HEADER = '<ir_version: 8, opset_import: ["" : 17]>\n'


def recorded(folder: Path, feeds: list[Tensors], **fields: Any) -> Case:
    results = run_onnx(folder / MODEL, feeds)
    calls = [Call("serving_default", *pair) for pair in zip(feeds, results, strict=True)]
    return Case(MODEL, calls, skip_official="it does not read ONNX", **fields)


def write(folder: Path, text: str) -> None:
    import onnx.parser

    onnx.save(onnx.parser.parse_model(HEADER + text), folder / MODEL)


def images(*shapes: tuple[int, int, int]) -> list[Tensors]:
    rng = np.random.default_rng(0)
    return [{"image": normal(rng, batch, 3, *sizes)} for batch, *sizes in shapes]


@recipe("onnx-files/example")
def example(folder: Path) -> Case:
    shutil.copyfile(TAGGER, folder / MODEL)
    samples = {"image": normal(np.random.default_rng(1), 32, 1, 3, 16, 16)}
    modes = ["float", "fp16", "int8", "int16x8"]
    return recorded(folder, images((1, 16, 16), (3, 13, 20)), modes=modes, calibration=samples)


@recipe("onnx-files/channels_last")
def channels_last(folder: Path) -> Case:
    case = example(folder)
    for call in case.calls:
        call.inputs["image"] = np.ascontiguousarray(call.inputs["image"].transpose(0, 2, 3, 1))
    return replace(case, options=Options(channels_last=True), modes=["float"], calibration={})


@recipe("onnx-files/stablehlo")
def stablehlo(folder: Path) -> Case:
    shutil.copyfile(TAGGER, folder / MODEL)
    options = Options(input_shapes={"image": [2, 3, 9, 12]})
    return recorded(folder, images((2, 9, 12)), options=options, modes=["stablehlo"])


@recipe("onnx-files/unsorted_names")
def unsorted_names(folder: Path) -> Case:
    write(
        folder,
        """main (float[n, 4] zeta, float[4] alpha, float[n, 1] mid) => (float[] y2, float[] y10,
        float[] b) { y2 = Sub(zeta, alpha) y10 = Mul(y2, mid) b = Neg(alpha) }""",
    )
    rng = np.random.default_rng(0)
    feed = {"zeta": normal(rng, 2, 4), "alpha": normal(rng, 4), "mid": normal(rng, 2, 1)}
    return recorded(folder, [feed], keeps_order=True)


@recipe("onnx-files/external_data")
def external_data(folder: Path) -> Case:
    import onnx

    (folder / "weights").mkdir()
    placing = {"location": "weights/all.bin", "size_threshold": 64}
    onnx.save(onnx.load(TAGGER), folder / MODEL, save_as_external_data=True, **placing)
    return recorded(folder, images((2, 8, 8)))


@recipe("onnx-files/missing_external_data")
def missing_external_data(folder: Path) -> Case:
    external_data(folder)
    (folder / "weights/all.bin").unlink()
    return Case(MODEL, refusal=["all.bin"])


@recipe("onnx-files/growing_loop")
def growing_loop(folder: Path) -> Case:
    """A decoder's shape: a tensor that starts empty and grows until the data says stop."""
    write(
        folder,
        """main (float[n, 2] past, float[1, 2] x) => (float[] all, float[] steps)
        <int64 most = {9}, bool yes = {1}, float limit = {20}> {
            all, last, steps = Loop(most, yes, past, x) <body = turn
                (int64 i, bool on, float[] seen, float[] row) => (bool more, float[] longer,
                float[] next, float[] total) {
                    next = Add(row, x)
                    longer = Concat<axis = 0>(seen, next)
                    total = ReduceSum<keepdims = 0>(longer)
                    more = Less(total, limit)
                }>
        }""",
    )
    x = np.array([[0.5, 1]], np.float32)
    return recorded(folder, [{"past": np.ones((rows, 2), np.float32), "x": x} for rows in (0, 3)])


@recipe("onnx-files/cut_short")
def cut_short(folder: Path) -> Case:
    (folder / MODEL).write_bytes(TAGGER.read_bytes()[:1500])
    return Case(MODEL, refusal=[MODEL, "cut short"])


@recipe("onnx-files/pytorch_checkpoint")
def pytorch_checkpoint(folder: Path) -> Case:
    with zipfile.ZipFile(folder / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02}.")
    return Case("model.pt", refusal=["torch.onnx.export"])
