"""Holds the graphs that the bridge writes against TensorFlow, as far as that needs no TPU."""

import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import empty_pb2, text_format, unknown_fields
from tensorflow.core.framework.tensor_shape_pb2 import TensorShapeProto

MODELS = Path(__file__).parents[2] / "tests/files/bridge"
XLA = ["-tf-non-replicated-clustering-bridge", "-tfrt-lower-cluster-to-runtime-ops-non-tpu"]
TPU = ["-tf-replicated-clustering-bridge-v2", "-tfrt-lower-cluster-to-runtime-ops-tpu"]


def run(tool: Path, arguments: list[str], text: str) -> str:
    done = subprocess.run([tool, *arguments, "-"], input=text, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return done.stdout


def first_module(test: str) -> str:
    return (MODELS / f"{test}.mlir").read_text().split("// -----")[0]


def through_bridge(tool: Path, mlir: str, passes: list[str], export: str) -> Any:
    lowered = run(tool, ["opt", *passes, export], mlir)
    text = run(tool, ["translate", "-mlir-to-graphdef"], lowered)
    return text_format.Parse(text, tf.compat.v1.GraphDef())


def evaluate(graph_def: Any, **feeds: Any) -> Any:
    """The value of `y`. An entry function's ends become plain nodes, as a session needs."""
    for node in graph_def.node:
        if node.op == "_Retval":
            node.op = "Identity"
            del node.attr["index"]
        elif node.op == "_Arg":
            dtype = node.attr["T"].type
            node.op = "Placeholder"
            node.ClearField("attr")
            node.attr["dtype"].type = dtype
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run("y:0", {f"{name}:0": value for name, value in feeds.items()})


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
    ops = [node.op for node in bridged.node]
    error = np.abs(evaluate(bridged, x=x) - evaluate(graph.as_graph_def(), x=x)).max()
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
    bridged = through_bridge(tool, first_module("walkthrough"), TPU, export)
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


def with_variables(model: str, call: str, input_type: str) -> str:
    """Makes `model` a callee. `call` gets %x and the variables %a and %b, and defines %r."""
    return (
        model.replace("func.func @main", "func.func private @model")
        + f"""
!f = tensor<f32>
func.func @main(%x: {input_type}) -> tensor<3xf32>
    attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
  %start = "tf.Const"() {{value = dense<0.25> : !f}} : () -> !f
  %a = "tf.VarHandleOp"() {{container = "", shared_name = "a"}} : () -> !var
  %b = "tf.VarHandleOp"() {{container = "", shared_name = "b"}} : () -> !var
  "tf.AssignVariableOp"(%a, %start) : (!var, !f) -> ()
  "tf.AssignVariableOp"(%b, %start) : (!var, !f) -> ()
  {call}
  %p = "tf.ReadVariableOp"(%a) : (!var) -> !f
  %q = "tf.ReadVariableOp"(%b) : (!var) -> !f
  %y = "tf.Pack"(%p, %q, %r) : (!f, !f, !f) -> tensor<3xf32>
  return %y : tensor<3xf32>
}}"""
    )


def overlap_faults(tool: Path, export: str) -> list[str]:
    """A loop whose steps may overlap must leave in its variables what it did before."""
    # With steps of 0.25 up to `x`, a condition that ran early would show.
    model = first_module("chains").replace('VariableOp"(%a, %x)', 'VariableOp"(%a, %step)')
    step = '%step = "tf.Const"() {value = dense<0.25> : tensor<f32>} : () -> tensor<f32>'
    model = model.replace('"tf.AssignAdd', f'{step}\n"tf.AssignAdd')
    call = """func.call @model(%a, %b, %x) : (!var, !var, !f) -> ()
              %r = "tf.Identity"(%x) : (!f) -> !f"""
    mlir = with_variables(model, call, "!f")
    plain, overlapped = (
        through_bridge(tool, mlir, ["-inline"], export + option)
        for option in ("", "=overlap-iterations")
    )
    carried = [
        len(node.attr["T"].list.type)
        for graph in (plain, overlapped)
        for node in graph.node
        if node.op == "While"
    ]
    faults = [] if carried == [3, 5] else [f"its loops carry {carried} values"]
    for x in (0.0, 0.5, 500.0):
        expected, found = evaluate(plain, x=x), evaluate(overlapped, x=x)
        if not np.array_equal(expected, found):
            faults.append(f"gives {found} for {expected}")
    return faults


def pipelining_faults(tool: Path, export: str) -> list[str]:
    """Each step must run once, with a lookup that misses only the last step's update."""
    call = "%r = func.call @model(%a, %x, %start) : (!var, tensor<i32>, !f) -> !f"
    mlir = with_variables(first_module("embedding_pipeline"), call, "tensor<i32>")
    mlir = run(tool, ["opt", "-tf-embedding-pipelining"], mlir)
    # With one replica, the programs without their marks are ordinary ops.
    mlir = re.sub(r".*tf.TPU(ReplicateMetadata|CompilationResult).*", "", mlir)
    mlir = re.sub(r"tf.TPUReplicated(In|Out)put", "tf.Identity", mlir)
    mlir = re.sub(r"{_replication_info[^}]*}", "", mlir)
    graph = through_bridge(tool, mlir, ["-inline"], export)
    faults = []
    for steps in range(6):
        total, tables = 0.25, [0.25, 0.25]
        for _ in range(steps):
            loss = tables[-2] ** 2
            total += loss
            tables.append(tables[-1] - loss)
        found = evaluate(graph, x=steps)
        if not np.allclose(found, [tables[-1], 0.25, total]):
            faults.append(f"gives {found} after {steps} steps")
    return faults


def convolution(size: tuple[int, int], taps: tuple[int, int], stride: int, padding: str) -> str:
    """A program that gives a convolution and its filter's gradient, as one vector."""
    lost = taps if padding == "VALID" else (1, 1)
    height, width = ((whole - part) // stride + 1 for whole, part in zip(size, lost, strict=True))
    attrs = f'{{padding = "{padding}", strides = [1, {stride}, {stride}, 1]}}'
    return f"""
!x = tensor<2x{size[0]}x{size[1]}x3xf32>
!w = tensor<{taps[0]}x{taps[1]}x3x8xf32>
!o = tensor<2x{height}x{width}x8xf32>
!y = tensor<?xf32>
func.func @main(%x: !x, %w: !w) -> !y
    attributes {{tf.entry_function = {{inputs = "x,w", outputs = "y"}}}} {{
  %data = "tf.Iterator"() {{container = "", shared_name = "data", output_types = [f32],
      output_shapes = [#tf_type.shape<*>], device = "/device:CPU:0"}}
      : () -> tensor<!tf_type.resource>
  %next = "tf.IteratorGetNext"(%data) {{device = "/device:CPU:0"}}
      : (tensor<!tf_type.resource>) -> !x
  %y = "tf_device.cluster_func"(%next, %w) {{func = @program}} : (!x, !w) -> !y
  return %y : !y
}}
func.func private @program(%x: !x, %w: !w) -> !y {{
  %sizes = "tf.Shape"(%w) : (!w) -> tensor<4xi32>
  %flat = "tf.Const"() {{value = dense<-1> : tensor<1xi32>}} : () -> tensor<1xi32>
  %axis = "tf.Const"() {{value = dense<0> : tensor<i32>}} : () -> tensor<i32>
  %o = "tf.Conv2D"(%x, %w) {attrs} : (!x, !w) -> !o
  %g = "tf.Conv2DBackpropFilter"(%x, %sizes, %o) {attrs} : (!x, tensor<4xi32>, !o) -> !w
  %0 = "tf.Reshape"(%o, %flat) : (!o, tensor<1xi32>) -> !y
  %1 = "tf.Reshape"(%g, %flat) : (!w, tensor<1xi32>) -> !y
  %y = "tf.ConcatV2"(%0, %1, %axis) : (!y, !y, tensor<i32>) -> !y
  return %y : !y
}}"""


def space_to_depth_faults(tool: Path, export: str) -> list[str]:
    """Whole numbers make the sums exact, so the folded picture must give the very same ones."""
    random = np.random.default_rng(0)
    faults = []
    for size, taps, stride, padding in (
        ((12, 16), (7, 7), 2, "VALID"),
        ((12, 16), (7, 7), 2, "SAME"),
        ((12, 18), (5, 4), 3, "SAME"),
        ((12, 18), (2, 3), 3, "VALID"),
        ((16, 8), (3, 6), 4, "SAME"),
    ):
        x, w = (random.integers(-3, 4, shape) for shape in ((2, *size, 3), (*taps, 3, 8)))
        results = []
        for passes in ([], ["-tf-tpu-space-to-depth-pass"]):
            model = convolution(size, taps, stride, padding)
            mlir = run(tool, ["opt", "-canonicalize", *passes], model)
            mlir = re.sub(r'"tf.IteratorGetNext".*->', '"tf.Identity"(%arg0) : (!x) ->', mlir)
            mlir = model.split("func.func")[0] + re.sub(r'.*"tf.Iterator".*', "", mlir)
            graph = through_bridge(tool, mlir, XLA[1:], export)
            results.append(evaluate(graph, x=x, w=w))
        if "tf.SpaceToDepth" not in mlir or not np.array_equal(*results):
            faults.append(f"is wrong or missing for {size, taps, stride, padding}")
    return faults


def check_bridge(tool: Path) -> bool:
    passed = True
    checks = (xla_faults, tpu_faults, overlap_faults, pipelining_faults, space_to_depth_faults)
    for find_faults in checks:
        name = find_faults.__name__.removesuffix("_faults")
        for export in ("-tf-dialect-to-executor-v1", "-tf-dialect-to-executor-v2"):
            faults = find_faults(tool, export)
            print(f"{name} {export}: {'; '.join(faults) or 'ok'}")
            passed &= not faults
    return passed
