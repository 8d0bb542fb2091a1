"""Models for the report's test and benchmark, as MLIR text."""

TYPE = "tensor<1x8xf32>"


def quoted(name: str) -> str:
    return '"' + "".join(f"\\{byte:02X}" for byte in name.encode()) + '"'


def function(lines: list[str], result: str, attributes: str = "") -> str:
    head = f"func.func @main(%x: {TYPE}) -> {TYPE} {attributes} {{"
    return "\n".join([head, *lines, f"return {result} : {TYPE}", "}"])


def named_everywhere(name: str) -> str:
    """`name` is that of a node, a weight, the input and an attribute's value."""
    text = quoted(name)
    lines = [
        f'%w = "tf.Const"() {{value = dense<2.0> : {TYPE}}} : () -> {TYPE} loc({text})',
        f'%0 = "tf.Mul"(%x, %w) : ({TYPE}, {TYPE}) -> {TYPE} loc({text})',
        f'%1 = "tf.Unheard"(%0) {{note = {text}}} : ({TYPE}) -> {TYPE} loc("last")',
    ]
    entry = f'attributes {{tf.entry_function = {{inputs = {text}, outputs = "y"}}}}'
    return function(lines, "%1", entry)


def residual_blocks(count: int) -> str:
    """Five operators in each block, one of which also takes the model's input."""
    matrix = "tensor<8x8xf32>"
    lines, last = [], "%x"
    for at in range(count):
        steps = [
            ("MatMul", [last, f"%w{at}"], [TYPE, matrix]),
            ("Tanh", [f"%MatMul{at}"], [TYPE]),
            ("Sigmoid", [f"%MatMul{at}"], [TYPE]),
            ("SelectV2", ["%mask", f"%Tanh{at}", f"%Sigmoid{at}"], ["tensor<1x8xi1>", TYPE, TYPE]),
            ("AddV2", [last, f"%SelectV2{at}"], [TYPE, TYPE]),
        ]
        lines.append(f'%w{at} = "tf.Const"() {{value = dense<{at}.5> : {matrix}}} : () -> {matrix}')
        lines += [
            f'%{op}{at} = "tf.{op}"({", ".join(operands)}) : ({", ".join(types)}) -> {TYPE}'
            f' loc("block_{at}/{op}")'
            for op, operands, types in steps
        ]
        last = f"%AddV2{at}"
    mask = f'%mask = "tf.IsFinite"(%x) : ({TYPE}) -> tensor<1x8xi1> loc("mask")'
    return function([mask, *lines], last)
