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
    let is_isolated = ir.has(op, Traits::ISOLATED.and(Traits::UNKNOWN));
    for block in
        ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect::<Vec<_>>()
    {
        if is_isolated {
            simplify_block(ir, block, &mut Available::default(), &mut |_| {});
        } else {
            let mut added = Vec::new();
            simplify_block(ir, block, outer, &mut |expression| added.push(expression.clone()));
            added.iter().for_each(|expression| _ = outer.remove(expression));
        }
    }
}

fn simplify_block(
    ir: &mut Ir,
    block: Block,
    available: &mut Available,
    added: &mut dyn FnMut(&Expression),
) {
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
                added(&expression);
                available.insert(expression, op);
            }
        }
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
