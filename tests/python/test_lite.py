import enum
import re
import sys
import types

import numpy as np
import pytest

import tfmill
from tfmill.lite import OpsSet, Optimize, RepresentativeDataset, TFLiteConverter, _attributes

INT16X8 = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8


def configured(model, images, **settings):
    converter = TFLiteConverter.from_saved_model(model)
    if settings.pop("samples", False):
        converter.representative_dataset = lambda: ([it[None]] for it in images)
    for name, value in settings.items():
        setattr(converter.target_spec if name.startswith("supported") else converter, name, value)
    return converter


QUANTIZED = {"optimizations": [Optimize.DEFAULT]}
SAMPLED = QUANTIZED | {"samples": True}


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"_experimental_lower_tensor_list_ops": False}, {}),
        ({"optimizations": {Optimize.OPTIMIZE_FOR_SIZE}}, {"quantize": "dynamic"}),
        (QUANTIZED | {"supported_types": [np.float16]}, {"quantize": "fp16"}),
        (QUANTIZED | {"supported_types": [np.dtype("float32")]}, {}),
        ({"optimizations": [Optimize.EXPERIMENTAL_SPARSITY]}, {"sparse": True}),
        (SAMPLED, {"quantize": "int8"}),
        (SAMPLED | {"supported_ops": [INT16X8]}, {"quantize": "int16x8", "integer_only": True}),
        (
            SAMPLED | {"inference_input_type": np.uint8, "inference_output_type": np.int8},
            {"quantize": "int8", "input_type": "uint8", "output_type": "int8"},
        ),
        (
            SAMPLED | {"_experimental_disable_per_channel": True},
            {"quantize": "int8", "per_tensor": "all"},
        ),
        (
            SAMPLED | {"_experimental_disable_per_channel_quantization_for_dense_layers": True},
            {"quantize": "int8", "per_tensor": "dense"},
        ),
    ],
)
def test_attributes_mean_these_options(classifier, images, tmp_path, settings, options):
    samples = images if "samples" in settings else None
    tfmill.convert(classifier, tmp_path / "out", calibration=samples, **options)
    assert configured(classifier, images, **settings).convert() == (tmp_path / "out").read_bytes()


def test_the_result_is_checked_against_max_error(classifier, images):
    converter = TFLiteConverter.from_saved_model(classifier)
    converter.optimizations = [tfmill.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([it] for it in images)
    converter.target_spec.supported_ops = [OpsSet.TFLITE_BUILTINS_INT8]
    assert converter.convert()
    converter.max_error = 1e-6
    with pytest.raises(tfmill.ConverterError, match="--max-error"):
        converter.convert()


def test_foreign_values_and_converting_again(classifier, images, litert):
    foreign_optimize = enum.Enum("Optimize", ["DEFAULT"])
    foreign_int8 = types.SimpleNamespace(name="int8")
    converter = TFLiteConverter.from_saved_model(str(classifier), ["serving_default"], {"serve"})
    plain = converter.convert()
    converter.optimizations = [foreign_optimize.DEFAULT]
    converter.representative_dataset = RepresentativeDataset(lambda: ([it] for it in images))
    converter.target_spec.supported_ops.append(OpsSet.TFLITE_BUILTINS_INT8)
    converter.inference_input_type = foreign_int8
    interpreter = litert.Interpreter(model_content=converter.convert())
    assert interpreter.get_input_details()[0]["dtype"] == np.int8
    assert interpreter.get_output_details()[0]["dtype"] == np.float32
    converter.optimizations, converter.representative_dataset = [], None
    converter.target_spec, converter.inference_input_type = tfmill.lite.TargetSpec(), np.float32
    assert converter.convert() == plain


def test_lists_bind_in_the_order_of_the_inputs_whatever_their_shapes(two_inputs, litert):
    converter = TFLiteConverter.from_frozen_graph(two_inputs, ["zebra", "ant"], ["difference"])
    converter.optimizations = [Optimize.DEFAULT]
    converter.inference_type = np.uint8
    shapes = [(1, 4), (1, 4), (1, 7), (3, 2)]
    converter.representative_dataset = lambda: ([np.full(it, 255.0), np.ones(it)] for it in shapes)
    details = litert.Interpreter(model_content=converter.convert()).get_input_details()
    assert [(it["name"], it["dtype"]) for it in details] == [("zebra", np.uint8), ("ant", np.uint8)]
    assert [it["quantization"][0] for it in details] == pytest.approx([1, 1 / 255], rel=0.02)


def test_keywords_override(two_inputs, litert):
    converter = TFLiteConverter.from_frozen_graph(two_inputs, input_shapes={"ant": [1, 3]})
    model = converter.convert(outputs=["scaled", "difference"])
    details = litert.Interpreter(model_content=model).get_output_details()
    assert [(it["name"], *it["shape"]) for it in details] == [
        ("scaled", 1, 3),
        ("difference", 1, 3),
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"optimisations": []}, "`optimisations` is no attribute.*did you mean `optimizations`"),
        ({"supported_opts": []}, "`supported_opts` is no attribute of TargetSpec"),
        ({"unfold_batchmatmul": True}, "`unfold_batchmatmul` has no effect"),
        ({"inference_type": np.int8}, "`inference_type` has no effect"),
        ({"samples": True}, "`representative_dataset` has no effect"),
        ({"supported_types": [np.float16]}, "`supported_types` has no effect"),
    ],
)
def test_what_has_no_effect_is_named(classifier, images, settings, words):
    with pytest.warns(tfmill.ConverterWarning, match=words) as caught:
        model = configured(classifier, images, **settings).convert()
    assert [it.filename for it in caught] == [__file__]
    assert model == configured(classifier, images).convert()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (QUANTIZED | {"supported_ops": [OpsSet.TFLITE_BUILTINS_INT8]}, "representative_dataset"),
        (QUANTIZED | {"inference_input_type": np.int8}, "`inference_input_type` is int8"),
        (SAMPLED | {"inference_output_type": np.int16}, "`inference_output_type` is int16"),
        ({"optimizations": [OpsSet.SELECT_TF_OPS]}, "takes a list of Optimize"),
    ],
)
def test_mistakes_are_value_errors_too(classifier, images, settings, words):
    with pytest.raises(tfmill.ConverterError, match=words) as caught:
        configured(classifier, images, **settings).convert()
    assert isinstance(caught.value, ValueError)


def test_an_error_in_the_samples_is_the_callers_own(classifier, images):
    converter = configured(classifier, images, **QUANTIZED)
    converter.representative_dataset = lambda: ([1 / 0] for _ in images)
    with pytest.raises(ZeroDivisionError):
        converter.convert()


def test_keras_needs_tensorflow(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(tfmill.ConverterError, match="needs TensorFlow"):
        TFLiteConverter.from_keras_model(object()).convert()


def test_a_keras_file_needs_neither_keras_nor_tensorflow(root, monkeypatch):
    for package in ("keras", "tensorflow"):
        monkeypatch.setitem(sys.modules, package, None)
    file, samples = root / "examples/shapes.keras", np.load(root / "examples/shapes.npz")["image"]
    converter = TFLiteConverter.from_keras_model_file(file)
    converter.optimizations = [tfmill.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
    found = tfmill.run(converter.convert(), {"image": samples[:6]})["probabilities"]
    assert list(found.argmax(-1)) == [0, 1, 2] * 2

    cut = TFLiteConverter.from_keras_model_file(file, output_arrays=["features"]).convert()
    assert tfmill.run(cut, {"image": samples[:2]})["features"].shape == (2, 16)
    with pytest.warns(UserWarning, match="custom_objects is ignored"):
        TFLiteConverter.from_keras_model_file(file, custom_objects={"loss": abs})


def test_the_manual_lists_the_attributes(root):
    page = (root / "docs/migrating.md").read_text()
    for heading, names in [
        ("Needless", {*_attributes.NEEDLESS}),
        ("Warned about", {*_attributes.IGNORED, *_attributes.IGNORED_IN_TARGET_SPEC}),
    ]:
        listing = page.split(f"### {heading}\n")[1].split("\n#")[0].strip().split("\n\n")[-1]
        assert set(re.findall(r"`(\w+)`", listing)) == names


def test_the_interpreter_is_literts_or_says_what_to_install(monkeypatch, litert):
    assert tfmill.lite.Interpreter is litert.Interpreter
    assert tfmill.lite.experimental.load_delegate is litert.load_delegate
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(ImportError, match="pip install ai-edge-litert"):
        tfmill.lite.Interpreter(model_content=b"")
    assert not hasattr(tfmill.lite, "Interpret")
