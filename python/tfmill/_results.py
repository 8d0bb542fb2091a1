"""What the functions return. Later releases may add fields."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Quantization:
    """real = scale * (stored - zero_point), with one of each, or one for each index of `axis`."""

    scales: list[float]
    zero_points: list[int]
    axis: int | None


@dataclass(frozen=True, kw_only=True)
class Port:
    """An input or output. An open size is -1, and `shape` is None if even the rank is open."""

    name: str
    shape: list[int] | None
    dtype: str
    quantization: Quantization | None


@dataclass(frozen=True, kw_only=True)
class Signature:
    """An entry point of a model, with its inputs and outputs in order."""

    key: str
    inputs: list[Port]
    outputs: list[Port]


@dataclass(frozen=True, kw_only=True)
class OutputError:
    """How far an output is off, relative to the expected values. `error` is the one that counts."""

    signature: str
    name: str
    error: float
    max: float
    rms: float
    top1_agreement: float | None


@dataclass(frozen=True, kw_only=True)
class RaisedOp:
    """An op that has more precision than the mode of quantization gives."""

    node: str
    op: str
    precision: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class LayerWidth:
    """A layer of a quantized model: the number of its weights, and the bits of each."""

    node: str
    op: str
    weights: int
    bits: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `convert` made. `size` is in bytes, and `timings` has each stage's seconds."""

    size: int
    operators: int
    peak_activation_bytes: int | None
    signatures: list[Signature]
    select_tf_ops: list[str]
    custom_ops: list[str]
    errors: list[OutputError]
    checked_samples: int
    raised: list[RaisedOp]
    layers: list[LayerWidth] = field(repr=False)
    notes: list[str]
    warnings: list[str]
    timings: list[tuple[str, float]] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class LayerError:
    """A layer's relative rms error, and how much of that it added."""

    name: str
    error: float
    added: float


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What `verify` found; true if it passed. `measure` is the kind of its errors: max or rms."""

    passed: bool
    judged: bool
    seeded: bool
    samples: int
    measure: str
    tolerance: float
    outputs: list[OutputError]
    layers: list[LayerError]
    faults: list[str]
    remedy: list[str]
    notes: list[str]

    def __bool__(self) -> bool:
        return self.passed


def summary(answer: dict[str, Any]) -> Summary:
    signatures = [
        Signature(
            key=it["key"],
            inputs=[_port(port) for port in it["inputs"]],
            outputs=[_port(port) for port in it["outputs"]],
        )
        for it in answer["signatures"]
    ]
    timings = [tuple(timing) for timing in answer["timings"]]
    errors = [_output_error(it) for it in answer["errors"]]
    raised = [RaisedOp(**it) for it in answer["raised"]]
    answer["layers"] = [LayerWidth(**it) for it in answer["layers"]]
    answer.update(signatures=signatures, timings=timings, errors=errors, raised=raised)
    return Summary(**answer)


def _port(fields: dict[str, Any]) -> Port:
    if fields["quantization"] is not None:
        fields["quantization"] = Quantization(**fields["quantization"])
    return Port(**fields)


def verification(answer: dict[str, Any]) -> Verification:
    outputs = [_output_error(it) for it in answer["outputs"]]
    layers = [LayerError(**_with_infinities(it)) for it in answer["layers"]]
    answer.update(outputs=outputs, layers=layers)
    return Verification(**_with_infinities(answer))


def _output_error(fields: dict[str, Any]) -> OutputError:
    agreement = fields.pop("top1_agreement")
    return OutputError(**_with_infinities(fields), top1_agreement=agreement)


def _with_infinities(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has null in their place."""
    return {name: math.inf if value is None else value for name, value in fields.items()}
