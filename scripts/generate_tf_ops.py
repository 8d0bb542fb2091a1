"""Writes crates/tf/data/ops.txt from the installed TensorFlow package.

    zoo/zoo python scripts/generate_tf_ops.py

The op registry gives the signatures, and the package's C++ headers tell how MLIR treats each op.
crates/tf/src/signature/parse.rs describes the format of the table.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import test_ops

OUTPUT = Path(__file__).resolve().parent.parent / "crates/tf/data/ops.txt"
HEADERS = Path(tf.__file__).parent / "include/tensorflow/compiler/mlir/tensorflow/ir"

# Our name for a trait, and the text that betrays it in an op's C++ class.
TRAITS = {
    "Pure": "AlwaysSpeculatableImplTrait",
    "DeclaresEffects": "MemoryEffectOpInterface::Trait",
    "MlirCommutative": "OpTrait::IsCommutative",
    "Idempotent": "TF::IsIdempotent",
    "Involution": "TF::IsInvolution",
    "SameType": "TF::SameOperandsAndResultTypeResolveRef",
    "SameShape": "OpTrait::SameOperandsAndResultShape",
    "SameElementType": "SameOperandsAndResultElementType",
    "Broadcastable": "ResultsBroadcastableShape",
    "CwiseUnary": "TF::CwiseUnary",
    "CwiseBinary": "TF::CwiseBinary",
    "LayoutAgnostic": "TF::LayoutAgnostic",
    "NoConstantFold": "TF::NoConstantFold",
    "CannotDuplicate": "TF::CannotDuplicate",
    "UniqueResourceAllocation": "TF::UniqueResourceAllocation",
    "OperandSegments": "AttrSizedOperandSegments",
    "ResultSegments": "AttrSizedResultSegments",
    "NamesResults": "getAsmResultNames",
}

# The field of an AttrValue that holds each kind of attribute.
FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}


@dataclass
class MlirOp:
    """What the headers say of one op."""

    traits: list[str] = field(default_factory=list)
    inherent: list[str] = field(default_factory=list)
    derived: list[str] = field(default_factory=list)


# The quantizer adds these to the dialect, and the package has no header of them.
QUANTIZER_OPS = {
    "CalibrationStatisticsSaver": MlirOp(
        ["Mlir"], ["calibration_methods!", "ids!", "output_file_path!"], ["Tin"]
    ),
    "CustomAggregator": MlirOp(
        ["Mlir"], ["calibration_method", "id!", "max_percentile", "min_percentile", "num_bins"]
    ),
    "DumpTensor": MlirOp(
        ["Mlir"], ["enabled!", "file_name!", "func_name!", "log_dir_path!", "node_name!"], ["T"]
    ),
}


def read_mlir_ops() -> dict[str, MlirOp]:
    headers = [HEADERS / "tf_all_ops.h.inc", *sorted(HEADERS.glob("host_runtime/*.h.inc"))]
    ops = dict(QUANTIZER_OPS)
    for header in headers:
        classes = re.finditer(
            r"^class \w+ : public ::mlir::Op<.*?^};", header.read_text(), re.M | re.S
        )
        for match in classes:
            if name := re.search(r'StringLiteral\("tf\.(\w+)"\)', match[0]):
                ops[name[1]] = read_class(match[0])
    return ops


def read_class(text: str) -> MlirOp:
    listed = re.search(r"attrNames\[\] = \{(.*)\};", text)
    names = re.findall(r'"(\w+)"', listed[1]) if listed else []
    stored = dict(
        (name, cast)
        for cast, name in re.findall(r"llvm::(\w+)<\S+>\(getProperties\(\)\.(\w+)", text)
    )
    op = MlirOp(["Mlir", *(ours for ours, theirs in TRAITS.items() if theirs in text)])
    if "Pure" in op.traits:
        op.traits.remove("DeclaresEffects")
    for name in names:
        if name in stored:
            op.inherent.append(name + ("!" if stored[name] == "cast" else ""))
        elif not name.endswith("SegmentSizes"):
            op.derived.append(name)
    return op


def type_name(code: int) -> str:
    return str(types_pb2.DataType.Name(code)).removeprefix("DT_").lower()


def item_text(kind: str, item: Any) -> str:
    if kind == "string":
        return "'" + quote(item, safe="")
    if kind == "type":
        return type_name(item)
    if kind == "shape":
        return "*" if item.unknown_rank else "x" + "x".join(str(d.size) for d in item.dim)
    if kind == "func":
        return "'" + quote(item.name, safe="")
    if kind == "tensor":
        return "'" + quote(item.SerializeToString(), safe="")
    return str(item).lower()


def items_text(kind: str, items: Iterable[Any]) -> str:
    return ",".join(item_text(kind, item) for item in items)


def attr_text(attr: Any) -> str:
    is_list = attr.type.startswith("list(")
    kind = attr.type.removeprefix("list(").removesuffix(")")
    slot = FIELDS.get(kind, kind)
    parts = [attr.name, kind + ("[]" if is_list else "")]
    if attr.HasField("default_value"):
        value = attr.default_value
        items = getattr(value.list, slot) if is_list else [getattr(value, slot)]
        parts.append("=" + items_text(kind, items))
    if allowed := getattr(attr.allowed_values.list, slot):
        parts.append("?" + items_text(kind, allowed))
    if attr.has_minimum:
        parts.append(f">{attr.minimum}")
    return ":".join(parts)


def arg_text(arg: Any) -> str:
    if arg.type_list_attr:
        kind = "@" + arg.type_list_attr
    else:
        kind = "$" + arg.type_attr if arg.type_attr else type_name(arg.type)
    count = "*" + arg.number_attr if arg.number_attr else ""
    return f"{arg.name}:{'&' if arg.is_ref else ''}{kind}{count}"


def line(name: str, op: Any, mlir: MlirOp) -> str:
    flags = {"Registered": op.name, "Stateful": op.is_stateful, "Commutative": op.is_commutative}
    columns = [
        [name],
        [arg_text(arg) for arg in op.input_arg],
        [arg_text(arg) for arg in op.output_arg],
        [attr_text(attr) for attr in op.attr],
        [flag for flag, present in flags.items() if present] + mlir.traits,
        mlir.inherent,
        mlir.derived,
    ]
    return "|".join(" ".join(column) for column in columns)


def main() -> None:
    registry = op_def_pb2.OpList.FromString(
        pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    )
    # The wheel also registers the ops of its own unit tests, under names such as "A" and "Unary".
    fixtures = {name for name, value in vars(test_ops).items() if value is not Any}
    ops = {op.name: op for op in registry.op if op.name not in fixtures}
    mlir = read_mlir_ops()
    lines = [
        line(name, ops.get(name, op_def_pb2.OpDef()), mlir.get(name, MlirOp()))
        for name in sorted(ops.keys() | mlir.keys())
    ]
    OUTPUT.write_text("\n".join(lines) + "\n")
    print(f"{len(ops)} registered ops, {len(mlir)} in MLIR, from TensorFlow {tf.__version__}")


if __name__ == "__main__":
    main()
