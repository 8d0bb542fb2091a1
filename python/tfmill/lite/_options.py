"""From a converter's attributes, as TensorFlow understands them, to the options of `convert`."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .._errors import SettingError, warn
from ._types import OpsSet, Optimize

if TYPE_CHECKING:
    from ._converter import TFLiteConverter

Member = TypeVar("Member", bound=enum.Enum)

INT16X8 = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
END_TYPES = {"int8": ("float32", "int8", "uint8"), "int16x8": ("float32", "int16")}


def options_of(converter: TFLiteConverter, is_trained: Callable[[], bool]) -> dict[str, Any]:
    """`is_trained` tells whether the model has ranges from quantization-aware training."""
    ops = _members(OpsSet, converter.target_spec.supported_ops, "supported_ops")
    types = {_type_name(it, "supported_types") for it in converter.target_spec.supported_types}
    if types == {"int8"}:
        ops = {OpsSet.TFLITE_BUILTINS_INT8}
    if ops == {OpsSet.SELECT_TF_OPS} or OpsSet.EXPERIMENTAL_STABLEHLO_OPS in ops:
        warn("`supported_ops`: builtins are used wherever they can be")
    for name in sorted(types - {"float32", "float16", "int8"}):
        warn(f"`supported_types`: {name} has no effect")

    samples = converter.representative_dataset
    samples = getattr(samples, "input_gen", samples)
    inference_type = _inference_type(converter)
    mode = _mode(converter, ops, types, samples is not None, is_trained)
    mode = mode if inference_type == "float32" else "int8"
    optimizations = _members(Optimize, converter.optimizations, "optimizations")
    options = {
        "sparse": Optimize.EXPERIMENTAL_SPARSITY in optimizations,
        "select_tf_ops": OpsSet.SELECT_TF_OPS in ops,
        "allow_custom_ops": bool(converter.allow_custom_ops),
        "timing": bool(converter.enable_timing),
        "quantize": mode,
        "max_error": converter.max_error,
    }
    for end in ("input_type", "output_type"):
        value = getattr(converter, f"inference_{end}")
        name = inference_type if value is None else _type_name(value, f"inference_{end}")
        allowed = END_TYPES.get(mode or "", ("float32",))
        if name not in allowed:
            hint = "" if mode in END_TYPES else "; set `optimizations` and `representative_dataset`"
            raise SettingError(f"`inference_{end}` is {name}, not {' or '.join(allowed)}{hint}")
        options[end] = None if name == "float32" else name
    if mode in END_TYPES:
        options["calibration"] = samples
        options["integer_only"] = not ops & {OpsSet.TFLITE_BUILTINS, OpsSet.SELECT_TF_OPS}
    elif samples is not None:
        why = "the weights are to be float16" if mode else "`optimizations` does not quantize"
        warn(f"`representative_dataset` has no effect, since {why}")
    if mode and mode != "fp16":
        if converter._experimental_disable_per_channel:
            options["per_tensor"] = "all"
        elif converter._experimental_disable_per_channel_quantization_for_dense_layers:
            options["per_tensor"] = "dense"
    return options


def _mode(
    converter: TFLiteConverter,
    ops: set[OpsSet],
    types: set[str],
    has_samples: bool,
    is_trained: Callable[[], bool],
) -> str | None:
    optimizations = _members(Optimize, converter.optimizations, "optimizations")
    quantizes = bool(optimizations - {Optimize.EXPERIMENTAL_SPARSITY})
    needs_int8 = OpsSet.TFLITE_BUILTINS_INT8 in ops
    if needs_int8 and not (has_samples or is_trained()):
        raise SettingError("full integer quantization needs a `representative_dataset`")
    if INT16X8 in ops and not has_samples:
        warn("16-bit activations need a `representative_dataset`, and stay in float without one")
    if not quantizes:
        if "float16" in types:
            warn("`supported_types` has no effect, since `optimizations` does not quantize")
        return None
    if INT16X8 in ops and has_samples:
        return "int16x8"
    if types and "int8" not in types and not needs_int8:
        return "fp16" if "float16" in types else None
    return "int8" if has_samples or is_trained() else "dynamic"


def _inference_type(converter: TFLiteConverter) -> str:
    value = converter.inference_type
    name = "float32" if value is None else _type_name(value, "inference_type")
    if name != "float32" and not converter._is_version_1:
        warn(
            "`inference_type` has no effect, as in TensorFlow 2: "
            "set `inference_input_type` and `inference_output_type`"
        )
        return "float32"
    if name not in END_TYPES["int8"]:
        raise SettingError(f"`inference_type` is {name}, not float32, int8 or uint8")
    return name


def _members(kind: type[Member], values: Any, attribute: str) -> set[Member]:
    """By name, so that TensorFlow's enums need no import."""
    values = [values] if isinstance(values, str | enum.Enum) else values or ()
    try:
        return {kind[getattr(value, "name", value)] for value in values}
    except (KeyError, TypeError):
        raise SettingError(f"`{attribute}` takes a list of {kind.__name__}, not {values}") from None


def _type_name(value: Any, attribute: str) -> str:
    """Of a dtype of TensorFlow's or NumPy's, or a scalar type, or a name."""
    name = getattr(value, "__name__", None) if isinstance(value, type) else None
    name = value if isinstance(value, str) else name or getattr(value, "name", None)
    if not isinstance(name, str):
        raise SettingError(f"`{attribute}` takes a dtype, not {value!r}")
    return name
