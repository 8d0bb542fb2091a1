//! Moving out of a loop what is the same in every iteration.

use crate::analysis::{Aliases, ResourceId};
use crate::calls::mentioned_functions;
use crate::support::{is_stateless, needs, resources};
use rustc_hash::FxHashSet;
use tfmill_ir::{Effect, Ir, Op, Position, Traits, require};
use tfmill_rewrite::{Pass, Sealed};

pub static LOOP_INVARIANT_CODE_MOTION: Pass = Pass::on_any_op(
    "loop-invariant-code-motion",
    "Moves pure ops whose operands do not change out of loops",
    |ir, root, _| {
        for op in loops(ir, root) {
            hoist(ir, op, &|_, _| false);
        }
        Ok(())
    },
);

pub static HOIST_LOOP_INVARIANT: Pass = Pass::on_functions(
    "tf-hoist-loop-invariant",
    "Moves invariant ops, and reads of variables that the loop leaves alone, out of loops",
    |ir, function, _| {
        let aliases = Aliases::of_function(ir, function);
        // A caller may pass a variable that the function also opens by its name.
        let takes_resources = !resources(ir, ir.function_args(function)).is_empty();
        for op in loops(ir, function) {
            let written = written(ir, &aliases, op).filter(|_| !takes_resources);
            hoist(ir, op, &|ir, inner| {
                let handle = ir.operand(inner, 0).filter(|_| ir.is(inner, "tf.ReadVariableOp"));
                let read = handle.and_then(|handle| aliases.resources(handle));
                let both = read.zip(written.as_ref());
                both.is_some_and(|(read, written)| read.iter().all(|id| !written.contains(id)))
            });
        }
        Ok(())
    },
);

/// Those that there is room in front of.
fn loops(ir: &Ir, root: Op) -> Vec<Op> {
    let is_sealed = |parent| ir.def(parent).interface::<Sealed>().is_some();
    ir.descendants_post_order(root)
        .into_iter()
        .filter(|&op| matches!(ir.name(op), "tf.WhileRegion" | "tfl.while"))
        .filter(|&op| !ir.parent(op).is_some_and(is_sealed))
        .collect()
}

/// The resources that a loop may change, unless it could be any.
fn written(ir: &Ir, aliases: &Aliases, op: Op) -> Option<FxHashSet<ResourceId>> {
    let mut written = FxHashSet::default();
    for inner in ir.descendants(op) {
        let is_harmless = is_stateless(ir, inner) || ir.effect(inner) < Effect::Write;
        if is_harmless || ir.has(inner, Traits::RECURSIVE_EFFECTS) {
            continue;
        }
        let handles = resources(ir, ir.operands(inner));
        require!(!handles.is_empty() && mentioned_functions(ir, inner).is_empty());
        for handle in handles {
            written.extend(aliases.resources(handle)?);
        }
    }
    Some(written)
}

fn hoist(ir: &mut Ir, op: Op, is_steady_read: &dyn Fn(&Ir, Op) -> bool) {
    for inner in ir.children(op).collect::<Vec<_>>() {
        let is_outside = |value| ir.regions(op).iter().all(|&r| !ir.is_defined_in(value, r));
        if !ir.has(inner, Traits::TERMINATOR)
            && (ir.effect(inner) == Effect::None || is_steady_read(ir, inner))
            && needs(ir, inner).into_iter().all(is_outside)
        {
            ir.place(inner, Position::Before(op));
        }
    }
}
