"""LiteRT's interpreter, which is a package of its own and is imported on first use."""

import importlib
from collections.abc import Collection
from typing import Any


def attribute(module: str, name: str, offered: Collection[str]) -> Any:
    if name not in offered:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module("ai_edge_litert.interpreter"), name)
    except ImportError as error:
        advice = "install it with `pip install ai-edge-litert`, or use `tfmill.run`"
        raise ImportError(f"{module}.{name} is LiteRT's: {advice}") from error
