"""MLIR modules of about a given number of ops, each large in another way."""

from __future__ import annotations

from collections.abc import Callable, Iterable

T = "tensor<4xf32>"
OPEN = "tensor<*xf32>"
HANDLE = f"tensor<!tf_type.resource<{T}>>"


def op(name: str, *operands: str, attrs: str = "", ty: str = T) -> str:
    types = ", ".join([ty] * len(operands))
    return f'"tf.{name}"({", ".join(operands)}) {{{attrs}}} : ({types}) -> {ty}'


def constant(number: int) -> str:
    return op("Const", attrs=f"value = dense<{number}.5> : {T}")


def main(lines: Iterable[str], result: str, ty: str = T, functions: str = "") -> str:
    entry = 'attributes {tf.entry_function = {inputs = "x", outputs = "y"}}'
    body = "\n".join(lines)
    versions = "tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 900 : i32}"
    return f"""module attributes {{{versions}}} {{
        func.func @main(%v0: {T}) -> {ty} {entry} {{\n{body}\nreturn {result} : {ty}\n}}
        {functions}}}"""


def chain(ops: int) -> str:
    """Every shape is to be inferred from the one before."""
    first = f'%v1 = "tf.Sin"(%v0) : ({T}) -> {OPEN}'
    kinds = ("Tanh", "Identity", "Neg")
    rest = (f"%v{i + 1} = {op(kinds[i % 3], f'%v{i}', ty=OPEN)}" for i in range(1, ops))
    return main([first, *rest], f"%v{ops}", OPEN)


def fan(ops: int) -> str:
    """One value has all the users, and one op all the operands."""
    count = ops // 2
    lines = [
        f"%c{i} = {constant(i)}\n%p{i} = {op('Maximum', '%v0', f'%c{i}')}" for i in range(count)
    ]
    return main([*lines, f"%y = {op('AddN', *(f'%p{i}' for i in range(count)))}"], "%y")


def constants(ops: int) -> str:
    """Folds to one number, and all the constants are equal."""
    count = ops // 2
    lines = (
        f"%c{i} = {constant(1)}\n%s{i + 1} = {op('AddV2', f'%s{i}', f'%c{i}')}"
        for i in range(count)
    )
    return main([f"%s0 = {constant(0)}", *lines], f"%s{count}")


def calls(ops: int) -> str:
    count = ops // 4
    settings = 'config = "", config_proto = "", executor_type = ""'
    lines = (
        f"%v{i + 1} = {op('PartitionedCall', f'%v{i}', attrs=f'f = @f{i}, {settings}')}"
        for i in range(count)
    )
    body = f"{{\n%y = {op('Sin', '%x')}\nreturn %y : {T}\n}}"
    functions = "\n".join(f"func.func private @f{i}(%x: {T}) -> {T} {body}" for i in range(count))
    return main(lines, f"%v{count}", functions=functions)


def branches(ops: int) -> str:
    count = ops // 7
    line = f"""%b{{i}} = "tf.ToBool"(%v{{i}}) : ({T}) -> tensor<i1>
        %v{{next}} = "tf.If"(%b{{i}}, %v{{i}}) {{{{then_branch = @a{{i}}, else_branch = @b{{i}},
            is_stateless = true}}}} : (tensor<i1>, {T}) -> {T}"""
    functions = (
        f"func.func private @{name}{i}(%x: {T}) -> {T} {{\n%y = {op(kind, '%x')}\nreturn %y : {T}}}"
        for i in range(count)
        for name, kind in (("a", "Sin"), ("b", "Cos"))
    )
    lines = (line.format(i=i, next=i + 1) for i in range(count))
    return main(lines, f"%v{count}", functions="\n".join(functions))


def variables(ops: int) -> str:
    count = ops // 4
    lines = (
        f"""%h{i} = "tf.VarHandleOp"() {{container = "", shared_name = "v{i}"}} : () -> {HANDLE}
        "tf.AssignVariableOp"(%h{i}, %v{i}) : ({HANDLE}, {T}) -> ()
        %r{i} = "tf.ReadVariableOp"(%h{i}) : ({HANDLE}) -> {T}
        %v{i + 1} = {op("Sin", f"%r{i}")}"""
        for i in range(count)
    )
    return main(lines, f"%v{count}")


def islands(ops: int) -> str:
    """An executor graph whose nodes have control edges too."""
    count = ops // 3
    lines = (
        f"%n{i + 1}, %c{i + 1} = tf_executor.island(%c{i}) wraps {op('Sin', f'%n{i}')}"
        for i in range(count)
    )
    first = f"%y = tf_executor.graph {{\n%n0, %c0 = tf_executor.island wraps {op('Sin', '%v0')}"
    return main([first, *lines, f"tf_executor.fetch %n{count} : {T}\n}}"], "%y")


def cluster(ops: int) -> str:
    mark = '_replication_info = "c", _xla_compile_device_type = "TPU"'
    replicas = f'{mark}, device = "", num_replicas = 1 : i64, topology = ""'
    lines = (f"%v{i + 1} = {op('Sin', f'%v{i}', attrs=mark)}" for i in range(ops))
    return main([f'"tf.TPUReplicateMetadata"() {{{replicas}}} : () -> ()', *lines], f"%v{ops}")


PIPELINES: list[tuple[Callable[[int], str], str]] = [
    (chain, "-tf-shape-inference -canonicalize -cse"),
    (chain, "-tf-standard-pipeline"),
    (fan, "-tfl-prepare-tf -tfl-legalize-tf -tfl-optimize"),
    (constants, "-canonicalize"),
    (calls, "-tf-shape-inference -inline -symbol-dce"),
    (branches, "-tf-functional-control-flow-to-regions -inline"),
    (branches, "-tf-functional-control-flow-to-regions -tf-region-control-flow-to-functional"),
    (variables, "-tf-functional-to-executor-conversion -tf-executor-break-up-islands"),
    (islands, "-tf-executor-graph-pruning -tf-executor-island-coarsening"),
    (cluster, "-tf-tpu-cluster-formation -tf-device-cluster-outlining"),
]
