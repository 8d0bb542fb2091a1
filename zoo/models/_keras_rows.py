"""Rows of tiny Keras models, each saved in several formats with what that Keras computes."""

from __future__ import annotations

import importlib
import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from _samples import normal, weight
from harness.case import Call, Case
from harness.registry import recipe

Function = Callable[..., Any]
K3, K2 = ("k3-keras",), ("k2-h5",)
BOTH = (*K3, *K2)
ZIPS = (*K3, "k2-keras")
EVERY = (*BOTH, "k2-keras", "k3-h5")
FIRST = {"data_format": "channels_first"}
SAME = {"padding": "same"}
STEPS = {"return_sequences": True}


@dataclass(frozen=True)
class In:
    """An input without its batch. An open size is 6 in the first call and 9 in the second."""

    shape: tuple[int | None, ...]
    kind: str = "normal"
    dtype: str = "float32"
    shift: int = 0  # Moves the padding along.

    def draw(self, rng: np.random.Generator, batch: int, call: int) -> np.ndarray:
        shape = (batch, *(size or 6 + 3 * call for size in self.shape))
        if self.kind == "pixels":
            return rng.uniform(0, 255, shape).astype(self.dtype)
        if self.kind == "words":
            return rng.choice(
                np.array([word.encode() for word in ["", "a", "b", "c", "é", "d e"]], object), shape
            )
        if self.kind == "flags":
            return (rng.random(shape) < 0.6) | (np.arange(shape[-1]) == 0)
        ids = self.kind in ("ids", "padded ids")
        value = rng.integers(1, 10, shape) if ids else normal(rng, *shape)
        if self.kind.startswith("padded"):  # At the end, at the start, and in the middle.
            for sample, gap in zip(value, (slice(-2, None), slice(2), slice(2, 4)), strict=False):
                sample[gap] = 0
            value = np.roll(value, self.shift, 1)
        return (value * (4 if self.kind == "wide" else 1)).astype(self.dtype)


VECTOR, SEQUENCE, IMAGE, VOLUME = In((6,)), In((9, 4)), In((9, 8, 4)), In((5, 6, 7, 2))
WIDE, PIXELS, PADDED = In((5, 8), "wide"), In((10, 12, 3), "pixels"), In((7, 4), "padded")
IDS, TOKENS = In((7,), "ids", "int32"), In((7,), "padded ids", "int32")
OTHER = In((5, 4))


def randomize(model: Any) -> None:
    """Draws every weight but the adapted ones, so that no mix-up of two goes unseen."""
    rng = np.random.default_rng(1)
    for variable in model.weights:
        name = getattr(variable, "name", "vocabulary").split("/")[-1].split(":")[0]
        if name in ("mean", "variance", "count", "vocabulary"):
            continue
        shape = tuple(variable.shape)
        if "kernel" in name:
            value = weight(rng, *shape)
        elif name in ("gamma", "scale", "moving_variance"):
            value = rng.uniform(0.5, 1.5, shape)
        else:
            value = rng.normal(0, 0.5, shape)
        variable.assign(np.asarray(value, variable.numpy().dtype))


def record(model: Any, specs: Sequence[In], batches: Sequence[int], xla: bool) -> list[Call]:
    import tensorflow as tf

    def infer(inputs: Any) -> Any:
        return model(inputs, training=False)

    run = tf.function(infer, jit_compile=True) if xla else infer
    keyed = isinstance(getattr(model, "input", None), dict)
    names = sorted(model.input) if keyed else [tensor.name for tensor in model.inputs]
    rng, calls = np.random.default_rng(0), []
    for index, batch in enumerate(batches):
        inputs = {n: spec.draw(rng, batch, index) for n, spec in zip(names, specs, strict=True)}
        given = {name: tf.constant(value) for name, value in inputs.items()}
        listed = list(given.values())
        results = run(given if keyed else listed if len(listed) > 1 else listed[0])
        if not isinstance(results, dict):
            ends = getattr(model, "output_names", None) or [model.layers[-1].name]
            results = dict(zip(ends, tf.nest.flatten(results), strict=True))
        outputs = {name: np.asarray(value) for name, value in results.items()}
        calls.append(Call("serving_default", inputs, outputs))
    for name, value in calls[-1].outputs.items():
        if not np.isfinite(value).all() or value.min() == value.max():
            raise ValueError(f"{name} is constant or not finite")
    return calls


def whole(
    name: str,
    specs: Sequence[In],
    make: Function,
    formats: Sequence[str] = BOTH,
    batch: int | None = None,
    xla: bool = False,
    tolerance: float = 1e-4,
    group: str = "keras-layers",
) -> None:
    """Registers `make(keras, *inputs) -> model`.

    `batch` fixes the batch size. `xla` computes the expected values with XLA, for layouts that
    TensorFlow's own kernels take on some processors only.
    """

    def register(form: str) -> None:
        @recipe(f"{group}/{name}-{form}")
        def build(folder: Path) -> Case:
            version, suffix = form.split("-")
            keras = importlib.import_module("keras" if version == "k3" else "tf_keras")
            keras.backend.clear_session(**({"free_memory": False} if version == "k3" else {}))
            keras.utils.set_random_seed(0)
            inputs = [
                keras.Input(spec.shape, batch_size=batch, dtype=spec.dtype, name=f"x{i}")
                for i, spec in enumerate(specs, 1)
            ]
            for noisy in ("absl", "tensorflow"):  # They advise against HDF5, file after file.
                logging.getLogger(noisy).setLevel(logging.ERROR)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                model = make(keras, *inputs)
                randomize(model)
                model.save(str(folder / f"model.{suffix}"))
                calls = record(model, specs, [batch] * 3 if batch else (1, 3), xla)
            reason = "it reads no Keras files"
            return Case(
                f"model.{suffix}",
                calls,
                tolerance=tolerance,
                keeps_order=True,
                skip_official=reason,
            )

    for form in formats:
        register(form)


def flat(values: Any) -> list[Any]:
    nested = isinstance(values, list | tuple)
    return [leaf for value in values for leaf in flat(value)] if nested else [values]


def graph(name: str, specs: Sequence[In], function: Function, *rest: Any, **fields: Any) -> None:
    """Registers `function(keras.layers, *inputs) -> tensors`, which become `y1`, `y2`, ..."""

    def make(keras: Any, *inputs: Any) -> Any:
        results = enumerate(flat(function(keras.layers, *inputs)), 1)
        outputs = [keras.layers.Activation("linear", name=f"y{i}")(y) for i, y in results]
        return keras.Model(list(inputs) if len(inputs) > 1 else inputs[0], outputs)

    whole(name, specs, make, *rest, **fields)


def each(name: str, spec: In, layers: Function, *rest: Any, **fields: Any) -> None:
    """Registers `layers(keras.layers) -> layers`, each of which is applied to the one input."""
    graph(name, [spec], lambda L, x: [layer(x) for layer in layers(L)], *rest, **fields)


def operations(
    name: str, specs: Sequence[In], three: Function, two: Function, **fields: Any
) -> None:
    """The same calls as `three(keras.ops, *inputs)` and as `two(tensorflow, *inputs)`."""
    graph(
        name, specs, lambda _, *xs: three(importlib.import_module("keras").ops, *xs), K3, **fields
    )
    graph(name, specs, lambda _, *xs: two(importlib.import_module("tensorflow"), *xs), K2, **fields)


def chain(x: Any, *layers: Any) -> Any:
    for layer in layers:
        x = layer(x)
    return x


def adapted(layer: Any, spec: In) -> Any:
    data = spec.draw(np.random.default_rng(2), 8, 0)
    layer.adapt(data if spec.kind in ("ids", "words") else 1.5 * data + 0.5)
    return layer


def named(*names: str) -> Function:
    return lambda L: [L.Activation(name) for name in names]


def model(*specs: In, **fields: Any) -> Callable[[Function], None]:
    """For `function(keras, *inputs) -> model`."""
    return lambda function: whole(function.__name__, specs, function, **fields)
