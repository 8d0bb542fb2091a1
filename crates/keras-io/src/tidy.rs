//! What is done to the function once all its layers are in it.

use std::collections::BTreeSet;

use tfmill_ir::{Ir, Loc, Op};

/// Erases the ops that nothing needs: masks that no layer heeds, and all beyond a cut.
pub fn sweep(ir: &mut Ir, function: Op) {
    for op in ir.children(function).collect::<Vec<_>>().into_iter().rev() {
        let results = ir.results(op);
        if !results.is_empty() && !results.iter().any(|&result| ir.is_used(result)) {
            ir.erase(op);
        }
    }
}

/// Leaves a layer's bare name to the ops that give its results. The others become `dense/MatMul`.
pub fn name_inner_ops(ir: &mut Ir, function: Op, ends: &BTreeSet<Op>) {
    for op in ir.descendants(function) {
        if let Some(layer) = ir.loc(op).node_name().filter(|_| !ends.contains(&op)) {
            let name = format!("{layer}/{}", ir.name(op).trim_start_matches("tf."));
            ir.set_loc(op, Loc::named(name));
        }
    }
}
