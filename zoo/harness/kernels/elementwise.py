"""Trials of the functions of one element and of two."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .draws import Draws, plain
from .files import Tensor, Trial

SHAPE = (1, 3, 11, 37)
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "ABS": np.abs,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
    "GELU": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
    "EXP": np.exp,
    "LOG": np.log,
    "SQRT": np.sqrt,
    "RSQRT": lambda x: x**-0.5,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
}
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
# A kernel for 16 bits may interpolate in a table that has an entry for every so many codes.
TABLE_STEP = 128


def _swing(function: Callable[[Any], Any], x: Tensor, steps: float) -> np.ndarray:
    """How far the result moves if the input does by some steps."""
    ends = [function(x.real + side * steps * x.scale) for side in (-1, 1)]
    return np.asarray(np.nan_to_num(np.abs(np.array(ends) - function(x.real)).max(0), nan=np.inf))


def unary(operator: str, d: Draws) -> Trial:
    function, x = FUNCTIONS[operator], d.tensor(SHAPE, d.scale())
    if operator in ("LOG", "SQRT", "RSQRT"):
        x.zero = min(x.zero, np.iinfo(d.dtype).max - 1)
        x.codes = np.maximum(x.codes, max(x.zero + d.pick("least", *[1] * 6, 0, -1), x.codes.min()))
    exact = function(x.real)
    if operator in ("LOGISTIC", "TANH"):
        result = d.fixed(*((2**-8, -128) if operator == "LOGISTIC" else (2**-7, 0)))
    elif operator in ("EXP", "LOG", "SQRT", "RSQRT"):
        result = d.result(
            min(np.abs(exact[np.isfinite(exact)]).max(initial=1), 1e18)
            / np.iinfo(d.dtype).max
            / d.gain()
        )
    else:
        result = d.result(x.scale / d.gain())
    has_table = d.dtype == "int16" and operator in ("EXP", "LOG", "RSQRT", "GELU")
    slack = _swing(function, x, TABLE_STEP if has_table else 0.5)
    options = None
    if operator == "GELU" and d.pick("approximate", False, True):
        exact = x.real * (1 + np.tanh(math.sqrt(2 / math.pi) * (x.real + 0.044715 * x.real**3))) / 2
        options = ("Gelu", {"approximate": True})
    return Trial(operator, [x], result, exact, d.figures, options, slack)


def leaky_relu(operator: str, d: Draws) -> Trial:
    x, alpha = d.tensor(SHAPE, d.scale()), d.pick("alpha", 0.2, 0.01, 0.3, 1e-4, 0.0, -0.5, 3.0)
    exact, result = np.where(x.real < 0, alpha * x.real, x.real), d.result(x.scale / d.gain())
    options = ("LeakyRelu", {"alpha": alpha})
    return Trial(operator, [x], result, exact, d.figures, options, x.scale / 2)


def quantize(operator: str, d: Draws) -> Trial:
    x, to = d.tensor(SHAPE, d.scale()), d.pick("to", "int8", "uint8", "int16")
    result = d.result(x.scale / d.gain(), dtype=to)
    if d.pick("float", False, False, False, True):
        spread = x.real + d.rng.choice([0, 0.5, d.rng.random()], SHAPE) * result.scale
        floats = Tensor(np.clip(spread, -1e9 * result.scale, 1e9 * result.scale).astype("float32"))
        return Trial(operator, [floats], result, floats.real, d.figures)
    return Trial(operator, [x], result, x.real, d.figures, slack=x.scale / 2)


def dequantize(operator: str, d: Draws) -> Trial:
    x = d.tensor(SHAPE, d.scale())
    return Trial(operator, [x], plain("float32"), x.real, d.figures, slack=x.scale / 2)


def _pair(d: Draws) -> tuple[Tensor, Tensor]:
    """The scale is the larger one."""
    scale, ratio = d.scale(), d.power("ratio", (0, 6), (0, 36))
    scales = [scale, scale / ratio][:: d.pick("order", 1, -1)]
    y = d.tensor(d.pick("shape", SHAPE, SHAPE, SHAPE[-1:], (1, 3, 11, 1), (1,)), scales[1])
    y.constant = d.pick("constant", False, True)
    return d.tensor(SHAPE, scales[0]), y


def arithmetic(operator: str, d: Draws) -> Trial:
    (x, y), (fields, bounds) = _pair(d), d.activation()
    unit, slack = max(x.scale, y.scale), max(x.scale, y.scale) / 2
    if operator == "MUL":
        exact, unit, slack = x.real * y.real, x.scale * y.scale, 0
    elif operator == "DIV":
        if d.pick("nonzero", *[True] * 7, False):
            y.codes[y.codes == y.zero] = y.zero + (1 if y.zero < 100 else -1)
        exact, unit, slack = x.real / y.real, x.scale / y.scale, 0
    else:
        exact = x.real + y.real if operator == "ADD" else x.real - y.real
        fields["potScaleInt16"] = d.dtype != "int16" or d.pick("pot", False, False, True)
    result, options = d.result(unit / d.gain()), (operator.title(), fields)
    if d.figures.get("pot"):
        for tensor in (x, y, result):
            tensor.scale = 2.0 ** round(math.log2(tensor.scale))
        result.scale = d.pick("result", max(x.scale, y.scale), result.scale)
        exact = x.real + y.real if operator == "ADD" else x.real - y.real
    return Trial(operator, [x, y], result, np.clip(exact, *bounds), d.figures, options, slack)


def squared_difference(operator: str, d: Draws) -> Trial:
    x, y = _pair(d)
    unit, apart = max(x.scale, y.scale), np.abs(x.real - y.real)
    slack, result = (apart + unit / 2) ** 2 - apart**2, d.result(unit**2 / d.gain())
    return Trial(operator, [x, y], result, apart**2, d.figures, slack=slack)


def prelu(operator: str, d: Draws) -> Trial:
    x, alpha = (
        d.tensor(SHAPE, d.scale()),
        d.tensor((1, 1, 37), d.power("alpha", (-12, -6), (-30, 8))),
    )
    alpha.constant, exact = True, np.where(x.real < 0, x.real * alpha.real, x.real)
    return Trial(operator, [x, alpha], d.result(x.scale / d.gain()), exact, d.figures)


def comparison(operator: str, d: Draws) -> Trial:
    """Either answer is right for numbers that are a few steps apart, unless they are equal."""
    x, y = _pair(d)
    if d.pick("alike", False, True):
        y.scale, y.zero, d.figures["scale"] = x.scale, x.zero, x.scale
    apart = np.abs(x.real - y.real)
    slack = (apart > 0) & (apart <= min(4 * max(x.scale, y.scale), 2**-7))
    exact = getattr(np, operator.lower())(x.real, y.real)
    return Trial(operator, [x, y], plain("bool"), exact, d.figures, slack=slack)


TRIALS: dict[str, Callable[[str, Draws], Trial]] = {
    **dict.fromkeys(FUNCTIONS, unary),
    "LEAKY_RELU": leaky_relu,
    "QUANTIZE": quantize,
    "DEQUANTIZE": dequantize,
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV"), arithmetic),
    "SQUARED_DIFFERENCE": squared_difference,
    "PRELU": prelu,
    **dict.fromkeys(COMPARISONS, comparison),
}
