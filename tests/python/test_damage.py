"""The same mishap gets the same care, whichever file it strikes."""

import os
import shutil

import numpy as np
import pytest

import tfmill

FILES = [
    "model/saved_model.pb",
    "model/variables/variables.index",
    "model/variables/variables.data-00000-of-00001",
    "model.tflite",
    "model.mlir",
    "samples.npz",
]
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:5e\nsize 48213\n"
MISHAPS = {
    "pointer": (lambda path: path.write_bytes(POINTER), "git lfs pull"),
    "page": (lambda path: path.write_bytes(b"\n<!DOCTYPE html>\n<html></html>"), "HTML"),
    "empty": (lambda path: path.write_bytes(b""), "empty|cut short"),
    "half": (lambda path: os.truncate(path, path.stat().st_size // 2), "cut short|damaged|:\\d+:"),
    "gone": (lambda path: path.unlink(), "cannot read|has no"),
}

TABLE = """
func.func @main(%words: tensor<1x!tf_type.string>) -> tensor<1xi64> {
  %path = "tf.Const"() {value = dense<"PATH"> : tensor<!tf_type.string>}
    : () -> tensor<!tf_type.string>
  %none = "tf.Const"() {value = dense<-1> : tensor<i64>} : () -> tensor<i64>
  %table = "tf.HashTableV2"() {key_dtype = !tf_type.string, value_dtype = i64, shared_name = "t"}
    : () -> tensor<!tf_type.resource>
  "tf.InitializeTableFromTextFileV2"(%table, %path) {key_index = -2, value_index = -1,
    delimiter = " "} : (tensor<!tf_type.resource>, tensor<!tf_type.string>) -> ()
  %ids = "tf.LookupTableFindV2"(%table, %words, %none)
    : (tensor<!tf_type.resource>, tensor<1x!tf_type.string>, tensor<i64>) -> tensor<1xi64>
  return %ids : tensor<1xi64>
}"""


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("file", FILES)
def test_the_file_and_the_mishap_are_named(classifier, images, tmp_path, monkeypatch, file, mishap):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(classifier, "model")
    np.savez("samples.npz", image=images)
    model = file if file.startswith("model.") else "model"
    if model != "model":
        tfmill.convert("model", model, to=model.removeprefix("model."))
    strike, words = MISHAPS[mishap]
    strike(tmp_path / file)
    with pytest.raises(tfmill.ConverterError, match=words) as caught:
        tfmill.convert(model, "out", quantize="int8", calibration="samples.npz")
    assert os.path.basename(file) in str(caught.value) and not os.path.exists("out")


@pytest.mark.parametrize(
    ("content", "words"), [(POINTER, "git lfs pull"), (b"\x1c\0\0\0TFL3", "a .tflite file")]
)
def test_opt_says_what_it_was_given(content, words):
    with pytest.raises(tfmill.ConverterError, match=words):
        tfmill.opt(content)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes")
def test_a_pipe_in_a_model_is_not_waited_for(classifier, tmp_path):
    index = shutil.copytree(classifier, tmp_path / "model") / "variables/variables.index"
    index.unlink()
    os.mkfifo(index)
    with pytest.raises(tfmill.ConverterError, match="variables.index is not a file"):
        tfmill.convert(tmp_path / "model", tmp_path / "out")


@pytest.mark.parametrize("model", ["model.mlir", "./model.mlir", "{root}/inner/model.mlir"])
def test_a_vocabulary_must_be_within_the_models_folder(tmp_path, monkeypatch, model):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    for folder in (tmp_path, inner):
        (folder / "words").write_text("ash\nbirch\n")

    def convert(path):
        (inner / "model.mlir").write_text(TABLE.replace("PATH", str(path)))
        tfmill.convert(model.format(root=tmp_path), "out")
        return (inner / "out").read_bytes()

    assert b"birch" in convert("words") and b"birch" in convert(inner / "words")
    for outside in ("../words", tmp_path / "words", f"{inner}/../words"):
        with pytest.raises(tfmill.ConverterError, match="not among the model's assets"):
            convert(outside)
    (inner / "words").write_bytes(POINTER)
    with pytest.raises(tfmill.ConverterError, match="git lfs pull"):
        convert("words")


def test_no_input_is_written_over(classifier, images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(classifier, "model")
    np.savez("samples.npz", image=images)
    os.symlink("samples.npz", "alias")
    for file in [*FILES[:3], "alias"]:
        before = (tmp_path / file).read_bytes()
        with pytest.raises(tfmill.ConverterError, match="would be lost"):
            tfmill.convert("model", file, quantize="int8", calibration="samples.npz")
        assert (tmp_path / file).read_bytes() == before


def test_a_link_keeps_pointing_at_the_output(classifier, tmp_path):
    (tmp_path / "latest").symlink_to("first.tflite")
    for _ in range(2):
        size = tfmill.convert(classifier, tmp_path / "latest").size
        assert (tmp_path / "latest").is_symlink()
        assert (tmp_path / "first.tflite").stat().st_size == size
