//! Raising the fewest and cheapest ops that bring the error down.
//!
//! Each trial applies a plan and runs it, so trials are few. The suspects are put in the order of
//! the harm that they do for what it costs to raise them. The search finds the lowest precision at
//! which raising all of them is enough, and then works down the ladder: at each precision it looks
//! for the shortest run of suspects that need it, while the others have the one below. What trials
//! are left then go into dropping the ops that were only ranked too high.

use super::{Plan, Precision, Reason};
use tfmill_ir::{Ir, Op};

/// Ops that help only if they are raised together.
pub struct Suspect {
    pub ops: Vec<Op>,
    /// An estimate of the relative error that they cause.
    pub harm: f64,
}

/// The search aims at this share of the limit, since other inputs will fare a little worse.
const MARGIN: f64 = 0.8;

pub struct Search<'a, E> {
    pub ir: &'a Ir,
    pub limit: f64,
    /// About how many trials it may take. It takes what it needs to find some plan.
    pub trials: usize,
    /// What raising an op costs, in any unit.
    pub cost: &'a dyn Fn(Op) -> f64,
    /// Applies a plan, and gives the worst error of its outputs.
    pub error_of: &'a mut dyn FnMut(&Plan) -> Result<f64, E>,
}

impl<E> Search<'_, E> {
    /// `None` if no plan that the scheme allows is within the limit.
    pub fn run(mut self, start: &Plan, suspects: Vec<Suspect>) -> Result<Option<Plan>, E> {
        let order = self.ranked(start, suspects);
        let ladder = &start.scheme.ladder;
        let mut enough = None;
        for rung in 1..ladder.len() {
            let error = self.trial(&self.raised(start, &order.concat(), ladder[rung]))?;
            let is_top = rung + 1 == ladder.len();
            if error <= self.limit * if is_top { 1.0 } else { MARGIN } {
                enough = Some((rung, error));
                break;
            }
        }
        let Some((top, mut error)) = enough else { return Ok(None) };
        let mut plan = start.clone();
        for rung in (1..=top).rev() {
            // Higher rungs leave some of the error for the lower ones to spend.
            let goal = (self.limit * MARGIN.powi(rung as i32)).max(error);
            let floor = self.raised(&plan, &order.concat(), ladder[rung - 1]);
            let kept_back = self.trials * (rung - 1) / rung;
            self.trials -= kept_back;
            let ops;
            (ops, error) = self.fewest(&floor, &order, ladder[rung], (goal, error))?;
            self.trials += kept_back;
            plan = self.raised(&plan, &ops, ladder[rung]);
        }
        Ok(Some(plan))
    }

    /// Each op once, in the first suspect that has it.
    fn ranked(&self, plan: &Plan, mut suspects: Vec<Suspect>) -> Vec<Vec<Op>> {
        let is_open =
            |&op: &Op| plan.governs(self.ir, op) && plan.precision(op) != Precision::Float;
        suspects.iter_mut().for_each(|suspect| suspect.ops.retain(is_open));
        let worth = |suspect: &Suspect| {
            suspect.harm.powi(2) / suspect.ops.iter().map(|&op| (self.cost)(op)).sum::<f64>()
        };
        suspects.retain(|suspect| !suspect.ops.is_empty());
        suspects.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        let mut seen = rustc_hash::FxHashSet::default();
        suspects.iter_mut().for_each(|suspect| suspect.ops.retain(|&op| seen.insert(op)));
        suspects.into_iter().map(|suspect| suspect.ops).filter(|ops| !ops.is_empty()).collect()
    }

    fn raised(&self, plan: &Plan, ops: &[Op], precision: Precision) -> Plan {
        let mut plan = plan.clone();
        ops.iter().for_each(|&op| plan.raise(self.ir, op, precision, Reason::Check));
        plan
    }

    fn trial(&mut self, plan: &Plan) -> Result<f64, E> {
        self.trials = self.trials.saturating_sub(1);
        (self.error_of)(plan)
    }

    /// The ops to raise above `floor` to meet the goal, and the error then. Raising all of them is
    /// known to give `error`, which meets it.
    fn fewest(
        &mut self,
        floor: &Plan,
        order: &[Vec<Op>],
        precision: Precision,
        (goal, mut error): (f64, f64),
    ) -> Result<(Vec<Op>, f64), E> {
        let mut suffices = |search: &mut Self, ops: &[Op]| {
            let found = search.trial(&search.raised(floor, ops, precision))?;
            error = if found <= goal { found } else { error };
            Ok(found <= goal)
        };
        // Short runs are likelier, so this bisects the logarithm of the length.
        let (mut fewest, mut enough) = (0, order.len());
        while fewest < enough && (self.trials > 0 || enough > 2 * fewest + 1) {
            let middle = ((fewest + 1) * (enough + 1)).isqrt() - 1;
            let middle = middle.clamp(fewest, enough - 1);
            match suffices(self, &order[..middle].concat())? {
                true => enough = middle,
                false => fewest = middle + 1,
            }
        }
        let mut ops = order[..enough].concat();
        ops.retain(|&op| floor.precision(op) < precision);
        ops.sort_by(|&a, &b| (self.cost)(b).total_cmp(&(self.cost)(a)));
        // Where trials allow it, each op is tried by itself, the costliest first.
        let mut size = ops.len().div_ceil(self.trials.max(1)).min(ops.len() / 8).max(1);
        let mut at = 0;
        while self.trials > 0 && at < ops.len() && ops.len() > 1 {
            let end = (at + size).min(ops.len());
            let without = [&ops[..at], &ops[end..]].concat();
            match suffices(self, &without)? {
                true => ops = without,
                false => at = end,
            }
            if at >= ops.len() && size > 1 {
                (at, size) = (0, size / 2);
            }
        }
        Ok((ops, error))
    }
}
