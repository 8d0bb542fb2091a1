"""Keywords as a command line, with the things in memory that its arguments name."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._errors import SettingError, warn


@dataclass
class Held:
    """Stands in for a file."""

    thing: _native.Thing


# As an output, asks for what would be written.
RETURNED = Held(None)


class Line:
    def __init__(
        self, command: str, models: Iterable[str | Held], options: Mapping[str, Any]
    ) -> None:
        self.arguments = [command]
        self.things: list[_native.Thing] = []
        for name, value in options.items():
            flag = "--" + name.replace("_", "-")
            values = (
                [flag] if value is True else [f"{flag}={it}" for it in self._spell(name, value)]
            )
            self.arguments += values
        self.arguments += ["--", *self._spell("model", models)]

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

    def _spell(self, name: str, value: Any) -> list[str]:
        """The flag's value for each time that it is to be given."""
        if value is None or value is False:
            return []
        if isinstance(value, Held):
            return [self.hold(value.thing)]
        if isinstance(value, str | bytes | os.PathLike):
            return [os.fsdecode(value)]
        if name == "normalize":
            return [_normalization(value)]
        if isinstance(value, Mapping):
            return [f"{key}={_sizes(name, shape)}" for key, shape in value.items()]
        if isinstance(value, Iterable):
            return [text for item in value for text in self._spell(name, item)]
        return [str(value)]


def _normalization(value: Any) -> str:
    """From `(mean, std)`, each a number or one for each channel."""
    try:
        mean, std = (
            [float(it) for it in side] if _is_list(side) else [float(side)] for side in value
        )
    except (TypeError, ValueError):
        raise SettingError(f"normalize takes (mean, std), not {value!r:.60}") from None
    if len(mean) != len(std) and 1 not in (len(mean), len(std)):
        raise SettingError(f"normalize has {len(mean)} means and {len(std)} deviations")
    count = max(len(mean), len(std))
    return ",".join(map(str, (mean * count)[:count] + (std * count)[:count]))


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def _sizes(name: str, shape: Any) -> str:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise SettingError(f"{name}: {shape!r} is not a list of sizes")
    return ",".join("-1" if size is None else str(size) for size in shape)
