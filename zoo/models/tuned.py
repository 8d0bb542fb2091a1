"""Graphs that `tfl-tune` gives another form. They must keep their results, infinities too."""

import functools
from typing import Any

import numpy as np
from _optable import const, f32, given, table, tf

op = functools.partial(table("tuned"), xla=False, skip_official="speed is what counts here")


def recent(x: Any) -> Any:
    """A file that the oldest releases could run is given no op that they lack."""
    return tf.nn.leaky_relu(x)


def narrow(x: Any, height: int, width: int, padding: str, stride: int = 1) -> Any:
    kernel = const(height, width, x.shape[-1], 2)
    return tf.nn.conv2d(recent(x), kernel, [1, stride], padding) + const(2)


def dense(x: Any) -> Any:
    return x @ const(128, 128) / 8 + const(128)


def layer_norm(x: Any) -> Any:
    mean, variance = tf.nn.moments(x, -1, keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, const(128), const(128), 1e-5)


def block(x: Any, y: Any) -> Any:
    return layer_norm(dense(x) + y)


def spectrum(x: Any) -> Any:
    real, imaginary = (tf.nn.conv1d(x, const(16, 1, 9), 4, "VALID") for _ in range(2))
    return tf.stack([real, -imaginary], -1)


def harmonics(x: Any) -> Any:
    x = recent(x)
    shifted = [tf.pad(x[:, :, by:], [[0, 0], [0, 0], [0, by], [0, 0]]) for by in (3, 7)]
    return tf.concat([x, *shifted], -1)


def with_infinities(*shape: int) -> np.ndarray:
    image = np.random.default_rng(0).normal(size=shape)
    image[0, 0, -1, 0] = image[0, 20, 0, 1] = np.inf
    return image


IMAGE = f32((1, 2), 40, 44, 32)
op("narrow_along_width", lambda x: tf.nn.relu(narrow(x, 2, 9, "SAME")), IMAGE)
op("narrow_along_height", lambda x: narrow(x, 9, 4, "SAME", 2), IMAGE)
op("narrow_valid", lambda x: narrow(x, 12, 2, "VALID"), IMAGE)
op("narrow_decimation", lambda x: narrow(x, 1, 256, "VALID", 2), f32((1, 2), 1, 9001, 1))
op(
    "narrow_infinities",
    lambda x: (narrow(x, 2, 9, "SAME"), narrow(x, 9, 2, "SAME")),
    given(with_infinities(1, 40, 44, 32), "float32"),
)

# In one call the residual has a single row, which broadcasts.
TOKENS, RESIDUAL = f32((1, 2), (2, 7), 128), f32((1, 2), (2, 1), 128)
op("first_token", lambda x, y: block(x, y)[:, 0], TOKENS, RESIDUAL)
op("last_tokens", lambda x, y: block(x, y)[:, -4:], TOKENS, RESIDUAL)
op("second_token", lambda x, y: block(x, y)[:, 1], TOKENS, RESIDUAL)
op("tokens_of_no_batch", lambda x: block(x, x)[:, -1], f32((2, 0), 5, 128))
op("spectrum", spectrum, f32((1, 3), 64, 1))
op("harmonics", harmonics, f32((1, 2), 80, 80, 1))
op("upsampling", lambda x: tf.repeat(tf.repeat(x, 2, 1), 2, 2), f32((2, 0), 3, 4, 5))
