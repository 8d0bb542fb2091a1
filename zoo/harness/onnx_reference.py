"""What onnxruntime computes with a model, with its graph optimizations off."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .case import Tensors


def run_onnx(model: Path | bytes, feeds: Sequence[Tensors]) -> list[Tensors]:
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, feed), strict=True)) for feed in feeds]
