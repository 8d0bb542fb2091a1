"""NumPy's arrays to and from the native module, which takes them in `.npy` form."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import SettingError

Encoded = list[tuple[str, bytes]]


def decode(arrays: Encoded) -> dict[str, NDArray[Any]]:
    return {name: np.load(io.BytesIO(content)) for name, content in arrays}


def encode(arrays: Any) -> Encoded:
    return [(name, _npy(array)) for name, array in named(arrays, copy=False).items()]


def named(arrays: Any, copy: bool = True) -> dict[str, NDArray[Any]]:
    """Arrays without names get those of `numpy.savez`, which bind by position.

    They are copied by default, since a generator may fill the same buffer again.
    """
    if not isinstance(arrays, Mapping):
        listed = arrays if isinstance(arrays, list | tuple) else [arrays]
        arrays = {f"arr_{index}": value for index, value in enumerate(listed)}
    checked = {str(name): _array(name, value) for name, value in arrays.items()}
    return {name: it.copy() for name, it in checked.items()} if copy else checked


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
