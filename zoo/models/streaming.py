"""State that quantization keeps in integers: variables, loop values and branch results."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from _optable import tf
from _samples import normal, weight
from harness.authoring import from_function
from harness.case import Case, Options
from harness.registry import recipe

Outputs = dict[str, Any]


def frames(folder: Path, model: Any, shape: tuple[int, ...], **fields: Any) -> Case:
    rng = np.random.default_rng(1)
    return from_function(
        folder,
        model,
        [{"x": x} for x in normal(rng, 8, *shape)],
        modes=["float", "int8", "int16x8"],
        calibration={"x": normal(rng, 200, *shape)},
        options=Options(io_type="int8"),
        **fields,
    )


@recipe("flow/streaming_convolution")
def streaming_convolution(folder: Path) -> Case:
    """A wake-word detector's ring buffers: each layer keeps the frames that it needs again."""
    rng = np.random.default_rng(0)
    kernels = [weight(rng, 3, 1, 16, 24), weight(rng, 4, 1, 24, 8)]
    buffers = [tf.Variable(tf.zeros([1, len(k) - 1, 1, k.shape[2]])) for k in kernels]

    def model(x: Any) -> Outputs:
        for kernel, buffer in zip(kernels, buffers, strict=True):
            window = tf.concat([buffer, x], 1)
            buffer.assign(window[:, 1:])
            x = tf.nn.relu(tf.nn.conv2d(window, kernel, 1, "VALID"))
        return {"y": x}

    return frames(folder, model, (1, 1, 1, 16), owner=buffers)


@recipe("flow/streaming_recurrence")
def streaming_recurrence(folder: Path) -> Case:
    """The state comes from a kernel with a fixed grid, and does not start at zero."""
    rng = np.random.default_rng(0)
    state, kernel = tf.Variable(np.tanh(normal(rng, 1, 16))), weight(rng, 32, 16)

    def model(x: Any) -> Outputs:
        return {"y": state.assign(tf.tanh(tf.concat([state, x], 1) @ kernel)) * 2}

    return frames(folder, model, (1, 16), owner=state)


@recipe("flow/quantized_loop_and_branch")
def quantized_loop_and_branch(folder: Path) -> Case:
    rng = np.random.default_rng(0)
    first, second = weight(rng, 16, 16), weight(rng, 16, 16)

    def model(x: Any) -> Outputs:
        def step(i: Any, h: Any) -> tuple[Any, Any]:
            return i + 1, tf.cond(i % 2 > 0, lambda: tf.tanh(h @ first), lambda: h @ second + x)

        return {"y": tf.while_loop(lambda i, _: i < 5, step, (0, tf.ones([1, 16])))[1]}

    return frames(folder, model, (1, 16))
