//! Keras exports one function under two keys. The copy is dropped.

use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Attrs, Ir, Mapping, Op};
use tfmill_tf::saved_model::exported_names;

use super::signatures::DEFAULT_KEY;

/// Erases the entries that compute just what `serving_default` does, under the same names.
pub(super) fn drop_copies_of_default(ir: &mut Ir, entries: &[Op]) {
    let Some((&default, others)) = entries.split_first() else { return };
    if exported_names(ir, default) != [DEFAULT_KEY] {
        return;
    }
    for &other in others {
        let same = |attr| ir.attrs(default).get(attr) == ir.attrs(other).get(attr);
        if same("arg_attrs") && same("res_attrs") && are_equivalent(ir, default, other) {
            ir.erase(other);
        }
    }
}

fn are_equivalent(ir: &Ir, first: Op, second: Op) -> bool {
    let mut pending = vec![(first, second)];
    let mut seen = FxHashSet::default();
    while let Some((first, second)) = pending.pop() {
        if first != second
            && seen.insert((first, second))
            && !same_body(ir, first, second, &mut pending)
        {
            return false;
        }
    }
    true
}

/// Compares op by op, and leaves the pairs of functions that they call in `callees`.
fn same_body(ir: &Ir, first: Op, second: Op, callees: &mut Vec<(Op, Op)>) -> bool {
    let (ops, counterparts) = (ir.descendants(first), ir.descendants(second));
    if ir.signature(first) != ir.signature(second) || ops.len() != counterparts.len() {
        return false;
    }
    let mut mapping = Mapping::default();
    mapping.insert_all(ir.function_args(first), ir.function_args(second));
    ops.into_iter().zip(counterparts).all(|(a, b)| {
        mapping.insert_all(ir.results(a), ir.results(b));
        let functions =
            |op| ir.symbol_uses(op).into_iter().filter_map(move |(_, name)| ir.lookup(op, name));
        if ir.regions(a).is_empty() {
            callees.extend(functions(a).zip(functions(b)));
        }
        ir.name(a) == ir.name(b)
            && ir.result_types(a) == ir.result_types(b)
            && ir
                .operands(a)
                .iter()
                .map(|&value| mapping.get(value))
                .eq(ir.operands(b).iter().copied())
            && same_attrs(ir.attrs(a), ir.attrs(b))
    })
}

fn same_attrs(a: &Attrs, b: &Attrs) -> bool {
    let same = |a: &Attr, b: &Attr| match (a, b) {
        (Attr::Dense(a_type, a), Attr::Dense(b_type, b)) => a_type == b_type && a.same_contents(b),
        _ => a.map_symbols(&|_| "") == b.map_symbols(&|_| ""),
    };
    a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
}
