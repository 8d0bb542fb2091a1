"""The other modes, types and open sizes of the operators that are written in terms of others."""

import functools

import numpy as np
from _optable import bools, c64, const, f32, given, i32, i64, index, pos, table, tf

row = functools.partial(table("decomposed"), xla=False)
INF = float("inf")
IMAGE, ANY_IMAGES = f32(2, 7, 8, 3), f32((1, 2), 7, 8, 3)
COLOURS = f32(1, 4, 4, 3, low=0, high=1)
TINY = given([-0.04, -0.02, -1e-6, 0, 1e-4, 0.029, 0.031], "float32")
BOXES = given([[0.1, 0.2, 0.8, 0.9], [0.7, -0.2, 0.3, 0.6], [0, 0, 1, 1]], "float32")
SORTED = f32(6, 2), given([0, 0, 2, 2, 2, 3])
KERNELS = ["lanczos3", "lanczos5", "gaussian", "mitchellcubic", "bicubic"]


def linear_algebra() -> list[object]:
    square, sides = const(2, 4, 4) + 3 * tf.eye(4), const(2, 4, 3)
    return [
        tf.linalg.det(square),
        tf.linalg.solve(square, sides, adjoint=True),
        tf.linalg.triangular_solve(square, sides, lower=False),
        tf.linalg.cholesky(tf.matmul(square, square, transpose_b=True)),
    ]


# Functions.
row("odd_near_zero", lambda x: (tf.asinh(x), tf.atanh(x), tf.sinh(x), tf.math.erf(x)), TINY)
row("far_out", lambda x: (tf.asinh(x), tf.math.erf(x), tf.atan(x)), given([-3e37, 1e12], "float32"))
row("atanh_ends", lambda x: tf.tanh(tf.atanh(x) / 100), given([-1, 0.5, 1], "float32"))
row(
    "seven_axes",
    lambda x: (tf.nn.softmax(x), *tf.split(x, 2, 3), tf.tensordot(x, const(4, 3), 1)),
    f32((1, 2), 2, 1, 2, 3, 2, 4),
)
row("softplus_int8", lambda x: tf.nn.softplus(x), f32(1, 50, low=-9, high=30), int8=True)
row(
    "huge_fillers_int8",
    lambda x, y: (
        tf.nn.max_pool2d(x, 3, 2, [[0, 0], [1, 1], [1, 1], [0, 0]]),
        tf.reduce_min(tf.where(np.arange(8)[:, None] < 5, y, 1e9), 2),
    ),
    IMAGE,
    IMAGE,
    int8=True,
)
row("erfc_tail", lambda x: tf.math.log(tf.math.erfc(x)), f32(9, low=2, high=9))
row("atan_dynamic", lambda x: (tf.atan(x), tf.asin(x / 2)), f32((2, 3), 4))
row("truncate_mod_float", lambda a, b: tf.truncatemod(a, b), f32(4, 5, low=-9, high=9), f32(5))
row(
    "bitwise",
    lambda a, b: (a & b, a | b, ~a),
    i32(40, low=-(2**31), high=2**31),
    i32(40, low=-(2**31), high=2**31),
)
row("left_shift_runtime", lambda x, n: tf.bitwise.left_shift(x, n), i32(9), index(31, 9))
row(
    "gradients",
    lambda d, x: (
        tf.raw_ops.ReluGrad(gradients=d, features=x),
        tf.raw_ops.Relu6Grad(gradients=d, features=4 * x),
        tf.raw_ops.LeakyReluGrad(gradients=d, features=x),
        tf.raw_ops.EluGrad(gradients=d, outputs=x),
        tf.raw_ops.SoftplusGrad(gradients=d, features=x),
        tf.raw_ops.SigmoidGrad(y=x, dy=d),
    ),
    f32(3, 4),
    f32(3, 4),
)
row(
    "fake_quant_runtime_range",
    lambda x, lo, hi: tf.quantization.fake_quant_with_min_max_vars_per_channel(x, lo, hi),
    f32(16, 3),
    given([-1, 0, -0.3], "float32"),
    given([5, 0, 0.7], "float32"),
)
row(
    "quantize_and_dequantize_measured",
    lambda x: (
        tf.quantization.quantize_and_dequantize_v2(x, [0.0] * 3, [0.0] * 3, num_bits=5, axis=1),
        tf.quantization.quantize_and_dequantize_v2(x, 0.0, 1.5, False, 4, True, "HALF_UP"),
    ),
    f32(4, 3, 5),
)

# Sequences.
row("cumprod_exclusive_reverse", lambda x: tf.math.cumprod(x, -1, True, True), f32((1, 3), 5))
row(
    "cumulative_logsumexp_infinite",
    lambda x: tf.exp(tf.math.cumulative_logsumexp(x, 0, True)),
    given([-INF, -INF, 1, -INF, 2], "float32"),
)
row("roll_dynamic", lambda x: tf.roll(x, [1, -7], [0, 1]), f32((2, 3), (4, 5)))
row("linspace", lambda a, n: tf.raw_ops.LinSpace(start=a, stop=3.0, num=n), f32(), given(7))
row("search_right", lambda x: tf.searchsorted([[1, 1, 4], [0, 2, 2]], x, "right"), index(6, 2, 5))
row("in_top_k_ties", lambda i, x: tf.math.in_top_k(i, tf.floor(x), 2), index(6, 20), f32(20, 5))
row("partition_2d", lambda x, p: tf.dynamic_partition(x, p, 3), f32(3, 4, 2), index(3, 3, 4))

# Segments and scatters.
row("bincount_weights", lambda i, w: tf.math.bincount(i, w, 4, 4), index(6, 20), f32(20))
row("bincount_rows", lambda i: tf.math.bincount(i, None, 4, 4, axis=-1), index(6, 3, 9))
row("segment_max", lambda x, s: tf.math.segment_max(x, s), *SORTED)
row(
    "segment_min_prod",
    lambda x, s: (tf.math.segment_min(x, s), tf.math.segment_prod(x, s)),
    *SORTED,
)
row(
    "sparse_segments",
    lambda x, s: (
        tf.sparse.segment_mean(x, [5, 0, 1, 1, 3, 2], s),
        tf.sparse.segment_sqrt_n(x, [5, 0, 1, 1, 3, 2], s, 6),
    ),
    *SORTED,
)
row(
    "scatter_update_repeats",
    lambda x, i, v: tf.minimum(tf.tensor_scatter_nd_update(x, i, v), 9),
    given([INF, 1, INF, 3], "float32"),
    given([[2], [1], [2]]),
    given([5, 6, 5], "float32"),
)
row(
    "scatter_update_bool_dynamic",
    lambda x, i, v: tf.tensor_scatter_nd_update(x, i, v),
    bools((2, 3), 4, 2),
    given([[1, 3], [0, 0]], "int64"),
    bools(2, 2),
)
row(
    "scatter_min_deep",
    lambda x, i, v: tf.tensor_scatter_nd_min(x, i, v),
    f32(3, 3, 2),
    index(3, 2, 4, 2),
    f32(2, 4, 2),
)

# Matrices and products.
row("band_from_diagonals", lambda x: tf.linalg.diag(x, k=(-2, 1), padding_value=7), f32(2, 4, 3))
row(
    "band_to_diagonals",
    lambda x: [tf.linalg.diag_part(x, k=(-1, 3), align=it) for it in ("LEFT_RIGHT", "RIGHT_LEFT")],
    f32((1, 2), 3, 5),
)
row("set_offset_diagonal", lambda x, d: tf.linalg.set_diag(x, d, k=-1), f32(2, 4, 3), f32(2, 3))
row("constant_linear_algebra", lambda x: [x * it for it in linear_algebra()], f32())
row("tensor_diag_part", lambda x: tf.linalg.tensor_diag_part(x), f32(2, 3, 2, 3))
row("einsum_lone_axes", lambda a, b: tf.einsum("ijk,jl->i", a, b), f32(2, 3, 4), f32(3, 5))
row("einsum_outer", lambda a, b: tf.einsum("bi,jb->jib", a, b), f32((1, 2), (3, 4)), f32(5, (1, 2)))
row("einsum_to_scalar", lambda a, b: tf.einsum("ij,ji->", a, b), f32(2, 3), f32(3, 2))
row(
    "einsum_open_groups",
    lambda a, b: tf.einsum("bxyk,bkuv->vbxyu", a, b),
    f32((1, 2), (2, 3), 2, 4),
    f32((1, 2), 4, (3, 1), 2),
)

# Images.
row(
    "pool3d_dynamic", lambda x: tf.nn.avg_pool3d(x, 3, 2, "SAME"), f32((1, 2), (4, 5), (5, 7), 6, 2)
)
row(
    "argmax_same_padding",
    lambda x: tf.nn.max_pool_with_argmax(tf.floor(x), 3, 2, "SAME", include_batch_in_index=True),
    ANY_IMAGES,
)
row(
    "patches_dilated_dynamic",
    lambda x: tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 2, 2, 1], "VALID"),
    f32(1, (7, 8), (6, 9), 2),
)
row(
    "patches_tiling",
    lambda x: tf.image.extract_patches(x, [1, 4, 4, 1], [1, 4, 4, 1], [1] * 4, "SAME"),
    ANY_IMAGES,
)
row(
    "volume_patches",
    lambda x: tf.extract_volume_patches(x, [1, 2, 2, 3, 1], [1, 1, 2, 2, 1], "SAME"),
    f32(1, 3, 4, 5, 2),
)
row(
    "erosion_dilated",
    lambda x: tf.nn.erosion2d(x, const(2, 2, 3), [1] * 4, "VALID", "NHWC", [1, 2, 3, 1]),
    IMAGE,
)
row(
    "crop_nearest_dynamic",
    lambda x, b: tf.image.crop_and_resize(x, b, [1, 0, 1], [1, 4], "nearest", -5),
    f32(2, (7, 5), (8, 9), 3),
    BOXES,
)
row(
    "resize_kernels",
    lambda x: [tf.image.resize(x, [4, 13], kernel, antialias=True) for kernel in KERNELS],
    ANY_IMAGES,
)
row(
    "resize_legacy",
    lambda x: (
        tf.compat.v1.image.resize_bicubic(x, [10, 5], True),
        tf.compat.v1.image.resize_bicubic(x, [3, 11]),
        tf.compat.v1.image.resize_area(x, [10, 3], True),
    ),
    IMAGE,
)
row("hsv_to_rgb", lambda x: tf.image.hsv_to_rgb(x), COLOURS)
row("adjust_hue", lambda x: tf.image.adjust_hue(x, -0.3), COLOURS)
row("adjust_saturation", lambda x: tf.image.adjust_saturation(x, 1.6), COLOURS)

# Complex numbers.
row("fft_inverse_2d", lambda z: (tf.signal.ifft(z), tf.signal.fft2d(z)), c64(2, 3, 5))
row("rfft2d_any_size", lambda x: tf.signal.rfft2d(x, [5, 7]), f32((1, 2), 6, 6))
row("irfft_odd", lambda z: (tf.signal.irfft(z, [7]), tf.signal.irfft(z, [12])), c64(5))
row("irfft2d", lambda x: tf.signal.irfft2d(tf.signal.rfft2d(x)), f32(2, 3, 6))
row("inverse_stft", lambda x: tf.signal.inverse_stft(tf.signal.stft(x, 16, 8), 16, 8), f32(2, 48))
row("complex_arithmetic", lambda a, b: tf.reduce_sum(tf.exp(a) / b - a, 0), c64(2, 3), c64(3))
row("conjugate", lambda a, b: tf.math.conj(tf.complex(a, b)), f32((2, 3), 1), pos(4))

# Blocks and stitches.
row(
    "space_to_batch_3d",
    lambda x: tf.batch_to_space(
        tf.space_to_batch(x, [2, 1, 3], [[1, 0], [0, 0], [0, 2]]) * const(6, 1, 1, 1, 1),
        [2, 1, 3],
        [[0, 1], [1, 0], [2, 0]],
    ),
    f32(1, 3, 2, 4, 2),
)
row(
    "stitch_many",
    lambda x: tf.dynamic_stitch([np.arange(20)[::-1] // 2], [x]),
    i64(20, 2),
)
