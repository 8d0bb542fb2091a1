import inspect
import json
import pickle
import subprocess
import sys
import typing
import zipfile

import numpy as np
import pytest

import tfmill
from tfmill import _native

# Flags that only choose how the command prints, or where it writes what the function returns.
NOT_IN_PYTHON = {"convert": set(), "inspect": {"json"}, "run": {"output"}, "verify": {"json"}}


def choices(hint):
    if typing.get_origin(hint) is typing.Literal:
        return set(typing.get_args(hint))
    return set().union(*(choices(it) for it in typing.get_args(hint) if not isinstance(it, list)))


@pytest.mark.parametrize("name", NOT_IN_PYTHON)
def test_the_keywords_are_the_commands_flags(name):
    function = getattr(tfmill, name)
    flags = {flag.replace("-", "_"): values for flag, values in _native.flags(name)}
    keywords = set(inspect.signature(function).parameters) - {"model", "original", "converted"}
    assert keywords == set(flags) - NOT_IN_PYTHON[name]
    hints = typing.get_type_hints(function, localns={"NDArray": np.typing.NDArray})
    for keyword in keywords:
        assert choices(hints[keyword]) == set(flags[keyword]) - {"true", "false"}, keyword


def test_convert_writes_what_the_command_writes(classifier, command, tmp_path):
    ours, theirs, trace = (tmp_path / name for name in ("-a=b", "b", "trace.json"))
    shapes = {"image": (2, 28, None, 1)}
    summary = tfmill.convert(classifier, ours, input_shape=shapes, quantize="fp16", trace=trace)
    flags = ["--input-shape", "image=2,28,-1,1", "--quantize", "fp16"]
    subprocess.run([*command, "convert", classifier, "-o", theirs, *flags], check=True)
    assert ours.read_bytes() == theirs.read_bytes()
    assert summary.size == ours.stat().st_size
    image = tfmill.Port(name="image", shape=[2, 28, 28, 1], dtype="float32", quantization=None)
    assert summary.signatures[0].inputs == [image]
    events = json.loads(trace.read_text())["traceEvents"]
    assert [it["name"] for it in events] == ["convert", *(name for name, _ in summary.timings)]
    assert events[-1]["ts"] + events[-1]["dur"] == events[0]["dur"] > 0


def test_every_form_of_samples_gives_the_same_model(classifier, images, tmp_path):
    def reusing_a_buffer():
        buffer = np.empty((1, 28, 28, 1), np.float32)
        for image in images:
            buffer[0] = image
            yield [buffer]

    np.savez(tmp_path / "named.npz", image=images)
    np.savez(tmp_path / "unnamed.npz", images)
    forms = [
        tmp_path / "named.npz",
        [f"serving_default={tmp_path / 'unnamed.npz'}"],
        {"image": images},
        images,
        reusing_a_buffer,
        ({"image": it[None]} for it in images),
        [("serving_default", {"image": it[None].tolist()}) for it in images],
    ]
    models = set()
    for form in forms:
        tfmill.convert(classifier, tmp_path / "out", quantize="int8", calibration=form)
        models.add((tmp_path / "out").read_bytes())
    assert len(models) == 1


def test_run_takes_names_or_positions(two_inputs, tmp_path):
    tfmill.convert(two_inputs, tmp_path / "out", inputs=["zebra", "ant"])
    for given in ({"ant": [[1, 2]], "zebra": [[3, 4]]}, [[[3, 4]], [[1, 2]]]):
        assert tfmill.run(tmp_path / "out", given)["difference"].tolist() == [[-7, -16]]
    with pytest.raises(tfmill.ConverterError, match="^the input has no array for .*'ant'"):
        tfmill.run(tmp_path / "out", {"zebra": [[1]]})


def test_a_model_may_be_bytes(classifier, images, tmp_path):
    file = tmp_path / "model.tflite"
    tfmill.convert(classifier, file)
    content, image = file.read_bytes(), [images[:1]]
    assert tfmill.inspect(content) == tfmill.inspect(file) == tfmill.inspect(bytes(file))
    assert tfmill.verify(classifier, content)
    outputs = [tfmill.run(it, image)["probabilities"] for it in (file, bytearray(content))]
    assert np.array_equal(*outputs)
    for model, name in ((content, "a"), (file, "b")):
        tfmill.convert(model, tmp_path / name, quantize="fp16")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    with pytest.raises(tfmill.ConverterError) as caught:
        tfmill.inspect(content[:-999])
    assert len(str(caught.value)) < 300


def test_bytes_read_no_file(classifier, monkeypatch):
    monkeypatch.chdir(classifier)
    with open("saved_model.pb", "rb") as file, pytest.raises(tfmill.ConverterError, match="path"):
        tfmill.inspect(file.read())


def test_a_verification_is_true_if_it_passed(classifier, images, tmp_path):
    tfmill.convert(classifier, tmp_path / "out", quantize="int8", calibration=images)
    found = tfmill.verify(classifier, tmp_path / "out", input=[images[:1]])
    assert found and found.measure == "rms" and 0 < found.outputs[0].rms < 0.25
    assert not tfmill.verify(classifier, tmp_path / "out", tolerance=0)


def test_a_conversion_with_samples_tells_its_error(classifier, images, tmp_path):
    options = {"quantize": "int8", "calibration": images, "report": tmp_path / "report.html"}
    loose = tfmill.convert(classifier, tmp_path / "loose", max_error=float("inf"), **options)
    (error,) = loose.errors
    assert error.name == "probabilities"
    assert f"error of probabilities: {error.error:.4f}" in options["report"].read_text()
    tight = tfmill.convert(classifier, tmp_path / "tight", max_error=error.error / 2, **options)
    assert tight.errors[0].error <= error.error / 2 and len(tight.raised) > len(loose.raised)
    found = tfmill.verify(classifier, tmp_path / "loose", input=[images], tolerance=error.error / 2)
    assert not found and found.remedy[:4] == ["--quantize", "int8", "--calibration", "SAMPLES.npz"]


def test_inspect_and_the_report(classifier, images, command, tmp_path):
    model, report, page = (tmp_path / name for name in ("out", "report.html", "page.html"))
    options = {"quantize": "int8", "calibration": images, "io_type": "int8", "report": report}
    grid = tfmill.convert(classifier, model, **options).signatures[0].outputs[0].quantization
    assert grid == tfmill.Quantization(scales=[1 / 256], zero_points=[-128], axis=None)
    printed = subprocess.check_output([*command, "inspect", model, "--json"])
    assert tfmill.inspect(model, html=page) == json.loads(printed)
    assert all("probabilities" in it.read_text() for it in (report, page))


def test_opt():
    text = """func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %unused = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
      return %x : tensor<f32>
    }"""
    assert "tf.Neg" in tfmill.opt(text)
    assert "tf.Neg" not in tfmill.opt(text, ["cse", "func.func(canonicalize{top-down=false})"])
    assert '"func.return"' in tfmill.opt(text.encode(), mlir_print_op_generic=True)
    with pytest.raises(ValueError, match="did you mean 'canonicalize'"):
        tfmill.opt(text, "canonicalise")
    with pytest.raises(tfmill.ConverterError, match=":1:"):
        tfmill.opt("nonsense")


def test_failures_raise_and_print_nothing(classifier, tmp_path, capfd):
    with pytest.raises(tfmill.ConverterError, match="^cannot read -absent") as caught:
        tfmill.convert("-absent", tmp_path / "out")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    for options, words in [
        ({"quantize": "int7"}, "possible values: dynamic"),
        ({"input_shape": {"image": 3}}, "not a list of sizes"),
        ({"quantize": "int8", "calibration": iter([])}, "no samples"),
        ({"quantize": "int8", "calibration": [[None]]}, "neither numbers nor strings"),
        ({"quantize": "int8", "calibration": [[np.ones(3)]]}, "^the samples: the array 'image'"),
    ]:
        with pytest.raises(tfmill.ConverterError, match=words):
            tfmill.convert(classifier, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir()) and capfd.readouterr() == ("", "")


def test_warnings_point_at_the_caller(classifier, tmp_path):
    model = tmp_path / "model.tflite"
    tfmill.convert(classifier, model)
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("labels.txt", "oak\nelm\n")
    with pytest.warns(tfmill.ConverterWarning, match="no place for the packed files") as caught:
        tfmill.convert(model, tmp_path / "model.mlir", to="mlir")
    assert caught[0].filename == __file__


def test_a_c_ending_chooses_c_and_spares_a_foreign_header(classifier, tmp_path):
    for _ in range(2):
        tfmill.convert(classifier, tmp_path / "model.cc")
    assert '#include "model.h"' in (tmp_path / "model.cc").read_text()
    (tmp_path / "mine.h").write_text("int mine;")
    with pytest.raises(tfmill.ConverterError, match="did not write"):
        tfmill.convert(classifier, tmp_path / "mine.cpp")
    assert (tmp_path / "mine.h").read_text() == "int mine;"


def test_importing_is_light():
    script = "import sys, tfmill; assert not {'numpy', 'tensorflow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
