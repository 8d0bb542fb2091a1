"""The commands as functions. Each keyword is a flag, and the command's own parser reads it.

NumPy is imported only where arrays are given, so that the `tfmill` command starts fast.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from . import _results
from ._line import RETURNED, Held, Line
from ._models import Source, opened

if TYPE_CHECKING:
    from numpy.typing import NDArray

Path = str | os.PathLike[str]
# A path, the bytes of a file, or a Keras model.
Model = Path | bytes | Callable[..., Any]
Normalization = str | tuple[float | Sequence[float], float | Sequence[float]]
Names = str | Iterable[str]
Arrays = Path | Mapping[str, Any] | Iterable[Any]
Samples = Path | Mapping[str, Any] | Iterable[Any] | Callable[[], Iterable[Any]]
IoType = Literal["int8", "uint8", "int16", "float32"]


def convert(
    model: Model,
    output: Path,
    *,
    to: Literal["tflite", "mlir", "graphdef", "stablehlo", "c"] | None = None,
    signature: Names = (),
    tags: Names = (),
    inputs: Names = (),
    outputs: Names = (),
    input_shape: Mapping[str, Iterable[int | None]] | None = None,
    channels_last: bool | Names = False,
    batch_size: int | None = None,
    target: Literal["micro", "edgetpu", "gpu"] | None = None,
    max_runtime_version: str | None = None,
    rnn: Literal["loop", "fused", "unrolled"] | None = None,
    select_tf_ops: bool = False,
    allow_custom_ops: bool = False,
    narrow_float64: bool = False,
    quantize: Literal["dynamic", "fp16", "int8", "int16x8", "int4", "int8x4"] | None = None,
    calibration: Samples | None = None,
    normalize: Normalization | None = None,
    max_error: float | None = None,
    max_size: int | str | None = None,
    sparse: bool = False,
    io_type: IoType | None = None,
    input_type: IoType | None = None,
    output_type: IoType | None = None,
    per_tensor: Literal["dense", "all"] | None = None,
    integer_only: bool = False,
    keep_float: Names = (),
    task: Literal["classifier", "detector", "segmenter", "embedder"] | None = None,
    labels: Path | None = None,
    report: Path | None = None,
    print_ir_after: Names = (),
    timing: bool = False,
    trace: Path | None = None,
) -> _results.Summary:
    """Converts `model` and writes it to `output`. On failure nothing is written.

    The keywords are the flags that `tfmill convert --help` describes, with underscores for dashes.
    One that may be repeated takes a list. `input_shape` maps names to sizes, with None for an open
    one. `calibration` is a file, a folder of pictures, a dict of stacked arrays, or an iterable of
    files or samples (or a function that returns one). A sample is a list, a dict, an `(x, y)` pair
    or a `(signature, dict)` pair. `normalize` is `(mean, std)`.
    """
    options = dict(locals())
    del options["model"], options["output"]
    with opened(model, options) as source:
        return _results.summary(call_convert(source, output, {})[0])


def inspect(
    model: Model,
    *,
    html: Path | None = None,
    signature: Names = (),
    tags: Names = (),
    inputs: Names = (),
    outputs: Names = (),
    input_shape: Mapping[str, Iterable[int | None]] | None = None,
) -> dict[str, Any]:
    """Describes a model in any format, as `tfmill inspect --json` does.

    `html` names a page to write as well. The other keywords are those of `convert`.
    """
    options = dict(locals())
    with opened(options.pop("model"), options) as source:
        return Line("inspect", [source.argument], source.options).call()[0]


def run(
    model: Model,
    input: Arrays,
    *,
    signature: str | None = None,
    normalize: Normalization | None = None,
) -> dict[str, NDArray[Any]]:
    """Runs a model on tfmill's interpreter, and returns its outputs by name, in order.

    `input` is a dict of arrays by name, a list of them in order, a file, a folder of pictures, or a
    data set.
    """
    from . import _arrays, _samples

    options: dict[str, Any] = {"output": RETURNED, "signature": signature, "normalize": normalize}
    with opened(model, {"signature": signature}) as source:
        options["input"] = _samples.for_input(_in_models_order(input, source), source)
        return _arrays.decode(Line("run", [source.argument], options).call()[1])


def verify(
    original: Model,
    converted: Model,
    *,
    input: Arrays | None = None,
    normalize: Normalization | None = None,
    tolerance: float | None = None,
) -> _results.Verification:
    """Runs both models, on seeded inputs if given none. The result is true if they agree."""
    from . import _samples

    with opened(original, {}) as first, opened(converted, {}) as second:
        given = None if input is None else _samples.for_input(input, second)
        options = {"input": given, "normalize": normalize, "tolerance": tolerance}
        answer, _ = Line("verify", [first.argument, second.argument], options).call()
    return _results.verification(answer)


def _in_models_order(given: Any, model: Source) -> Any:
    """A saved Keras model has forgotten the order of its inputs, so a list of them gets names."""
    names = model.options.get("inputs") or ()
    is_listed = isinstance(given, list | tuple) and len(given) == len(names) > 1
    is_plain = is_listed and not isinstance(given[0], Mapping | tuple)
    return dict(zip(names, given, strict=True)) if is_plain else given


def opt(
    text: str | bytes,
    passes: Names = (),
    *,
    allow_unregistered_dialect: bool = False,
    mlir_print_op_generic: bool = False,
    mlir_print_debuginfo: bool = False,
) -> str:
    """Runs passes over MLIR text, and returns the new text.

    Each of `passes` is a name or a pipeline, such as `inline,func.func(cse)`.
    """
    options = dict(locals())
    del options["text"], options["passes"]
    line = Line("opt", [], {"pass_pipeline": passes} | options)
    line.hold(text.encode() if isinstance(text, str) else text)
    return str(line.call()[0]["text"])


def call_convert(model: Source, output: Path | Held, more: dict[str, Any]) -> tuple[Any, Any]:
    """The answer of `convert`, and the file's contents if they were asked for."""
    options: dict[str, Any] = {"output": output} | more | model.options
    if options.get("calibration") is not None:
        from . import _samples

        options["calibration"] = _samples.for_calibration(options["calibration"], model)
    return Line("convert", [model.argument], options).call()
