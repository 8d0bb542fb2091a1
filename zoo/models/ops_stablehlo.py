"""Operators that StableHLO can express and LiteRT's builtins cannot, or only in some forms."""

import functools
from typing import Any

import numpy as np
from _optable import bools, c64, compiled, const, f32, given, i32, index, ints, pos, table, tf
from _xla import messages, xla
from harness.case import Options

op = functools.partial(table("stablehlo"), modes=["stablehlo"])
IMAGE, VOLUME = f32(2, 7, 8, 4), f32(1, 4, 5, 6, 2)
WIDE, SEED = f32(40, low=-30, high=30), given([7, -3])
DOUBLES = f32(40, low=-6, high=6, dtype="float64")


def gradients(function: Any, *inputs: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        result = function(*inputs)
        loss = result * const(*result.shape)
    return tape.gradient(loss, inputs)


def dominant(x: Any) -> Any:
    """Far from singular, with its largest entries off the diagonal so that rows are swapped."""
    size = x.shape[-1]
    return x + size * np.eye(size)[::-1]


def definite(x: Any) -> Any:
    return tf.matmul(x, x, adjoint_b=True) + np.eye(x.shape[-2])


def singular_parts(x: Any, full: bool) -> Any:
    """Singular vectors are only defined up to their sign."""
    s, u, v = tf.linalg.svd(x, full)
    count = s.shape[-1]
    product = tf.matmul(u[..., :count] * s[..., None, :], v[..., :count], adjoint_b=True)
    return s, product, tf.matmul(u, u, adjoint_a=True), tf.matmul(v, v, adjoint_a=True)


def eigen_parts(x: Any) -> Any:
    values, vectors = tf.linalg.eigh(x)
    return values, tf.abs(vectors), tf.linalg.eigvalsh(x)


def scalar_function(function: Any, *dtypes: str) -> Any:
    return tf.function(function).get_concrete_function(*(tf.TensorSpec([], it) for it in dtypes))


def pairwise(function: Any) -> Any:
    return scalar_function(lambda a, b: function(a, b), "float32", "float32")


def folded(x: Any, times: int) -> Any:
    """Nothing knows the size of a step before the one ahead of it has been lowered."""
    for _ in range(times):
        x = tf.raw_ops.MirrorPadGrad(input=x, paddings=[[1, 1], [0, 0]], mode="SYMMETRIC")
    return x


def suppress(corners: Any, scores: Any) -> Any:
    return tf.raw_ops.NonMaxSuppressionV4(
        boxes=corners,
        scores=scores,
        max_output_size=12,
        iou_threshold=0.2,
        score_threshold=-1.0,
        pad_to_max_output_size=True,
    )


# Special functions.
op("digamma", lambda x, y: (tf.math.digamma(x), tf.math.digamma(y)), WIDE, DOUBLES)
op("zeta", lambda x, q: tf.math.zeta(x + 1, q), pos(4, 6), pos(6))
op("polygamma", lambda x: [tf.math.polygamma(n, x) for n in (0.0, 1.0, 4.0)], pos(9))
op("erfinv", lambda x: tf.math.erfinv(x), given([-0.999999, -0.6, 0, 1e-9, 0.3, 0.9], "float32"))
op("ndtri", lambda p: tf.math.ndtri(p), given([1e-30, 1e-5, 0.2, 0.5, 0.7, 0.9999], "float32"))
op(
    "erf_float64",
    lambda x: (tf.math.erf(x), tf.math.log(tf.math.erfc(x)), tf.math.erfinv(x / 6)),
    DOUBLES,
    tolerance=1e-12,
)
op("bessel_scaled", lambda x: (tf.math.bessel_i0e(x), tf.math.bessel_i1e(x)), WIDE)
op("bessel", lambda x: (tf.math.bessel_i0(x * 5), tf.math.bessel_i1(x)), DOUBLES, tolerance=1e-12)
op(
    "igamma",
    lambda a, x: (tf.math.igamma(a * 5, x * 5), tf.math.igammac(a, x - 0.25)),
    pos(8, 1),
    pos(9),
)
op("betainc", lambda a, b, x: tf.math.betainc(a * 4, b, x / 3), pos(30), pos(30), pos(30))
op(
    "next_after",
    lambda a, b: tf.bitcast(tf.math.nextafter(a, b), "int32"),
    given([1, -1, 0, 0, 2, np.inf], "float32"),
    given([2, 2, 1, -1, 2, 0], "float32"),
    tolerance=0,
)
op("complex_functions", lambda z: (tf.sinh(z), tf.cosh(z), tf.tan(z), tf.sign(z)), c64(9))
op("complex_inverses", lambda z: [f(z) for f in (tf.asin, tf.acos, tf.atan)], c64(20))
op("complex_areas", lambda z: [f(z) for f in (tf.asinh, tf.acosh, tf.atanh)], c64(20))

# What XLA would simplify into other results.
op(
    "floor_of_exact_quotients",
    lambda x: (x // 41, tf.cast(x / 47, "int32")),
    given([41, 82, 47, 94, 41 * 47], "float32"),
)
op(
    "batch_norm_far_from_zero",
    lambda x: tf.compat.v1.nn.fused_batch_norm(x, [1.3], [0.1], [1e6], [2.0], is_training=False)[0],
    f32(1, 3, 3, 1, low=1e6 - 2, high=1e6 + 2),
)

# Linear algebra, also past the sizes that are unrolled for LiteRT.
op("cholesky", lambda x: tf.linalg.cholesky(definite(x)), f32(2, 40, 50))
op(
    "triangular_solve",
    lambda a, b: (
        tf.linalg.triangular_solve(definite(a), b),
        tf.linalg.triangular_solve(definite(a), b, lower=False, adjoint=True),
    ),
    f32(2, 1, 5, 9),
    f32(3, 5, 2),
)
op("inverse", lambda x: tf.linalg.inv(dominant(x), adjoint=True), f32(2, 40, 40))
op("solve", lambda a, b: tf.linalg.solve(dominant(a), b), f32(2, 3, 5, 5), f32(2, 3, 5, 2))
op(
    "determinant",
    lambda x: (tf.linalg.det(x), *tf.linalg.slogdet(x)),
    f32(3, 5, 5, dtype="float64"),
)
op("lu", lambda x: tuple(tf.linalg.lu(x)), f32(2, 6, 6))
op("qr", lambda a, b: (*tf.linalg.qr(a), *tf.linalg.qr(b, True)), f32(2, 6, 4), f32(3, 5))
op("svd", lambda a, b: singular_parts(a, False) + singular_parts(b, True), f32(2, 9, 5), f32(4, 7))
op("svd_of_low_rank", lambda a: singular_parts(a @ const(2, 6), True), f32(7, 2))
op("eigh", lambda a, b: eigen_parts(a) + eigen_parts(b), f32(2, 5, 5), f32(12, 12))
op("pinv", lambda x: tf.linalg.pinv(x), f32(7, 3))
op("lstsq", lambda a, b: tf.linalg.lstsq(a, b), f32(9, 3), f32(9, 2))
op("expm", lambda x: tf.linalg.expm(x), f32(4, 4))
op("set_diag", lambda x, d: tf.linalg.set_diag(x, d, k=1), f32(2, 4, 4), f32(2, 3))

# Indexing, counting and ordering.
op("nth_element", lambda x: tf.raw_ops.NthElement(input=x, n=2, reverse=True), f32(3, 7))
op("sort", lambda x: (tf.sort(x, 0), tf.argsort(x, stable=True)), i32(4, 7))
op("suppression", suppress, f32(20, 4), f32(20))
op(
    "combined_suppression",
    lambda b, s: tuple(tf.image.combined_non_max_suppression(b, s, 3, 5)),
    f32(2, 9, 1, 4, low=0, high=1),
    f32(2, 9, 3, low=0, high=1),
)
op(
    "sorted_segments",
    lambda x: [
        f(x, [0, 0, 2, 3, 3])
        for f in (tf.math.segment_sum, tf.math.segment_max, tf.math.segment_mean)
    ],
    f32(5, 2),
)
op("sparse_segments", lambda x, i: tf.sparse.segment_mean(x, i, [0, 0, 1]), f32(5, 2), index(5, 3))
op("unravel_index", lambda i: tf.unravel_index(i, [2, 3, 4]), index(24, 5))
op(
    "broadcast_shapes",
    lambda a, b: tf.broadcast_dynamic_shape(a, b),
    given([3, 1]),
    given([2, 1, 4]),
)
op("repeat", lambda x: tf.repeat(x, [2, 0, 1], 0), f32(3, 2))
op(
    "inplace",
    lambda x, i, v: [
        f(x=tf.raw_ops.DeepCopy(x=x), i=i, v=v)
        for f in (tf.raw_ops.InplaceUpdate, tf.raw_ops.InplaceAdd, tf.raw_ops.InplaceSub)
    ],
    f32(4, 3),
    given([2, 0]),
    f32(2, 3),
)
op("scatter_bool", lambda i, v: tf.scatter_nd(i, v, [5]), given([[3], [0]]), bools(2))
op("stitch", lambda a, b: tf.dynamic_stitch([[2, 0], [1]], [a, b]), f32(2, 3), f32(1, 3))

# Windows and their gradients.
op(
    "conv_any_rank",
    compiled(
        lambda x: tf.raw_ops.Conv(
            input=x, filter=const(2, 3, 4, 3), strides=[1, 2, 1, 1], padding="SAME"
        )
    ),
    IMAGE,
)
op(
    "conv3d_gradients",
    lambda x, k: gradients(lambda x, k: tf.nn.conv3d(x, k, [1, 2, 1, 2, 1], "SAME"), x, k),
    VOLUME,
    f32(2, 3, 2, 2, 3),
)
op(
    "pool3d_gradients",
    lambda x: gradients(lambda x: tf.nn.avg_pool3d(x, 3, 2, "SAME"), x),
    VOLUME,
)
op(
    "resize_gradients",
    lambda x: [
        gradients(functools.partial(tf.image.resize, size=[10, 5], method=it), x)[0]
        for it in ("bilinear", "nearest")
    ],
    IMAGE,
)
op(
    "mirror_pad_gradient",
    lambda x: gradients(lambda x: tf.pad(x, [[1, 2], [2, 0]], "REFLECT"), x),
    f32(4, 5),
)

op(
    "sizes_after_gradients",
    lambda x: tf.tile(x, tf.concat([tf.shape(folded(x, 12))[:1], [2]], 0)),
    f32((26, 26), 3),
    options=Options(input_shapes={"x": [26, 3]}),
)

# Random numbers that follow from a seed.
op("stateless_uniform", lambda s: tf.random.stateless_uniform([3, 7], s), SEED, tolerance=0)
op("stateless_normal", lambda s: tf.random.stateless_normal([11], s), SEED)
op("stateless_ints", lambda s: tf.random.stateless_uniform([9], s, -4, 90, "int32"), SEED)
op("stateless_split", lambda s: tf.random.split(s, 3), SEED, tolerance=0)
op(
    "stateless_wide",
    lambda s: (
        tf.random.stateless_uniform([5], s, dtype="float64"),
        tf.random.stateless_normal([5], s, dtype="float64"),
        tf.random.stateless_uniform([5], s, -(2**40), 2**41, "int64"),
    ),
    ints("int64", 2, low=-(2**60), high=2**60),
    tolerance=1e-12,
)

# XLA's own.
op("xla_pad", compiled(lambda x: xla().pad(x, 9.0, [1, -1], [0, 2], [1, 0])), f32(3, 4))
op("xla_sort", compiled(lambda x, y: (xla().sort(x), *xla().key_value_sort(x, y))), f32(7), i32(7))
op(
    "xla_variadic_sort",
    compiled(lambda x: xla().variadic_sort([x], 0, pairwise(tf.greater), is_stable=True)),
    f32(5, 2),
)
op("xla_reduce", compiled(lambda x: xla().reduce(x, 1.0, [1], pairwise(tf.multiply))), f32(3, 4))
op(
    "xla_reduce_window",
    compiled(
        lambda x: xla().reduce_window(
            x, 0.0, pairwise(tf.add), [2, 3], [1, 2], [2, 1], [1, 2], [[1, 0], [0, 1]]
        )
    ),
    f32(4, 9),
)
op(
    "xla_select_and_scatter",
    compiled(
        lambda x, y: xla().select_and_scatter(
            x, [2], [2], [[0, 0]], y, 0.0, pairwise(tf.greater_equal), pairwise(tf.add)
        )
    ),
    f32(6),
    f32(3),
)
op(
    "xla_scatter",
    compiled(
        lambda x, i, v: xla().scatter(
            x,
            i,
            v,
            pairwise(tf.maximum),
            messages().ScatterDimensionNumbers(
                update_window_dims=[1],
                inserted_window_dims=[0],
                scatter_dims_to_operand_dims=[0],
                index_vector_dim=1,
            ),
        )
    ),
    f32(4, 3),
    given([[2], [0]]),
    f32(2, 3),
)
op(
    "xla_precision",
    compiled(lambda x: xla().optimization_barrier(xla().reduce_precision(x, 5, 3))),
    f32(9),
)
