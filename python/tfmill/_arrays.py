"""NumPy's arrays to and from the native module, which takes them in `.npy` form."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import SettingError
from ._line import Held

Encoded = list[tuple[str, bytes]]


def decode(arrays: Encoded) -> dict[str, NDArray[Any]]:
    return {name: np.load(io.BytesIO(content)) for name, content in arrays}


def inputs(arrays: Any) -> str | Held:
    """The value of `--input`."""
    return os.fsdecode(arrays) if isinstance(arrays, str | os.PathLike) else Held(_encode(arrays))


def samples(given: Any) -> list[str | Held]:
    """The values of `--calibration`. Each run of samples between files is one spool."""
    if isinstance(given, str | os.PathLike | Mapping):
        return [inputs(given)]
    values: list[str | Held] = []
    spool = None
    for sample in given() if callable(given) else given:
        if isinstance(sample, str | os.PathLike):
            values.append(os.fsdecode(sample))
            spool = None
            continue
        if spool is None:
            spool = _native.Spool()
            values.append(Held(spool))
        key, arrays = sample if _names_a_signature(sample) else (None, sample)
        spool.push(key, _encode(arrays))
    if not values:
        raise SettingError("there are no samples to calibrate with: is the iterator used up?")
    return values


def _names_a_signature(sample: Any) -> bool:
    is_pair = isinstance(sample, tuple | list) and len(sample) == 2
    return is_pair and isinstance(sample[0], str) and isinstance(sample[1], Mapping)


def _encode(arrays: Any) -> Encoded:
    """Arrays without names get those of `numpy.savez`, which bind by position."""
    if not isinstance(arrays, Mapping):
        listed = arrays if isinstance(arrays, list | tuple) else [arrays]
        arrays = {f"arr_{index}": value for index, value in enumerate(listed)}
    return [(str(name), _npy(_array(name, value))) for name, value in arrays.items()]


def _array(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise SettingError(f"'{name}' is not an array: {error}") from None
    if array.dtype.kind == "O":
        if not all(isinstance(it, str | bytes) for it in array.flat):
            raise SettingError(f"'{name}' holds neither numbers nor strings: it is {value!r:.60}")
        texts = [it.encode() if isinstance(it, str) else it for it in array.flat]
        return np.array(texts, "S").reshape(array.shape)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _npy(array: NDArray[Any]) -> bytes:
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    return content.getvalue()
