"""Scripts written for TensorFlow's converter, run on the `tfmill` package instead.

The recipes are those of LiteRT's conversion guide. Only the converter's class is
ours, and each model must give TensorFlow's results on LiteRT.
"""

from __future__ import annotations

import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from ai_edge_litert.interpreter import Interpreter

import tfmill
from tfmill.lite import TFLiteConverter

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.uniform(0, 1, (40, 16, 16, 3)).astype(np.float32)
INT16X8 = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8

Check = Callable[[], None]


def expect(model: bytes, inputs: Sequence[Any], outputs: Any, error: float = 1e-4) -> Interpreter:
    """Feeds and reads by position, as an app does."""
    interpreter = Interpreter(model_content=model)
    pairs = list(zip(interpreter.get_input_details(), map(np.asarray, inputs), strict=True))
    for detail, value in pairs:
        interpreter.resize_tensor_input(detail["index"], value.shape, strict=True)
    interpreter.allocate_tensors()
    for detail, value in pairs:
        scale, zero = detail["quantization"]
        if scale:
            limits = np.iinfo(detail["dtype"])
            value = np.clip(np.rint(value / scale + zero), limits.min, limits.max)
        interpreter.set_tensor(detail["index"], value.astype(detail["dtype"]))
    interpreter.invoke()
    wanted = map(np.asarray, tf.nest.flatten(outputs))
    for detail, value in zip(interpreter.get_output_details(), wanted, strict=True):
        scale, zero = detail["quantization"]
        actual = (interpreter.get_tensor(detail["index"]).astype(np.float64) - zero) * (scale or 1)
        assert actual.shape == value.shape, (detail["name"], actual.shape, value.shape)
        np.testing.assert_allclose(actual, value, rtol=0, atol=error * np.abs(value).max())
    return interpreter


def network(library: Any) -> Any:
    library.utils.set_random_seed(0)
    layers = library.layers
    stack = [layers.Conv2D(8, 3, 2), layers.BatchNormalization(), layers.ReLU(), layers.Flatten()]
    return library.Sequential(
        [layers.Input((16, 16, 3)), *stack, layers.Dropout(0.5), layers.Dense(8)]
    )


def images() -> Iterator[list[Any]]:
    for batch in tf.data.Dataset.from_tensor_slices(IMAGES).batch(1).take(100):
        yield [tf.cast(batch, tf.float32)]


def as_float(converter: Any) -> None:
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]


def dynamic(converter: Any) -> None:
    converter.optimizations = [tf.lite.Optimize.DEFAULT]


def float16(converter: Any) -> None:
    dynamic(converter)
    converter.target_spec.supported_types = [tf.float16]


def float_fallback(converter: Any) -> None:
    dynamic(converter)
    converter.representative_dataset = tf.lite.RepresentativeDataset(images)


def integer_only(converter: Any) -> None:
    dynamic(converter)
    converter.representative_dataset = images
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = tf.uint8
    converter.inference_output_type = tf.int8


def int16x8(converter: Any) -> None:
    float_fallback(converter)
    converter.target_spec = tf.lite.TargetSpec([INT16X8])


# With the error to allow, the type of the input, and a type that some tensor must have.
RECIPES: dict[Callable[[Any], None], tuple[float, type, type]] = {
    as_float: (1e-4, np.float32, np.float32),
    dynamic: (0.03, np.float32, np.int8),
    float16: (0.002, np.float32, np.float16),
    float_fallback: (0.05, np.float32, np.int8),
    integer_only: (0.05, np.uint8, np.int8),
    int16x8: (0.02, np.float32, np.int16),
}


def recipe(make: Callable[[], Any], model: Any, configure: Callable[[Any], None]) -> None:
    converter = make()
    configure(converter)
    error, input_type, inner_type = RECIPES[configure]
    interpreter = expect(converter.convert(), [IMAGES[:2]], model(IMAGES[:2]), error)
    assert interpreter.get_input_details()[0]["dtype"] == input_type
    assert inner_type in [it["dtype"] for it in interpreter.get_tensor_details()]


def keras_order(library: Any) -> None:
    """Names in no alphabetical order, and inputs whose ranges differ a hundredfold."""
    zebra, ant = (library.Input((4,), name=name) for name in ("Zebra", "ant"))
    dense = library.layers.Dense
    outputs = [dense(index + 1, name=f"head_{20 - index}")(zebra) for index in range(11)]
    model = library.Model([zebra, ant], [*outputs, dense(2, name="aardvark")(ant)])
    samples = [[RANDOM.uniform(0, it, (1, 4)).astype("f") for it in (100, 1)] for _ in range(50)]
    converter = TFLiteConverter.from_keras_model(model)
    interpreter = expect(converter.convert(), samples[0], model(samples[0]))
    assert set(interpreter.get_signature_list()["serving_default"]["inputs"]) == {"Zebra", "ant"}
    dynamic(converter)
    converter.representative_dataset = lambda: iter(samples)
    expect(converter.convert(), samples[0], model(samples[0]), 0.1)


def keras_dicts(library: Any) -> None:
    inputs = {name: library.Input((3,), name=name) for name in ("b", "a")}
    model = library.Model(inputs, {"y": library.layers.Dense(2)(inputs["b"]), "x": inputs["a"] * 2})
    a, b = RANDOM.normal(size=(2, 1, 3)).astype("f")
    converted = TFLiteConverter.from_keras_model(model).convert()
    interpreter = expect(converted, [a, b], model({"a": a, "b": b}))
    assert interpreter.get_signature_list()["serving_default"]["outputs"] == ["x", "y"]


def keras_subclass(library: Any) -> None:
    class Model(library.Model):
        def __init__(self) -> None:
            super().__init__()
            self.dense = library.layers.Dense(3)

        def call(self, pair: Any) -> Any:
            return self.dense(pair[0]), pair[1] * 2

    model, pair = Model(), [tf.ones((1, 2)), tf.ones((1, 5))]
    outputs = model(pair)
    expect(TFLiteConverter.from_keras_model(model).convert(), pair, outputs)


def keras_recurrent(library: Any) -> None:
    layers = library.layers
    lookup = layers.IntegerLookup(vocabulary=[7, 3, 9])
    stack = [lookup, layers.Embedding(4, 6), layers.LSTM(5, dropout=0.1)]
    model = library.Sequential([layers.Input((4,), dtype="int64"), *stack])
    converter = TFLiteConverter.from_keras_model(model)
    converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    converter._experimental_lower_tensor_list_ops = False
    words = tf.constant([[3, 9, 1, 7]], tf.int64)
    expect(converter.convert(), [words], model(words))


def concrete_functions() -> None:
    weight = tf.Variable([1.0, 2.0])

    @tf.function
    def mix(z: Any, factor: float, pair: Any) -> Any:
        return z * weight, (pair["q"] * factor, [pair["p"] - z])

    @tf.function
    def square(x: Any) -> Any:
        return {"square": x * x}

    z, p, q = tf.unstack(RANDOM.normal(size=(3, 2)).astype("f"))
    first = mix.get_concrete_function(z, 3.0, {"q": q, "p": p})
    converted = TFLiteConverter.from_concrete_functions([first]).convert()
    expect(converted, [z, p, q], mix(z, 3.0, {"q": q, "p": p}))
    second = square.get_concrete_function(tf.TensorSpec([None]))
    converted = TFLiteConverter.from_concrete_functions([first, second], tf.Module()).convert()
    runner = Interpreter(model_content=converted).get_signature_runner("square")
    assert runner(x=np.array([3], "f"))["square"] == 9


def trained_for_quantization() -> None:
    weights = RANDOM.uniform(-1, 1, (4, 4)).astype("f")
    fake = tf.quantization.fake_quant_with_min_max_args

    @tf.function(input_signature=[tf.TensorSpec([1, 4])])
    def layer(x: Any) -> Any:
        return fake(fake(x, 0, 1) @ fake(weights, -1, 1, narrow_range=True), -3, 3)

    converter = TFLiteConverter.from_concrete_functions([layer.get_concrete_function()])
    dynamic(converter)
    converter.inference_input_type = converter.inference_output_type = tf.int8
    x = RANDOM.uniform(0, 1, (1, 4)).astype("f")
    interpreter = expect(converter.convert(), [x], layer(x), 0.05)
    assert interpreter.get_input_details()[0]["dtype"] == np.int8


def keras_layer(library: Any) -> None:
    """A bare layer, called on numbers or on symbols."""
    x = RANDOM.normal(size=(2, 5)).astype("f")
    for argument in (x, library.Input((5,))):
        layer = library.layers.Dense(3, "relu")
        layer(argument)
        expect(TFLiteConverter.from_keras_model(layer).convert(), [x], layer(x))
    both = library.layers.Subtract()
    both([tf.constant(x), tf.constant(x)])
    expect(TFLiteConverter.from_keras_model(both).convert(), [x, x * x], x - x * x)


def keras_in_place_of_a_path(library: Any) -> None:
    """With a labelled data set, whose last batch is smaller."""
    model, pairs = (
        network(library),
        tf.data.Dataset.from_tensor_slices((IMAGES, range(40))).batch(16),
    )
    with tempfile.TemporaryDirectory() as folder:
        tfmill.convert(model, f"{folder}/out", quantize="int8", calibration=pairs)
        content = Path(folder, "out").read_bytes()
    expect(content, [IMAGES], model(IMAGES), 0.05)
    assert tfmill.verify(model, content, input=pairs)
    assert tfmill.inspect(model)["conversion"]["converts"]
    (found,) = tfmill.run(model, pairs).values()
    np.testing.assert_allclose(found, model(IMAGES), atol=1e-5)
    z, a = library.Input((1,), name="z"), library.Input((1,), name="a")
    (found,) = tfmill.run(
        library.Model([z, a], z - a), [np.full((1, 1), 5), np.ones((1, 1))]
    ).values()
    assert found == 4


def serialized_by_jax() -> None:
    """For one platform and for several, with an argument that is not used."""
    import jax

    x, y = RANDOM.normal(size=(2, 2, 3)).astype("f")
    function = jax.jit(lambda x, unused, y: jax.nn.softmax(x) - y)
    for platforms in (["cpu"], ["tpu", "cpu"]):
        content = jax.export.export(function, platforms=platforms)(x, x, y).serialize()
        with tempfile.TemporaryDirectory() as folder:
            (signature,) = tfmill.convert(content, f"{folder}/out").signatures
            expect(Path(folder, "out").read_bytes(), [x, y], function(x, x, y))
        assert [it.name for it in signature.inputs] == ["arg0", "arg2"]


def attributes(saved_model: str) -> None:
    """Each attribute that TensorFlow's objects have exists, with its default."""
    bookkeeping = ["_debug_info", "_tflite_metrics", "_collected", "_metadata", "_saved_model"]
    bookkeeping += ["_trackable", "_graph_def", "_input_", "_output_", "_control_", "_keras_model"]
    ours = TFLiteConverter.from_saved_model(saved_model)
    version_1 = TFLiteConverter.from_saved_model(saved_model, signature_key="serving_default")
    for mine, theirs in [
        (ours, tf.lite.TFLiteConverter.from_saved_model(saved_model)),
        (version_1, tf.compat.v1.lite.TFLiteConverter.from_saved_model(saved_model)),
        (TFLiteConverter.from_keras_model(None), tf.lite.TFLiteConverter.from_keras_model(None)),
        (ours.target_spec, tf.lite.TargetSpec()),
    ]:
        for name, default in vars(theirs).items():
            if not name.startswith((*bookkeeping, "target_spec", "supported_ops", "saved_")):
                assert default == getattr(mine, name), (name, default)
    for kind in ("Optimize", "OpsSet"):
        assert set(getattr(tf.lite, kind).__members__) == set(
            getattr(tfmill.lite, kind).__members__
        )


def checks(saved_model: str) -> Iterator[tuple[str, Check]]:
    model = network(keras)
    model.export(saved_model, verbose=False)
    for configure in RECIPES:
        make = partial(TFLiteConverter.from_saved_model, saved_model)
        yield f"saved_model/{configure.__name__}", partial(recipe, make, model, configure)
    for name, library in {"keras3": keras, "keras2": tf_keras}.items():
        model = network(library)
        for configure in RECIPES:
            make = partial(TFLiteConverter.from_keras_model, model)
            yield f"{name}/{configure.__name__}", partial(recipe, make, model, configure)
        for check in (
            keras_order,
            keras_dicts,
            keras_subclass,
            keras_recurrent,
            keras_layer,
            keras_in_place_of_a_path,
        ):
            yield f"{name}/{check.__name__.removeprefix('keras_')}", partial(check, library)
    yield "concrete_functions", concrete_functions
    yield "trained_for_quantization", trained_for_quantization
    yield "serialized_by_jax", serialized_by_jax
    yield "attributes", partial(attributes, saved_model)


def check_guide() -> bool:
    warnings.simplefilter("error", tfmill.ConverterWarning)
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        for name, check in checks(folder):
            try:
                check()
                passed.append(True)
            except Exception:
                traceback.print_exc(-3)
                passed.append(False)
            print(f"{'ok  ' if passed[-1] else 'FAIL'} {name}", flush=True)
    print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return all(passed)
