"""TensorFlow's graph compiler without TensorFlow.

    tfmill.convert("saved_model", "model.tflite", quantize="dynamic")

`tfmill.lite` stands in for `tf.lite` in a script that converts.
"""

from . import _native, lite
from ._commands import convert, inspect, opt, run, verify
from ._errors import ConverterError, ConverterWarning
from ._results import (
    LayerError,
    LayerWidth,
    OutputError,
    Port,
    Quantization,
    RaisedOp,
    Signature,
    Summary,
    Verification,
)

__version__: str = _native.VERSION

__all__ = [
    "ConverterError",
    "ConverterWarning",
    "LayerError",
    "LayerWidth",
    "OutputError",
    "Port",
    "Quantization",
    "RaisedOp",
    "Signature",
    "Summary",
    "Verification",
    "convert",
    "inspect",
    "lite",
    "opt",
    "run",
    "verify",
]
