"""Whole JAX programs, before and after quantizing them or changing their layout or precision."""

import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
from jax import lax
from tensorflow.compiler.mlir.quantization.tensorflow.calibrator import calibration_statistics_pb2

from ..bridge import through_bridge
from .running import TO_INTEGERS, on_xla, opt, relative_error

NHWC, NCHW = ("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")


def weights(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(0, 0.3, shape).astype(np.float32)


def convolve(x: Any, kernel: Any, stride: int = 1, layout: Any = NHWC, **more: Any) -> Any:
    padding = [(1, 1), (1, 1)]
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=layout, **more
    )


def dense(x: Any) -> Any:
    hidden = jax.nn.relu(x @ weights(16, 32) + weights(32))
    return hidden @ weights(32, 8) + weights(8)


def residual(x: Any) -> Any:
    x = lax.clamp(0.0, convolve(x, weights(3, 3, 3, 8), stride=2) + weights(8), 6.0)
    x = x + convolve(x, weights(3, 3, 1, 8), feature_group_count=8)
    x = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return x.reshape(len(x), -1) @ weights(72, 10)


def upsampling(x: Any) -> Any:
    wide = convolve(x, weights(3, 3, 3, 4), lhs_dilation=(2, 2))
    other = jax.nn.relu(convolve(x, weights(3, 3, 3, 2), lhs_dilation=(2, 2)))
    joined = jnp.pad(jnp.concatenate([wide, other], -1), [(0, 0), (1, 0), (0, 2), (0, 0)])
    return convolve(joined, weights(3, 3, 6, 4), rhs_dilation=(2, 2))


def attention(x: Any) -> Any:
    query, key, value = jnp.split(x @ weights(8, 24), 3, -1)
    return jax.nn.softmax(query @ key.transpose(0, 2, 1) / 4) @ value


def channels_first(x: Any) -> Any:
    x = jax.nn.relu(convolve(x, weights(6, 3, 3, 3), layout=NCHW) + weights(6)[:, None, None])
    x = x + convolve(x, weights(6, 6, 3, 3), layout=NCHW)
    x = lax.reduce_window(x, -np.inf, lax.max, (1, 1, 2, 3), (1, 1, 2, 1), "SAME")
    return convolve(x, weights(4, 6, 3, 3), layout=NCHW)


@dataclass
class Model:
    function: Callable[[Any], Any]
    shape: tuple[int, ...]
    products: int

    def __post_init__(self) -> None:
        self.x = np.random.default_rng(1).uniform(-0.5, 1.5, self.shape).astype(np.float32)
        self.text = jax.jit(self.function).lower(self.x).as_text()
        self.expected = on_xla(self.text, self.x)

    def fault(self, text: str, tolerance: float, x: Any = None) -> str:
        error = relative_error(on_xla(text, self.x if x is None else x), self.expected)
        return "" if error <= tolerance else f"is off by {error:.2%}"

    def lacks(self, text: str, pattern: str) -> str:
        """Whether the line of each product matches."""
        count = len(re.findall(f"stablehlo.(?:convolution|dot_general).*{pattern}", text))
        return "" if count == self.products else f"has {count} of {self.products} with {pattern}"


def measure(tool: Path, lifted: str, x: Any) -> Any:
    """Runs a lifted program on TensorFlow, and reads the ranges that it saves."""
    ends = 'attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {'
    program = re.sub(r"(func public @main.*) \{$", rf"\1 {ends}", lifted, count=1, flags=re.M)
    ranges: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder, tf.Graph().as_default() as graph:
        passes = [
            f"-tf-stablehlo-insert-calibration-statistics-saver=calibration-data-dir={folder}",
            "-tf-stablehlo-replace-stablehlo-ops-in-main-function-with-xla-call-module-ops",
            "-tf-xla-call-module-serialization",
            "-tf-functional-to-executor-conversion",
        ]
        graph_def = through_bridge(tool, program, passes, "-tf-executor-break-up-islands")
        for node in graph_def.node:
            if node.op == "_Arg":
                node.CopyFrom(tf.compat.v1.NodeDef(name="x", op="Placeholder"))
                node.attr["dtype"].type = tf.float32.as_datatype_enum
        nodes = [node for node in graph_def.node if node.op != "_Retval"]
        tf.import_graph_def(tf.compat.v1.GraphDef(node=nodes), name="")
        savers = [op for op in graph.get_operations() if op.type == "CalibrationStatisticsSaver"]
        with tf.compat.v1.Session() as session:
            session.run(savers, {"x:0": x})
        for file in Path(folder).iterdir():
            saved = calibration_statistics_pb2.CalibrationStatisticsMap.FromString(
                file.read_bytes()
            )
            ranges |= {name: it.min_max_statistics for name, it in saved.statistics.items()}
    return ranges


def in_integers(tool: Path, model: Model) -> str:
    lifted = opt(tool, model.text, "-stablehlo-test-pre-calibration-component")
    ranges = measure(tool, lifted, model.x)

    def with_range(match: re.Match[str]) -> str:
        ends = ranges[match[1]]
        return f"{match[0]} {{min = {ends.global_min:e} : f32, max = {ends.global_max:e} : f32}}"

    calibrated = re.sub(r'CustomAggregator.* id = "(\w+)".*?\}>', with_range, lifted)
    text = opt(tool, calibrated, "-stablehlo-test-post-calibration-component", TO_INTEGERS[1])
    return model.lacks(text, r"xi8>, tensor<\w+xi8>\) -> tensor<\w+xi32>") or model.fault(
        text, 0.03
    )


def with_byte_weights(tool: Path, model: Model) -> str:
    lift = "-tf-stablehlo-lift-quantizable-spots-as-functions=method=weight_only_ptq"
    passes = ["-inline", lift, "-tf-stablehlo-quantize-composite-functions", "-inline"]
    text = opt(tool, model.text, *passes, *TO_INTEGERS)
    return model.fault(text, 0.02) if "xi8>" in text else "has no bytes"


def in_bfloat16(tool: Path, model: Model) -> str:
    text = opt(tool, model.text, "-tf-stablehlo-convert-func-to-bfloat16")
    return "has floats" if "f32>" in text else model.fault(text, 0.02, model.x.astype(jnp.bfloat16))


def with_channels_last(tool: Path, model: Model) -> str:
    prepare = "-stablehlo-prepare-lifting"
    text = opt(tool, model.text, "-inline", prepare, "-stablehlo-process-nchw-tensor", prepare)
    if text.count("stablehlo.transpose") != 2:
        return "has transposes other than at its ends"
    return model.lacks(text, re.escape("[b, 0, 1, f]x[0, 1, i, o]")) or model.fault(text, 1e-6)


def faults(tool: Path) -> Iterator[tuple[str, str]]:
    models = [
        Model(dense, (32, 16), 2),
        Model(residual, (4, 12, 12, 3), 3),
        Model(upsampling, (2, 5, 6, 3), 3),
        Model(attention, (4, 6, 8), 3),
        Model(channels_first, (2, 3, 8, 9), 3),
    ]
    for model in models:
        for check in (in_integers, with_byte_weights, in_bfloat16):
            yield f"{model.function.__name__} {check.__name__}", check(tool, model)
    yield "channels_first with_channels_last", with_channels_last(tool, models[-1])
