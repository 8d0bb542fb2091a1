"""Saves the example model `tagger.onnx`: `zoo/zoo python examples/make_tagger.py`.

It is a small residual network over colour images of any size, spelled as PyTorch's exporter would:
channels first, and with the batch size read from the tensor. Its weights are seeded random numbers.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

TEXT = """
<ir_version: 8, opset_import: ["" : 17]>
tagger (float[batch, 3, height, width] image) => (float[batch, 5] tags)
<int64[1] first = {0}, int64[1] rest = {-1}>
{
    stem = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(image, stem_weights, stem_bias)
    active = HardSwish(stem)
    mixed = Conv<pads = [1, 1, 1, 1], group = 8>(active, depthwise_weights)
    normal = BatchNormalization(mixed, scale, offset, mean, variance)
    joined = Add(active, normal)
    features = Relu(joined)
    pooled = GlobalAveragePool(features)
    sizes = Shape(pooled)
    count = Gather(sizes, first)
    shape = Concat<axis = 0>(count, rest)
    rows = Reshape(pooled, shape)
    scores = Gemm<transB = 1>(rows, dense_weights, dense_bias)
    tags = Softmax(scores)
}
"""
SHAPES = {
    "stem_weights": (8, 3, 3, 3),
    "depthwise_weights": (8, 1, 3, 3),
    "dense_weights": (5, 8),
    "dense_bias": (5,),
    **dict.fromkeys(("stem_bias", "scale", "offset", "mean", "variance"), (8,)),
}

model, rng = parser.parse_model(TEXT), np.random.default_rng(0)
for name, shape in SHAPES.items():
    weights = rng.uniform(0.1 if name == "variance" else -0.5, 0.5, shape).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, name))
onnx.checker.check_model(model)
onnx.save(model, Path(__file__).with_name("tagger.onnx"))
