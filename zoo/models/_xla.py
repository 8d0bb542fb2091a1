"""XLA's own operators and messages, imported on first use so that listing stays quick."""

import importlib
from typing import Any


def xla() -> Any:
    return importlib.import_module("tensorflow.compiler.tf2xla.python.xla")


def messages() -> Any:
    return importlib.import_module("tensorflow.compiler.xla.xla_data_pb2")
