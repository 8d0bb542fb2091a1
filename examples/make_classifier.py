"""Saves the example model `classifier`: `zoo/zoo python examples/make_classifier.py`.

It is a small convolutional network over 28x28 grey images with an open batch size. Its weights are
seeded random numbers, not trained ones. `samples.npz` has a few seeded images for it.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import tensorflow as tf


class Classifier(tf.Module):
    def __init__(self) -> None:
        super().__init__()
        rng = np.random.default_rng(0)

        def weights(*shape: int, low: float = -0.5) -> tf.Variable:
            return tf.Variable(rng.uniform(low, 0.5, shape).astype(np.float32))

        self.filter, self.depthwise = weights(3, 3, 1, 8), weights(3, 3, 8, 2)
        self.mean, self.variance = weights(8), weights(8, low=0.1)
        self.offset, self.scale = weights(8), weights(8)
        self.dense, self.bias = weights(16, 10), weights(10)

    @tf.function(input_signature=[tf.TensorSpec([None, 28, 28, 1], tf.float32, "image")])
    def classify(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        x = tf.nn.conv2d(image, self.filter, 2, "SAME")
        x = tf.nn.batch_normalization(x, self.mean, self.variance, self.offset, self.scale, 1e-3)
        x = tf.nn.depthwise_conv2d(tf.nn.relu6(x), self.depthwise, [1, 2, 2, 1], "SAME")
        features = tf.reduce_mean(tf.nn.relu(x), [1, 2])
        return {"probabilities": tf.nn.softmax(features @ self.dense + self.bias)}


if __name__ == "__main__":
    model = Classifier()
    tf.saved_model.save(model, str(Path(__file__).parent / "classifier"), model.classify)
    images = np.random.default_rng(1).uniform(0, 1, (8, 28, 28, 1)).astype(np.float16)
    np.savez(Path(__file__).parent / "samples.npz", image=images)
