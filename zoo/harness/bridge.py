"""Holds the graphs that the bridge writes against TensorFlow, as far as that needs no TPU."""

import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import empty_pb2, text_format, unknown_fields
from tensorflow.core.framework.tensor_shape_pb2 import TensorShapeProto

WALKTHROUGH = Path(__file__).parents[2] / "tests/files/bridge/walkthrough.mlir"
XLA = ["-tf-non-replicated-clustering-bridge", "-tfrt-lower-cluster-to-runtime-ops-non-tpu"]
TPU = ["-tf-replicated-clustering-bridge-v2", "-tfrt-lower-cluster-to-runtime-ops-tpu"]


def run(tool: Path, arguments: list[str], text: str) -> str:
    done = subprocess.run([tool, *arguments, "-"], input=text, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return done.stdout


def through_bridge(tool: Path, mlir: str, passes: list[str], export: str) -> Any:
    lowered = run(tool, ["opt", *passes, export], mlir)
    text = run(tool, ["translate", "-mlir-to-graphdef"], lowered)
    return text_format.Parse(text, tf.compat.v1.GraphDef())


def evaluate(graph_def: Any, x: Any) -> Any:
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run("y:0", {"x:0": x})


def xla_faults(tool: Path, export: str) -> list[str]:
    """A compiled call with a loop in it must become one XlaLaunch that gives the same numbers."""
    random = np.random.default_rng(0)
    weights, x = random.normal(size=(2, 4, 4)).astype(np.float32)

    def layers(value: Any) -> Any:
        def step(count: Any, state: Any) -> tuple[Any, Any]:
            return count + 1, tf.tanh(state @ weights)

        return tf.while_loop(lambda count, _: count < 3, step, (0, value))[1]

    with tf.Graph().as_default() as graph:
        placeholder = tf.compat.v1.placeholder(tf.float32, x.shape, name="x")
        tf.add(tf.function(layers, jit_compile=True)(tf.sin(placeholder)), 1.0, name="y")
    flags = ["-graphdef-to-mlir", "-tf-input-arrays=x", "-tf-output-arrays=y"]
    flags += ["-tf-input-data-types=DT_FLOAT", "-tf-input-shapes=4,4"]
    mlir = run(tool, ["translate", *flags], str(graph.as_graph_def()))
    bridged = through_bridge(tool, mlir, XLA, export)
    # The entry function's ends are exported as a function's; a session needs them as plain nodes.
    for node in bridged.node:
        if node.op == "_Retval":
            node.op = "Identity"
            del node.attr["index"]
        elif node.op == "_Arg":
            node.CopyFrom(placeholder.op.node_def)
    ops = [node.op for node in bridged.node]
    error = np.abs(evaluate(bridged, x) - evaluate(graph.as_graph_def(), x)).max()
    checks = {f"has the ops {ops}": ops.count("XlaLaunch") == 1, f"is off by {error}": error < 1e-6}
    return [fault for fault, holds in checks.items() if not holds]


def field(message: bytes, name: str) -> list[Any]:
    """The values of a field of the compile metadata, by its number in the C++ header."""
    header = Path(tf.sysconfig.get_include(), "tensorflow/core/protobuf/tpu/compile_metadata.pb.h")
    (number,) = re.findall(rf"k{name}FieldNumber = (\d+)", header.read_text())
    fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [each.data for each in fields if each.field_number == int(number)]


def tpu_faults(tool: Path, export: str) -> list[str]:
    """TensorFlow must import the graph, and read from its metadata what the model says."""
    bridged = through_bridge(tool, WALKTHROUGH.read_text(), TPU, export)
    with tf.Graph().as_default():
        tf.import_graph_def(bridged, name="")
    (compile_node,) = [node for node in bridged.node if node.op == "_TPUCompileMlir"]
    metadata = compile_node.attr["metadata"].s
    tpus = [node.device[-5:] for node in bridged.node if node.op == "TPUExecuteAndUpdateVariables"]
    counts = field(metadata, "NumReplicas") + field(metadata, "NumCoresPerReplica")
    args = [
        (field(arg, "Dtype"), TensorShapeProto.FromString(*field(arg, "Shape")))
        for arg in field(metadata, "Args")
    ]
    vector = ([tf.float32.as_datatype_enum], tf.TensorShape([4]).as_proto())
    text = compile_node.attr["mlir_module"].s.decode()
    program = tf.mlir.experimental.run_pass_pipeline(text, "cse")
    checks = {
        f"runs on {tpus}": sorted(tpus) == ["TPU:0", "TPU:1"],
        f"has {counts} replicas and cores": counts == [2, 1],
        f"takes {args}": args == [vector, vector],
        "miscounts results": len(field(metadata, "Retvals")) == 2,
        "lost the program": "tf.Tanh" in program,
    }
    return [fault for fault, holds in checks.items() if not holds]


def check_bridge(tool: Path) -> bool:
    passed = True
    for name, find_faults in (("xla", xla_faults), ("tpu", tpu_faults)):
        for export in ("-tf-dialect-to-executor-v1", "-tf-dialect-to-executor-v2"):
            faults = find_faults(tool, export)
            print(f"{name} {export}: {'; '.join(faults) or 'ok'}")
            passed &= not faults
    return passed
