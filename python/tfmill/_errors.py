"""Exceptions and warnings."""

import os
import sys
import warnings

_PACKAGE = os.path.dirname(__file__) + os.sep


class ConverterError(Exception):
    """A model could not be read, converted, run or written. The message says why."""

    __module__ = "tfmill"


class SettingError(ConverterError, ValueError):
    """The options make no sense. TensorFlow raises ValueError for that, so scripts catch it."""


class ConverterWarning(UserWarning):
    """The work went on, but the result may surprise."""

    __module__ = "tfmill"


def warn(message: str) -> None:
    """Warns at the caller's own line, however deep in the package this is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ConverterWarning, stacklevel=level)
