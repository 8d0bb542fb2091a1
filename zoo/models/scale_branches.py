"""Models with many branches side by side, and long ones in the other formats."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from _keras_nets import fresh_keras
from _protos import Graph, normal
from harness.authoring import record
from harness.case import Call, Case, Tensors
from harness.onnx_reference import run_onnx
from harness.registry import recipe

WIDTH = 16
UNRIVALLED = "it takes minutes"


def with_int8(graph: Graph, folder: Path, sample: np.ndarray, outputs: Tensors) -> Case:
    samples = {"x": np.stack([sample, *(normal(seed, *sample.shape) for seed in range(1, 8))])}
    call = Call(None, {"x": sample}, outputs)
    modes = ["float", "int8"]
    return graph.case(folder, call, modes=modes, calibration=samples, skip_official=UNRIVALLED)


def concatenate(graph: Graph, parts: list[str], axis: int) -> str:
    return graph.op("ConcatV2", "y", *parts, graph.const("axis", axis, np.int32), N=len(parts))


def layers(graph: Graph, inputs: Tensors, sources: list[str]) -> Tensors:
    """A dense layer on each of `sources`, whose values `inputs` has."""
    results = {}
    for at, source in enumerate(sources):
        kernel, bias = normal(2 * at + 1, WIDTH, 4) / 4, normal(2 * at + 2, 4) / 4 + 2
        name = graph.dense(f"branch_{at}", source, kernel, bias)
        results[name] = np.maximum(inputs[source] @ kernel + bias, 0)
    return results


def transposed(branches: int, folder: Path) -> Case:
    """Each branch ends in the same transposition, which one after the concatenation can replace."""
    graph, sample = Graph(), normal(0, 1, 3, 5, 2)
    x, order = graph.input("x", sample.shape), graph.const("order", [0, 3, 1, 2], np.int32)
    parts, expected = [], []
    for at in range(branches):
        scale = normal(at + 1, 2)
        scaled = graph.op("Mul", f"scaled_{at}", x, graph.const(f"scale_{at}", scale))
        parts.append(graph.op("Transpose", f"first_{at}", scaled, order))
        expected.append((sample * scale).transpose(0, 3, 1, 2))
    outputs = {concatenate(graph, parts, 1): np.concatenate(expected, 1)}
    return graph.case(folder, Call(None, {"x": sample}, outputs), skip_official=UNRIVALLED)


def concatenated(branches: int, folder: Path) -> Case:
    graph, sample = Graph(), normal(0, 1, WIDTH)
    ends = layers(graph, {"x": sample}, [graph.input("x", sample.shape)] * branches)
    outputs = {concatenate(graph, list(ends), 1): np.concatenate(list(ends.values()), 1)}
    return with_int8(graph, folder, sample, outputs)


def unpacked(branches: int, folder: Path) -> Case:
    graph, sample = Graph(), normal(0, branches, 1, WIDTH)
    graph.op("Unpack", "rows", graph.input("x", sample.shape), num=branches, axis=0)
    rows = {f"rows:{at}": row for at, row in enumerate(sample)}
    ends = layers(graph, rows, list(rows))
    outputs = {concatenate(graph, list(ends), 1): np.concatenate(list(ends.values()), 1)}
    return with_int8(graph, folder, sample, outputs)


def outputs(branches: int, folder: Path) -> Case:
    graph, sample = Graph(), normal(0, 1, WIDTH)
    ends = layers(graph, {"x": sample}, [graph.input("x", sample.shape)] * branches)
    return with_int8(graph, folder, sample, ends)


def signatures(count: int, folder: Path) -> Case:
    """Each has a layer of its own, after one that all share."""
    import tensorflow as tf

    def head(kernel: tf.Variable, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"y": tf.tanh(x @ module.shared) @ kernel}

    module, spec = tf.Module(), tf.TensorSpec([1, WIDTH], name="x")
    module.shared = tf.Variable(normal(1, WIDTH, WIDTH))
    module.kernels = [tf.Variable(normal(at + 2, WIDTH, 4)) for at in range(count)]
    heads = {
        f"head_{at}": tf.function(partial(head, kernel)).get_concrete_function(spec)
        for at, kernel in enumerate(module.kernels)
    }
    tf.saved_model.save(module, str(folder / "model"), signatures=heads)
    calls = [(key, {"x": normal(0, 1, WIDTH)}) for key in heads]
    return record(folder, calls, skip_official=UNRIVALLED)


def keras_chain(count: int, folder: Path) -> Case:
    """Residual blocks of two layers. Small kernels keep the output of the input's size."""
    sys.setrecursionlimit(20 * count)  # Keras follows the layers by recursion.
    keras, sample = fresh_keras(), normal(0, 1, WIDTH)
    x = first = keras.Input((WIDTH,), name="x")
    for at in range(count // 2):
        step = keras.layers.Dense(WIDTH, "tanh")
        step.build((None, WIDTH))
        step.kernel.assign(normal(at + 1, WIDTH, WIDTH) / 200)
        x = keras.layers.Add(name=f"sum_{at}")([x, step(x)])
    model = keras.Model(first, x)
    model.save(folder / "model.keras")
    expected = {model.output_names[0]: np.asarray(model(sample))}
    call = Call("serving_default", {"x": sample}, expected)
    return Case("model.keras", [call], skip_official=UNRIVALLED)


def onnx_chain(count: int, folder: Path) -> Case:
    """Residual blocks of three nodes, with their channels first."""
    import onnx
    from onnx import helper, numpy_helper

    nodes, kernels, blocks = [], [], count // 3
    for at in range(blocks):
        kernels.append(numpy_helper.from_array(normal(at + 1, 4, 4, 1, 1) / 200, f"w{at}"))
        nodes.append(helper.make_node("Conv", [f"x{at}", f"w{at}"], [f"c{at}"]))
        nodes.append(helper.make_node("Tanh", [f"c{at}"], [f"t{at}"]))
        nodes.append(helper.make_node("Add", [f"x{at}", f"t{at}"], [f"x{at + 1}"]))
    feed = {"x0": normal(0, 1, 4, 3, 5)}
    first, last = (
        helper.make_tensor_value_info(f"x{at}", onnx.TensorProto.FLOAT, feed["x0"].shape)
        for at in (0, blocks)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], kernels)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx")
    call = Call("serving_default", feed, run_onnx(folder / "model.onnx", [feed])[0])
    return Case("model.onnx", [call], skip_official=UNRIVALLED)


SMALLER: dict[Callable[[int, Path], Case], int] = {
    transposed: 500,
    concatenated: 300,
    unpacked: 300,
    outputs: 300,
    signatures: 50,
    keras_chain: 200,
    onnx_chain: 900,
}
for build, size in SMALLER.items():
    for count in (size, 10 * size):
        recipe(f"scale/{build.__name__}_{count}")(partial(build, count))
