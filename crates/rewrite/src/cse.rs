//! Common subexpression elimination.

use crate::Pass;
use crate::twins::{Entry, Twins};
use smallvec::SmallVec;
use tfmill_ir::{Attrs, Block, Effect, Ir, Name, Op, Traits, Type, Value};

pub static CSE: Pass =
    Pass::on_any_op("cse", "Merges ops that compute the same values", |ir, root, _| {
        eliminate_common_subexpressions(ir, root);
        Ok(())
    });

pub fn eliminate_common_subexpressions(ir: &mut Ir, root: Op) {
    simplify_regions(ir, root, &mut Twins::default());
}

fn simplify_regions(ir: &mut Ir, op: Op, outer: &mut Twins) {
    let is_isolated = ir.has(op, Traits::ISOLATED.and(Traits::UNKNOWN));
    for block in
        ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect::<Vec<_>>()
    {
        if is_isolated {
            simplify_block(ir, block, &mut Twins::default());
        } else {
            simplify_block(ir, block, outer).into_iter().rev().for_each(|it| outer.forget(it));
        }
    }
}

/// Returns what it has added to `available`.
fn simplify_block(ir: &mut Ir, block: Block, available: &mut Twins) -> Vec<Entry> {
    let mut added = Vec::new();
    for op in ir.ops(block).collect::<Vec<_>>() {
        if !ir.regions(op).is_empty() {
            simplify_regions(ir, op, available);
        }
        if ir.is_dead(op) {
            ir.erase(op);
        } else if is_mergeable(ir, op) {
            match available.find_or_add(op, |op| expression(ir, op)) {
                Ok(earlier) => {
                    let values = ir.results(earlier).to_vec();
                    ir.replace(op, &values);
                }
                Err(entry) => added.push(entry),
            }
        }
    }
    added
}

fn is_mergeable(ir: &Ir, op: Op) -> bool {
    ir.regions(op).is_empty() && !ir.has(op, Traits::TERMINATOR) && ir.effect(op) == Effect::None
}

fn expression(ir: &Ir, op: Op) -> (Name, SmallVec<[Value; 4]>, SmallVec<[Type; 2]>, &Attrs) {
    let mut operands = SmallVec::from_slice(ir.operands(op));
    if ir.has(op, Traits::COMMUTATIVE) {
        operands.sort_unstable();
    }
    (ir.name(op), operands, ir.results(op).iter().map(|&it| ir.ty(it)).collect(), ir.attrs(op))
}
