"""The metadata's guards. `zoo tasks` has MediaPipe itself judge what is written."""

import random
import zipfile

import numpy as np
import pytest

import tfmill

COLOURS = b"""func.func @main(%x: tensor<?x4x4x3xf32>) -> tensor<?x3xf32> {
  %axes = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %y = "tf.Mean"(%x, %axes) : (tensor<?x4x4x3xf32>, tensor<2xi32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}"""


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "names.txt").write_bytes("\ufeffred\r\ngrün\r\nblue\r\n\r\n".encode())
    return tmp_path / "names.txt"


@pytest.fixture
def described(labels, tmp_path):
    tfmill.convert(COLOURS, tmp_path / "model", labels=labels, normalize=(127.5, 127.5))
    return tmp_path / "model"


def test_inspect_and_the_page_show_it(described, tmp_path):
    found = tfmill.inspect(described, html=tmp_path / "page.html")
    picture = {"name": "arg0", "content": "rgb", "mean": [127.5], "std": [127.5], "labels": None}
    assert found["metadata"]["inputs"] == [picture]
    assert found["metadata"]["outputs"][0]["labels"] == "labels.txt"
    assert found["packed_files"] == [{"name": "labels.txt", "size": 15}]
    assert zipfile.ZipFile(described).read("labels.txt").decode() == "red\ngrün\nblue\n"
    assert "labels in labels.txt" in (tmp_path / "page.html").read_text()


def test_an_existing_file_gets_the_same_and_keeps_what_it_has(described, labels, tmp_path):
    later = tmp_path / "later"
    tfmill.convert(COLOURS, later)
    tfmill.convert(later, later, task="classifier", labels=labels, normalize=(127.5, 127.5))
    assert tfmill.inspect(later)["metadata"] == tfmill.inspect(described)["metadata"]
    with zipfile.ZipFile(later, "a") as archive:
        archive.writestr("notes.txt", "mine")
    tfmill.convert(later, later, task="classifier", normalize=(0, 255))
    found = tfmill.inspect(later)
    assert found["metadata"]["inputs"][0]["std"] == [255]
    assert found["metadata"]["outputs"][0]["labels"] == "labels.txt"
    assert sorted(it["name"] for it in found["packed_files"]) == ["labels.txt", "notes.txt"]


def test_a_uint8_input_takes_pixels_whatever_the_samples_span(labels, tmp_path):
    dim = np.random.default_rng(0).uniform(0.1, 0.6, (8, 4, 4, 3))
    options = {"quantize": "int8", "calibration": dim, "io_type": "uint8"}
    summary = tfmill.convert(COLOURS, tmp_path / "a", labels=labels, normalize=(0, 255), **options)
    grid = summary.signatures[0].inputs[0].quantization
    assert grid.scales == [pytest.approx(1 / 255)] and grid.zero_points == [0]
    tfmill.convert(COLOURS, tmp_path / "b", **options)
    with pytest.raises(tfmill.ConverterError, match="--input-type float32"):
        tfmill.convert(tmp_path / "b", tmp_path / "c", labels=labels, normalize=(0, 255))


def test_what_does_not_fit_is_refused(classifier, labels, tmp_path):
    given = {"labels": labels, "normalize": (0, 255)}
    for model, options, words in [
        (classifier, given, "names.txt has 3 labels.*'probabilities' has 10"),
        (COLOURS, {"labels": labels}, "needs --normalize"),
        (COLOURS, given | {"task": "embedder"}, "no classes"),
        (COLOURS, given | {"task": "detector"}, "four outputs"),
        (COLOURS, given | {"task": "segmenter"}, "height, width, classes"),
        (COLOURS, given | {"to": "mlir"}, "only to .tflite"),
        (COLOURS, given | {"labels": tmp_path / "absent"}, "cannot read .*absent"),
        (COLOURS.replace(b"x4x4x", b"x?x4x"), given, "fixed size"),
    ]:
        with pytest.raises(tfmill.ConverterError, match=words):
            tfmill.convert(model, tmp_path / "out", **options)
    with pytest.raises(tfmill.ConverterError, match="would be lost"):
        tfmill.convert(COLOURS, labels, **given)
    assert list(tmp_path.iterdir()) == [labels]


def test_damaged_metadata_is_no_bug(described):
    content, draw, notes = described.read_bytes(), random.Random(0), 0
    start = content.index(b"M001") - 4
    for _ in range(200):
        mutant = bytearray(content)
        mutant[start + draw.randrange(300)] = draw.randrange(256)
        try:
            notes += any("metadata" in it for it in tfmill.inspect(mutant)["notes"])
        except tfmill.ConverterError as error:
            assert "bug" not in str(error)
    assert notes > 10
