"""TensorFlow's UniformQuantized ops, lowered to integers, against TensorFlow's own kernels."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2

from .running import (
    TO_INTEGERS,
    compare_codes,
    main_function,
    on_xla,
    opt,
    relative_error,
    tensor,
)

LOWER = ["-convert-tf-quant-types", "-quant-convert-tf-quant-ops-to-mhlo", "-canonicalize"]
NAMES = {
    tf.float32: "f32",
    tf.int32: "i32",
    tf.qint8: "!tf_type.qint8",
    tf.qint32: "!tf_type.qint32",
}
NHWC = uniform_quant_ops_attr_pb2.UniformQuantizedConvolutionDimensionNumbersAttr(
    input_feature_dimension=3,
    input_spatial_dimensions=[1, 2],
    kernel_input_feature_dimension=2,
    kernel_output_feature_dimension=3,
    kernel_spatial_dimensions=[0, 1],
    output_feature_dimension=3,
    output_spatial_dimensions=[1, 2],
).SerializeToString()


def draw(dtype: Any, *shape: int) -> Any:
    random = np.random.default_rng(shape)
    if dtype == tf.float32:
        return tf.constant(random.uniform(-3, 3, shape), dtype)
    reach = 5000 if dtype == tf.qint32 else 127
    return tf.constant(random.integers(-reach, reach, shape), dtype)


def grid(role: str, dtype: Any, scales: Any, zero_points: Any, axis: int = -1) -> dict[str, Any]:
    reach = 2 ** (8 * dtype.size - 1)
    return {
        f"{role}scales": np.asarray(scales, np.float32),
        f"{role}zero_points": np.asarray(zero_points, np.int32),
        f"{role}quantization_axis": axis,
        f"{role}quantization_min_val": -reach,
        f"{role}quantization_max_val": reach - 1,
    }


def cases() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each op with its arguments, the operands in their order."""
    three, byte, word = [0.011, 0.023, 0.037], tf.qint8, tf.qint32
    lhs, sums = grid("lhs_", byte, 0.03, -20), grid("output_", word, 0.0173, 11)
    x = draw(tf.float32, 30, 3)
    yield "Quantize", {"input": x, **grid("", byte, 0.021, 9), "Tout": byte}
    yield "Quantize", {"input": x, **grid("", word, three, [1, 2, 3], 1), "Tout": word}
    yield (
        "Dequantize",
        {"input": draw(byte, 3, 9), **grid("", byte, three, [1, 2, 3], 0), "Tout": tf.float32},
    )
    grids = grid("input_", word, three, [0, 5, -5], 1) | grid("output_", byte, 0.93, 4)
    yield "Requantize", {"input": draw(word, 30, 3), **grids, "Tout": byte}
    grids = grid("lhs_", word, 0.0173, 4) | grid("rhs_", word, 0.0173, -9) | sums
    yield "QuantizedAdd", {"lhs": draw(word, 30, 3), "rhs": draw(word, 3), **grids}
    for low, high, quant in [
        (-900, 2000, grid("", word, 0.1, 3)),
        ([-9, -900, 0], [7, 2000, 3000], grid("", word, three, [1, 2, 3], 1)),
    ]:
        bounds = {"min": tf.constant(low, word), "max": tf.constant(high, word)}
        yield "QuantizedClipByValue", {"operand": draw(word, 4, 3, 5), **bounds, **quant}
    rhs = {"rhs": draw(byte, 8, 3)}
    for weights in [grid("rhs_", byte, 0.02, 7), grid("rhs_", byte, three, [0, 0, 0], 1)]:
        operands = {"lhs": draw(byte, 20, 8), **rhs}
        yield "QuantizedDot", {**operands, **lhs, **weights, **sums, "Tout": word}
        operands = {"lhs": draw(tf.float32, 20, 8), **rhs}
        yield "QuantizedDotHybrid", {**operands, **weights, "Tout": tf.float32}
    rhs, last = {"rhs": draw(byte, 3, 3, 3, 3)}, {"dimension_numbers": NHWC}
    windows: list[tuple[int, dict[str, Any]]] = [
        (3, {"padding": "SAME", "window_strides": [2, 3], "rhs_dilation": [1, 2], **last}),
        (3, {"padding": "EXPLICIT", "explicit_padding": [1, 2, 0, 3], **last}),
        (0, {"padding": "SAME", "window_strides": [2, 1], "lhs_dilation": [2, 3]}),
    ]
    for axis, window in windows:
        shape = (2, 6, 8, 3) if axis else (2, 3, 6, 8)
        weights = grid("rhs_", byte, three, [0, 0, 0], axis) | window
        operands = {"lhs": draw(byte, *shape), **rhs}
        yield "QuantizedConvolution", {**operands, **lhs, **weights, **sums, "Tout": word}
        operands = {"lhs": draw(tf.float32, *shape), **rhs}
        yield "QuantizedConvolutionHybrid", {**operands, **weights, "Tout": tf.float32}


def type_of(value: Any) -> str:
    return tensor(tuple(value.shape), NAMES[tf.as_dtype(value.dtype)])


def spell(attr: Any) -> str:
    if isinstance(attr, bytes):
        return '"' + "".join(f"\\{byte:02X}" for byte in attr) + '"'
    return json.dumps(attr)


def fault(tool: Path, op: str, arguments: dict[str, Any]) -> str:
    expected = getattr(tf.raw_ops, op)(**arguments)
    inputs = [it for it in arguments.values() if tf.is_tensor(it)]
    constants = [it for it in arguments.values() if isinstance(it, np.ndarray)]
    plain = {k: v for k, v in arguments.items() if isinstance(v, int | str | bytes | list)}
    attrs = ", ".join(f"{name} = {spell(value)}" for name, value in plain.items())
    lines = [
        f'%a{index} = "tf.Const"() {{value = dense<{it.tolist()}> : {ty}}} : () -> {ty}'
        for index, it in enumerate(constants, len(inputs))
        for ty in [type_of(it)]
    ]
    types = [type_of(it) for it in inputs + constants]
    operands = ", ".join(f"%a{index}" for index in range(len(types)))
    signature = f"({', '.join(types)}) -> {type_of(expected)}"
    lines.append(f'%y = "tf.{op}"({operands}) {{{attrs}}} : {signature}')
    text = main_function(types[: len(inputs)], "\n".join(lines), type_of(expected))
    ours = on_xla(opt(tool, text, *LOWER, *TO_INTEGERS), *(it.numpy() for it in inputs))
    if expected.dtype != tf.float32:
        return compare_codes(ours, expected.numpy())
    # TensorFlow's hybrid kernels round their float input to bytes, and StableHLO's do not.
    error = relative_error(ours, expected.numpy())
    return "" if error < (0.01 if "Hybrid" in op else 1e-6) else f"is off by {error:.2%}"


def faults(tool: Path) -> Iterator[tuple[str, str]]:
    for name, arguments in cases():
        yield f"Uniform{name}", fault(tool, f"Uniform{name}", arguments)
