"""The commands as functions. Each keyword is a flag, and the command's own parser reads it.

NumPy is imported only where arrays are given, so that the `tfmill` command starts fast.
"""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from . import _native, _results
from ._errors import ConverterError, SettingError, warn

if TYPE_CHECKING:
    from numpy.typing import NDArray

Path = str | os.PathLike[str]
Names = str | Iterable[str]
Arrays = Path | Mapping[str, Any] | Sequence[Any]
Samples = Path | Mapping[str, Any] | Iterable[Any] | Callable[[], Iterable[Any]]
IoType = Literal["int8", "uint8", "int16", "float32"]


def convert(
    model: Path,
    output: Path,
    *,
    to: Literal["tflite", "mlir", "graphdef", "stablehlo", "c"] | None = None,
    signature: Names = (),
    tags: Names = (),
    inputs: Names = (),
    outputs: Names = (),
    input_shape: Mapping[str, Iterable[int | None]] | None = None,
    batch_size: int | None = None,
    target: Literal["micro", "edgetpu", "gpu"] | None = None,
    max_runtime_version: str | None = None,
    rnn: Literal["loop", "fused", "unrolled"] | None = None,
    select_tf_ops: bool = False,
    allow_custom_ops: bool = False,
    narrow_float64: bool = False,
    quantize: Literal["dynamic", "fp16", "int8", "int16x8", "int4"] | None = None,
    calibration: Samples | None = None,
    max_error: float | None = None,
    io_type: IoType | None = None,
    input_type: IoType | None = None,
    output_type: IoType | None = None,
    per_tensor: Literal["dense", "all"] | None = None,
    integer_only: bool = False,
    keep_float: Names = (),
    report: Path | None = None,
    print_ir_after: Names = (),
    timing: bool = False,
    trace: Path | None = None,
) -> _results.Summary:
    """Converts `model` and writes it to `output`. On failure nothing is written.

    The keywords are the flags that `tfmill convert --help` describes, with underscores for dashes.
    One that may be repeated takes a list. `input_shape` maps names to sizes, with None for an open
    one. `calibration` is an .npz file, a dict of stacked arrays, or an iterable of files or samples
    (or a function that returns one); a sample is a list, a dict or a `(signature, dict)` pair.
    """
    options = dict(locals())
    del options["model"], options["output"]
    if calibration is None:
        return _results.summary(_call("convert", [model], output=output, **options))
    from . import _arrays

    with _scratch("the samples") as folder:
        options["calibration"] = _arrays.save_samples(calibration, folder)
        return _results.summary(_call("convert", [model], output=output, **options))


def inspect(
    model: Path,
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
    return _call("inspect", [options.pop("model")], **options)


def run(model: Path, input: Arrays, *, signature: str | None = None) -> dict[str, NDArray[Any]]:
    """Runs a model on tfmill's interpreter, and returns its outputs by name, in order.

    `input` is a dict of arrays by name, a list of them in order, or an .npz file.
    """
    from . import _arrays

    with _scratch("the input") as folder:
        output = os.path.join(folder, "output.npz")
        _call("run", [model], input=_arrays.save(input, folder), output=output, signature=signature)
        return _arrays.load(output)


def verify(
    original: Path, converted: Path, *, input: Arrays | None = None, tolerance: float | None = None
) -> _results.Verification:
    """Runs both models, on seeded inputs if given none. The result is true if they agree."""
    from . import _arrays

    with _scratch("the input") as folder:
        file = None if input is None else _arrays.save(input, folder)
        answer = _call("verify", [original, converted], input=file, tolerance=tolerance)
    # The file that held the arrays is gone.
    answer["remedy"] = ["SAMPLES.npz" if it.startswith(folder) else it for it in answer["remedy"]]
    return _results.verification(answer)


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
    source = text.encode() if isinstance(text, str) else text
    return str(_call("opt", [], source, pass_pipeline=passes, **options)["text"])


def _call(command: str, paths: list[Path], text: bytes = b"", /, **options: Any) -> dict[str, Any]:
    arguments = [command]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        arguments += [flag] if value is True else [f"{flag}={it}" for it in _spell(name, value)]
    arguments += ["--", *map(os.fsdecode, paths)]
    answer: dict[str, Any] = json.loads(_native.call(arguments, text))
    for message in answer.get("warnings", ()):
        warn(message)
    return answer


def _spell(name: str, value: Any) -> list[str]:
    """The flag's value for each time that it is to be given."""
    if value is None or value is False:
        return []
    if isinstance(value, str | bytes | os.PathLike):
        return [os.fsdecode(value)]
    if isinstance(value, Mapping):
        return [f"{key}={_sizes(name, shape)}" for key, shape in value.items()]
    if isinstance(value, Iterable):
        return [text for item in value for text in _spell(name, item)]
    return [str(value)]


def _sizes(name: str, shape: Any) -> str:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise SettingError(f"{name}: {shape!r} is not a list of sizes")
    return ",".join("-1" if size is None else str(size) for size in shape)


@contextmanager
def _scratch(contents: str) -> Iterator[str]:
    """A folder for arrays on their way. Errors speak of its contents, not of its files."""
    with tempfile.TemporaryDirectory(prefix="tfmill-") as folder:
        try:
            yield folder
        except ConverterError as error:
            error.args = (re.sub(re.escape(folder) + r".\w+\.npz", contents, str(error)),)
            raise
