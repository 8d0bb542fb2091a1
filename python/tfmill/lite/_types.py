"""The values that a converter's attributes take. TensorFlow's own are accepted too."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from typing import Any

from ._attributes import IGNORED_IN_TARGET_SPEC, Settings


class Optimize(enum.Enum):
    """For `converter.optimizations`. The first three all mean to quantize."""

    DEFAULT = "DEFAULT"
    OPTIMIZE_FOR_SIZE = "OPTIMIZE_FOR_SIZE"
    OPTIMIZE_FOR_LATENCY = "OPTIMIZE_FOR_LATENCY"
    EXPERIMENTAL_SPARSITY = "EXPERIMENTAL_SPARSITY"

    def __str__(self) -> str:
        return self.name


class OpsSet(enum.Enum):
    """For `converter.target_spec.supported_ops`: the ops that the model may use."""

    TFLITE_BUILTINS = "TFLITE_BUILTINS"
    SELECT_TF_OPS = "SELECT_TF_OPS"
    TFLITE_BUILTINS_INT8 = "TFLITE_BUILTINS_INT8"
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 = (
        "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"
    )
    EXPERIMENTAL_STABLEHLO_OPS = "EXPERIMENTAL_STABLEHLO_OPS"

    def __str__(self) -> str:
        return self.name


class RepresentativeDataset:
    """Wraps a function that yields samples. The function alone does as well."""

    def __init__(self, input_gen: Callable[[], Iterable[Any]]) -> None:
        self.input_gen = input_gen


class TargetSpec(Settings):
    """What the runtime supports."""

    _IGNORED = IGNORED_IN_TARGET_SPEC

    def __init__(
        self,
        supported_ops: Iterable[Any] | None = None,
        supported_types: Iterable[Any] | None = None,
        experimental_select_user_tf_ops: Iterable[str] | None = None,
        experimental_supported_backends: Iterable[str] | None = None,
    ) -> None:
        ops = [OpsSet.TFLITE_BUILTINS] if supported_ops is None else supported_ops
        self.supported_ops: Any = Choices(ops)
        self.supported_types: Any = Choices(supported_types or ())
        super().__init__()
        self.experimental_select_user_tf_ops = set(experimental_select_user_tf_ops or ())
        self.experimental_supported_backends = experimental_supported_backends


class Choices(set[Any]):
    """TensorFlow starts with sets, but its guides assign lists, and scripts use either's ways."""

    append = set.add
    extend = set.update

    def __iadd__(self, more: Iterable[Any]) -> Choices:
        self.update(more)
        return self
