"""Keywords as a command line, with the things in memory that its arguments name."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

from . import _native
from ._errors import SettingError, warn

LONGEST_PATH = 4096


@dataclass
class Held:
    """Stands in for a file."""

    thing: _native.Thing


# As an output, asks for what would be written.
RETURNED = Held(None)


class Line:
    def __init__(self, command: str, models: Iterable[Any], options: Mapping[str, Any]) -> None:
        self.arguments = [command]
        self.things: list[_native.Thing] = []
        for name, value in options.items():
            flag = "--" + name.replace("_", "-")
            values = (
                [flag] if value is True else [f"{flag}={it}" for it in self._spell(name, value)]
            )
            self.arguments += values
        self.arguments += ["--", *map(self._model, models)]

    def call(self) -> tuple[dict[str, Any], Any]:
        """The command's answer, and what it made for `RETURNED`."""
        text, product = _native.call(self.arguments, self.things)
        answer: dict[str, Any] = json.loads(text)
        for message in answer.get("warnings", ()):
            warn(message)
        return answer, product

    def hold(self, thing: _native.Thing) -> str:
        self.things.append(thing)
        return f"\0{len(self.things) - 1}"

    def _model(self, model: Any) -> str:
        if isinstance(model, str | os.PathLike):
            return os.fsdecode(model)
        if not isinstance(model, bytes | bytearray | memoryview):
            raise SettingError(f"a model is a path or the bytes of a file, not {model!r:.60}")
        return os.fsdecode(model) if _is_path(model) else self.hold(bytes(model))

    def _spell(self, name: str, value: Any) -> list[str]:
        """The flag's value for each time that it is to be given."""
        if value is None or value is False:
            return []
        if isinstance(value, Held):
            return [self.hold(value.thing)]
        if isinstance(value, str | bytes | os.PathLike):
            return [os.fsdecode(value)]
        if isinstance(value, Mapping):
            return [f"{key}={_sizes(name, shape)}" for key, shape in value.items()]
        if isinstance(value, Iterable):
            return [text for item in value for text in self._spell(name, item)]
        return [str(value)]


def _is_path(model: bytes | bytearray | memoryview) -> TypeGuard[bytes]:
    """Python's own functions take a path as bytes too."""
    return isinstance(model, bytes) and len(model) < LONGEST_PATH and os.path.exists(model)


def _sizes(name: str, shape: Any) -> str:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise SettingError(f"{name}: {shape!r} is not a list of sizes")
    return ",".join("-1" if size is None else str(size) for size in shape)
