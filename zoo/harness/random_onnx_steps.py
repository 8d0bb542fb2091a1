"""The steps of a random ONNX graph. onnxruntime weeds out the draws that are not valid."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from .random_onnx_graph import Graph, Step, Value, need

STEPS: list[Step] = []
FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
END = np.iinfo(np.int64).max


def step(function: Step) -> Step:
    STEPS.append(function)
    return function


def spatial_rank(x: Value) -> int:
    need(x.rank >= 3)
    return x.rank - 2


def window(g: Graph, rank: int, dilates: bool) -> dict[str, Any]:
    sizes = g.several(rank, 1, 3)
    attributes: dict[str, Any] = {"kernel_shape": sizes, "strides": g.several(rank, 1, 3)}
    if g.chance(0.25):
        return attributes | {"auto_pad": g.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    if dilates and g.chance(0.3):
        attributes["dilations"] = g.several(rank, 1, 2)
    return attributes | {"pads": [g.between(0, size - 1) for size in sizes * 2]}


@step
def activation(g: Graph, x: Value) -> str:
    kinds = "Relu Sigmoid Tanh Gelu HardSwish HardSigmoid Elu Selu LeakyRelu Softplus Erf Abs Mish"
    return g.op(g.pick(kinds.split()), x)


@step
def arithmetic(g: Graph, x: Value) -> str:
    shape = [size if g.chance(0.5) else 1 for size in x.shape[g.between(0, x.rank) :]]
    other = g.pick(g.values) if g.chance(0.5) else g.floats(*shape)
    return g.op(g.pick(["Add", "Sub", "Mul", "Max", "Min", "PRelu"]), x, other)


@step
def conv(g: Graph, x: Value) -> str:
    attributes = window(g, spatial_rank(x), dilates=True)
    groups = g.pick([n for n in (1, 1, 2, x.shape[1]) if x.shape[1] % n == 0])
    outputs = groups * g.between(1, 3)
    weights = g.floats(outputs, x.shape[1] // groups, *attributes["kernel_shape"]) / 2
    return g.op(
        "Conv", x, weights, *[g.floats(outputs)][: g.between(0, 1)], group=groups, **attributes
    )


@step
def transposed_conv(g: Graph, x: Value) -> str:
    attributes = window(g, spatial_rank(x), dilates=True)
    if "pads" in attributes and g.chance(0.5):
        attributes["output_padding"] = [g.between(0, it - 1) for it in attributes["strides"]]
    groups = g.pick([n for n in (1, 1, 2, x.shape[1]) if x.shape[1] % n == 0])
    weights = g.floats(x.shape[1], g.between(1, 2), *attributes["kernel_shape"]) / 2
    bias = g.floats(groups * weights.shape[1])
    return g.op("ConvTranspose", x, weights, bias, group=groups, **attributes)


@step
def pool(g: Graph, x: Value) -> list[str]:
    kind, attributes = g.pick(["MaxPool", "AveragePool"]), window(g, spatial_rank(x), True)
    # onnxruntime gives a result for a window wider than its input, and crops for a long stride.
    need(min(x.shape[2:]) >= (5 if "dilations" in attributes else 3))
    if "auto_pad" in attributes:
        attributes["strides"] = np.minimum(attributes["strides"], attributes["kernel_shape"])
    else:
        attributes["ceil_mode"] = g.between(0, 1)
    if kind == "AveragePool":
        attributes["count_include_pad"] = g.between(0, 1)
    return g.ops(kind, 1, x, **attributes)


@step
def normalization(g: Graph, x: Value) -> str:
    need(x.rank >= 2)
    scale, bias, mean, root = (g.floats(x.shape[1]) for _ in range(4))
    kind = g.pick(["Batch", "Instance", "Group", "Layer"]) + "Normalization"
    if kind.startswith("Batch"):
        return g.op(kind, x, scale, bias, mean, root**2 + 0.1)
    if kind.startswith("Layer"):
        return g.op(kind, x, g.floats(x.shape[-1]), axis=-1, epsilon=0.1)
    groups = {"num_groups": g.between(1, 2)} if kind.startswith("Group") else {}
    return g.op(kind, x, scale, bias, epsilon=0.1, **groups)


@step
def pytorch_group_norm(g: Graph, x: Value) -> str:
    groups = g.between(1, 3)
    grouped = g.op("Reshape", x, [0, groups, -1])
    normal = g.op("InstanceNormalization", grouped, g.floats(groups), g.floats(groups), epsilon=0.1)
    return g.op("Reshape", normal, g.op("Shape", x))


@step
def resize(g: Graph, x: Value) -> str:
    rank, mode = spatial_rank(x), g.pick(["nearest", "linear", "cubic"])
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes: dict[str, Any] = {"coordinate_transformation_mode": g.pick(transforms)}
    if mode == "nearest":
        attributes["nearest_mode"] = g.pick(
            ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
        )
    if g.chance(0.5):
        scales = [1.0, 1.0] + [g.pick([0.5, 0.75, 1.0, 1.5, 2.0, 3.0]) for _ in range(rank)]
        need(min(x.shape[2:]) > 1)  # onnxruntime skips a resize that keeps the shape.
        return g.op("Resize", x, None, scales, mode=mode, **attributes)
    sizes = g.op("Concat", g.op("Shape", x, end=2), g.several(rank, 1, 12), axis=0)
    return g.op("Resize", x, None, None, sizes, mode=mode, **attributes)


@step
def grid_sample(g: Graph, x: Value) -> str:
    rank = spatial_rank(x)
    points = g.floats(1, *g.several(rank, 1, 3), rank)
    grid = g.op("Expand", points, g.op("Concat", g.size(x, 0), [1] * (rank + 1), axis=0))
    need(min(x.shape[2:]) > 1)
    mode, padding = (
        g.pick(["linear", "nearest", "cubic"]),
        g.pick(["zeros", "border", "reflection"]),
    )
    return g.op(
        "GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=g.between(0, 1)
    )


@step
def roi_align(g: Graph, x: Value) -> str:
    corners = np.abs(g.floats(3, 2)) * 2
    regions = np.concatenate([corners, corners + np.abs(g.floats(3, 2)) * 5], 1)
    sizes = {"output_height": g.between(1, 3), "output_width": g.between(1, 3)}
    transform = g.pick(["half_pixel", "output_half_pixel"])
    attributes = {"sampling_ratio": g.between(0, 2), "coordinate_transformation_mode": transform}
    owners = g.several(3, 0, x.shape[0] - 1) if x.rank else []
    return g.op("RoiAlign", x, regions, owners, mode=g.pick(["avg", "max"]), **sizes, **attributes)


@step
def pad(g: Graph, x: Value) -> str:
    need(x.rank > 0)
    mode = g.pick(["constant", "reflect", "edge", "wrap"])
    least = -1 if mode == "constant" else 0
    pads = [g.between(least, 2) if g.chance(0.4) else 0 for _ in range(2 * x.rank)]
    need(mode != "reflect" or all(np.array(pads) < x.shape * 2))
    return g.op("Pad", x, pads, g.floats(), mode=mode)


@step
def reduce(g: Graph, x: Value) -> str:
    kind = g.pick(["Sum", "Mean", "Max", "Min", "L1", "L2", "LogSumExp", "SumSquare"])
    axes = sorted({g.axis(x) % x.rank for _ in range(g.between(1, 2))})
    return g.op(f"Reduce{kind}", x, axes, keepdims=g.between(0, 1))


@step
def softmax(g: Graph, x: Value) -> str:
    return g.op(g.pick(["Softmax", "LogSoftmax"]), x, axis=g.axis(x))


@step
def transpose(g: Graph, x: Value) -> str:
    need(x.rank > 1)
    return g.op("Transpose", x, perm=g.rng.permutation(x.rank).tolist())


@step
def reshape(g: Graph, x: Value) -> str:
    axis = g.axis(x) % x.rank
    if g.chance(0.3):
        return g.op("Flatten", x, axis=axis)
    sizes: list[Any] = [g.pick([g.size(x, at), [0]]) for at in range(axis)]
    if g.chance(0.5):
        sizes += [[2], g.op("Div", g.size(x, axis), [2])]
    elif axis + 1 < x.rank:
        sizes.append(g.op("Mul", g.size(x, axis), g.size(x, axis + 1)))
    return g.op("Reshape", x, g.op("Concat", *sizes, [-1], axis=0))


@step
def squeeze(g: Graph, x: Value) -> str:
    return g.op(g.pick(["Squeeze", "Unsqueeze"]), x, [g.axis(x)])


@step
def slice_(g: Graph, x: Value) -> str:
    axis, stride = g.axis(x), g.pick([1, 1, 2, -1, -2])
    half = g.op("Div", g.op("Add", g.size(x, axis), [1]), [2])
    start = g.pick([[0], [1], [-1], [-2], [END], half])
    need(stride > 0 or x.shape[axis] > 1)
    end = g.pick([[2], [-1], [END if stride > 0 else -END], half])
    return g.op("Slice", x, start, end, [axis], [stride])


@step
def split_and_join(g: Graph, x: Value) -> str:
    axis, count = g.axis(x), g.between(2, 3)
    parts = g.ops("Split", count, x, axis=axis, num_outputs=count)
    return g.op("Concat", *parts[::-1], g.op("Neg", parts[0]), axis=axis)


@step
def expand(g: Graph, x: Value) -> str:
    if g.chance(0.3):
        return g.op("Tile", x, np.array(g.several(x.rank, 1, 2), np.int64))
    return g.op("Expand", x, g.op("Shape", g.pick(g.values)))


@step
def gather(g: Graph, x: Value) -> str:
    axis = g.axis(x)
    indices = g.rng.integers(-x.shape[axis], x.shape[axis], g.several(g.between(0, 2), 1, 3))
    return g.op("Gather", x, indices, axis=axis)


@step
def top_k(g: Graph, x: Value) -> list[str]:
    """Of the input alone: rounding would decide the order of computed numbers that are equal."""
    x = g.values[0]
    axis = g.axis(x)
    values, indices = g.ops("TopK", 2, x, [g.between(1, 3)], axis=axis, largest=g.between(0, 1))
    reduction = g.pick(["none", "add", "mul", "max"])
    scattered = g.op(
        "ScatterElements", x, indices, g.op("Neg", values), axis=axis, reduction=reduction
    )
    return [indices, scattered, g.op("GatherElements", x, indices, axis=axis)]


@step
def chosen_by_data(g: Graph, x: Value) -> list[str]:
    x = g.values[0]
    places = g.op("Transpose", g.op("NonZero", g.op("Greater", x, 0.3)))
    chosen = g.op("GatherND", x, places)
    return [places, chosen, g.op("ScatterND", x, places, g.op("Neg", chosen))]


@step
def positions(g: Graph, x: Value) -> str:
    length = g.op("Gather", g.op("Shape", x), -1)
    steps = g.op("Range", 0, length, 1)
    wrapped = g.op(
        g.pick(["Mod", "Div", "Sub", "Min"]), g.op("Mul", steps, g.between(-3, 3)), length
    )
    return g.op("Where", g.op("Less", steps, 2), x, g.op("Cast", wrapped, to=FLOAT))


@step
def triangle(g: Graph, x: Value) -> str:
    if g.chance(0.5):
        return g.op("Trilu", x, g.between(-2, 2), upper=g.between(0, 1))
    return g.op("CumSum", x, g.axis(x), exclusive=g.between(0, 1), reverse=g.between(0, 1))


@step
def matmul(g: Graph, x: Value) -> str:
    need(x.rank > 0)
    if g.chance(0.3):
        return g.op("Einsum", x, x, equation="...ik,...jk->...ij")
    return g.op("MatMul", x, g.floats(x.shape[-1], *g.several(g.between(0, 1), 1, 5)) / 2)


@step
def blocks(g: Graph, x: Value) -> str:
    if g.chance(0.5):
        return g.op("SpaceToDepth", x, blocksize=2)
    return g.op(
        "DepthToSpace",
        g.op("Concat", x, g.op("Neg", x), axis=1),
        blocksize=2,
        mode=g.pick(["DCR", "CRD"]),
    )


@step
def recurrent(g: Graph, x: Value) -> list[str]:
    need(x.rank == 3)
    kind, gates, outputs = g.pick([("RNN", 1, 2), ("GRU", 3, 2), ("LSTM", 4, 3)])
    direction, units = g.pick(["forward", "reverse", "bidirectional"]), g.between(1, 4)
    count, rows = 1 + (direction == "bidirectional"), gates * units
    weights = [g.floats(count, rows, size) / 2 for size in (x.shape[2], units)]
    bias = g.floats(count, 2 * rows) if g.chance(0.7) else None
    lengths = np.array(g.several(x.shape[1], 1, x.shape[0]), np.int32) if g.chance(0.3) else None
    state = g.floats(count, x.shape[1], units) if g.chance(0.3) else None
    attributes: dict[str, Any] = {"direction": direction, "hidden_size": units}
    if kind == "GRU":
        attributes["linear_before_reset"] = g.between(0, 1)
    return g.ops(kind, outputs, x, *weights, bias, lengths, state, **attributes)[::-1]


@step
def branch(g: Graph, x: Value) -> str:
    """LiteRT prepares both branches, so each must suit every size."""
    first = g.op("Gather", g.op("Reshape", g.values[0], [-1]), 0)
    by_size = g.op("Greater", g.size(x, g.axis(x)), [g.between(1, 8)])
    bodies = {
        name: g.subgraph([], lambda: [str(g.pick([activation, softmax, transpose])(g, x))])
        for name in ("then_branch", "else_branch")
    }
    return g.op("If", g.pick([g.op("Greater", first, 0.0), by_size]), **bodies)


@step
def loop(g: Graph, x: Value) -> list[str]:
    axis, grows, stops = g.axis(x), g.chance(0.4), g.chance(0.5)

    def turn(number: str, goes_on: str, state: str) -> list[str]:
        row = g.op("Mul", x, g.op("Cast", number, to=FLOAT))
        state = g.op("Concat", state, row, axis=axis) if grows else g.op("Sub", row, state)
        return [g.op("Less", number, 2) if stops else goes_on, state, row]

    turns = g.pick([g.between(1, 4), g.op("Gather", g.op("Shape", x), axis)])
    return g.ops("Loop", 2, turns, True, x, body=g.subgraph([INT64, BOOL, FLOAT], turn))


@step
def scan(g: Graph, x: Value) -> list[str]:
    axis = g.axis(x)
    body = g.subgraph(
        [FLOAT, FLOAT], lambda state, row: [g.op("Tanh", g.op("Add", state, row))] * 2
    )
    ways = {name: [g.between(0, 1)] for name in ("scan_input_directions", "scan_output_directions")}
    start = g.op("ReduceMean", x, [axis], keepdims=0)
    return g.ops("Scan", 2, start, x, body=body, num_scan_inputs=1, scan_input_axes=[axis], **ways)
