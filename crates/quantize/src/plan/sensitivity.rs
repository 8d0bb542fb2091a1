//! The values that rounding destroys, found by probing each.
//!
//! That finds raw inputs ahead of their normalization, parts of unlike range that are joined, and
//! the few huge activations of a transformer, all without knowing any of these by their form.

use super::probe::{Prober, Trace};
use super::{Evidence, Plan, Precision, Reason, Suspect};
use crate::apply::channels::can_even_out;
use crate::measure::Disturbance;
use crate::roles::Role;
use tfmill_interp::Interpreter;
use tfmill_ir::{Ir, Op, Value};

/// The damage that one value's rounding may do at 8 bits. Several together must stay well below the
/// error that the check allows.
const TOLERATED: f64 = 0.08;
/// The same in a mode of 16 bits.
const TOLERATED_IN_16_BITS: f64 = 0.01;
/// A layer of so many multiply-adds is far slower in 16 bits, and is raised only for so many times
/// the damage. What is less is left for the check to weigh.
const COSTLY_LAYER: usize = 10_000_000;
const TOLERATED_IF_COSTLY: f64 = 2.5;

/// Raises the ops around each value that its grid would damage.
pub fn spare(ir: &Ir, evidence: &mut Evidence, plan: &mut Plan) {
    let base = plan.scheme.base();
    if plan.scheme.ladder.len() < 2 {
        return;
    }
    let mut prober = Prober::new(ir, evidence, plan);
    let tolerated = if base == Precision::Int16 { TOLERATED_IN_16_BITS } else { TOLERATED };
    // Nothing is gained by being much finer than the integers that the model must take and give.
    let at_ends =
        prober.integer_ends(plan).into_iter().filter_map(|it| prober.probe(it, base, plan));
    let tolerated = at_ends.fold(tolerated, |most, damage| most.max(1.5 * damage.worst()));
    let (mut raises, mut evened_out) = (Vec::new(), Vec::new());
    for value in prober.evidence.statistics.values() {
        let Some(rounded_at) = prober.rounded_at(value, plan) else { continue };
        let (mut needed, mut harmed) = (rounded_at, Vec::new());
        for &precision in plan.scheme.ladder.iter().filter(|&&it| it >= rounded_at) {
            needed = precision;
            let damage = prober.probe(value, precision, plan).unwrap_or_default();
            match damage.users_above(|user| {
                tolerated * reluctance(ir, &prober.evidence.traces, value, user)
            }) {
                users if users.is_empty() => break,
                users => harmed.push(users),
            }
        }
        // A user goes one step above the last precision that harmed it.
        let above = plan.scheme.ladder.iter().filter(|&&it| it > rounded_at);
        for (users, &precision) in harmed.iter().zip(above) {
            raises.extend(users.iter().map(|&user| (user, precision)));
        }
        let has_columns =
            prober.evidence.statistics.of(value).is_some_and(|it| it.columns.is_some());
        match ir.defining_op(value).filter(|_| needed > rounded_at) {
            Some(op) if needed == Precision::Float && has_columns && can_even_out(ir, op) => {
                evened_out.push(op)
            }
            origin => raises.extend(origin.map(|op| (op, needed))),
        }
    }
    plan.evened_out = evened_out;
    for (op, precision) in raises {
        plan.spare(ir, op, precision, Reason::Rounding);
    }
}

/// The factor on the damage that is tolerated between the op that makes `value` and `user`.
fn reluctance(ir: &Ir, traces: &[Trace], value: Value, user: Op) -> f64 {
    let multiply_adds = |op: Op| {
        let weights = ir.ty(ir.operand(op, Role::of(ir, op)?.layer()?.weights)?);
        let result = traces.iter().find_map(|it| it.get(&ir.result(op)?))?;
        (result.len() * weights.num_elements()? as usize).checked_div(*result.shape().last()?)
    };
    let mut around = ir.defining_op(value).into_iter().chain([user]);
    if around.any(|op| multiply_adds(op) >= Some(COSTLY_LAYER)) { TOLERATED_IF_COSTLY } else { 1.0 }
}

/// What a search may raise: each value that is rounded, with the ops around it, and each op alone.
/// `quantized` is the module that `plan` gave.
pub fn suspects(ir: &Ir, evidence: &mut Evidence, plan: &Plan, quantized: &Ir) -> Vec<Suspect> {
    let mut found = Vec::new();
    let mut replayer = Interpreter::new(quantized, || false);
    for op in ir.descendants(ir.module()).into_iter().filter(|&op| plan.governs(ir, op)) {
        let harm = own_error(ir, op, &evidence.traces, quantized, &mut replayer);
        // What cannot be tried by itself comes after what is known to do harm.
        found.push(Suspect { ops: vec![op], harm: harm.unwrap_or(TOLERATED_IN_16_BITS) });
    }
    if plan.scheme.has_integer_activations {
        let mut prober = Prober::new(ir, evidence, plan);
        for value in prober.evidence.statistics.values() {
            let rounded_at = prober.rounded_at(value, plan);
            let Some(damage) = rounded_at.and_then(|at| prober.probe(value, at, plan)) else {
                continue;
            };
            let mut ops = damage.users_above(|_| damage.worst() / 2.0);
            ops.extend(ir.defining_op(value));
            found.push(Suspect { ops, harm: damage.worst() });
        }
    }
    found
}

/// The error of a quantized op when it is given exact operands.
fn own_error(
    ir: &Ir,
    op: Op,
    traces: &[Trace],
    quantized: &Ir,
    replayer: &mut Interpreter,
) -> Option<f64> {
    let result = ir.result(op).filter(|_| !quantized.is_erased(op))?;
    let mut disturbance = Disturbance::default();
    for (trace, expected) in traces.iter().filter_map(|trace| Some((trace, trace.get(&result)?))) {
        let exact = |operand: Value| {
            let index = quantized.operands(op).iter().position(|&it| it == operand)?;
            trace.get(&ir.operand(op, index)?).cloned()
        };
        disturbance.add(replayer.replay(op, &exact)?.first()?, expected);
    }
    Some(disturbance.error())
}
