//! Common subexpression elimination.

use crate::Pass;
use rustc_hash::FxHashMap;
use tfmill_ir::{Attrs, Block, Effect, Ir, Name, Op, Traits, Type, Value};

pub static CSE: Pass =
    Pass::on_any_op("cse", "Merges ops that compute the same values", |ir, root, _| {
        eliminate_common_subexpressions(ir, root);
        Ok(())
    });

#[derive(Clone, PartialEq, Eq, Hash)]
struct Expression {
    name: Name,
    operands: Vec<Value>,
    results: Vec<Type>,
    attrs: Attrs,
}

type Available = FxHashMap<Expression, Op>;

pub fn eliminate_common_subexpressions(ir: &mut Ir, root: Op) {
    simplify_regions(ir, root, &mut Available::default());
}

fn simplify_regions(ir: &mut Ir, op: Op, outer: &mut Available) {
    let mut own = Available::default();
    let available =
        if ir.has(op, Traits::ISOLATED.and(Traits::UNKNOWN)) { &mut own } else { outer };
    for block in
        ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect::<Vec<_>>()
    {
        simplify_block(ir, block, available);
    }
}

fn simplify_block(ir: &mut Ir, block: Block, available: &mut Available) {
    let mut added = Vec::new();
    for op in ir.ops(block).collect::<Vec<_>>() {
        if !ir.regions(op).is_empty() {
            simplify_regions(ir, op, available);
        }
        if ir.is_dead(op) {
            ir.erase(op);
        } else if let Some(expression) = expression(ir, op) {
            if let Some(&earlier) = available.get(&expression) {
                let values = ir.results(earlier).to_vec();
                ir.replace(op, &values);
            } else {
                available.insert(expression.clone(), op);
                added.push(expression);
            }
        }
    }
    for expression in added {
        available.remove(&expression);
    }
}

fn expression(ir: &Ir, op: Op) -> Option<Expression> {
    let mergeable = ir.regions(op).is_empty()
        && !ir.has(op, Traits::TERMINATOR)
        && ir.effect(op) == Effect::None;
    tfmill_ir::require!(mergeable);
    let mut operands = ir.operands(op).to_vec();
    if ir.has(op, Traits::COMMUTATIVE) {
        operands.sort_unstable();
    }
    Some(Expression {
        name: ir.name(op),
        operands,
        results: ir.result_types(op),
        attrs: ir.attrs(op).clone(),
    })
}
