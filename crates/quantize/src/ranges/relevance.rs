//! The part of a value's range that its grid must hold.
//!
//! It starts from what the samples showed. The range narrows where the only user cannot tell the
//! values beyond it apart, and widens to a table that other inputs may pick from. A value that is
//! only picked from, or that holds a filler which is meant to lose, gives no range at all.

use super::Range;
use crate::constants::constant_ranges;
use crate::recurrent::LSTM;
use crate::roles::{Role, is_real, real_operands};
use crate::statistics::{Histogram, Statistics};
use std::iter::successors;
use tfmill_ir::{Ir, Op, Value, View};
use tfmill_tfl::{self as tfl, Property, Spec};

pub struct Relevance<'a> {
    pub ir: &'a Ir,
    pub statistics: &'a Statistics,
    pub bits: u32,
    /// The role of an op that computes at this width.
    pub role: &'a dyn Fn(Op) -> Option<Role>,
}

/// Minus the logarithm of a quarter of a step of a result between 0 and 1.
pub fn faint(bits: u32) -> f32 {
    (bits + 2) as f32 * std::f32::consts::LN_2
}

impl Relevance<'_> {
    /// `None` if the other values of its group tell all that is needed.
    pub fn histogram(&self, value: Value) -> Option<Histogram> {
        let mut own = self.statistics.of(value)?.histogram.clone();
        // An LSTM reads all of its own results again, whatever its users make of them.
        if self.ir.defined_by(value, LSTM).is_none() {
            tfmill_ir::require!(!self.is_only_picked_from(value) && !self.has_losing_filler(value));
            own.clamp(self.range_that_matters(value));
            own.cover(self.table_behind(value));
        }
        Some(own)
    }

    /// Beyond this range, the value's only user gives the same result to within its own rounding.
    fn range_that_matters(&self, value: Value) -> Range {
        const OPEN: f32 = f32::INFINITY;
        let faint = faint(self.bits);
        let Some(user) = self.ir.single_user(value) else { return (-OPEN, OPEN) };
        if let Some(varies) = Spec::of(self.ir, user).and_then(|spec| spec.varies) {
            return varies(faint);
        }
        // Of what lies far below the largest in its row, softmax sees only that it does.
        let peak = self.statistics.of(value).and_then(|seen| seen.lowest_peak);
        (peak.map_or(-OPEN, |peak| peak - 3.0 * faint), OPEN)
    }

    /// Whether its users pick the same elements for any input, or clamp them, so that the range of
    /// their results will do.
    fn is_only_picked_from(&self, value: Value) -> bool {
        let ir = self.ir;
        let picks = |user: Op| {
            let compares = takes_extreme(ir, user) || Property::TakesExtremeOperand.holds(ir, user);
            let clamps =
                || real_operands(ir, user).iter().any(|it| ir.constant_attr(it.1).is_some());
            (self.role)(user) == Some(Role::Picks)
                && !depends_on_indices(ir, user)
                && (!compares || clamps())
                && !ir.result(user).is_some_and(|picked| self.has_losing_filler(picked))
        };
        ir.is_used(value) && ir.users(value).all(picks)
    }

    /// Whether `value` is padded or masked for users that take its extremes. The filler is often
    /// huge, so that it loses, and it does that as well from the end of the grid.
    fn has_losing_filler(&self, value: Value) -> bool {
        let ir = self.ir;
        let is_alike = |op: Op| (self.role)(op).is_some();
        let rearranges = |&op: &Op| {
            matches!(ir.name(op), tfl::Reshape::NAME | tfl::Transpose::NAME) && is_alike(op)
        };
        let fills = |op: Op| {
            (ir.is(op, tfl::PadV2::NAME) || Property::Selects.holds(ir, op))
                && real_operands(ir, op).iter().any(|&(_, it)| ir.const_splat(it).is_some())
        };
        let before = |it: &Value| ir.operand(ir.defining_op(*it).filter(rearranges)?, 0);
        let after = |it: &Value| ir.result(ir.single_user(*it).filter(rearranges)?);
        let first = successors(Some(value), before).last().and_then(|it| ir.defining_op(it));
        let loses = |it: Value| ir.users(it).all(|user| takes_extreme(ir, user) && is_alike(user));
        first.is_some_and(|op| fills(op) && is_alike(op))
            && successors(Some(value), after).last().is_some_and(loses)
    }

    /// The range of the constants that `value` is looked up in.
    fn table_behind(&self, value: Value) -> Vec<Range> {
        let ir = self.ir;
        let looks_up =
            |&op: &Op| (self.role)(op) == Some(Role::Picks) && depends_on_indices(ir, op);
        let lookup = ir.defining_op(value).filter(looks_up);
        let operands = lookup.map(|op| real_operands(ir, op)).unwrap_or_default();
        let is_table = |it: &Value| ir.const_tensor(*it).is_some_and(|it| it.len() > 1);
        constant_ranges(ir, operands.into_iter().map(|(_, it)| it).filter(is_table))
    }
}

fn takes_extreme(ir: &Ir, op: Op) -> bool {
    Property::TakesExtreme.holds(ir, op)
}

/// Other inputs may pick elements that the samples never did.
fn depends_on_indices(ir: &Ir, op: Op) -> bool {
    // A longer list is that of a join, whose operands are all of one kind.
    const MOST_OPERANDS: usize = 8;
    let is_index = |&value: &Value| !is_real(ir, value) && ir.constant_attr(value).is_none();
    !ir.is(op, tfl::Reshape::NAME) && ir.operands(op).iter().take(MOST_OPERANDS).any(is_index)
}
