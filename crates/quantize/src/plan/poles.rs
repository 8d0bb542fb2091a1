//! Variances, and other values that come near zero on their way to a logarithm, a reciprocal root
//! or a division. There the smallest values matter most, and a grid serves the largest.
//!
//! For each op with a pole, the value nearest to zero is taken from the samples, or from the
//! epsilon that guards it. The op gets the lowest precision whose grid leaves that value some steps
//! clear of zero, and so do the ops that sum and scale its operand.

use super::{Plan, Precision, Reason};
use crate::ranges::spanning;
use crate::roles::{Role, real_operands, role};
use crate::statistics::{Statistics, pole};
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, Value, View};
use tfmill_tfl::{self as tfl, Property};

/// The fewest steps from zero at which the smallest value may lie. Rounding changes it by an eighth.
const CLEARANCE: f64 = 4.0;
/// The same where the mode promises more, and for a divisor, whose rounding to zero stops the run.
const WIDE_CLEARANCE: f64 = 16.0;
/// The 16-bit reciprocal root draws straight lines between every 128th step, which fit the curve
/// only from the fourth on.
const TABLE_CLEARANCE: f64 = 512.0;

pub fn spare(ir: &Ir, ops: &[Op], statistics: &Statistics, plan: &mut Plan) {
    if plan.scheme.base() == Precision::Int16 {
        for op in variances(ir, ops) {
            plan.raise(ir, op, Precision::Float, Reason::Variance);
        }
    }
    for &op in ops {
        let Some(precision) = needed(ir, op, statistics, plan) else { continue };
        for op in pole(ir, op).map(|it| sources(ir, it, statistics)).unwrap_or_default() {
            plan.spare(ir, op, precision, Reason::NearZero);
        }
        plan.spare(ir, op, precision, Reason::NearZero);
    }
}

/// The precision that keeps the operand of `op` clear of zero, if the mode's own does not.
fn needed(ir: &Ir, op: Op, statistics: &Statistics, plan: &Plan) -> Option<Precision> {
    let operand = pole(ir, op)?;
    let seen = statistics.of(operand)?;
    let (min, max) = seen.histogram.extremes();
    let mut nearest = if min < 0.0 && max > 0.0 { 0.0 } else { seen.nearest_zero? };
    // A norm's epsilon is a formality, but these are there because the value does come to zero.
    if !ir.is(op, tfl::Rsqrt::NAME) {
        nearest = epsilon(ir, operand, statistics).map_or(nearest, |it| it.min(nearest));
    }
    let is_strict = plan.scheme.base() == Precision::Int16 || ir.is(op, tfl::Div::NAME);
    let clearance = if is_strict { WIDE_CLEARANCE } else { CLEARANCE };
    let is_clear = |bits: u32| {
        let clearance =
            if bits == 16 && ir.is(op, tfl::Rsqrt::NAME) { TABLE_CLEARANCE } else { clearance };
        let grid = seen.histogram.best_range(bits).and_then(|range| spanning(range, bits, false));
        grid.is_some_and(|grid| f64::from(nearest) >= clearance * grid.grids()[0].0)
    };
    let mut ladder = plan.scheme.ladder.iter().copied();
    let enough = ladder.clone().find(|precision| precision.bits().is_none_or(is_clear));
    enough.or(ladder.next_back()).filter(|&precision| precision > plan.scheme.base())
}

/// The constant that was added to a value which is never negative, or that bounds it from below.
fn epsilon(ir: &Ir, value: Value, statistics: &Statistics) -> Option<f32> {
    let op = ir
        .defining_op(value)
        .filter(|&op| matches!(ir.name(op), tfl::Add::NAME | tfl::Maximum::NAME))?;
    let [lhs, rhs] = ir.inputs(op)?;
    tfmill_rewrite::either_order(lhs, rhs, |guarded, constant| {
        let epsilon = ir.const_splat(constant).filter(|&epsilon| epsilon > 0.0)?;
        (ir.is(op, tfl::Maximum::NAME) || is_never_negative(guarded, statistics))
            .then_some(epsilon as f32)
    })
}

fn is_never_negative(value: Value, statistics: &Statistics) -> bool {
    statistics.of(value).is_some_and(|seen| seen.histogram.extremes().0 >= 0.0)
}

/// The ops that sum and scale `value` from other magnitudes, back to those that make these.
fn sources(ir: &Ir, value: Value, statistics: &Statistics) -> Vec<Op> {
    let (mut pending, mut found) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        let Some(op) = ir.defining_op(value).filter(|&op| found.insert(op)) else { continue };
        let mut operands: Vec<_> = real_operands(ir, op).into_iter().map(|it| it.1).collect();
        operands.retain(|&operand| ir.constant_attr(operand).is_none());
        let passes_on = match ir.name(op) {
            tfl::Add::NAME | tfl::Mean::NAME | tfl::Sum::NAME | tfl::Sqrt::NAME => true,
            tfl::Mul::NAME => operands.len() == 1,
            _ => role(ir, op).is_some_and(Role::keeps_grid),
        };
        operands.retain(|&operand| passes_on && is_never_negative(operand, statistics));
        pending.extend(operands);
    }
    found.into_iter().collect()
}

/// Squares, which have no kernel of 16 bits, and their sums on the way to a root.
fn variances(ir: &Ir, ops: &[Op]) -> Vec<Op> {
    let (mut variances, mut found) = (FxHashSet::default(), Vec::new());
    for &op in ops {
        let mut computed = real_operands(ir, op);
        computed.retain(|it| ir.constant_attr(it.1).is_none());
        let follows = !computed.is_empty() && computed.iter().all(|it| variances.contains(&it.1));
        let is_variance = match ir.name(op) {
            tfl::Add::NAME
            | tfl::Maximum::NAME
            | tfl::Mean::NAME
            | tfl::Sub::NAME
            | tfl::Sum::NAME => follows,
            _ => Property::GivesSquares.holds(ir, op),
        };
        variances.extend(ir.result(op).filter(|_| is_variance));
        found.extend((is_variance || (follows && pole(ir, op).is_some())).then_some(op));
    }
    found
}
