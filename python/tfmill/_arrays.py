"""Arrays to and from the .npz files that the commands take."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ConverterError, SettingError

Named = dict[str, NDArray[Any]]

# Samples go to disk in files of about this size, so that memory does not grow with their number.
FILE_BYTES = 32 << 20


def load(path: str) -> Named:
    with zipfile.ZipFile(path) as archive:
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
        }


def save(arrays: Any, folder: str) -> str:
    """The file that has the inputs of one run."""
    if isinstance(arrays, str | os.PathLike):
        return os.fsdecode(arrays)
    return _write(_named(arrays), os.path.join(folder, "input.npz"))


def save_samples(samples: Any, folder: str) -> list[str]:
    """The values of `--calibration`. Each run of samples of one shape becomes a file."""
    if isinstance(samples, str | os.PathLike | Mapping):
        return [save(samples, folder)]
    values: list[str] = []
    pending: list[Named] = []
    kind: tuple[str | None, Any] = (None, None)

    def flush() -> None:
        if pending:
            stacked = {name: np.stack([it[name] for it in pending]) for name in pending[0]}
            path = _write(stacked, os.path.join(folder, f"{len(values)}.npz"))
            values.append(path if kind[0] is None else f"{kind[0]}={path}")
            pending.clear()

    for sample in samples() if callable(samples) else samples:
        if isinstance(sample, str | os.PathLike):
            flush()
            values.append(os.fsdecode(sample))
            continue
        key, inputs = sample if _names_a_signature(sample) else (None, sample)
        arrays = _named(inputs)
        its_kind = (key, {name: (it.shape, it.dtype.kind) for name, it in arrays.items()})
        if its_kind != kind or len(pending) * sum(it.nbytes for it in arrays.values()) > FILE_BYTES:
            flush()
        kind = its_kind
        pending.append(arrays)
    flush()
    if not values:
        raise SettingError("there are no samples to calibrate with: is the iterator used up?")
    return values


def _names_a_signature(sample: Any) -> bool:
    is_pair = isinstance(sample, tuple | list) and len(sample) == 2
    return is_pair and isinstance(sample[0], str) and isinstance(sample[1], Mapping)


def _named(inputs: Any) -> Named:
    """Arrays without names get those of `numpy.savez`, which bind by position."""
    if not isinstance(inputs, Mapping):
        listed = inputs if isinstance(inputs, list | tuple) else [inputs]
        inputs = {f"arr_{index}": value for index, value in enumerate(listed)}
    return {name: _array(name, value) for name, value in inputs.items()}


def _array(name: str, value: Any) -> NDArray[Any]:
    try:
        # A copy, since a generator may fill the same buffer again.
        array = np.asarray(value).copy()
    except ValueError as error:
        raise SettingError(f"'{name}' is not an array: {error}") from None
    if array.dtype.kind == "O":
        if not all(isinstance(it, str | bytes) for it in array.flat):
            raise SettingError(f"'{name}' holds neither numbers nor strings: it is {value!r:.60}")
        texts = [it.encode() if isinstance(it, str) else it for it in array.flat]
        return np.array(texts, "S").reshape(array.shape)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _write(arrays: Named, path: str) -> str:
    # numpy.savez would take an input called `file` for its own argument.
    try:
        with zipfile.ZipFile(path, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)
    except OSError as error:
        raise ConverterError(f"cannot write to {os.path.dirname(path)}: {error}") from error
    return path
