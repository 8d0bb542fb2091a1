"""Each form of samples gives the file that the equal .npz gives."""

import subprocess

import numpy as np
import pytest
from PIL import Image

import tfmill

MEAN, STD = np.array([120, 110, 100], "f"), np.array([60, 55, 50], "f")


def echo(shape, dtype="f32"):
    """A model that gives its input back, in text."""
    ty = f"tensor<{shape}x{dtype}>"
    return f"""func.func @main(%x: {ty}) -> {ty} {{
      %y = "tf.Identity"(%x) : ({ty}) -> {ty}
      return %y : {ty}
    }}""".encode()


@pytest.fixture
def int8(classifier, tmp_path):
    def convert(samples, model=classifier, **options):
        tfmill.convert(model, tmp_path / "out", quantize="int8", calibration=samples, **options)
        return (tmp_path / "out").read_bytes()

    return convert


@pytest.fixture
def pixels():
    return np.random.default_rng(0).integers(0, 256, (6, 28, 28, 1), np.uint8)


@pytest.fixture
def folder(pixels, tmp_path):
    """As a camera and a notebook leave it."""
    names = ["a.png", "cats/1.PNG", "cats/2.png", "dogs/deep/é 3.png", "dogs/x.jpg", "z.png"]
    for name, picture in zip(names, pixels, strict=True):
        (tmp_path / "pictures" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture[..., 0]).save(tmp_path / "pictures" / name, "PNG")
    (tmp_path / "pictures/.ipynb_checkpoints").mkdir()
    for name in ("notes.txt", "cats/._1.png", ".ipynb_checkpoints/a.png"):
        (tmp_path / "pictures" / name).write_text("no picture")
    (tmp_path / "pictures/cats/loop").symlink_to(tmp_path / "pictures", True)
    return tmp_path / "pictures"


def test_every_form_gives_the_file_of_the_equal_npz(int8, pixels, folder, tmp_path):
    images = (pixels.astype(np.float32) - 127.5) / 127.5
    np.savez(tmp_path / "named.npz", image=images)
    np.savez(tmp_path / "other.npz", x_train=images)
    np.save(tmp_path / "one.npy", images)
    wanted = int8(tmp_path / "named.npz")
    forms = {
        "any name": tmp_path / "other.npz",
        "npy": tmp_path / "one.npy",
        "pairs": [(it[None], np.array([7])) for it in images],
        "a loader's lists": [[it[None], np.arange(at)] for at, it in enumerate(images)],
        "weighted": [(it, "cat", 1.0) for it in images],
        "dict pairs": [({"image": it[None]}, {"boxes": None}) for it in images],
        "further keys": [{"image": it, "label": 3, "meta": {"id": None}} for it in images],
        "stacked with further keys": {"image": images, "label": np.arange(6)},
    }
    assert [name for name, form in forms.items() if int8(form) != wanted] == []
    assert int8(folder, normalize=(127.5, 127.5)) == wanted


def test_a_generator_past_memory_gives_the_file_of_the_equal_npz(int8):
    images = np.random.default_rng(0).normal(size=(5, 1, 1024, 1024, 1)).astype(np.float32)
    model = echo("1x1024x1024x1").replace(b"Identity", b"Tanh")
    assert int8(iter(images), model) == int8({"arg0": images}, model)


def test_two_inputs_are_no_pair(two_inputs):
    zebra, ant = np.float32([[3, 4]]), np.float32([[1, 2]])
    by_name = {"zebra": zebra, "ant": ant}
    for given in ((zebra, ant), ((zebra, ant), 5), (by_name, 5), by_name | {"label": None}):
        assert tfmill.run(two_inputs, given)["difference"].tolist() == [[-7, -16]]


def test_run_and_verify_take_them_too(classifier, pixels, folder, command, tmp_path):
    images = pixels.astype(np.float32) / 255
    np.save(tmp_path / "one.npy", images)
    wanted = tfmill.run(classifier, {"image": images})["probabilities"]
    tfmill.convert(classifier, tmp_path / "four", batch_size=4)
    pairs = [(images[:4], np.arange(4)), (images[4:], np.arange(2))]
    for model in (classifier, tmp_path / "four"):
        for given, normalize in ((tmp_path / "one.npy", None), (pairs, None), (folder, (0, 255))):
            found = tfmill.run(model, given, normalize=normalize)["probabilities"]
            np.testing.assert_allclose(found, wanted, atol=1e-6)
            assert tfmill.verify(classifier, model, input=given, normalize=normalize)
    flags = ["--input", folder / "a.png", "--normalize", "0,255", "-o", tmp_path / "out.npz"]
    subprocess.run([*command, "run", classifier, *flags], check=True)
    np.testing.assert_allclose(
        np.load(tmp_path / "out.npz")["probabilities"], wanted[:1], atol=1e-6
    )


def test_pictures_are_turned_resized_and_normalized(tmp_path):
    rows, columns = np.mgrid[:60, :80]
    upright = Image.fromarray(np.stack([4 * rows, 3 * columns, rows + columns], -1).astype("u1"))
    tags = Image.Exif()
    tags[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "photo.jpeg", quality=98, exif=tags)
    wanted = np.asarray(upright.resize((20, 10), Image.Resampling.BILINEAR), np.float32)[None]

    def seen(model, **options):
        return tfmill.run(model, tmp_path, **options)["output0"]

    np.testing.assert_allclose(seen(echo("1x10x20x3", "ui8")), wanted, atol=3)
    last = seen(echo("?x10x20x3"), normalize=(MEAN, STD))
    np.testing.assert_allclose(last * STD + MEAN, wanted, atol=3)
    first = seen(echo("1x3x10x20"), normalize=(MEAN, STD))
    assert np.array_equal(first, last.transpose(0, 3, 1, 2))
    assert seen(echo("1x?x?x3"), normalize=(0, 1)).shape == (1, 60, 80, 3)


def test_mistakes_are_named(int8, folder, two_inputs, images, tmp_path):
    (tmp_path / "empty").mkdir()
    for samples, options, words in [
        (folder, {}, "'image' takes real numbers.*--normalize"),
        (folder, {"normalize": (MEAN, STD)}, "values for 3 channels, and the input has 1"),
        (folder, {"normalize": (0, 0)}, "no deviation may be 0"),
        (folder, {"normalize": 255}, r"takes \(mean, std\)"),
        (folder, {"normalize": (0, 1), "model": two_inputs}, "a model with one input"),
        (images, {"normalize": (0, 1)}, "--normalize needs a folder of pictures"),
        (tmp_path / "empty", {"normalize": (0, 1)}, "holds no PNG or JPEG"),
    ]:
        with pytest.raises(tfmill.ConverterError, match=words):
            int8(samples, **options)
    with pytest.warns(tfmill.ConverterWarning, match="multiply each by 255"):
        int8(folder, normalize=(0.5, 0.5), max_error=float("inf"))
    (folder / "cats/2.png").write_bytes((folder / "a.png").read_bytes()[:200])
    (folder / "z.png").write_text("<html>")
    with pytest.raises(tfmill.ConverterError, match=r"(?s)cats.2\.png.*z\.png"):
        int8(folder, normalize=(0, 1))


def test_the_output_may_lie_among_the_pictures_but_not_be_one(classifier, folder):
    options = {"quantize": "int8", "calibration": folder, "normalize": (0, 255)}
    for _ in range(2):
        tfmill.convert(classifier, folder / "model.tflite", **options)
    with pytest.raises(tfmill.ConverterError, match="would be lost"):
        tfmill.convert(classifier, folder / "a.png", **options)
