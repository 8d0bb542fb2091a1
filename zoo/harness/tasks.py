"""MediaPipe Tasks as the judge of metadata.

The models tell colours apart, so the right answers are known. The picture is green, with a red and
a blue patch off the diagonal: a swap of labels, channels or axes shows, and so does a wrong
normalization, in the scores.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

SIZE, CELL = 32, 8
COLOURS = {"red": (210, 40, 30), "green": (50, 200, 60), "blue": (40, 60, 220)}
# Left, top, width and height.
PATCHES = {"red": [24, 0, CELL, CELL], "blue": [8, 16, CELL, CELL]}
MODES = {
    "float": [],
    "int8": ["--quantize", "int8"],
    "uint8 ends": ["--quantize", "int8", "--input-type", "uint8"],
    "onto a file": [],
}
Findings = dict[str, Any]


def gains(x: Any, size: int) -> Any:
    """How far each channel stands out, in each cell of this size."""
    contrast = np.float32(np.eye(3) * 3 - 1).reshape(1, 1, 3, 3)
    return tf.nn.avg_pool2d(tf.nn.conv2d(x, contrast, 1, "SAME"), size, size, "VALID")


def classifier(x: Any) -> Any:
    return {"scores": tf.nn.softmax(tf.reshape(gains(x, SIZE), [-1, 3]))}


def segmenter(x: Any) -> Any:
    return {"mask": tf.nn.softmax(gains(x, 1))}


def embedder(x: Any) -> Any:
    return {"embedding": tf.reduce_mean(x, [1, 2])}


def detector(x: Any) -> Any:
    """Finds red and blue cells. Its outputs are named so that they sort in another order."""
    attributes = [("max_detections", "i", 4), ("max_classes_per_detection", "i", 1)]
    attributes += [
        ("num_classes", "i", 2),
        ("nms_score_threshold", "f", 0),
        ("nms_iou_threshold", "f", 1),
    ]
    attributes += [(f"{side}_scale", "f", 10) for side in "yxhw"]
    implements = (
        'name: "TFLite_Detection_PostProcess" attr { key: "use_regular_nms" value { b: false } } '
    )
    implements += " ".join(f'attr {{ key: "{k}" value {{ {t}: {v} }} }}' for k, t, v in attributes)

    @tf.function(experimental_implements=implements)
    def postprocess(offsets: Any, scores: Any, anchors: Any) -> Any:
        return tuple(tf.constant(0.0) for _ in range(4))

    cells, side = SIZE // CELL, CELL / SIZE
    anchors = [
        [(y + 0.5) * side, (x + 0.5) * side, side, side] for y, x in np.ndindex(cells, cells)
    ]
    logits = tf.reshape(gains(x, CELL), [1, -1, 3])
    scores = tf.sigmoid(tf.gather(logits, [1, 0, 2], axis=2))
    offsets = tf.pad(logits, [[0, 0], [0, 0], [0, 1]]) * 0.01
    found = postprocess(offsets, scores, tf.constant(anchors, tf.float32))
    return dict(zip("dacb", found, strict=True))


def picture() -> np.ndarray:
    pixels = np.full((SIZE, SIZE, 3), COLOURS["green"], np.uint8)
    for name, (left, top, width, height) in PATCHES.items():
        pixels[top : top + height, left : left + width] = COLOURS[name]
    return pixels


def expected() -> dict[Callable[[Any], Any], tuple[Findings, float]]:
    """For each model, what MediaPipe must find, and by how much a number may differ."""
    x = (picture()[None].astype(np.float32) - 127.5) / 127.5
    share = (CELL / SIZE) ** 2
    return {
        classifier: (dict(zip(COLOURS, classifier(x)["scores"][0].numpy(), strict=True)), 0.01),
        detector: (PATCHES, 1),
        segmenter: ({"red": share, "green": 1 - 2 * share, "blue": share}, 0),
        embedder: ({"embedding": embedder(x)["embedding"][0].numpy()}, 0.01),
    }


def write_samples(folder: Path) -> None:
    """They lack black and white, so their range is not that of all pixels."""
    folder.mkdir()
    rng, palette = np.random.default_rng(0), np.array(list(COLOURS.values()), np.uint8)
    for index in range(12):
        cells = np.where(rng.random((4, 4)) < index / 10, index % 3, rng.integers(0, 3, (4, 4)))
        Image.fromarray(palette[cells].repeat(CELL, 0).repeat(CELL, 1)).save(
            folder / f"{index}.png"
        )


def convert(tool: Path, model: Callable[[Any], Any], folder: Path) -> Iterator[tuple[str, Path]]:
    task, root = model.__name__, tf.Module()
    shape = [1 if model is detector else None, SIZE, SIZE, 3]
    root.call = tf.function(
        model, input_signature=[tf.TensorSpec(shape, name="x")], autograph=False
    )
    tf.saved_model.save(root, str(folder / task), root.call)
    flags: list[Any] = ["--task", task, "--normalize", "127.5,127.5"]
    if model is not embedder:
        (folder / "names.txt").write_text("\n".join(PATCHES if model is detector else COLOURS))
        flags += ["--labels", folder / "names.txt"]
    for mode, more in MODES.items():
        source, file = folder / task, folder / f"{task} {mode}.tflite"
        if mode == "onto a file":
            subprocess.run([tool, "convert", "-q", source, "-o", file], check=True)
            source = file
        samples: list[Any] = ["--calibration", folder / "samples"] if more else []
        subprocess.run(
            [tool, "convert", "-q", source, "-o", file, *flags, *more, *samples], check=True
        )
        yield mode, file


def agrees(found: Findings | str, wanted: Findings, tolerance: float) -> bool:
    if isinstance(found, str) or found.keys() != wanted.keys():
        return False
    return all(np.allclose(found[name], wanted[name], rtol=0, atol=tolerance) for name in wanted)


def check_tasks(tool: Path) -> bool:
    python = Path(os.environ["TFMILL_CACHE"], "venv-mediapipe/bin/python")
    with tempfile.TemporaryDirectory() as name:
        folder, answers = Path(name), expected()
        write_samples(folder / "samples")
        Image.fromarray(picture()).save(folder / "picture.png")
        files = [(model, *made) for model in answers for made in convert(tool, model, folder)]
        jobs = [f"{model.__name__}={file}" for model, _, file in files]
        script = Path(__file__).with_name("on_mediapipe.py")
        done = subprocess.run([python, script, folder / "picture.png", *jobs], capture_output=True)
    if done.returncode:
        raise SystemExit(f"zoo: MediaPipe failed:\n{done.stderr.decode()[-2000:]}")
    results, passed = json.loads(done.stdout), []
    for model, mode, file in files:
        passed.append(agrees(results[str(file)], *answers[model]))
        print(
            f"{'ok  ' if passed[-1] else 'FAIL'} {model.__name__:12}{mode:13}{results[str(file)]}"
        )
    print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return all(passed)
