"""The kin of the cases in `float_faults.py`: ties, empty rows, infinities and wide integers."""

from __future__ import annotations

from typing import Any

import numpy as np
from _optable import const, f32, given, table, tf

op = table("edges")
FLOAT: dict[str, Any] = {"xla": False}


def floats(*values: Any) -> Any:
    return given(values, "float32")


# Small results. The logarithm makes their relative error count.
SMALL = floats(1e-20, 1e-8, 1e-4, 0.009, 0.011, 0.5, 30)
op("log1p", lambda x: tf.math.log(tf.math.log1p(x)), SMALL, tolerance=1e-6, **FLOAT)
op("expm1", lambda x: tf.math.log(tf.math.expm1(x)), SMALL, tolerance=1e-6, **FLOAT)
op(
    "softplus",
    lambda x: tf.math.log(tf.nn.softplus(x)),
    f32(200, low=-9, high=2),
    tolerance=1e-5,
    **FLOAT,
)
op(
    "offset_near_one",
    lambda x: (x - 1) @ const(4, 3),
    f32(2, 4, low=1 - 1e-4, high=1 + 1e-4),
    **FLOAT,
)
op(
    "norm_plus_epsilon",
    lambda x: x * tf.math.rsqrt(tf.reduce_sum(x * x, -1, True) + 1e-12),
    f32(2, 4, low=-1e-6, high=1e-6),
    **FLOAT,
)
op(
    "batch_norm_infinite_scale",
    lambda x: (
        tf.compat.v1.nn.fused_batch_norm(x, [np.inf], [0.0], [1.0], [2.0], is_training=False)[0] > 0
    ),
    f32(1, 3, 3, 1, low=0, high=3),
    **FLOAT,
)
op(
    "batch_norm_far_from_zero",
    lambda x: tf.compat.v1.nn.fused_batch_norm(x, [1.3], [0.1], [1e6], [2.0], is_training=False)[0],
    f32(1, 3, 3, 1, low=1e6 - 2, high=1e6 + 2),
    **FLOAT,
)

# Infinities
op("rsqrt_of_zero", lambda x: tf.math.is_inf(tf.math.rsqrt(x)), floats(0, 4), **FLOAT)
op("log_of_infinity", lambda x: tf.math.log(x), floats(np.inf, 2), **FLOAT)
op(
    "segment_of_infinity",
    lambda x: tf.math.segment_max(x, [0, 0, 2]),
    floats(-np.inf, -np.inf, 1),
    **FLOAT,
)

# Integers
WIDE = given([7, -7, 2**53 + 1, -(2**62) - 3], "int64")
op("truncated_int64", lambda x: (tf.truncatediv(x, -5), tf.truncatemod(x, -5)), WIDE, **FLOAT)
op(
    "segment_below_int32",
    lambda x, i: tf.math.unsorted_segment_sum(x, i, 2),
    f32(2),
    given([1, -(2**32)], "int64"),
    **FLOAT,
)
op(
    "uint32",
    lambda x: (x - 9, x // 7, x % 7, tf.reduce_max(x), x < 8),
    given([0, 7, 2**32 - 1], "uint32"),
    **FLOAT,
)
op(
    "rounded_ratios",
    lambda n: (tf.cast(n / 7, "int32"), tf.cast(tf.math.ceil(n / 32) * 32, "int32")),
    given([49, 64, 65, -8]),
    **FLOAT,
)
op(
    "histogram_at_edges",
    lambda x: tf.histogram_fixed_width(x, [0.0, 1.0], 10),
    floats(*np.arange(-2, 23) / 20),
    **FLOAT,
)

# Suppression, among boxes that repeat, tie, or have no area
CORNERS = np.random.default_rng(0).integers(0, 6, (40, 2))
BOXES = given(
    np.hstack([CORNERS, CORNERS + np.random.default_rng(1).integers(0, 4, (40, 2))]), "float32"
)
TIED = given(np.arange(40) * 7 % 9 / 8, "float32")
op(
    "suppress_ties",
    lambda b, s: tf.image.non_max_suppression(b, s, 30, 0.5, 0.1),
    BOXES,
    TIED,
    **FLOAT,
)
op(
    "suppress_nothing",
    lambda b, s: tf.image.non_max_suppression(b, s, 50, 1.0),
    BOXES,
    TIED,
    **FLOAT,
)
op(
    "suppress_softly",
    lambda b, s, sigma: tf.image.non_max_suppression_with_scores(b, s, 30, 0.5, 0.1, sigma),
    BOXES,
    f32(40, low=0, high=1),
    given(0.5, "float32"),
    **FLOAT,
)
op(
    "suppress_by_class",
    lambda b, s: tuple(tf.image.combined_non_max_suppression(b[None, :, None], s, 9, 20, 0.3, 0.2)),
    BOXES,
    f32(1, 40, 3, low=0, high=1),
    **FLOAT,
)


# Small linear systems
def triangles(a: Any, b: Any) -> Any:
    a = a + 5 * tf.eye(4)
    return [
        tf.linalg.triangular_solve(a, b, lower, adjoint)
        for lower in (True, False)
        for adjoint in (True, False)
    ]


SWAPS = given([[0, 1, 0], [0, 0, 2], [3, 0, 0]], "float32")
op(
    "pivoting",
    lambda a: (tf.linalg.det(a), tf.linalg.inv(a), *tf.linalg.slogdet(a)),
    SWAPS,
    **FLOAT,
)
op(
    "solve",
    lambda a, b: tf.linalg.solve(a, b, True),
    f32((2, 3), 4, 4),
    f32((2, 3), 4, 2),
    tolerance=1e-3,
)
op("triangular", triangles, f32(1, 4, 4), f32(2, 4, 3), **FLOAT)


# Sparse and ragged tensors
def nested(values: Any, outer: Any, inner: Any) -> Any:
    rows = tf.RaggedTensor.from_nested_row_splits(values, [outer, inner])
    picked = tf.gather(rows, [2, 0, 2])
    return (
        picked.to_tensor(9.0),
        rows.to_tensor(shape=[4, 1, 2]),
        tf.sparse.to_dense(rows.to_sparse()),
    )


def sparse(dense: Any) -> Any:
    entries = tf.sparse.from_dense(dense)
    filled, _ = tf.sparse.fill_empty_rows(entries, 9.0)
    moved = tf.sparse.reshape(tf.sparse.transpose(filled), [2, -1])
    return tf.sparse.to_dense(moved), tf.sparse.sparse_dense_matmul(entries, const(4, 2))


op("ragged", nested, f32(7), given([0, 1, 1, 3], "int64"), given([0, 3, 3, 7], "int64"), **FLOAT)
op("ragged_range", lambda n: tf.ragged.range(n).to_tensor(), given([3, 0, 2]), **FLOAT)
op("sparse", sparse, given([[3, 5, 0, 0], [0, 0, 0, 0], [7, 0, 2, 1]], "float32"), **FLOAT)


def cepstrum(x: Any) -> Any:
    spectrogram = tf.raw_ops.AudioSpectrogram(
        input=x, window_size=480, stride=160, magnitude_squared=True
    )
    return tf.raw_ops.Mfcc(spectrogram=spectrogram, sample_rate=16000)


op("mfcc", cepstrum, f32(1600, 1), **FLOAT)


def read_after_view(x: Any, k: Any) -> Any:
    kept = -x * x
    return tf.stack([tf.reshape(tf.reshape(kept, [6]) * k, [2, 3]), kept]) + 1


op("read_after_view", read_after_view, given([[1, 2, 3], [4, 5, 6]]), given([7] * 6), **FLOAT)
op(
    "infinities_on_six_axes",
    lambda x: (tf.math.is_inf(tf.math.log(x)), tf.math.is_inf(tf.math.rsqrt(x))),
    given(np.reshape([0, np.inf, 1, 2], (2, 1, 1, 1, 1, 2)), "float32"),
    **FLOAT,
)
op(
    "filter_shorter_than_stride",
    lambda x: tf.nn.conv2d(x, const(3, 1, 4, 2), 2, "SAME"),
    f32(1, 4, 4, 4),
    **FLOAT,
)
