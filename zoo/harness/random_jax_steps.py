"""The steps of random JAX programs. Each takes a float32 array, and gives one array or several."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn
from jax.scipy import linalg, ndimage, signal, special

from .random_jax_draw import Draw, need

Step = Callable[[Draw, Array], Any]


def alike(d: Draw, x: Array, wide: bool = False) -> tuple[Array, Array]:
    """Two arrays of integers of one type."""
    a, b = d.integers(jnp.stack([x, d.other(x)]), wide)
    return a, b


def positive(x: Array) -> Array:
    return jnp.abs(jnp.tanh(x)) * 4 + 0.5


def window(d: Draw, x: Array, dilates: bool = True) -> list[Any]:
    """The sizes, strides and padding of a window, and perhaps both of its dilations."""
    moving = d.order(x.ndim)[: d.between(1, 3)]

    def each(high: int) -> tuple[int, ...]:
        return tuple(d.between(1, high) if axis in moving else 1 for axis in range(x.ndim))

    margins = [d.several(2, 0, 2) if axis in moving else (0, 0) for axis in range(x.ndim)]
    plain = [each(3), each(2), d.pick("SAME", "VALID", margins)]
    return [*plain[:2], margins, each(2), each(2)] if dilates and d.chance(0.3) else plain


def pool(d: Draw, x: Array) -> Array:
    start, combine = d.pick((-np.inf, lax.max), (np.inf, lax.min), (0.0, lax.add))
    return lax.reduce_window(x, start, combine, *window(d, x))


def integer_pool(d: Draw, x: Array) -> Array:
    x = d.integers(x)
    choices = [(0, lax.add), (1, lax.mul), (0, lax.bitwise_or), (np.iinfo(x.dtype).min, lax.max)]
    start, combine = d.pick(*choices)
    return lax.reduce_window(x, np.array(start, x.dtype), combine, *window(d, x))


def greater_pair(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    wins = (a[0] > b[0]) | ((a[0] == b[0]) & (a[1] > b[1]))
    return jnp.where(wins, a[0], b[0]), jnp.where(wins, a[1], b[1])


def pool_gradient(d: Draw, x: Array) -> Array:
    start, combine = d.pick((-np.inf, lax.max), (np.inf, lax.min), (0.0, lax.add))
    sizes, strides, _ = window(d, x, dilates=False)
    padding = d.pick("SAME", "VALID")
    y, back = jax.vjp(lambda x: lax.reduce_window(x, start, combine, sizes, strides, padding), x)
    return back(y)[0]


def convolver(d: Draw, x: Array) -> tuple[Callable[[Array, Array], Array], Array]:
    """A convolution of any layout for `x`, and a kernel for it."""
    need(x.ndim <= 5)
    space = x.ndim - 2
    need(space >= 0)
    last = (0, x.ndim - 1, *range(1, x.ndim - 1))
    image, kernel, result = (d.pick(last, tuple(range(x.ndim)), d.order(x.ndim)) for _ in range(3))
    features = int(x.shape[image[1]])
    groups = d.pick(1, d.pick(*(n for n in range(1, features + 1) if features % n == 0)))
    batches = 2 if groups == 1 and d.chance(0.3) and int(x.shape[image[0]]) % 2 == 0 else 1
    sizes = [groups * batches * d.between(1, 3), features // groups, *d.several(space, 1, 3)]
    strides, holes, gaps = (d.several(space, 1, d.pick(1, 2, 3)) for _ in range(3))
    margins = [d.several(2, d.pick(0, 0, -1), 2) for _ in range(space)]
    padding = d.pick("SAME", "VALID", margins) if set(gaps) <= {1} else margins
    options = (strides, padding, gaps, holes, lax.ConvDimensionNumbers(image, kernel, result))
    weights = jnp.asarray(d.weights(*(sizes[at] for at in np.argsort(kernel))))
    return lambda x, w: lax.conv_general_dilated(x, w, *options, groups, batches), weights


def convolution(d: Draw, x: Array) -> Array:
    convolve, weights = convolver(d, x)
    return convolve(x, weights)


def convolution_gradient(d: Draw, x: Array) -> tuple[Array, ...]:
    convolve, weights = convolver(d, x)
    y, back = jax.vjp(convolve, x, weights)
    need(y.size > 0)
    return tuple(back(y))


def integer_convolution(d: Draw, x: Array) -> Array:
    need(x.ndim in (3, 4))
    kernel = (d.weights(2, x.shape[1], *d.several(x.ndim - 2, 1, 2)) * 8).astype(np.int8)
    x = (jnp.clip(x, -9, 9) * 8).astype(jnp.int8)
    strides = d.several(x.ndim - 2, 1, 2)
    return lax.conv(x, kernel, strides, "SAME", preferred_element_type=jnp.int32)


def transposed_convolution(d: Draw, x: Array) -> Array:
    need(3 <= x.ndim <= 5)
    kernel = d.weights(*d.several(x.ndim - 2, 1, 4), x.shape[-1], d.between(1, 3))
    return lax.conv_transpose(x, kernel, d.several(x.ndim - 2, 1, 3), d.pick("SAME", "VALID"))


def product(d: Draw, x: Array) -> Array:
    order, batch = d.order(x.ndim), d.between(0, x.ndim - 1)
    summed, shared = order[batch : d.between(batch, x.ndim)], order[:batch]
    a, b = alike(d, x) if d.chance(0.3) else (x > 0, x < 1) if d.chance(0.1) else (x, d.other(x))
    return lax.dot_general(a, b, ((summed, summed), (shared, shared)))


def places(d: Draw, x: Array) -> tuple[Any, ...]:
    """An index of arrays, slices and numbers, some of which are out of range."""
    count = d.between(1, 4)
    choices: list[Callable[[int], Any]] = [
        lambda size: d.indices(-size - 1, size + 1, count),
        lambda size: d.indices(0, size, 2, 1),
        lambda size: d.indices(0, size - 1),
        lambda size: slice(d.pick(None, 1), None, d.pick(1, 2, -1)),
        lambda size: slice(None),
    ]
    return tuple(d.pick(*choices)(size) for size in x.shape[: d.between(1, x.ndim)])


def scatter(d: Draw, x: Array) -> Array:
    x = d.any_type(x)
    at = x.at[places(d, x)]
    verb = d.pick("add", "multiply", "min", "max", *["subtract"] * (x.dtype != bool))
    updates = jnp.flip(at.get(mode="clip"))
    return getattr(at, verb)(updates, mode=d.pick("drop", "clip"))


def overwrite(d: Draw, x: Array) -> Array:
    """Repeated places get the same value, so that their order does not matter."""
    x = d.any_type(x)
    index = places(d, x)
    return x.at[index].set(jnp.flip(x).at[index].get(mode="clip"), mode=d.pick("drop", "clip"))


def windows_at(d: Draw, x: Array) -> Array:
    sizes = [d.between(1, size) for size in x.shape]
    return jax.vmap(lambda at: lax.dynamic_slice(x, list(at), sizes))(d.indices(-2, 6, 3, x.ndim))


def update_rows(d: Draw, x: Array) -> Array:
    need(x.ndim > 1)
    starts = d.indices(-1, 6, x.shape[0])
    return jax.vmap(lambda row, at: lax.dynamic_update_slice_in_dim(row, -row[:2], at, 0))(
        x, starts
    )


def along(d: Draw, x: Array) -> Array:
    axis = d.axis(x)
    return jnp.take_along_axis(d.any_type(x), jnp.argsort(d.other(x), axis), axis)


def shift(d: Draw, x: Array) -> Array:
    a, b = alike(d, x, wide=True)
    count = d.pick(b % 40, b, jnp.full_like(b, d.between(0, 9)))
    return d.named(lax, "shift_left shift_right_logical shift_right_arithmetic")(a, count)


def scan(d: Draw, x: Array) -> Any:
    def turn(state: Array, row: Array) -> tuple[Array, Array]:
        return jnp.maximum(state * 0.5, row), state - row

    return lax.scan(turn, x[0], x, reverse=d.chance(), unroll=d.pick(1, 1, 2))


def halve(d: Draw, x: Array) -> Any:
    def turn(state: tuple[Array, Array]) -> tuple[Array, Array]:
        return state[0] + 1, state[1] * 0.5

    def loop(x: Array) -> Any:
        return lax.while_loop(lambda state: jnp.abs(state[1]).max() > 0.3, turn, (0, x))

    return d.pick(loop, jax.vmap(loop))(x)


def matrices(d: Draw, x: Array) -> Array:
    """Square ones that are far from singular, and need their rows swapped."""
    need(x.ndim >= 2)
    size = min(int(x.shape[-1]), int(x.shape[-2]), 6)
    return jnp.tanh(x[..., :size, :size]) + 8 * np.eye(size, dtype="f")[list(d.order(size))]


def definite(d: Draw, x: Array) -> Array:
    a = matrices(d, x)
    return a @ a.mT / 64


def triangular(d: Draw, x: Array) -> Array:
    flags = ("left_side", "lower", "transpose_a", "unit_diagonal")
    a = definite(d, x)
    return lax.linalg.triangular_solve(a, matrices(d, x), **{flag: d.chance() for flag in flags})


def resize(d: Draw, x: Array, method: str) -> Array:
    axes = d.axes(x)[-2:]
    shape = [d.between(1, 9) if axis in axes else size for axis, size in enumerate(x.shape)]
    return jax.image.resize(x, shape, method, antialias=d.chance())


def fourier(d: Draw, x: Array) -> tuple[Array, Array]:
    y = d.named(jnp.fft, "fft ifft rfft" + " fft2 rfft2" * (x.ndim > 1))(x)
    return y.real, y.imag


def attention(d: Draw, x: Array) -> Array:
    need(x.ndim in (3, 4))
    x = jnp.tanh(x)
    return nn.dot_product_attention(x, d.other(x), x, is_causal=d.chance())


def halves(d: Draw, x: Array) -> Array:
    x = jnp.clip(x, -4, 4).astype(d.pick(jnp.float16, jnp.bfloat16))
    steps: list[Step] = [STEPS[name] for name in ("sort", "index", "pad", "cumulate", "extreme")]
    steps += [lambda d, x: nn.gelu(x), lambda d, x: nn.softmax(x), lambda d, x: x @ x.mT]
    y = d.pick(*steps)(d, x)
    return y.astype(jnp.float32) if y.dtype == x.dtype else y


def key(d: Draw) -> Array:
    return jax.random.key(d.indices(0, 1000))


# These round nothing, or too little to matter, but may jump. They only get values that are exact.
EXACT: dict[str, Step] = {
    "round": lambda d, x: d.named(jnp, "floor ceil rint trunc sign signbit")(x),
    "round_away": lambda d, x: lax.round(x),
    "remainder": lambda d, x: d.named(jnp, "mod fmod floor_divide")(x, d.other(x) + 1 / 16),
    "two_floats": lambda d, x: d.named(jnp, "copysign heaviside fmax")(x, d.other(x)),
    "next_after": lambda d, x: jnp.nextafter(x + 1 / 16, d.other(x)).view(jnp.int32),
    "exponents": lambda d, x: (*jnp.frexp(x), *jnp.modf(x)),
    "classify": lambda d, x: d.named(jnp, "isnan isinf isfinite isposinf")(x / d.other(x)),
    "precision": lambda d, x: lax.reduce_precision(x * 1.375, d.between(2, 8), d.between(0, 5)),
    "compare": lambda d, x: d.named(lax, "eq ne lt le gt ge")(*alike(d, x, wide=True)),
    "logic": lambda d, x: d.named(jnp, "logical_xor logical_or maximum greater")(x > 0, x < 1),
    "convert": lambda d, x: d.integers(x, True).astype(d.pick("int8", "uint16", "uint32", "bool")),
    "saturate": lambda d, x: (x * d.pick(50, 1e4, 1e9)).astype(d.integers(x).dtype),
    "bitcast": lambda d, x: lax.bitcast_convert_type(np.float32(99) + x[0], d.integers(x).dtype),
    "integer_math": lambda d, x: d.named(lax, "add sub mul max min")(*alike(d, x, wide=True)),
    "integer_unary": lambda d, x: d.named(jnp, "abs sign negative square")(d.integers(x, True)),
    "division": lambda d, x: d.named(lax, "div rem")(*alike(d, x, d.chance())),
    "floor_division": lambda d, x: d.named(jnp, "mod floor_divide gcd")(*alike(d, x)),
    "integer_power": lambda d, x: d.integers(x) ** d.pick(3, abs(d.indices(0, 5))),
    "bits": lambda d, x: d.named(lax, "bitwise_and bitwise_or bitwise_xor")(*alike(d, x, True)),
    "count_bits": lambda d, x: d.named(lax, "population_count clz")(d.integers(x, d.chance())),
    "pack_bits": lambda d, x: jnp.unpackbits(~jnp.packbits(x > 0, d.axis(x)), d.axis(x)),
    "shift": shift,
    "random_bits": lambda d, x: jax.random.randint(key(d), x.shape, -5, 99),
    "extreme": lambda d, x: d.named(jnp, "max min sum any all")(d.any_type(x), d.axes(x)),
    "integer_product": lambda d, x: jnp.prod(d.integers(x) | 1, d.axes(x)),
    "position": lambda d, x: d.named(jnp, "argmax argmin")(d.any_type(x), d.axis(x)),
    "reduce_bits": lambda d, x: d.named(jnp, "bitwise_and bitwise_or bitwise_xor").reduce(
        d.pick(d.integers(x, True), x > 0), d.axis(x)
    ),
    "reduce_custom": lambda d, x: abs(
        lax.reduce(x, 0.0, lambda a, b: jnp.maximum(abs(a), abs(b)), d.axes(x))
    ),
    "reduce_pairs": lambda d, x: lax.reduce((x, d.other(x)), (-1e9, 0.0), greater_pair, d.axes(x)),
    "cumulate": lambda d, x: d.named(lax, "cumsum cummax cummin")(
        d.pick(x, d.integers(x)), d.axis(x), d.chance()
    ),
    "associative_scan": lambda d, x: lax.associative_scan(jnp.add, x, d.chance(), d.axis(x)),
    "pool": pool,
    "integer_pool": integer_pool,
    "pool_pairs": lambda d, x: lax.reduce_window(
        (x, d.other(x)), (-1e9, 0.0), greater_pair, *window(d, x, dilates=False)[:2], "SAME"
    ),
    "pool_gradient": pool_gradient,
    "sort": lambda d, x: d.named(jnp, "sort argsort")(
        d.any_type(x), d.axis(x), descending=d.chance()
    ),
    "sort_keys": lambda d, x: lax.sort(
        (jnp.floor(x), d.any_type(d.other(x)), x), d.axis(x), num_keys=d.between(1, 3)
    ),
    "top_k": lambda d, x: lax.top_k(d.pick(x, d.integers(x)), d.between(1, x.shape[-1])),
    "approximate_top_k": lambda d, x: d.named(lax, "approx_max_k approx_min_k")(x, 1, d.axis(x))[0],
    "median": lambda d, x: jnp.median(x, d.axis(x)),
    "search": lambda d, x: jnp.searchsorted(
        np.sort(d.weights(7)),
        x,
        d.pick("left", "right"),
        method=d.pick("scan", "sort", "compare_all"),
    ),
    "unique": lambda d, x: jnp.unique(x, size=5, return_counts=True),
    "nonzero": lambda d, x: jnp.nonzero(x > 0, size=6),
    "count": lambda d, x: jnp.bincount(abs(x).astype(int).ravel(), length=4),
    "one_hot": lambda d, x: nn.one_hot(x.astype(int), 3, axis=d.axis(x)),
    "index": lambda d, x: d.any_type(x).at[places(d, x)].get(mode=d.pick("clip", "fill")),
    "take": lambda d, x: jnp.take(
        x, d.indices(-9, 9, 2, 3), d.axis(x), mode=d.pick("clip", "wrap")
    ),
    "along": along,
    "windows_at": windows_at,
    "scatter": scatter,
    "overwrite": overwrite,
    "scatter_function": lambda d, x: x.at[places(d, x)].apply(lambda it: it * 0.5 + 1),
    "segments": lambda d, x: d.named(jax.ops, "segment_sum segment_max segment_min")(
        d.pick(x, d.integers(x)), d.indices(-1, 3, x.shape[0]), 3
    ),
    "dynamic_slice": lambda d, x: lax.dynamic_slice_in_dim(
        d.any_type(x), d.indices(-3, 9).astype(d.integers(x).dtype), 1, d.axis(x)
    ),
    "dynamic_update": lambda d, x: lax.dynamic_update_slice(
        y := d.any_type(x), y[..., -2:], list(d.indices(-2, 6, x.ndim))
    ),
    "update_rows": update_rows,
    "pad": lambda d, x: lax.pad(
        y := d.any_type(x), y.max(), [(*d.several(2, -1, 2), d.pick(0, 0, 2)) for _ in x.shape]
    ),
    "pad_mode": lambda d, x: jnp.pad(x, d.several(2, 0, 2), d.pick("edge", "reflect", "wrap")),
    "rearrange": lambda d, x: jnp.flip(d.any_type(x).transpose(d.order(x.ndim)), d.axes(x)),
    "roll": lambda d, x: jnp.roll(d.any_type(x), d.indices(-4, 4), d.axis(x)),
    "repeat": lambda d, x: jnp.tile(jnp.repeat(d.any_type(x), 2, d.axis(x)), 2),
    "triangle": lambda d, x: d.named(jnp, "tril triu diagonal trace")(x, d.between(-1, 1)),
    "difference": lambda d, x: jnp.diff(d.any_type(x), axis=d.axis(x)),
    "nearest": lambda d, x: resize(d, x, "nearest"),
    "product": product,
    "integer_convolution": integer_convolution,
    "scan": scan,
    "while": halve,
    "for": lambda d, x: lax.fori_loop(0, d.indices(0, 4), lambda at, y: y.at[at].add(1), x),
    "cond": lambda d, x: lax.cond(x.sum() > 0, jnp.negative, lambda y: jnp.sort(y), x),
    "switch": lambda d, x: lax.switch(d.indices(-1, 4), [jnp.abs, jnp.floor, lambda y: y], x),
    "select_n": lambda d, x: lax.select_n((abs(x) % 3).astype(int), x, d.other(x), -x),
}

# These round, and what they give changes little if what they get does.
SMOOTH: dict[str, Step] = {
    "function": lambda d, x: d.named(jnp, "sin cos tan sinh cosh exp exp2 expm1 sinc i0")(
        jnp.tanh(x)
    ),
    "inverse_function": lambda d, x: d.named(jnp, "arcsin arccos arctan arcsinh arctanh log1p")(
        jnp.tanh(x) * 0.9
    ),
    "root": lambda d, x: d.named(jnp, "sqrt cbrt log log2 log10 reciprocal")(positive(x)),
    "two_operands": lambda d, x: d.named(jnp, "power arctan2 hypot logaddexp logaddexp2")(
        positive(x), jnp.tanh(d.other(x))
    ),
    "activation": lambda d, x: d.named(
        nn,
        "relu6 elu selu celu gelu silu mish softplus soft_sign log_sigmoid hard_swish squareplus",
    )(x),
    "normalize": lambda d, x: d.named(nn, "softmax log_softmax logsumexp")(jnp.tanh(x), d.axis(x)),
    "standardize": lambda d, x: nn.standardize(jnp.tanh(x), d.axes(x), epsilon=0.1),
    "statistic": lambda d, x: d.named(jnp, "mean var nanmean ptp")(jnp.tanh(x), d.axes(x)),
    "running": lambda d, x: d.named(lax, "cumprod cumlogsumexp")(
        jnp.tanh(x), d.axis(x), d.chance()
    ),
    "quantile": lambda d, x: jnp.quantile(x, jnp.array([0.3, 0.9]), d.axis(x)),
    "interpolate": lambda d, x: jnp.interp(x, np.arange(-2.0, 3), d.weights(5)),
    "error_function": lambda d, x: d.named(special, "erf erfc erfinv ndtr log_ndtr expit i0e i1e")(
        jnp.tanh(x) * 0.9
    ),
    "probability": lambda d, x: d.named(special, "ndtri logit entr spence")(positive(x) / 5),
    "gamma": lambda d, x: d.named(special, "gammaln digamma gamma exp1")(positive(x)),
    "two_specials": lambda d, x: d.named(special, "gammainc gammaincc betaln xlogy rel_entr zeta")(
        positive(x) + 1, positive(d.other(x))
    ),
    "polygamma": lambda d, x: special.polygamma(d.between(0, 2), positive(x)),
    "beta": lambda d, x: special.betainc(positive(x), 2.0, positive(d.other(x)) / 5),
    "random": lambda d, x: x + d.named(jax.random, "uniform normal")(key(d), x.shape),
    "convolution": convolution,
    "convolution_gradient": convolution_gradient,
    "transposed_convolution": transposed_convolution,
    "signal": lambda d, x: signal.convolve(x, d.weights(*d.several(x.ndim, 1, 2)), "same"),
    "dense": lambda d, x: nn.relu(x @ d.weights(x.shape[-1], 4) + d.weights(4)),
    "attention": attention,
    "resize": lambda d, x: resize(d, x, d.pick("linear", "cubic", "lanczos3")),
    "sample": lambda d, x: ndimage.map_coordinates(x, [d.weights(5) for _ in x.shape], 1, "mirror"),
    "fourier": fourier,
    "convolve_by_fourier": lambda d, x: jnp.fft.irfft(jnp.fft.rfft(x) * jnp.fft.rfft(d.other(x))),
    "complex": lambda d, x: abs(jnp.exp(1j * jnp.tanh(x)) / (2 + 1j * x) + 3),
    "inverse": lambda d, x: d.named(jnp.linalg, "inv det slogdet")(matrices(d, x) / 8),
    "solve": lambda d, x: jnp.linalg.solve(matrices(d, x), matrices(d, x)[..., :2]),
    "lu": lambda d, x: linalg.lu_factor(matrices(d, x)),
    "cholesky": lambda d, x: jnp.linalg.cholesky(definite(d, x), upper=d.chance()),
    "triangular": triangular,
    "qr": lambda d, x: jnp.linalg.qr(definite(d, x)[..., : d.between(1, 6)]),
    "spectrum": lambda d, x: d.named(jnp.linalg, "eigvalsh svdvals")(definite(d, x)),
}

# These round to 16 bits, at other places than XLA does. No step goes on from them.
COARSE: dict[str, Step] = {"halves": halves}

STEPS = EXACT | SMOOTH | COARSE
