"""Stands in for `tf.lite` in a script:

converter = tfmill.lite.TFLiteConverter.from_saved_model(path)
"""

from typing import Any

from . import _runtime, experimental
from ._converter import TFLiteConverter
from ._types import OpsSet, Optimize, RepresentativeDataset, TargetSpec

__all__ = [
    "OpsSet",
    "Optimize",
    "RepresentativeDataset",
    "TFLiteConverter",
    "TargetSpec",
    "experimental",
]


def __getattr__(name: str) -> Any:
    return _runtime.attribute(__name__, name, ("Interpreter",))
