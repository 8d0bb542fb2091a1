"""Saves live objects as a SavedModel. This alone uses TensorFlow, which is the caller's.

A SavedModel forgets the order of inputs and outputs, so it is returned as options of `convert`.
"""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from .._errors import ConverterError, SettingError, warn
from .._models import is_keras_layer

try:
    import tensorflow as tf
except ImportError as error:
    raise ConverterError("a Keras model or a concrete function needs TensorFlow") from error

DEFAULT_KEY = "serving_default"


def save_keras_model(model: Any, folder: str) -> dict[str, Any]:
    if not is_keras_layer(model):
        raise SettingError(f"from_keras_model takes a Keras model or layer, not {model!r:.60}")
    is_keras_2 = not hasattr(model, "compute_output_spec")
    arguments = _keras_2_arguments(model) if is_keras_2 else _keras_3_arguments(model)
    if arguments is None:
        # Only Keras knows what a subclass was called with, or how to leave another backend.
        model.export(folder, verbose=False)
        return {"signature": DEFAULT_KEY, "inputs": _exported_inputs(model)}
    call = tf.function(lambda *given, **named: model(*given, **named, training=False))
    function = call.get_concrete_function(*arguments[0], **arguments[1])
    names = getattr(model, "output_names", None) if is_keras_2 else None
    return _save({DEFAULT_KEY: _flattened(function, names)}, model, folder)


def save_functions(functions: Sequence[Any], owner: Any, folder: str) -> dict[str, Any]:
    if not functions:
        raise SettingError("there is no model: make the converter with one of its `from_` methods")
    for function in functions:
        if not hasattr(function, "graph"):
            raise SettingError(f"{function!r:.60} is not concrete: use `get_concrete_function`")
    keys = [DEFAULT_KEY] if len(functions) == 1 else _distinct(it.graph.name for it in functions)
    return _save(dict(zip(keys, map(_flattened, functions), strict=True)), owner, folder)


def _keras_2_arguments(model: Any) -> tuple[Any, Any]:
    is_model = hasattr(model, "save_spec")
    arguments = model.save_spec() if is_model else model._get_save_spec(inputs_only=False)
    if arguments is None:
        raise SettingError("the model's inputs are not known: call it once first")
    return arguments[0], {name: it for name, it in arguments[1].items() if name != "training"}


def _keras_3_arguments(model: Any) -> tuple[Any, Any] | None:
    import keras

    if not isinstance(model, keras.Model):
        return _layer_arguments(model)
    inputs = getattr(model, "inputs", None)
    if not inputs or keras.backend.backend() != "tensorflow":
        return None
    nested = inputs[0] if len(inputs) == 1 else inputs
    nested = getattr(getattr(model, "_functional", model), "_inputs_struct", nested)
    specs = keras.tree.map_structure(lambda it: tf.TensorSpec(it.shape, it.dtype, it.name), nested)
    return [specs], {}


def _layer_arguments(layer: Any) -> tuple[Any, Any]:
    """A Keras 3 layer remembers the shapes that it was built for, under the names of `build`."""
    import keras

    shapes = getattr(layer, "_build_shapes_dict", None)
    if not shapes:
        raise SettingError("the layer's inputs are not known: call it once first")
    # Only a call on symbolic tensors leaves their types.
    nodes = layer._inbound_nodes
    if nodes:
        inputs = nodes[0].arguments

        def spec(it: Any) -> Any:
            return tf.TensorSpec(it.shape, it.dtype) if isinstance(it, keras.KerasTensor) else it

        given, named = keras.tree.map_structure(spec, (inputs.args, inputs.kwargs))
        return given, {name: it for name, it in named.items() if name != "training"}
    specs = keras.tree.map_shape_structure(lambda it: tf.TensorSpec(it, layer.input_dtype), shapes)
    if len(specs) == 1:
        return list(specs.values()), {}
    return [], {name.removesuffix("_shape"): it for name, it in specs.items()}


def _exported_inputs(model: Any) -> list[str]:
    return [tensor.name for tensor in getattr(model, "inputs", None) or ()]


def _flattened(function: Any, output_names: Sequence[str] | None = None) -> Any:
    """The function as a signature: named tensors in and a dict of them out, in its order."""
    placeholders = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    names = _distinct(map(_input_name, placeholders))
    specs = [
        tf.TensorSpec(it.shape, it.dtype, name)
        for it, name in zip(placeholders, names, strict=True)
    ]

    def signature(*tensors: Any) -> dict[str, Any]:
        result = _call(function, tensors)
        values = [it for it in tf.nest.flatten(result, expand_composites=True) if it is not None]
        keys = sorted(result) if isinstance(result, dict) else output_names
        if not keys or len(set(keys)) != len(values):
            keys = [f"output_{index}" for index in range(len(values))]
        return dict(zip(map(str, keys), values, strict=True))

    return tf.function(signature, autograph=False).get_concrete_function(*specs)


def _call(function: Any, tensors: Sequence[Any]) -> Any:
    structure = function.structured_input_signature
    if structure is None:
        return function(*tensors)
    remaining = iter(tensors)
    given, named = tf.nest.map_structure(
        lambda it: next(remaining) if isinstance(it, tf.TensorSpec) else it,
        structure,
        expand_composites=True,
    )
    return function(*given, **named)


def _input_name(placeholder: Any) -> str:
    try:
        return str(placeholder.op.get_attr("_user_specified_name").decode())
    except ValueError:
        return str(placeholder.op.name)


def _distinct(names: Iterable[str]) -> list[str]:
    chosen: list[str] = []
    for name in names:
        candidate, count = name, 0
        while candidate in chosen:
            count += 1
            candidate = f"{name}_{count}"
        chosen.append(candidate)
    return chosen


def _save(signatures: dict[str, Any], owner: Any, folder: str) -> dict[str, Any]:
    root = tf.Module()
    functions = signatures.values()
    variables = {id(it.handle): it for function in functions for it in function.variables}
    root.captured = list(variables.values())
    # Saving the owner traces all of its functions, so it comes along only for its tables.
    captures = [it for function in functions for it in function.captured_inputs]
    if any(it.dtype == tf.resource and id(it) not in variables for it in captures):
        root.owner = owner
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, folder, signatures, options)
    inputs = [[spec.name for spec in it.structured_input_signature[0]] for it in functions]
    outputs = [list(it.structured_outputs) for it in functions]
    return {"signature": list(signatures), "inputs": _merged(inputs), "outputs": _merged(outputs)}


def _merged(orders: list[list[str]]) -> list[str]:
    """One order that agrees with each."""
    sorter = graphlib.TopologicalSorter[str]({name: [] for order in orders for name in order})
    for order in orders:
        for earlier, later in pairwise(order):
            sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except graphlib.CycleError:
        warn("the functions order the same names differently; the first one's order is used")
        return list(dict.fromkeys(name for order in orders for name in order))
