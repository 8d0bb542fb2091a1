"""Stands in for `tf.lite` in a script that converts:

converter = tfmill.lite.TFLiteConverter.from_saved_model(path)
"""

from ._converter import TFLiteConverter
from ._types import OpsSet, Optimize, RepresentativeDataset, TargetSpec

__all__ = ["OpsSet", "Optimize", "RepresentativeDataset", "TFLiteConverter", "TargetSpec"]
