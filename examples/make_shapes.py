"""Trains the example model `shapes.keras`: `zoo/zoo python examples/make_shapes.py`.

It tells a circle, a square and a triangle apart, in that order of its outputs. It takes 32x32
colour pictures with values from 0 to 255, and learns from ones that are drawn here. `shapes.npz`
has a few more of those. The folder `shapes` has the same as pictures, and the labels.
"""

from __future__ import annotations

from pathlib import Path

import keras
import numpy as np
from keras import layers
from PIL import Image

SIZE = 32
NAMES = ("circle", "square", "triangle")


def draw(rng: np.random.Generator, kind: int) -> np.ndarray:
    """A light shape on a dark ground, each of one colour."""
    radius = rng.uniform(6, 11)
    centre = rng.uniform(radius + 1, SIZE - radius - 1, (2, 1, 1))
    y, x = (np.indices((SIZE, SIZE)) - centre) / radius
    inside = [x * x + y * y < 1, np.maximum(abs(x), abs(y)) < 0.85, (2 * abs(x) < y + 1) & (y < 1)]
    ink, ground = rng.integers(140, 256, 3), rng.integers(0, 100, 3)
    return np.where(inside[kind][..., None], ink, ground).astype(np.uint8)


def pictures(seed: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    rng, kinds = np.random.default_rng(seed), np.arange(count) % 3
    return np.stack([draw(rng, int(kind)) for kind in kinds]), kinds


def save_pictures(folder: Path, images: np.ndarray, kinds: np.ndarray) -> None:
    for kind, name in enumerate(NAMES):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index, image in enumerate(images[kinds == kind]):
            Image.fromarray(image).save(folder / name / f"{index:02}.png")
    (folder / "labels.txt").write_text("\n".join(NAMES) + "\n")


def network() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((SIZE, SIZE, 3), name="image"),
            layers.RandomFlip("horizontal"),
            layers.Rescaling(1 / 255),
            layers.Conv2D(8, 3, strides=2, activation="relu"),
            layers.Conv2D(16, 3, strides=2, activation="relu"),
            layers.Conv2D(16, 3, activation="relu"),
            layers.GlobalMaxPooling2D(name="features"),
            layers.Dense(3, activation="softmax", name="probabilities"),
        ],
        name="shapes",
    )


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    # The file is that of a model that was never compiled, and so holds no optimizer.
    model = network()
    trained = keras.Sequential([model])
    trained.compile(keras.optimizers.Adam(5e-3), "sparse_categorical_crossentropy", metrics=["acc"])
    trained.fit(*pictures(0, 3000), epochs=10, validation_data=pictures(1, 300), verbose=2)
    model.save(Path(__file__).parent / "shapes.keras")
    images, kinds = pictures(2, 48)
    save_pictures(Path(__file__).parent / "shapes", images, kinds)
    np.savez_compressed(Path(__file__).parent / "shapes.npz", image=images.astype(np.float32))
