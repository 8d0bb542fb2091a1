//! Removing what nothing needs.

use crate::Pass;
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op};

pub static SYMBOL_DCE: Pass = Pass::on_module(
    "symbol-dce",
    "Removes private functions and symbols that nothing refers to",
    |ir, module, _| {
        erase_dead_symbols(ir, module);
        Ok(())
    },
);

/// Erases the ops within `root` that have neither uses nor effects.
pub fn erase_dead_ops(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root).into_iter().rev() {
        if ir.is_dead(op) {
            ir.erase(op);
        }
    }
}

pub fn erase_dead_symbols(ir: &mut Ir, module: Op) {
    let (roots, private): (Vec<Op>, Vec<Op>) =
        ir.children(module).partition(|&op| ir.symbol_name(op).is_none() || ir.is_public(op));
    let live: FxHashSet<Op> = ir.reachable_symbols(&roots).into_iter().collect();
    private.into_iter().filter(|op| !live.contains(op)).for_each(|op| ir.erase(op));
}
