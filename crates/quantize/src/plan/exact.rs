//! What must stay in float since any rounding would show: whole numbers, and what is compared.
//!
//! Whole numbers are followed forwards from the ops that make them, as far as the samples show them
//! to stay whole, and then backwards from the places where an error would matter. The ops on both
//! walks stay in float. So does a comparison, if nothing has rounded its operands before: then it
//! would be the first to.

use super::{Plan, Precision, Reason};
use crate::roles::{Role, is_real, real_operands, real_results, role};
use crate::statistics::Statistics;
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, Traits, Type, Value, View};
use tfmill_tfl::{self as tfl, Family, Property, family};

pub fn spare(ir: &Ir, ops: &[Op], statistics: &Statistics, plan: &mut Plan) {
    let counts = whole_numbers(ir, ops, statistics, plan).into_iter();
    for op in counts.chain(integer_arithmetic(ir, ops)) {
        plan.raise(ir, op, Precision::Float, Reason::WholeNumbers);
    }
    for &op in ops {
        for op in comparison_of_floats(ir, op, plan).unwrap_or_default() {
            plan.raise(ir, op, Precision::Float, Reason::Comparison);
        }
    }
}

fn computed_operands(ir: &Ir, op: Op) -> impl Iterator<Item = Value> {
    let operands = real_operands(ir, op).into_iter().map(|(_, value)| value);
    operands.filter(|&value| ir.constant_attr(value).is_none())
}

fn is_equality(ir: &Ir, op: Op) -> bool {
    matches!(ir.name(op), tfl::Equal::NAME | tfl::NotEqual::NAME)
}

/// An op that makes a decision from values which nothing has rounded yet. For an equality, also
/// the ops that only bring those to it.
fn comparison_of_floats(ir: &Ir, op: Op, plan: &Plan) -> Option<Vec<Op>> {
    let decides = role(ir, op).is_some() && real_results(ir, op).is_empty();
    tfmill_ir::require!(decides && !Property::ReadsOnlyShape.holds(ir, op));
    let (mut found, mut pending) = (vec![op], Vec::from_iter(computed_operands(ir, op)));
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let Some(origin) = ir.defining_op(value) else {
            tfmill_ir::require!(!plan.scheme.has_integer_inputs);
            continue;
        };
        tfmill_ir::require!(!ir.is(origin, tfl::Dequantize::NAME));
        if plan.is_integer(ir, origin) && seen.insert(origin) {
            tfmill_ir::require!(is_equality(ir, op) && role(ir, origin) == Some(Role::Picks));
            found.push(origin);
            pending.extend(computed_operands(ir, origin));
        }
    }
    Some(found)
}

/// The ops that bring numbers which are whole by construction to a place where 2.99 is not 3: a
/// cast to an integer, an equality, or the caller. On their way they may be joined with others.
fn whole_numbers(ir: &Ir, ops: &[Op], statistics: &Statistics, plan: &Plan) -> Vec<Op> {
    let is_whole = |value: Value| statistics.of(value).is_some_and(|seen| seen.is_whole);
    let keeps_whole = |op: Op| {
        let selects = Property::Selects.holds(ir, op);
        (role(ir, op) == Some(Role::Picks) && !selects) || ir.result(op).is_some_and(is_whole)
    };
    let mut whole = FxHashSet::default();
    for &op in ops {
        let passes_on = keeps_whole(op) && computed_operands(ir, op).any(|it| whole.contains(&it));
        if passes_on || (makes_whole_numbers(ir, op) && ir.result(op).is_some_and(is_whole)) {
            whole.extend(real_results(ir, op));
        }
    }
    let (mut wanted, mut found) = (FxHashSet::default(), Vec::new());
    for &op in ops.iter().rev() {
        let is_carrier = real_results(ir, op).iter().any(|it| wanted.contains(it));
        let is_end = match ir.name(op) {
            "func.return" => !plan.scheme.has_integer_outputs,
            tfl::Cast::NAME => real_results(ir, op).is_empty(),
            _ => is_equality(ir, op) || ir.has(op, Traits::TERMINATOR),
        };
        let operands: Vec<_> = computed_operands(ir, op).filter(|it| whole.contains(it)).collect();
        if is_carrier || (is_end && !operands.is_empty()) {
            wanted.extend(operands);
            found.push(op);
        }
    }
    found
}

/// Whether the result can only be one of a few numbers, or is made from an integer.
fn makes_whole_numbers(ir: &Ir, op: Op) -> bool {
    let has_only_constants = || computed_operands(ir, op).next().is_none();
    match ir.name(op) {
        tfl::OneHot::NAME => true,
        // Bytes are pixels, which are measurements and not counts.
        tfl::Cast::NAME => {
            ir.operand(op, 0).is_some_and(|it| !is_real(ir, it) && ir.element(it) != Type::U8)
        }
        tfl::Gather::NAME | tfl::GatherNd::NAME => has_only_constants(),
        _ if Property::Selects.holds(ir, op) => has_only_constants(),
        _ => Property::GivesWholeNumbers.holds(ir, op),
    }
}

/// The ops on the way from wide integers back to such, as in scaling a size.
fn integer_arithmetic(ir: &Ir, ops: &[Op]) -> Vec<Op> {
    let is_wide = |value: Option<Value>| {
        value.is_some_and(|value| [Type::I32, Type::I64].contains(&ir.element(value)))
    };
    let mut found = FxHashSet::default();
    for &op in ops {
        let is_derived = if ir.is(op, tfl::Cast::NAME) {
            is_wide(ir.operand(op, 0))
        } else {
            let is_known = |it: &Value| found.contains(it) || ir.constant_attr(*it).is_some();
            family(ir, op) == Family::Elementwise && ir.operands(op).iter().all(is_known)
        };
        found.extend(ir.result(op).filter(|&result| is_derived && ir.ty(result).is_float()));
    }
    for result in ops.iter().rev().filter_map(|&op| ir.result(op)) {
        let goes_on = |user: Op| {
            ir.result(user).is_some_and(|it| found.contains(&it))
                || (ir.is(user, tfl::Cast::NAME) && is_wide(ir.result(user)))
        };
        if found.contains(&result) && !ir.users(result).all(goes_on) {
            found.remove(&result);
        }
    }
    found.into_iter().filter_map(|value| ir.defining_op(value)).collect()
}
