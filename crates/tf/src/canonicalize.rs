//! The rules that `canonicalize` applies to `tf` ops.

mod algebra;
mod control;
mod hoist;
mod structure;
mod upgrade;

use tfmill_ir::{Attrs, Ir, Op, Traits};
use tfmill_rewrite::{Canonicalize, Outcome, Rewriter, Rule};

pub use structure::absorb_broadcast;

pub static LISTS: &[&[Rule]] = &[
    algebra::RULES,
    upgrade::RULES,
    hoist::RULES,
    structure::FORMULAS,
    structure::RULES,
    control::RULES,
];

/// The rules of one op, for its definition.
pub fn rules_of(name: &str) -> Option<Canonicalize> {
    const PLACING: &[Rule] =
        &[Rule { name: "a canonicalization of tf ops", file: file!(), roots: &[], apply }];
    applicable(name).next().map(|_| Canonicalize(PLACING))
}

fn applicable(name: &str) -> impl Iterator<Item = &'static Rule> {
    LISTS.iter().copied().flatten().filter(move |rule| rule.roots.contains(&name))
}

/// Applies the first rule that matches, and places what it builds as the root was placed.
fn apply(rw: &mut Rewriter, op: Op) -> Option<Outcome> {
    let first_new = rw.op_capacity();
    let built = |ir: &Ir| -> Vec<Op> {
        std::iter::successors(ir.previous(op), |&op| ir.previous(op))
            .take_while(|op| op.index() >= first_new)
            .collect()
    };
    let outcome = applicable(rw.name(op)).find_map(|rule| {
        let outcome = rule.attempt(rw, op);
        if outcome.is_none() {
            built(rw).into_iter().for_each(|abandoned| rw.erase(abandoned));
        }
        outcome
    })?;
    let placement = placement(rw, op);
    for new in built(rw) {
        if !rw.has(new, Traits::CONSTANT) {
            rw.edit_attrs(new, |attrs| attrs.extend(placement.clone()));
        }
    }
    Some(outcome)
}

/// The attributes that say where an op runs, which its replacements inherit.
pub fn placement(ir: &Ir, op: Op) -> Attrs {
    let is_placement =
        |name: &str| name == "device" || (name.starts_with('_') && name != "_output_shapes");
    ir.attrs(op).filtered(|name| is_placement(name) && !ir.def(op).is_inherent(name))
}
