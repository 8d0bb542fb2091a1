"""The forms in which a model may be given: a path, a file's bytes, or a live Keras model."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from . import _native
from ._errors import ConverterError, SettingError
from ._line import Held, Line

LONGEST_PATH = 4096
SELECTING = ("signature", "tags", "inputs", "outputs", "input_shape")


class Source:
    """A model as the commands take it, with the options that choose a part of it."""

    def __init__(self, argument: str | Held, options: Mapping[str, Any]) -> None:
        self.argument = argument
        self.options = dict(options)

    @cached_property
    def outline(self) -> dict[str, Any]:
        selection = {name: self.options.get(name) for name in SELECTING}
        line = Line("inspect", [self.argument], selection)
        return dict(json.loads(_native.outline(line.arguments, line.things)))

    def inputs(self) -> list[list[dict[str, Any]]]:
        """Of each signature."""
        return [signature["inputs"] for signature in self.outline["signatures"]]


@contextmanager
def opened(model: Any, options: Mapping[str, Any]) -> Iterator[Source]:
    """A Keras model is saved for the time being, and its order of inputs joins the options."""
    # An iterator would be used up by the first command that is given it.
    options = {
        name: list(value) if name in SELECTING and isinstance(value, Iterator) else value
        for name, value in options.items()
    }
    if isinstance(model, str | os.PathLike) or _is_path(model):
        yield Source(os.fsdecode(model), options)
    elif isinstance(model, bytes | bytearray | memoryview):
        yield Source(Held(bytes(model)), options)
    elif is_keras_layer(model):
        from .lite import _saving

        with tempfile.TemporaryDirectory(prefix="tfmill-", ignore_cleanup_errors=True) as folder:
            with saving():
                order = _saving.save_keras_model(model, folder)
            unsaid = {name: it for name, it in order.items() if not options.get(name)}
            yield Source(folder, options | unsaid)
    else:
        raise SettingError(f"a model is a path, a file's bytes or a Keras model, not {model!r:.60}")


@contextmanager
def saving() -> Iterator[None]:
    try:
        yield
    except ConverterError:
        raise
    except Exception as error:
        raise ConverterError(f"TensorFlow could not save the model: {error}") from error


def is_keras_layer(model: Any) -> bool:
    """A model is a layer too."""
    return callable(model) and hasattr(model, "trainable_weights") and not isinstance(model, type)


def _is_path(model: Any) -> bool:
    """Python's own functions take a path as bytes too."""
    return isinstance(model, bytes) and len(model) < LONGEST_PATH and os.path.exists(model)
