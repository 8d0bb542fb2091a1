"""Files of one operator, built straight from the schema, so that no converter has a say."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

BLOCK = 32


@dataclass
class Tensor:
    """Without a scale, the elements are plain numbers."""

    codes: np.ndarray
    scale: Any = None
    zero: int = 0
    axis: int = 0
    constant: bool = False
    nibbles: bool = False

    def __post_init__(self) -> None:
        if self.scale is not None and np.ndim(self.scale) < 2:
            self.scale = np.float32(self.scale).astype(np.float64)

    @property
    def real(self) -> np.ndarray:
        steps = self.codes.astype(np.float64) - self.zero
        if np.ndim(self.scale) == 2:
            return np.asarray(steps * np.repeat(self.scale, BLOCK, 1))
        shape = [-1 if axis == self.axis else 1 for axis in range(steps.ndim)]
        return steps if self.scale is None else steps * np.reshape(self.scale, shape)


@dataclass
class Trial:
    """An operator, its operands, and what it should give: `exact`, on the grid of `result`."""

    operator: str
    operands: list[Tensor | None]
    result: Tensor
    exact: np.ndarray
    figures: dict[str, Any]
    options: tuple[str, dict[str, Any]] | None = None
    # The error that is still right, in real numbers, beside that of rounding the result.
    slack: Any = 0.0
    inputs: list[np.ndarray] = field(init=False)

    def __post_init__(self) -> None:
        self.inputs = [it.codes for it in self.operands if it and not it.constant]


def _add(model: Any, tensor: Tensor, shape: tuple[int, ...]) -> int:
    entry, tensors = schema.TensorT(), model.subgraphs[0].tensors
    entry.shape, entry.hasRank = list(shape), True
    entry.type = getattr(schema.TensorType, tensor.codes.dtype.name.upper())
    if tensor.constant:
        data = np.frombuffer(tensor.codes.tobytes(), np.uint8)
        if tensor.nibbles:
            entry.type, data = schema.TensorType.INT4, np.pad(data, (0, data.size % 2))
            data = (data[::2] & 15 | data[1::2] << 4).astype(np.uint8)
        entry.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=data))
    if np.ndim(tensor.scale) == 2:
        scales = _add(model, Tensor(tensor.scale, constant=True), tensor.scale.shape)
        entry.quantization = schema.QuantizationParametersT(
            detailsType=schema.QuantizationDetails.BlockwiseQuantization,
            details=schema.BlockwiseQuantizationT(scales=scales, zeroPoints=-1, blockSize=BLOCK),
        )
    elif tensor.scale is not None:
        entry.quantization = schema.QuantizationParametersT(
            scale=np.atleast_1d(tensor.scale).astype(np.float32),
            zeroPoint=np.full(np.size(tensor.scale), tensor.zero, np.int64),
            quantizedDimension=tensor.axis,
        )
    entry.name = f"t{len(tensors)}"
    tensors.append(entry)
    return len(tensors) - 1


def serialize(trial: Trial) -> bytes:
    """The operator has its first version: the reference set has kernels that it does not list."""
    number = getattr(schema.BuiltinOperator, trial.operator)
    code = schema.OperatorCodeT(builtinCode=number, deprecatedBuiltinCode=min(number, 127))
    code.version = 2 if trial.operator == "BROADCAST_TO" else 1
    operator = schema.OperatorT()
    graph = schema.SubGraphT(tensors=[], operators=[operator], name="main")
    model = schema.ModelT(3, [code], [graph], buffers=[schema.BufferT()])
    operator.inputs = [_add(model, it, it.codes.shape) if it else -1 for it in trial.operands]
    operator.outputs = graph.outputs = [_add(model, trial.result, trial.exact.shape)]
    given = zip(operator.inputs, trial.operands, strict=True)
    graph.inputs = [index for index, it in given if it and not it.constant]
    if trial.options:
        table, fields = trial.options
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
        operator.builtinOptions = getattr(schema, f"{table}OptionsT")(**fields)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
