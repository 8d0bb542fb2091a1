//! Finding the values that rounding destroys, by trying it on each.
//!
//! A value's own rounding error says little: a column of years loses nothing by it, until the mean
//! is taken away. So a probe rounds one value of a recorded run, replays the cheap ops that follow,
//! and looks at the damage where they end: after the next layers, or at the outputs. That finds raw
//! inputs ahead of their normalization, parts of unlike range that are joined, and the few huge
//! activations of a transformer, all without knowing any of these by their form.

use super::{Evidence, Plan, Precision, Reason, Suspect, is_layer};
use crate::apply::channels::can_even_out;
use crate::measure::{Deviation, Disturbance};
use crate::ranges::Ranges;
use crate::roles::{Role, fixed_type, has_kernel, is_real, real_results, role};
use crate::round_trip::{source, trained_target};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tfmill_interp::Interpreter;
use tfmill_ir::{Ir, Op, QuantType, Tensor, Traits, Value};

/// Every value of one run. Of a loop, the last turn.
pub type Trace = FxHashMap<Value, Tensor>;

/// The damage that one value's rounding may do at 8 bits. Several together must stay well below the
/// error that the check allows.
const TOLERATED: f64 = 0.08;
/// The same in a mode of 16 bits.
const TOLERATED_IN_16_BITS: f64 = 0.01;
/// A layer of so many multiply-adds is far slower in 16 bits, and is raised only for so many times
/// the damage. What is less is left for the check to weigh.
const COSTLY_LAYER: usize = 10_000_000;
const TOLERATED_IF_COSTLY: f64 = 2.5;
/// A probe replays at most this many ops, and of those so many products of matrices.
const MOST_OPS: usize = 24;
const MOST_PRODUCTS: usize = 3;
/// Replaying a wider join for each of its operands would take quadratic time.
const MOST_OPERANDS: usize = 16;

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
            match damage.users_above(|user| tolerated * prober.reluctance(value, user)) {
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

/// For each user of the rounded value, the worst damage that is reached through it.
#[derive(Default)]
struct Damage(FxHashMap<Op, f64>);

impl Damage {
    fn worst(&self) -> f64 {
        self.0.values().copied().fold(0.0, f64::max)
    }

    fn users_above(&self, tolerated: impl Fn(Op) -> f64) -> Vec<Op> {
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

struct Prober<'a> {
    ir: &'a Ir,
    evidence: &'a mut Evidence,
    /// By width.
    ranges: FxHashMap<u32, Ranges>,
    places: FxHashMap<Op, usize>,
}

impl<'a> Prober<'a> {
    fn new(ir: &'a Ir, evidence: &'a mut Evidence, plan: &Plan) -> Prober<'a> {
        let uniform = |&precision: &Precision| {
            let scheme = super::Scheme { ladder: vec![precision], ..plan.scheme.clone() };
            let (plan, bits) = (Plan::uniform(scheme), precision.bits()?);
            Some((bits, Ranges::new(ir, &evidence.statistics, &plan, bits)))
        };
        let ranges = plan.scheme.ladder.iter().filter_map(uniform).collect();
        let places = ir.descendants(ir.module()).into_iter().zip(0..).collect();
        Prober { ir, evidence, ranges, places }
    }

    fn integer_ends(&self, plan: &Plan) -> Vec<Value> {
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
    fn rounded_at(&self, value: Value, plan: &Plan) -> Option<Precision> {
        let ir = self.ir;
        let is_trained = source(ir, value).is_some()
            || ir.users(value).any(|it| trained_target(ir, it).is_some());
        let origin = ir.defining_op(value);
        let is_table =
            |it: Value| ir.const_tensor(it).is_some_and(|it| crate::weights::is_large(&it));
        let looks_up =
            |op: Op| role(ir, op) == Some(Role::Picks) && ir.operand(op, 0).is_some_and(is_table);
        tfmill_ir::require!(is_real(ir, value) && !is_trained && !origin.is_some_and(looks_up));
        let around = ir.users(value).chain(origin).filter(|&op| plan.is_integer(ir, op));
        around.map(|op| plan.precision(op)).min()
    }

    /// The factor on the damage that is tolerated between the op that makes `value` and `user`.
    fn reluctance(&self, value: Value, user: Op) -> f64 {
        let multiply_adds = |op: Op| {
            let weights =
                self.ir.ty(self.ir.operand(op, Role::of(self.ir, op)?.layer()?.weights)?);
            let result = self.evidence.traces.iter().find_map(|it| it.get(&self.ir.result(op)?))?;
            (result.len() * weights.num_elements()? as usize).checked_div(*result.shape().last()?)
        };
        let mut around = self.ir.defining_op(value).into_iter().chain([user]);
        if around.any(|op| multiply_adds(op) >= Some(COSTLY_LAYER)) {
            TOLERATED_IF_COSTLY
        } else {
            1.0
        }
    }

    fn grid(&mut self, value: Value, bits: u32, plan: &Plan) -> Option<QuantType> {
        let origin = self
            .ir
            .defining_op(value)
            .filter(|&op| plan.is_integer(self.ir, op) && has_kernel(self.ir, op, bits));
        match origin.and_then(|op| role(self.ir, op)) {
            Some(Role::Fixed(grid)) => {
                Some(fixed_type(grid, &QuantType::storage(true, bits, false)))
            }
            _ => self.ranges.get_mut(&bits)?.own_grid(self.ir, &self.evidence.statistics, value),
        }
    }

    /// `None` if the value would not be rounded at this precision.
    fn probe(&mut self, value: Value, precision: Precision, plan: &Plan) -> Option<Damage> {
        let (ir, grid) = (self.ir, self.grid(value, precision.bits()?, plan)?);
        let Evidence { traces, interpreter, .. } = &mut *self.evidence;
        let traces: Vec<&Trace> = traces.iter().filter(|it| it.contains_key(&value)).collect();
        let round = |trace: &&Trace| tfmill_interp::snap(&trace[&value], &grid);
        let tensors = traces.iter().map(round).collect::<Option<_>>()?;
        let mut disturbed = FxHashMap::default();
        disturbed.insert(value, Disturbed { tensors, through: BTreeSet::new() });
        let place = |op: Op| (self.places.get(&op).copied(), op);
        // What is made in float reaches the other ops in float unrounded.
        let is_made_rounded = ir.defining_op(value).is_some_and(|op| plan.is_integer(ir, op));
        let takes_rounded = |op: Op| {
            is_made_rounded || plan.is_integer(ir, op) || plan.is_integer_end(ir, op, value)
        };
        let users = ir.users(value).filter(|&user| takes_rounded(user));
        let mut pending: BTreeSet<_> = users.take(MOST_OPS).map(place).collect();
        let (mut damage, mut replayed, mut products) = (Damage::default(), 0, 0);
        while let Some((_, op)) = pending.pop_first() {
            let is_disturbed =
                |it: &&Value| disturbed.contains_key(it) && (**it != value || takes_rounded(op));
            let operands = || ir.operands(op).iter().filter(is_disturbed);
            let mut through: BTreeSet<Op> =
                operands().flat_map(|it| &disturbed[it].through).copied().collect();
            through.extend(operands().any(|&it| it == value).then_some(op));
            let is_product = is_layer(ir, op) || ir.is(op, "tfl.batch_matmul");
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
        && ir.operands(op).len().max(real_results(ir, op).len()) <= MOST_OPERANDS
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
        let mut deviation = Deviation::default();
        pairs.for_each(|(found, expected)| deviation.add(found, expected));
        return deviation.error();
    }
    let mut disturbance = Disturbance::default();
    pairs.for_each(|(found, expected)| disturbance.add(found, expected));
    disturbance.error()
}
