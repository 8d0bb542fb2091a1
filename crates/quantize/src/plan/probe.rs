//! Trying what the rounding of one value does.
//!
//! A value's own rounding error says little: a column of years loses nothing by it, until the mean
//! is taken away. So a probe rounds one value of a recorded run, replays the cheap ops that follow,
//! and looks at the damage where they end: after the next layers, or at the outputs.

use super::{Evidence, Plan, Precision, Reason, is_layer};
use crate::measure::{Deviation, Disturbance};
use crate::ranges::Ranges;
use crate::roles::{Role, fixed_type, has_kernel, is_real, real_results, role};
use crate::round_trip::{source, trained_target};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeSet;
use tfmill_interp::Interpreter;
use tfmill_ir::{Ir, Op, QuantType, Tensor, Traits, Value, View};
use tfmill_tfl as tfl;

/// Every value of one run. Of a loop, the last turn.
pub type Trace = FxHashMap<Value, Tensor>;

/// A probe replays at most this many ops, and of those so many products of matrices.
const MOST_OPS: usize = 24;
const MOST_PRODUCTS: usize = 3;
/// Replaying a wider join for each of its operands would take quadratic time.
const MOST_OPERANDS: usize = 16;

/// For each user of the rounded value, the worst damage that is reached through it.
#[derive(Default)]
pub struct Damage(FxHashMap<Op, f64>);

impl Damage {
    pub fn worst(&self) -> f64 {
        self.0.values().copied().fold(0.0, f64::max)
    }

    pub fn users_above(&self, tolerated: impl Fn(Op) -> f64) -> Vec<Op> {
        let mut users: Vec<_> =
            self.0.iter().filter(|it| *it.1 > tolerated(*it.0)).map(|it| *it.0).collect();
        users.sort_unstable();
        users
    }
}

/// A value as it is after the rounding.
struct Disturbed {
    /// One for each trace.
    tensors: Vec<Tensor>,
    /// The users of the rounded value that it comes through.
    through: BTreeSet<Op>,
}

pub struct Prober<'a> {
    ir: &'a Ir,
    pub evidence: &'a mut Evidence,
    /// By width.
    ranges: FxHashMap<u32, Ranges>,
    places: FxHashMap<Op, usize>,
}

impl<'a> Prober<'a> {
    pub fn new(ir: &'a Ir, evidence: &'a mut Evidence, plan: &Plan) -> Prober<'a> {
        let uniform = |&precision: &Precision| {
            let scheme = super::Scheme { ladder: vec![precision], ..plan.scheme.clone() };
            let (plan, bits) = (Plan::uniform(scheme), precision.bits()?);
            Some((bits, Ranges::new(ir, &evidence.statistics, &plan, bits)))
        };
        let ranges = plan.scheme.ladder.iter().filter_map(uniform).collect();
        let places = ir.descendants(ir.module()).into_iter().zip(0..).collect();
        Prober { ir, evidence, ranges, places }
    }

    pub fn integer_ends(&self, plan: &Plan) -> Vec<Value> {
        let (ir, mut ends) = (self.ir, Vec::new());
        for function in crate::boundary::entries(ir) {
            ends.extend(
                ir.function_args(function).iter().filter(|_| plan.scheme.has_integer_inputs),
            );
            ends.extend(ir.returned(function).iter().filter(|_| plan.scheme.has_integer_outputs));
        }
        ends
    }

    /// The least precision among the ops around a value, if it is one that a plan decides on.
    /// Training has decided on some, and what is looked up in a table is a weight.
    pub fn rounded_at(&self, value: Value, plan: &Plan) -> Option<Precision> {
        let ir = self.ir;
        let is_trained = source(ir, value).is_some()
            || ir.users(value).any(|it| trained_target(ir, it).is_some());
        let origin = ir.defining_op(value);
        let is_table =
            |it: Value| ir.const_tensor(it).is_some_and(|it| crate::weights::is_large(&it));
        let looks_up = |op: Op| {
            role(ir, op) == Some(Role::Picks)
                && ir.operand(op, 0).is_some_and(is_table)
                && plan.reason(op) != Some(&Reason::RowScales)
        };
        tfmill_ir::require!(is_real(ir, value) && !is_trained && !origin.is_some_and(looks_up));
        let origin = origin.filter(|&op| plan.rounds_results(ir, op));
        let around = ir.users(value).filter(|&op| plan.is_integer(ir, op)).chain(origin);
        around.map(|op| plan.precision(op)).min()
    }

    fn grid(&mut self, value: Value, bits: u32, plan: &Plan) -> Option<QuantType> {
        let origin = self
            .ir
            .defining_op(value)
            .filter(|&op| plan.rounds_results(self.ir, op) && has_kernel(self.ir, op, bits));
        match origin.and_then(|op| role(self.ir, op)) {
            Some(Role::Fixed(grid)) => {
                Some(fixed_type(grid, &QuantType::storage(true, bits, false)))
            }
            _ => self.ranges.get_mut(&bits)?.own_grid(self.ir, &self.evidence.statistics, value),
        }
    }

    /// `None` if the value would not be rounded at this precision.
    pub fn probe(&mut self, value: Value, precision: Precision, plan: &Plan) -> Option<Damage> {
        let grid = self.grid(value, precision.bits()?, plan)?;
        let damage = self.round(value, &grid, plan)?;
        if damage.0.is_empty() || damage.worst() > 0.0 {
            return Some(damage);
        }
        // No damage at all may be luck before a threshold, which kernels that round otherwise lack.
        // Steps four times as large stand for the rounding of the several ops that lead there.
        let coarser: Vec<_> =
            grid.grids().into_iter().map(|(scale, zero)| (4.0 * scale, zero)).collect();
        self.round(value, &grid.with_grids(None, &coarser), plan)
    }

    fn round(&mut self, value: Value, grid: &QuantType, plan: &Plan) -> Option<Damage> {
        let ir = self.ir;
        let Evidence { traces, interpreter, .. } = &mut *self.evidence;
        let traces: Vec<&Trace> = traces.iter().filter(|it| it.contains_key(&value)).collect();
        let round = |trace: &&Trace| tfmill_interp::snap(&trace[&value], grid);
        let tensors = traces.iter().map(round).collect::<Option<_>>()?;
        let mut disturbed = FxHashMap::default();
        disturbed.insert(value, Disturbed { tensors, through: BTreeSet::new() });
        let place = |op: Op| (self.places.get(&op).copied(), op);
        // What is made in float reaches the other ops in float unrounded.
        let is_made_rounded = ir.defining_op(value).is_some_and(|op| plan.rounds_results(ir, op));
        let takes_rounded = |op: Op| {
            is_made_rounded || plan.is_integer(ir, op) || plan.is_integer_end(ir, op, value)
        };
        let users = ir.users(value).filter(|&user| takes_rounded(user));
        let mut pending: BTreeSet<_> = users.take(MOST_OPS).map(place).collect();
        let (mut damage, mut replayed, mut products) = (Damage::default(), 0, 0);
        while let Some((_, op)) = pending.pop_first() {
            let is_disturbed =
                |it: &&Value| disturbed.contains_key(it) && (**it != value || takes_rounded(op));
            let mut candidates = Cow::Borrowed(ir.operands(op));
            if candidates.len() > MOST_OPERANDS {
                let is_taken = |it: &Value| ir.users(*it).any(|user| user == op);
                candidates = disturbed.keys().copied().filter(is_taken).collect();
            }
            let operands = || candidates.iter().filter(is_disturbed);
            let mut through: BTreeSet<Op> =
                operands().flat_map(|it| &disturbed[it].through).copied().collect();
            through.extend(operands().any(|&it| it == value).then_some(op));
            let is_product = is_layer(ir, op) || ir.is(op, tfl::BatchMatMul::NAME);
            (replayed, products) = (replayed + 1, products + usize::from(is_product));
            let goes_on = replayed <= MOST_OPS
                && (!is_product || products <= MOST_PRODUCTS)
                && ir.block(op) == ir.defining_block(value)
                && is_replayable(ir, op);
            let results = goes_on
                .then(|| {
                    replay(ir, op, interpreter, &traces, &|it| {
                        disturbed.get(&it).filter(|_| is_disturbed(&&it))
                    })
                })
                .flatten();
            let mut note = |at: Value, tensors: &[Tensor], is_output: bool| {
                let error = error_at(at, tensors, &traces, is_output);
                for &user in &through {
                    let worst = damage.0.entry(user).or_default();
                    *worst = worst.max(error);
                }
            };
            let Some(results) = results else {
                let is_output = ir.is(op, "func.return");
                // A probe that runs out of ops may end anywhere, as at a norm's mean of deviations,
                // which is all noise. The layers that it has reached tell more.
                if replayed > MOST_OPS && products > usize::from(is_product) && !is_output {
                    continue;
                }
                operands().for_each(|&it| note(it, &disturbed[&it].tensors, is_output));
                continue;
            };
            for (result, tensors) in results {
                if is_product {
                    note(result, &tensors, ir.users(result).any(|it| ir.is(it, "func.return")));
                } else {
                    pending.extend(ir.users(result).take(MOST_OPS).map(place));
                    disturbed.insert(result, Disturbed { tensors, through: through.clone() });
                }
            }
        }
        Some(damage)
    }
}

fn is_replayable(ir: &Ir, op: Op) -> bool {
    ir.has(op, Traits::PURE)
        && !ir.has(op, Traits::TERMINATOR)
        && !ir.is(op, crate::recurrent::LSTM)
        && ir.regions(op).is_empty()
        && ir.operands(op).len() <= MOST_OPERANDS
        && real_results(ir, op).len() <= MOST_OPERANDS
}

/// The results of `op` that the disturbance changes, each as it is in every trace.
fn replay<'a>(
    ir: &Ir,
    op: Op,
    interpreter: &mut Interpreter,
    traces: &[&Trace],
    disturbed: &dyn Fn(Value) -> Option<&'a Disturbed>,
) -> Option<Vec<(Value, Vec<Tensor>)>> {
    let mut results: Vec<_> = ir.results(op).iter().map(|&it| (it, Vec::new())).collect();
    for (index, trace) in traces.iter().enumerate() {
        let given = |operand: Value| match disturbed(operand) {
            Some(own) => own.tensors.get(index).cloned(),
            None => trace.get(&operand).cloned(),
        };
        let tensors = interpreter.replay(op, &given)?;
        results.iter_mut().zip(tensors).for_each(|(result, tensor)| result.1.push(tensor));
    }
    // Sizes and other integers that come out the same need not be followed.
    results.retain(|(result, tensors)| {
        let is_same = |(tensor, trace): (&Tensor, &&Trace)| {
            trace.get(result).is_some_and(|exact| exact.same_contents(tensor))
        };
        is_real(ir, *result) || !tensors.iter().zip(traces).all(is_same)
    });
    Some(results)
}

fn error_at(value: Value, tensors: &[Tensor], traces: &[&Trace], is_output: bool) -> f64 {
    let pairs = tensors.iter().zip(traces).filter_map(|(it, trace)| Some((it, trace.get(&value)?)));
    if is_output {
        let mut deviation = Deviation::wary();
        pairs.for_each(|(found, expected)| deviation.add(found, expected));
        return deviation.error();
    }
    let mut disturbance = Disturbance::default();
    pairs.for_each(|(found, expected)| disturbance.add(found, expected));
    disturbance.error()
}
