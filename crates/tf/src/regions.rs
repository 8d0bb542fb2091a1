//! The `tf` ops that hold regions or call a function.

use crate::effects;
use crate::signature::Trait;
use tfmill_ir::{Attr, Effect, Ir, Name, Op, OpDef, Traits};
use tfmill_rewrite::Inlining;

/// Completes the definition of the op `name` if it is one of these.
pub(crate) fn complete(name: &str, def: OpDef) -> OpDef {
    match name {
        "Yield" => def.traits(Traits::TERMINATOR),
        "IfRegion" => def.regions(2).traits(Traits::RECURSIVE_EFFECTS),
        "WhileRegion" => def.regions(2).traits(Traits::RECURSIVE_EFFECTS).effect(effects::of_loop),
        "CaseRegion" => def.any_regions(true).traits(Traits::RECURSIVE_EFFECTS),
        "GeneratorDatasetRegion" => def.regions(3),
        "PartitionedCall" | "LegacyCall" => def.callee(callee).effect(effects::of_stateless_call),
        "StatefulPartitionedCall" => def.callee(callee),
        // MLIR calls it pure, but its function may write variables and draw random numbers.
        "XlaLaunchV2" => def.effect(|_, _| Effect::Write),
        _ => def,
    }
}

fn callee(ir: &Ir, call: Op) -> Option<Name> {
    match ir.attr(call, "f")? {
        Attr::Symbol(name) | Attr::Func(name, _) => Some(name),
        _ => None,
    }
}

pub(crate) static INLINING: Inlining = Inlining {
    allows: |ir, call, callee, is_last_use| {
        let is_compiled_apart =
            ir.attrs(call).contains("_tpu_replicate") || ir.flag(callee, "tf._noinline");
        !is_compiled_apart
            && (is_last_use || ir.descendants(callee).into_iter().all(|op| can_duplicate(ir, op)))
    },
    adopt: |ir, call, op| {
        let device = |op| ir.attr(op, "device").filter(|device| device.as_str() != Some(""));
        if let (Some(device), None) = (device(call).cloned(), device(op)) {
            ir.set_attr(op, "device", device);
        }
    },
};

/// An op that owns state, such as a random generator, would behave differently as two.
fn can_duplicate(ir: &Ir, op: Op) -> bool {
    ir.dialect_name(op) != "tf"
        || ir.flag(op, "is_stateless")
        || crate::signature_of(ir, op).is_some_and(|signature| {
            !signature.has(Trait::CannotDuplicate)
                && (signature.has(Trait::Mlir) || !signature.has(Trait::Stateful))
        })
}
