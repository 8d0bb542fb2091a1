//! What `tf` ops do to state, as far as generic passes need to know.

use crate::signature::{Signature, Trait};
use tfmill_ir::{Effect, Ir, Op, Traits};

/// Ops that only read or allocate state, so that they can go once unused.
const READ_ONLY: &[&str] = &[
    "HashTable",
    "HashTableV2",
    "LookupTableExportV2",
    "LookupTableFind",
    "LookupTableFindV2",
    "LookupTableSize",
    "LookupTableSizeV2",
    "MutableDenseHashTableV2",
    "MutableHashTableOfTensorsV2",
    "MutableHashTableV2",
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "StackV2",
    "TensorArrayConcatV3",
    "TensorArrayGatherV3",
    "TensorArrayReadV3",
    "TensorArraySizeV3",
    "TensorArrayV3",
    "VarHandleOp",
    "VarIsInitializedOp",
    "Variable",
    "VariableShape",
    "VariableV2",
];

pub(crate) fn traits(signature: &Signature) -> Traits {
    let by_registry = !signature.has(Trait::Mlir)
        && !signature.has(Trait::Stateful)
        && !signature.inputs.iter().any(|input| input.is_ref);
    if signature.has(Trait::Pure) || by_registry {
        Traits::PURE
    } else if READ_ONLY.contains(&signature.name) {
        Traits::READ_ONLY
    } else {
        Traits::NONE
    }
}

/// `PartitionedCall` and `LegacyCall` count as pure, but graphs do use them for functions that
/// take a resource and write to it.
pub(crate) fn of_stateless_call(ir: &Ir, call: Op) -> Effect {
    let takes_resource = ir.operand_types(call).into_iter().any(crate::data_type::is_resource);
    if takes_resource { Effect::Write } else { Effect::None }
}

/// A loop that does not say that it is stateless stays, as in TensorFlow: it may be waiting.
pub(crate) fn of_loop(ir: &Ir, op: Op) -> Effect {
    if !ir.flag(op, "is_stateless") {
        return Effect::Write;
    }
    let nested = ir.children(op).filter(|&child| !ir.has(child, Traits::TERMINATOR));
    nested.map(|child| ir.effect(child)).max().unwrap_or(Effect::None)
}
