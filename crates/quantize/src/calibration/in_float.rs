//! The values that get no range, since no grid would do.

use crate::roles::real_operands;
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, Type, Value};
use tfmill_tfl::{Family, family};

/// Squares that are computed in float, and their sums on the way to a root. They span twice as many
/// bits as what was squared, so that no grid suits both the usual ones and the largest.
pub fn variances(ir: &Ir, ops: &[Op]) -> FxHashSet<Value> {
    let mut variances = FxHashSet::default();
    for &op in ops {
        let mut computed =
            real_operands(ir, op).into_iter().filter(|it| ir.constant_attr(it.1).is_none());
        let is_variance = match ir.name(op) {
            "tfl.square" | "tfl.squared_difference" => true,
            "tfl.add" | "tfl.maximum" | "tfl.mean" | "tfl.sub" | "tfl.sum" => {
                computed.all(|it| variances.contains(&it.1))
            }
            _ => false,
        };
        variances.extend(ir.result(op).filter(|_| is_variance));
    }
    variances
}

/// Floats on the way from wide integers back to such, as in scaling a size. They must be exact.
pub fn integer_arithmetic(ir: &Ir, ops: &[Op]) -> FxHashSet<Value> {
    let is_wide = |value: Option<Value>| {
        value.is_some_and(|value| [Type::I32, Type::I64].contains(&ir.element(value)))
    };
    let mut found = FxHashSet::default();
    for &op in ops {
        let is_derived = if ir.is(op, "tfl.cast") {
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
                || (ir.is(user, "tfl.cast") && is_wide(ir.result(user)))
        };
        if found.contains(&result) && !ir.users(result).all(goes_on) {
            found.remove(&result);
        }
    }
    found
}
