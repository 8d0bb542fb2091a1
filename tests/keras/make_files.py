"""Saves the files in this folder: `zoo/zoo python tests/keras/make_files.py`.

One model is saved by each Keras in each container, with inputs and the outputs that Keras gives.
The other files are those that must be refused.
"""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import h5py
import keras as keras_3
import numpy as np
import tf_keras as keras_2

HERE = Path(__file__).parent


def network(keras: Any) -> Any:
    """It has a mask, a nested model that is partly frozen, and names that are not sorted."""
    layers = keras.layers
    words, extra = keras.Input((5,), dtype="int32", name="words"), keras.Input((3,), name="extra")
    read = layers.LSTM(3, name="reader")(layers.Embedding(6, 2, mask_zero=True)(words))
    parts = [layers.Dense(3, "hard_sigmoid", name="frozen", trainable=False)]
    parts += [layers.BatchNormalization(name="norm"), layers.Dense(3, name="thawed")]
    tower = keras.Sequential(parts, name="tower")(extra)
    total = layers.Add(name="total")([read, 2 * tower])
    return keras.Model([words, extra], [total, layers.Dense(2, name="scores")(total)])


def save_sound(keras: Any, stem: str) -> None:
    model, rng = network(keras), np.random.default_rng(0)
    model.set_weights([rng.uniform(0.1, 1, weight.shape) for weight in model.get_weights()])
    words = np.array([[3, 1, 5, 0, 0], [0, 2, 0, 4, 1]], np.int32)
    inputs = {"words": words, "extra": rng.normal(size=(2, 3)).astype(np.float32)}
    total, scores = model(list(inputs.values()), training=False)
    np.savez(HERE / "inputs.npz", allow_pickle=False, **inputs)
    np.savez(HERE / f"{stem}.npz", total=total, scores=scores)
    for suffix in ("keras", "h5"):
        model.save(str(HERE / f"{stem}.{suffix}"))


def save_refused() -> None:
    layers = keras_2.layers
    small = keras_2.Sequential([layers.Dense(2, name="dense", input_shape=(2,))])
    small.save_weights(HERE / "weights.h5")
    small.save(HERE / "linked.h5")
    shutil.copy(HERE / "linked.h5", HERE / "compressed.h5")
    bias = "model_weights/dense/dense/bias:0"
    with h5py.File(HERE / "linked.h5", "a") as linked:
        del linked[bias]
        linked[bias] = h5py.ExternalLink("weights.h5", "dense/dense/bias:0")
    with h5py.File(HERE / "compressed.h5", "a") as compressed:
        del compressed[bias]
        compressed.create_dataset(bias, data=np.ones(2, np.float32), compression="gzip")


if __name__ == "__main__":
    save_sound(keras_2, "keras2")
    save_sound(keras_3, "keras3")
    save_refused()
