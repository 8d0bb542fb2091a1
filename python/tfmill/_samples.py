"""Samples as people have them, as the values of `--input` and `--calibration`.

A labelled data set gives more than the model takes: `(x, y)` pairs, or dicts with further keys. The
model's signatures tell what to keep, and are only read if a sample could be such.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _arrays, _native
from ._errors import SettingError
from ._line import Held
from ._models import Source


def for_input(given: Any, model: Source) -> str | Held:
    """The inputs of one run, or a data set, whose samples are joined."""
    if isinstance(given, str | os.PathLike):
        return os.fsdecode(given)
    if not _is_data_set(given):
        return Held(_arrays.encode(_inputs(given, model)))
    samples = [_arrays.named(_inputs(it, model)) for it in (given() if callable(given) else given)]
    if not samples:
        raise SettingError("there are no samples in the input: is the iterator used up?")
    ranks = {len(it["shape"] or ()) for inputs in model.inputs() for it in inputs}
    join = np.concatenate if all(it.ndim in ranks - {0} for it in samples[0].values()) else np.stack
    try:
        joined = {name: join([it[name] for it in samples]) for name in samples[0]}
    except (KeyError, ValueError) as error:
        raise SettingError(f"the samples of the input differ in names or shapes: {error}") from None
    return Held(_arrays.encode(joined))


def for_calibration(given: Any, model: Source) -> list[str | Held]:
    """Each run of samples between files is one spool."""
    if isinstance(given, str | os.PathLike | Mapping):
        return [for_input(given, model)]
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
        key, inputs = sample if _names_a_signature(sample) else (None, sample)
        spool.push(key, _arrays.encode(_inputs(inputs, model)))
    if not values:
        raise SettingError("there are no samples to calibrate with: is the iterator used up?")
    return values


def _is_data_set(given: Any) -> bool:
    if isinstance(given, list):
        return bool(given) and all(isinstance(it, Mapping) or _has_arrays(it) for it in given)
    is_one_run = isinstance(given, tuple | Mapping) or _is_array(given)
    return not is_one_run and (callable(given) or isinstance(given, Iterable))


def _names_a_signature(sample: Any) -> bool:
    is_pair = isinstance(sample, tuple | list) and len(sample) == 2
    return is_pair and isinstance(sample[0], str) and isinstance(sample[1], Mapping)


def _inputs(sample: Any, model: Source) -> Any:
    """The sample without its label, its weight, and the keys that are no input."""
    if isinstance(sample, tuple | list) and len(sample) in (2, 3):
        first, counts = sample[0], {len(inputs) for inputs in model.inputs()}
        is_nested = isinstance(first, Mapping) or (_has_arrays(first) and len(first) in counts)
        is_lone = _is_array(first) or isinstance(sample, tuple)
        if is_nested or (is_lone and 1 in counts and len(sample) not in counts):
            sample = first if is_nested else [first]
    if isinstance(sample, Mapping) and len(sample) > 1:
        names = {it["name"].removesuffix(":0") for inputs in model.inputs() for it in inputs}
        return {k: it for k, it in sample.items() if str(k).removesuffix(":0") in names} or sample
    return sample


def _is_array(value: Any) -> bool:
    return hasattr(value, "shape")


def _has_arrays(value: Any) -> bool:
    """Whether it is a tuple that starts with arrays, and so no row of numbers."""
    first = value[0] if isinstance(value, tuple) and value else None
    if isinstance(first, tuple):
        return _has_arrays(first)
    return isinstance(first, Mapping) or len(getattr(first, "shape", ())) > 0
