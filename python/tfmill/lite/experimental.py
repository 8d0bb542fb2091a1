"""Stands in for the part of `tf.lite.experimental` that goes with the interpreter."""

from typing import Any

from . import _runtime


def __getattr__(name: str) -> Any:
    return _runtime.attribute(__name__, name, ("load_delegate", "OpResolverType"))
