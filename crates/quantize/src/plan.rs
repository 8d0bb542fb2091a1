//! The precision of each op, and the reason where it is not the mode's own.
//!
//! A plan only names precisions. [`Plan::new`] spares what rounding is known to destroy, a search
//! may raise more, and [`Plan::apply`] then rewrites a copy of the float module to match.

mod budget;
mod exact;
mod norms;
mod poles;
mod probe;
mod search;
mod sensitivity;

pub use probe::Trace;
pub use search::{Search, Suspect};
pub use sensitivity::suspects;

use crate::constants::real_constant;
use crate::masks;
use crate::roles::{Role, has_kernel, role};
use crate::round_trip::source_type;
use crate::rounding::Roundings;
use crate::statistics::Statistics;
use crate::weights::{tables, weighted};
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::Arc;
use tfmill_interp::Interpreter;
use tfmill_ir::{Ir, Op, Value, View};
use tfmill_tfl as tfl;

/// Of an op's activations if the mode quantizes those, and else of its weights. Four bits are always
/// those of weights, and integer activations then have 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Int4,
    Int8,
    Int16,
    /// Among integer activations: weights of 8 bits, and an input that each run finds a grid for.
    Dynamic,
    Half,
    Float,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Precision::Int4 => "4 bits",
            Precision::Int8 => "8 bits",
            Precision::Int16 => "16 bits",
            Precision::Dynamic => "dynamic ranges",
            Precision::Half => "half precision",
            Precision::Float => "float",
        })
    }
}

/// Why an op has more precision than its mode gives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Mask,
    Variance,
    NearZero,
    Comparison,
    WholeNumbers,
    Rounding,
    Norm,
    RowScales,
    Unchecked,
    Room,
    Check,
    /// The integer kernel's own complaint.
    Limit(String),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Reason::Mask => "no grid holds both a mask and the scores",
            Reason::Variance => "a variance spans twice the bits of its values",
            Reason::NearZero => "values near zero go into a logarithm, a root or a division",
            Reason::Comparison => "rounding would change a comparison",
            Reason::WholeNumbers => "counts and class numbers must be exact",
            Reason::Rounding => "rounding would destroy small values beside large ones",
            Reason::Unchecked => "4 bits need a check here, with --calibration",
            Reason::Norm => "the rest of its norm is in float",
            Reason::RowScales => "the table has a scale for each row",
            Reason::Room => "--max-size leaves room",
            Reason::Check => "the error was above --max-error",
            Reason::Limit(complaint) => complaint,
        })
    }
}

/// What the user's options allow.
#[derive(Clone, Debug, PartialEq)]
pub struct Scheme {
    /// The precisions that an op may have, from the mode's own upwards.
    pub ladder: Vec<Precision>,
    /// Whether activations become integers, and not only weights.
    pub has_integer_activations: bool,
    /// Whether the model must take integers of the mode's width.
    pub has_integer_inputs: bool,
    pub has_integer_outputs: bool,
    /// Whether any layer may well get either 4 bits or 8.
    pub chooses_widths: bool,
    /// Whether only what goes into layers is rounded. Their results and all other ops are in float.
    pub only_layers: bool,
}

impl Scheme {
    pub fn base(&self) -> Precision {
        self.ladder.first().copied().unwrap_or(Precision::Float)
    }

    pub fn allows(&self, precision: Precision) -> bool {
        self.ladder.contains(&precision)
    }
}

impl Precision {
    /// The width of integer activations.
    pub(crate) fn bits(self) -> Option<u32> {
        match self {
            Precision::Int4 | Precision::Int8 => Some(8),
            Precision::Int16 => Some(16),
            _ => None,
        }
    }
}

/// What is known of the float model from running it.
pub struct Evidence {
    pub statistics: Arc<Statistics>,
    pub roundings: Arc<Roundings>,
    /// Every value of a few runs. Empty if there are no samples.
    pub traces: Vec<Trace>,
    /// Of the float module.
    pub interpreter: Interpreter,
}

#[derive(Clone)]
pub struct Plan {
    pub scheme: Scheme,
    raised: FxHashMap<Op, (Precision, Reason)>,
    /// The layers that give their channels one range, which float ops then undo.
    evened_out: Vec<Op>,
}

impl Plan {
    fn uniform(scheme: Scheme) -> Plan {
        Plan { scheme, raised: FxHashMap::default(), evened_out: Vec::new() }
    }

    /// The default plan.
    pub fn new(ir: &Ir, scheme: Scheme, evidence: Option<&mut Evidence>) -> Plan {
        let mut plan = Plan::uniform(scheme);
        let ops = ir.descendants(ir.module());
        let traces = evidence.as_ref().map_or(&[][..], |evidence| &evidence.traces);
        let is_run = |result: Value| traces.iter().any(|trace| trace.contains_key(&result));
        let unrun: Vec<_> = ops.iter().filter(|&&op| !ir.result(op).is_some_and(is_run)).collect();
        let rounds_all = plan.scheme.has_integer_activations && !plan.scheme.only_layers;
        if let Some(evidence) = evidence.filter(|_| rounds_all) {
            // These rules are about activations, which have the same grids under weights of 4 bits.
            let ladder = plan.scheme.ladder.clone();
            plan.scheme.ladder.retain(|&precision| precision != Precision::Int4);
            plan.spare_tables(ir, &ops);
            plan.spare_masks(ir, &evidence.statistics);
            exact::spare(ir, &ops, &evidence.statistics, &mut plan);
            poles::spare(ir, &ops, &evidence.statistics, &mut plan);
            sensitivity::spare(ir, evidence, &mut plan);
            plan.join_floats(ir);
            norms::spare(ir, &ops, &mut plan);
            plan.scheme.ladder = ladder;
        }
        plan.spare_unchecked(ir, unrun.into_iter().copied());
        plan
    }

    fn spare_tables(&mut self, ir: &Ir, ops: &[Op]) {
        for &op in ops.iter().filter(|&&op| tables::wants_rows(ir, op, true)) {
            self.raise(ir, op, Precision::Float, Reason::RowScales);
        }
    }

    fn spare_masks(&mut self, ir: &Ir, statistics: &Statistics) {
        for mask in masks::all(ir, statistics) {
            for op in mask.switches(ir, statistics).into_iter().chain(mask.ops).chain([mask.sink]) {
                self.raise(ir, op, Precision::Float, Reason::Mask);
            }
        }
    }

    /// An op that was raised to 16 bits beside one in float is raised to float as well. That saves
    /// converting to and fro, and float kernels are the faster ones.
    fn join_floats(&mut self, ir: &Ir) {
        let is_wide =
            |plan: &Plan, op: Op| plan.raised.contains_key(&op) && !plan.is_integer(ir, op);
        let mut pending: Vec<Op> =
            self.raised.keys().copied().filter(|&op| is_wide(self, op)).collect();
        while let Some(op) = pending.pop() {
            let before = ir.operands(op).iter().filter_map(|&operand| ir.defining_op(operand));
            let after = ir.results(op).iter().flat_map(|&result| ir.users(result));
            for next in before.chain(after).filter(|&next| !is_layer(ir, next)) {
                if let Some((precision @ Precision::Int16, _)) = self.raised.get_mut(&next)
                    && self.scheme.ladder.contains(&Precision::Float)
                {
                    *precision = Precision::Float;
                    pending.push(next);
                }
            }
        }
    }

    /// Whole networks have been seen to get nothing right at four bits with a scale per channel.
    /// Dense layers on floats have one for each block, and training may have prepared for it.
    fn spare_unchecked(&mut self, ir: &Ir, ops: impl Iterator<Item = Op>) {
        let has_blocks = !self.scheme.has_integer_activations;
        let is_trained = |&it: &Value| source_type(ir, it).is_some_and(|quant| quant.bits == 4);
        let is_safe = |op: Op| {
            (has_blocks && ir.is(op, tfl::FullyConnected::NAME))
                || ir.operands(op).iter().any(is_trained)
        };
        for op in ops.filter(|&op| is_layer(ir, op) && !is_safe(op)) {
            self.raise(ir, op, Precision::Int8, Reason::Unchecked);
        }
    }

    pub fn precision(&self, op: Op) -> Precision {
        self.raised.get(&op).map_or(self.scheme.base(), |raised| raised.0)
    }

    pub(crate) fn evens_out(&self, op: Op) -> bool {
        self.evened_out.contains(&op) && self.bits(op).is_some()
    }

    pub fn reason(&self, op: Op) -> Option<&Reason> {
        self.raised.get(&op).map(|raised| &raised.1)
    }

    pub(crate) fn bits(&self, op: Op) -> Option<u32> {
        self.precision(op).bits()
    }

    /// The ops above the mode's own precision, in the module's order.
    pub fn raised(&self, ir: &Ir) -> Vec<(Op, Precision, Reason)> {
        let entry = |op: Op| self.raised.get(&op).map(|it| (op, it.0, it.1.clone()));
        ir.descendants(ir.module()).into_iter().filter_map(entry).collect()
    }

    /// Whether the mode would change `op` at all.
    pub(crate) fn governs(&self, ir: &Ir, op: Op) -> bool {
        if self.scheme.has_integer_activations && self.scheme.only_layers {
            return role(ir, op).is_some() && has_constant_weights(ir, op);
        }
        if self.scheme.has_integer_activations {
            let has_reals = ir.operands(op).iter().any(|&it| crate::roles::is_real(ir, it));
            return has_reals && (role(ir, op).is_some() || ir.is(op, crate::recurrent::LSTM));
        }
        let is_weight =
            |&it: &Value| ir.const_tensor(it).is_some_and(|it| crate::weights::is_large(&it));
        let takes_weights = weighted(ir, op).is_some() || self.scheme.base() == Precision::Half;
        (takes_weights && ir.operands(op).iter().any(is_weight))
            || (self.scheme.base() == Precision::Half && is_layer(ir, op))
            || crate::weights::is_stack_slice(ir, op)
    }

    /// Whether `op` is to compute on integer activations.
    pub(crate) fn is_integer(&self, ir: &Ir, op: Op) -> bool {
        self.governs(ir, op) && self.bits(op).is_some_and(|bits| has_kernel(ir, op, bits))
    }

    /// Whether the results of `op` are made as integers.
    pub(crate) fn rounds_results(&self, ir: &Ir, op: Op) -> bool {
        !self.scheme.only_layers && self.is_integer(ir, op)
    }

    /// Whether `user` gets `value` as integers because an end of the model has them.
    pub(crate) fn is_integer_end(&self, ir: &Ir, user: Op, value: Value) -> bool {
        (self.scheme.has_integer_outputs && ir.is(user, "func.return"))
            || (self.scheme.has_integer_inputs && ir.defining_op(value).is_none())
    }

    /// Does nothing if the op has as much already, or if the scheme forbids it.
    pub(crate) fn raise(&mut self, ir: &Ir, op: Op, precision: Precision, reason: Reason) {
        // Under integer activations, only the weights of layers have fewer than 8 bits.
        let has_bytes = self.scheme.has_integer_activations && !has_large_weights(ir, op);
        let own = self.precision(op).max(if has_bytes { Precision::Int8 } else { Precision::Int4 });
        if precision > own && self.scheme.allows(precision) && self.governs(ir, op) {
            self.raised.insert(op, (precision, reason));
        }
    }

    /// Notes what an op has come to, whatever was planned or is allowed.
    pub(crate) fn settle(&mut self, op: Op, precision: Precision, reason: Reason) {
        self.raised.insert(op, (precision, reason));
    }

    /// Notes that an op has stayed in float. It keeps the reason for which it was raised.
    pub(crate) fn fall_to_float(&mut self, op: Op, reason: Option<Reason>) {
        if let Some(reason) = self.raised.remove(&op).map(|raised| raised.1).or(reason) {
            self.settle(op, Precision::Float, reason);
        }
    }

    /// Raises an op for the default plan, which leaves every layer in integers.
    fn spare(&mut self, ir: &Ir, op: Op, precision: Precision, reason: Reason) {
        let most = if is_layer(ir, op) { Precision::Int16 } else { Precision::Float };
        self.raise(ir, op, precision.min(most), reason);
    }

    /// The most precise plan that the scheme allows.
    pub fn at_most(mut self, ir: &Ir) -> Plan {
        let top = self.scheme.ladder.last().copied().unwrap_or(Precision::Float);
        for op in ir.descendants(ir.module()) {
            self.raise(ir, op, top, Reason::Check);
        }
        self
    }
}

fn has_constant_weights(ir: &Ir, op: Op) -> bool {
    let weights = Role::of(ir, op).and_then(Role::layer).map_or(1, |layer| layer.weights);
    let multiplies = is_layer(ir, op) || ir.is(op, tfl::BatchMatMul::NAME);
    multiplies && ir.operand(op, weights).is_some_and(|it| real_constant(ir, it).is_some())
}

fn has_large_weights(ir: &Ir, op: Op) -> bool {
    let weights = Role::of(ir, op).and_then(Role::layer).and_then(|it| ir.operand(op, it.weights));
    weights.and_then(|it| real_constant(ir, it)).is_some_and(|it| crate::weights::is_large(&it))
}

/// Whether `op` multiplies by a matrix, which is what takes the time in a model.
pub(crate) fn is_layer(ir: &Ir, op: Op) -> bool {
    matches!(Role::of(ir, op), Some(Role::Layer(_)))
        || (ir.is(op, tfl::BatchMatMul::NAME)
            && ir.operands(op).iter().any(|&it| ir.constant_attr(it).is_some()))
}
