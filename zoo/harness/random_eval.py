"""Computes a growing graph op by op, with how far rounding alone could move each value.

Beside the true run go a few shadows, in which every op that rounds is off by some ulps more. Their
distance from the true run is what the model leaves undecided. `(x - 1e6) @ w` has next to none,
since the subtraction is exact, while `x @ w - 1e6 * sum(w)` has a lot.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework.ops import EagerTensor

CALLS, SHADOWS = 2, 2
JITTER = 1e-6  # Some ten ulps: kernels approximate, and sum in any order.
FLUSHED = 1e-37  # Some kernels take numbers below the normal range for zero.

# Their error is in proportion to their operands: terms may cancel, or the argument is reduced.
CANCELLING = """AvgPool BatchMatMulV2 Conv2D Conv2DBackpropInput Cos Cumsum DepthwiseConv2dNative
    Log MatMul Mean Pow ResizeBilinear Sin Sum""".split()  # noqa: SIM905
# TensorFlow takes one from an exponential, or adds it to a sum of them.
NEAR_ONE = ["Elu", "LogSoftmax", "Selu"]
ROUNDING = """AddV2 Asinh Atan Atan2 BiasAdd Erf Erfc Exp Expm1 FusedBatchNormV3 LeakyRelu Log1p Mul
    RealDiv Reciprocal Rsqrt Sigmoid Softmax Softplus Softsign Sqrt Square SquaredDifference Sub
    Tanh""".split()  # noqa: SIM905
# Of the ops that only graphs for XLA have.
CANCELLING += """AvgPool3D AvgPoolGrad Conv2DBackpropFilter Conv3D Conv3DBackpropInputV2 Digamma
    Einsum FFT IFFT IRFFT Lgamma MatrixSolve RFFT ScatterNd SegmentMean SegmentSum Svd Tan
    TensorScatterAdd TensorScatterSub UnsortedSegmentSum""".split()  # noqa: SIM905
ROUNDING += """Acos Asin Atanh BesselI0e BesselI1e Betainc Cholesky Cosh Cumprod
    CumulativeLogsumexp Erfinv Igamma Igammac LRN MatrixDeterminant MatrixInverse
    MatrixTriangularSolve Ndtri Prod Qr ResizeArea ResizeBicubic ScaleAndTranslate SegmentProd
    SelfAdjointEigV2 Sinh UnsortedSegmentProd Zeta""".split()  # noqa: SIM905

# They are exact, but kernels for them, on either side, also stop at the largest number.
SATURATING = ["FloorDiv", "MaxPool"]
LARGEST_FLOAT = np.finfo(np.float32).max
LARGEST_ROOTED = 2.0**126  # XNNPACK's reciprocal root goes wrong once its square is subnormal.

Runs = list[np.ndarray]  # Of each call, then of each call in each shadow.


class Evaluator:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 1])
        self.known: dict[str, Runs] = {}
        self.unbounded: set[str] = set()  # Tensors to which arithmetic gave an infinity or NaN.

    def feed(self, tensor: Any, samples: Sequence[np.ndarray]) -> None:
        self.known[tensor.name] = list(samples) * (1 + SHADOWS)

    def samples(self, tensor: Any) -> Runs:
        return self._runs(tensor)[:CALLS]

    def noise(self, tensor: Any) -> list[float]:
        """For each call, the farthest that a shadow lies from it, where it is finite."""
        runs = self._runs(tensor)
        if runs[0].dtype.kind != "f":
            return [0.0] * CALLS
        with np.errstate(all="ignore"):
            gaps = [
                np.abs(np.array(runs[call + CALLS :: CALLS], float) - runs[call])[
                    :, np.isfinite(runs[call])
                ]
                for call in range(CALLS)
            ]
        return [float(gap.max(initial=0)) for gap in gaps]

    def _runs(self, tensor: Any) -> Runs:
        if tensor.name not in self.known:
            self._compute(tensor.op)
        return self.known[tensor.name]

    def _compute(self, op: Any) -> None:
        if op.type == "Const":
            return self.feed(op.outputs[0], [tf.make_ndarray(op.get_attr("value"))] * CALLS)
        operands = [self._runs(tensor) for tensor in op.inputs]
        if any(tensor.name in self.unbounded for tensor in op.inputs):
            # LiteRT's own arithmetic stops at the largest number, so what follows is not defined.
            raise ValueError("an operand has overflowed")
        if op.type in ("Rsqrt", "Sqrt") and any(_is_nearly_infinite(x) for x in operands[0]):
            raise ValueError("an operand has nearly overflowed")
        if op.type in ("Log", "Rsqrt") and _cancels(operands[0]):
            raise ValueError("rounding decides whether the result is infinite")
        rounds = op.type in CANCELLING + NEAR_ONE + ROUNDING
        saturates = rounds or op.type in SATURATING
        names = [name for name in op.node_def.attr if not name.startswith("_")]
        attrs = [part for name in names for part in (name, op.get_attr(name))]
        results: list[Runs] = []
        for run in range(CALLS * (1 + SHADOWS)):
            inputs, is_shadow = [runs[run] for runs in operands], run >= CALLS
            if is_shadow and not rounds and all(r[run] is r[run % CALLS] for r in operands):
                results.append(results[run % CALLS])
                continue
            if is_shadow and op.type in CANCELLING:
                inputs = [self._jitter(x, 0) for x in inputs]
            outputs = _execute(op, inputs, attrs)
            floor = JITTER if op.type in NEAR_ONE else FLUSHED
            results.append(
                [self._jitter(y, floor) for y in outputs] if is_shadow and rounds else outputs
            )
        for tensor, runs in zip(op.outputs, zip(*results, strict=True), strict=True):
            self.known[tensor.name] = list(runs)
            if saturates and not all((np.abs(run) < LARGEST_FLOAT).all() for run in runs):
                self.unbounded.add(tensor.name)

    def _jitter(self, x: np.ndarray, floor: float) -> np.ndarray:
        if x.dtype != np.float32:
            return x
        share = self.rng.uniform(0.5, 1, x.shape) * self.rng.choice([-1, 1], x.shape)
        with np.errstate(all="ignore"):
            return np.asarray(x * (1 + JITTER * share) + floor * share, np.float32)


def _cancels(runs: Runs) -> bool:
    """Whether a call has a zero that is none in a shadow."""
    return any(
        ((runs[run % CALLS] == 0) & (np.abs(runs[run]) > FLUSHED / JITTER)).any()
        for run in range(CALLS, len(runs))
    )


def _is_nearly_infinite(x: np.ndarray) -> bool:
    return bool((np.isfinite(x) & (x >= LARGEST_ROOTED)).any())


def _execute(op: Any, inputs: Sequence[np.ndarray], attrs: list[Any]) -> Runs:
    """The op's own kernel, which no optimizer comes near."""
    eager = context.context()
    eager.ensure_initialized()
    tensors = [EagerTensor(x, eager.device_name) for x in inputs]
    outputs = execute.quick_execute(op.type.encode(), len(op.outputs), tensors, tuple(attrs), eager)
    return [np.asarray(output.numpy()) for output in outputs]
