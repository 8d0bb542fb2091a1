"""StableHLO on quantized types, against its definition as XLA computes that in float."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from _quantized_hlo import Grid, Program, Shape, Value
from harness.case import Call, Case
from harness.registry import recipe

BYTES, OTHER, RECTIFIED = Grid(0.0271, -3), Grid(0.0313, 5), Grid(0.0157, -128)
# A kernel may be one step off, and a later layer carries that on.
ONE_OP, FEW_OPS = 0.02, 0.03
NHWC, NCHW = "[b,0,1,f]x[0,1,i,o]->[b,0,1,f]", "[b,f,0,1]x[o,i,0,1]->[b,f,0,1]"


def ints(name: str, *values: int) -> str:
    return f"{name} = array<i64{': ' if values else ''}{', '.join(map(str, values))}>"


def grid_of(value: Value) -> Grid:
    assert isinstance(value.element, Grid)
    return value.element


def sums(x: Value, weights: Value, axis: int) -> Grid:
    """The grid of a layer's products, whose channels lie along `axis`."""
    scales = np.float32(grid_of(x).scale) * np.asarray(grid_of(weights).scale, np.float32)
    return Grid(scales, 0, "i32", axis if scales.ndim else None)


def conv(
    p: Program,
    operands: list[Value],
    element: Grid | str,
    shape: Shape,
    layout: str = NHWC,
    padding: int = 1,
    groups: int = 1,
    more: str = "",
) -> Value:
    attrs = (
        f"dimension_numbers = #stablehlo.conv<{layout}>, feature_group_count = {groups},"
        f" batch_group_count = 1, padding = dense<{padding}> : tensor<2x2xi64>"
    )
    return p.op("convolution", operands, element, shape, ", ".join(filter(None, [attrs, more])))


def dot(p: Program, x: Value, y: Value, element: Grid | str, summed: int = 0) -> Value:
    """Of the last axis of `x` with a matrix, or with each of a stack of them."""
    is_stack = len(y.shape) == 3
    batch = "lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], " * is_stack
    axes = f"lhs_contracting_dimensions = [{len(x.shape) - 1}]"
    axes += f", rhs_contracting_dimensions = [{summed + is_stack}]"
    shape = (*x.shape[:-1], y.shape[-1 - summed])
    attrs = f"dot_dimension_numbers = #stablehlo.dot<{batch}{axes}>"
    return p.op("dot_general", [x, y], element, shape, attrs)


def spread(p: Program, x: Value, like: Value, *axes: int) -> Value:
    attrs = ints("broadcast_dimensions", *axes)
    return p.op("broadcast_in_dim", [x], like.element, like.shape, attrs)


def biased(p: Program, total: Value, axis: int) -> Value:
    grid = grid_of(total)
    codes = np.rint(p.rng.standard_normal(total.shape[axis]) * 0.5 / grid.scale).astype(int)
    bias = p.constant(codes, replace(grid, axis=None if grid.axis is None else 0))
    return p.op("add", [total, spread(p, bias, total, axis)])


def pool(p: Program, x: Value, window: Shape, shape: Shape, margin: int = 0) -> Value:
    margins = [[margin * (size > 1)] * 2 for size in window]
    attrs = f"{ints('window_dimensions', *window)}, padding = dense<{margins}> : tensor<4x2xi64>"
    attrs += ", " + ints("window_strides", *(min(size, 2) for size in window))
    lowest = p.constant(grid_of(x).ends[0], grid_of(x))
    return p.op("reduce_window", [x, lowest], shape=shape, attrs=attrs, combiner="maximum")


def transpose(p: Program, x: Value, *order: int) -> Value:
    shape = tuple(x.shape[axis] for axis in order)
    return p.op("transpose", [x], shape=shape, attrs=ints("permutation", *order))


def finish(folder: Path, p: Program, results: list[Value], **fields: Any) -> Case:
    reals = [p.dequantize(it) if isinstance(it.element, Grid) else it for it in results]
    fields.setdefault("tolerance", ONE_OP)
    return p.case(folder, reals, **fields)


def classifier(folder: Path, artifact: bool) -> Case:
    """As TensorFlow's quantizer writes layers: 32-bit sums, a bias, and bytes again."""
    p = Program()
    x, kernel = p.activation(BYTES, 2, 8, 8, 3), p.weights(3, 3, 3, 8, axis=3)
    x = p.quantize(biased(p, conv(p, [x, kernel], sums(x, kernel, 3), (2, 8, 8, 8)), 3), RECTIFIED)
    kernel, strides = p.weights(3, 3, 1, 16, axis=3), ints("window_strides", 2, 2)
    x = conv(p, [x, kernel], sums(x, kernel, 3), (2, 4, 4, 16), groups=8, more=strides)
    x = pool(p, p.quantize(biased(p, x, 3), OTHER), (1, 2, 2, 1), (2, 2, 2, 16))
    x, matrix = p.op("reshape", [x], shape=(2, 64)), p.weights(64, 10, axis=1)
    x = p.quantize(biased(p, dot(p, x, matrix, sums(x, matrix, 1)), 1), BYTES)
    builtins = ["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "FULLY_CONNECTED"]
    fields = {"builtins": builtins, "float_operators": 0, "tolerance": FEW_OPS}
    return finish(folder, p, [x], artifact=artifact, **fields)


recipe("hlo-quantized/classifier")(lambda folder: classifier(folder, False))
recipe("hlo-quantized/classifier_artifact")(lambda folder: classifier(folder, True))


@recipe("hlo-quantized/channels_first")
def channels_first(folder: Path) -> Case:
    """No builtin has this layout, nor a ReLU on the sums, so all goes by the float path."""
    p = Program()
    x, kernel = p.activation(BYTES, 1, 4, 7, 7), p.weights(6, 4, 3, 3, axis=0)
    x = biased(p, conv(p, [x, kernel], sums(x, kernel, 1), (1, 6, 7, 7), NCHW), 1)
    zeros = p.constant(np.zeros(x.shape, int), grid_of(x))
    x = p.quantize(p.op("maximum", [x, zeros]), RECTIFIED)
    x, kernel = pool(p, x, (1, 1, 3, 3), (1, 6, 4, 4), 1), p.weights(4, 3, 3, 3, axis=0)
    x = conv(p, [x, kernel], Grid(0.05), (1, 4, 4, 4), NCHW, groups=2)
    fields = {"builtins": ["CONV_2D", "MAX_POOL_2D"], "float_operators": 0, "tolerance": FEW_OPS}
    return finish(folder, p, [x], **fields)


@recipe("hlo-quantized/windows")
def windows(folder: Path) -> Case:
    p = Program()
    x = p.activation(BYTES, 1, 6, 6, 4)
    options: list[tuple[Shape, int, str]] = [
        ((1, 11, 11, 5), 1, ints("lhs_dilation", 2, 2)),
        ((1, 6, 6, 5), 2, ints("rhs_dilation", 2, 2)),
        ((1, 4, 8, 5), 2, ints("window_strides", 2, 1)),
        ((1, 2, 2, 5), -1, ""),
        ((1, 6, 6, 5), 1, "window_reversal = array<i1: true, false>"),
    ]
    results = [
        conv(p, [x, p.weights(3, 3, 4, 5, axis=3)], OTHER, shape, padding=padding, more=more)
        for shape, padding, more in options
    ]
    results.append(pool(p, x, (1, 3, 3, 1), (1, 3, 3, 4), 1))
    return finish(folder, p, results, builtins=["TRANSPOSE_CONV"], float_operators=0)


@recipe("hlo-quantized/products")
def products(folder: Path) -> Case:
    p = Program()
    x, y = p.activation(BYTES, 2, 5, 8), p.activation(OTHER, 2, 5, 8)
    matrix, wide = p.weights(8, 6), Grid(0.09, 7)
    results = [
        dot(p, x, y, wide, summed=1),
        p.quantize(dot(p, x, transpose(p, y, 0, 2, 1), sums(x, y, 0)), wide),
        dot(p, x, p.weights(6, 8, axis=0), OTHER, summed=1),
        p.quantize(biased(p, dot(p, x, matrix, sums(x, matrix, 2)), 2), OTHER),
        dot(p, x, p.weights(8, 6, axis=1, storage="i4"), OTHER),
        dot(p, p.activation(BYTES, 3, 8), p.activation(Grid(0.03), 8, 4), wide),
    ]
    return finish(folder, p, results, builtins=["BATCH_MATMUL"], float_operators=0)


@recipe("hlo-quantized/weights_only")
def weights_only(folder: Path) -> Case:
    """The activations are not rounded, so the results are as exact as a float model's."""
    p = Program()
    x, spreads = p.floats(1, 5, 5, 4), ints("lhs_dilation", 2, 2)
    lopsided = p.constant(p.rng.integers(0, 256, (4, 3)), Grid(0.01, 100, "u8"))
    results = [
        conv(p, [x, p.weights(3, 3, 4, 6, axis=3)], "f32", (1, 5, 5, 6)),
        conv(p, [x, p.weights(3, 3, 1, 4, axis=3)], "f32", (1, 5, 5, 4), groups=4),
        conv(p, [x, p.weights(3, 3, 4, 6, axis=3)], "f32", (1, 9, 9, 6), more=spreads),
        dot(p, x, p.weights(4, 7, axis=1), "f32"),
        dot(p, x, p.weights(4, 7, axis=0, storage="i4"), "f32"),
        dot(p, x, lopsided, "f32"),
        p.weights(3, 2),
    ]
    return finish(folder, p, results, tolerance=1e-5)


@recipe("hlo-quantized/arithmetic")
def arithmetic(folder: Path) -> Case:
    p = Program()
    x, y = p.activation(BYTES, 4, 9), p.activation(OTHER, 4, 9)
    low, high = (p.constant(code, BYTES) for code in (-3, 90))
    row = p.constant(p.rng.integers(-99, 99, 9), BYTES)
    results = [p.op(name, [x, y], Grid(0.043, 2)) for name in ("add", "subtract", "multiply")]
    results += [
        p.op("add", [x, spread(p, row, x, 1)], Grid(0.043, 2)),
        p.op("maximum", [x, spread(p, low, x)]),
        p.op("clamp", [low, x, high], shape=x.shape),
        p.op("tanh", [x], Grid(1 / 128)),
        p.op("abs", [x], RECTIFIED),
        p.quantize(x, OTHER),
        p.op("add", [x, y], Grid(0.02, 0, limits=(-100, 100))),
    ]
    return finish(folder, p, results, float_operators=0)


@recipe("hlo-quantized/no_kernel")
def no_kernel(folder: Path) -> Case:
    """Ops, scales and types for which LiteRT has no integer kernel."""
    p = Program()
    x, matrix = p.activation(BYTES, 4, 8), p.weights(8, 6, axis=1)
    total = dot(p, x, matrix, sums(x, matrix, 1))
    zero, across = p.constant(BYTES.zero, BYTES), ints("dimensions", 1)
    results = [
        p.op("sine", [x], Grid(0.008)),
        p.op("logistic", [x], Grid(0.005, -100)),
        p.op("maximum", [x, p.activation(OTHER, 4, 8)], BYTES),
        p.op("reduce", [x, zero], Grid(0.0271 * 2), (4,), across, combiner="add"),
        p.op("reduce", [x, zero], BYTES, (4,), across, combiner="maximum"),
        total,
        p.quantize(total, Grid(0.3, 0, "i4")),
        p.quantize(total, Grid(1e-4, 30000, "u16")),
        p.quantize(total, Grid(1e-4, 500, "i16")),
        p.quantize(total, Grid([0.02, 0.03] * 3, 4, axis=1)),
        p.quantize(total, Grid([0.02, 0.03] * 2, 0, axis=0, limits=(-50, 50))),
        dot(p, x, p.weights(8, 6, axis=0), OTHER),
        dot(p, x, p.weights(8, 6), Grid(1e-7)),
    ]
    return finish(folder, p, results)


@recipe("hlo-quantized/other_widths")
def other_widths(folder: Path) -> Case:
    p = Program()
    words, unsigned = Grid(1.3e-4, 0, "i16"), Grid(0.0271, 125, "u8")
    given = p.input(p.rng.integers(0, 256, (3, 8)).astype(np.uint8), unsigned)
    results = [
        dot(p, p.activation(words, 3, 8), p.weights(8, 5, axis=1), words),
        dot(p, given, p.weights(8, 5), replace(unsigned, scale=0.05)),
        dot(p, p.activation(unsigned, 3, 8), p.weights(8, 5, axis=1), unsigned),
    ]
    return finish(folder, p, results, builtins=["FULLY_CONNECTED"], float_operators=0)


@recipe("hlo-quantized/moves")
def moves(folder: Path) -> Case:
    """Takes and gives the integers themselves, which must come through exactly."""
    p = Program()
    x = p.input(p.rng.integers(-128, 128, (4, 6)).astype(np.int8), BYTES)
    rows, start = p.input(np.array([[3], [-1], [9]], np.int32)), p.input(np.array(5, np.int32))
    filler, mask = p.constant(17, BYTES), p.input(p.rng.random((4, 6)) < 0.5)
    gather = (
        "dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],"
        f" start_index_map = [0], index_vector_dim = 1>, {ints('slice_sizes', 1, 6)}"
    )

    def pad(low: int, gap: int, shape: Shape) -> Value:
        edges = f"{ints('edge_padding_low', low, 1)}, {ints('edge_padding_high', 0, 2)}"
        return p.op(
            "pad", [x, filler], shape=shape, attrs=f"{edges}, {ints('interior_padding', 0, gap)}"
        )

    def cut(step: int, shape: Shape) -> Value:
        bounds = f"{ints('start_indices', 1, 2)}, {ints('limit_indices', 4, 6)}"
        return p.op("slice", [x], shape=shape, attrs=f"{bounds}, {ints('strides', step, step)}")

    results = [
        transpose(p, x, 1, 0),
        pad(1, 0, (5, 9)),
        pad(-1, 1, (3, 14)),
        cut(1, (3, 4)),
        cut(2, (2, 2)),
        p.op("concatenate", [x, x], shape=(4, 12), attrs="dimension = 1"),
        p.op("gather", [x, rows], shape=(3, 6), attrs=gather),
        p.op("dynamic_slice", [x, start, start], shape=(2, 3), attrs=ints("slice_sizes", 2, 3)),
        p.op("select", [mask, x, p.op("reverse", [x], attrs=ints("dimensions", 1))], BYTES),
        p.op("broadcast_in_dim", [x], shape=(6, 2, 4), attrs=ints("broadcast_dimensions", 2, 0)),
    ]
    return p.case(folder, results, float_operators=0)


@recipe("hlo-quantized/bits")
def bits(folder: Path) -> Case:
    """A cast of bits means the stored integers, so NumPy gives these results."""
    ty, plain = f"tensor<256x{BYTES}>", "tensor<256xi8>"
    (folder / "model.mlir").write_text(f"""
      func.func @main(%codes: {plain}) -> {plain} {{
        %0 = stablehlo.bitcast_convert %codes : ({plain}) -> {ty}
        %1 = stablehlo.negate %0 : {ty}
        %2 = stablehlo.bitcast_convert %1 : ({ty}) -> {plain}
        return %2 : {plain}
      }}""")
    codes = np.arange(-128, 128)
    negated = (2 * BYTES.zero - codes).clip(-128, 127)
    call = Call(None, {"arg0": codes.astype(np.int8)}, {"output0": negated.astype(np.int8)})
    return Case("model.mlir", [call], skip_official="it does not read StableHLO")


@recipe("hlo-quantized/too_few_scales")
def too_few_scales(folder: Path) -> Case:
    ty = f"tensor<3x{Grid([0.5, 0.25], axis=0)}>"
    (folder / "model.mlir").write_text(f"""
      func.func @main(%x: tensor<3xf32>) -> {ty} {{
        %0 = stablehlo.uniform_quantize %x : (tensor<3xf32>) -> {ty}
        return %0 : {ty}
      }}""")
    return Case("model.mlir", refusal=["number of scales"], skip_official="it is malformed")


@recipe("hlo-quantized/wide_ends")
def wide_ends(folder: Path) -> Case:
    """A `.tflite` has no quantized inputs or outputs of 32 bits, so these are plain integers."""
    p = Program()
    total = p.input(p.rng.integers(-9999, 9999, (3, 4)).astype(np.int32), Grid(0.25, 0, "i32"))
    return p.case(folder, [p.op("add", [total, total], Grid(0.125, 3, "i32"))])
