//! Stating a plan in the module, as round trips around each op that is to compute in integers.
//!
//! Ops are taken in order. Each gets grids for its operands and its results that its kernel can
//! compute with, and is then held against the kernel's limits. If it breaks one, the next precision
//! is tried, and float is the last. An op in float reads a value as its producer made it, so nothing
//! is rounded twice. `tfl-quantize` then fuses the ops with their round trips.

pub mod channels;
mod edges;
mod grids;
mod trial;

use crate::keep_float::spare;
use crate::plan::{Plan, Precision, Reason};
use crate::plan_passes::Calibration;
use crate::prepare::biases;
use crate::ranges::{Basis, Ranges, spanning};
use crate::recurrent::LSTM;
use crate::roles::{Role, is_activation_type, real_operands, real_results, role};
use crate::round_trip::{source_type, volatile_round_trip};
use crate::rounding::{Installer, Rounded, Roundings, Scales};
use crate::statistics::Statistics;
use crate::weights::tables;
use crate::{masks, weights};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Builder, Ir, Op, QuantType, Type, Value};
use tfmill_rewrite::erase_dead_ops;

impl Plan {
    /// Rewrites the float module that the plan was made for. Gives the plan as it came out, with
    /// the ops that kernels' limits have raised.
    pub(crate) fn apply(&self, ir: &mut Ir, calibration: &Calibration) -> Plan {
        let mut outcome = self.clone();
        for (op, precision, reason) in self.raised(ir) {
            match precision {
                Precision::Float if reason == Reason::RowScales => tables::scale_rows(ir, op),
                Precision::Float => spare(ir, op),
                Precision::Int8 => weights::keep_eight_bits(ir, op),
                _ => {}
            }
        }
        if self.scheme.has_integer_activations {
            Applier::new(ir, calibration, &mut outcome).run();
            return outcome;
        }
        let mut installer = Installer::default();
        for op in ir.descendants(ir.module()) {
            if let Some(rounded) = self.rounded(op, &calibration.roundings) {
                installer.as_integers(ir, op, rounded);
            }
        }
        outcome
    }

    /// The codes that the samples have chosen for a layer, at the width that it is to have.
    fn rounded<'a>(&self, op: Op, roundings: &'a Roundings) -> Option<&'a Rounded> {
        match self.precision(op) {
            Precision::Int4 => roundings.get(op, 4).or_else(|| roundings.get(op, 8)),
            Precision::Int8 | Precision::Int16 => roundings.get(op, 8),
            Precision::Dynamic | Precision::Half | Precision::Float => None,
        }
    }
}

/// Why an op cannot compute at some width.
enum Obstacle {
    NoRange,
    NoKernel,
    Limit(String),
}

struct Applier<'a> {
    ir: &'a mut Ir,
    statistics: &'a Statistics,
    roundings: &'a Roundings,
    installer: Installer,
    /// Of the layers that have been given the codes that the samples chose.
    weight_types: FxHashMap<Op, QuantType>,
    plan: &'a mut Plan,
    /// For 8 bits and for 16.
    ranges: [Ranges; 2],
    /// For the result of each round trip, the value that the statistics know it as.
    originals: FxHashMap<Value, Value>,
    /// The values whose masks have become milder than the statistics show.
    tamed: FxHashSet<Value>,
    /// The round trips that users of a value share.
    rounded: FxHashMap<(Value, Type), Value>,
}

impl<'a> Applier<'a> {
    fn new(ir: &'a mut Ir, calibration: &'a Calibration, plan: &'a mut Plan) -> Applier<'a> {
        let Calibration { statistics, roundings } = calibration;
        let ranges = [8, 16].map(|bits| Ranges::new(ir, statistics, plan, bits));
        let (installer, weight_types, originals, tamed, rounded) = Default::default();
        Applier {
            ir,
            statistics,
            roundings,
            installer,
            weight_types,
            plan,
            ranges,
            originals,
            tamed,
            rounded,
        }
    }

    fn run(mut self) {
        let bits = self.plan.scheme.base().bits().unwrap_or(8);
        let mut ops = self.ir.descendants(self.ir.module());
        let only_layers = self.plan.scheme.only_layers;
        ops.retain(|&op| !only_layers || self.plan.governs(self.ir, op));
        let masks = (!only_layers).then(|| masks::tame(self.ir, self.statistics, bits));
        for (value, range) in masks.into_iter().flatten() {
            self.ranges(bits).set(value, range);
            self.tamed.insert(value);
        }
        for op in ops.iter().copied().filter(|&op| self.plan.evens_out(op)).collect::<Vec<_>>() {
            self.even_out(op);
        }
        let inlets = self.state_outlets(bits);
        for op in ops {
            self.state(op);
        }
        for inlet in inlets {
            self.hand_over(inlet);
        }
        erase_dead_ops(self.ir, self.ir.module());
    }

    fn even_out(&mut self, op: Op) -> Option<()> {
        let result = self.ir.result(op)?;
        let columns = self.statistics.of(result)?.columns.as_ref()?;
        let rounded = self.plan.rounded(op, self.roundings);
        // Codes stay as they are if each channel's scale takes its new unit.
        if let Some(rounded @ Rounded { scales: Scales::Typed(quant), .. }) = rounded
            && quant.axis().is_some()
            && self.installer.as_floats(self.ir, op, rounded).is_some()
        {
            self.weight_types.insert(op, channels::evened_type(quant, columns));
        }
        let made = channels::even_out(self.ir, op, columns)?;
        made.into_iter().for_each(|op| self.plan.settle(op, Precision::Float, Reason::Rounding));
        let (scaled, restored) = (self.ir.result(made[0])?, self.ir.result(made[1])?);
        // The new value is in no group, and lends the layer's result a range of its own.
        self.originals.extend([(restored, result), (result, scaled)]);
        self.ranges
            .iter_mut()
            .zip(channels::RANGES)
            .for_each(|(all, range)| all.set(scaled, range));
        Some(())
    }

    fn ranges(&mut self, bits: u32) -> &mut Ranges {
        &mut self.ranges[usize::from(bits > 8)]
    }

    fn original(&self, value: Value) -> Value {
        self.originals.get(&value).copied().unwrap_or(value)
    }

    fn basis(&mut self, value: Value, bits: u32) -> Option<Basis> {
        let original = self.original(value);
        self.ranges(bits).basis(original)
    }

    /// For a value that no kernel puts demands on.
    fn grid(&mut self, value: Value, bits: u32) -> Option<QuantType> {
        match self.basis(value, bits)? {
            Basis::Grid(quant) => Some(quant),
            Basis::Zeros => spanning((-1.0, 1.0), bits, false),
        }
    }

    /// The type in which a value is made, if that is an integer one of this width.
    fn given(&self, value: Value, bits: u32) -> Option<&'static QuantType> {
        source_type(self.ir, value).filter(|quant| is_activation_type(quant, bits))
    }

    /// States that `value` is made in this type.
    fn give(&mut self, value: Value, quant: &QuantType) {
        let mut rounded = value;
        self.ir.intercept(value, |b| {
            rounded = volatile_round_trip(b, value, quant);
            rounded
        });
        self.originals.insert(rounded, self.original(value));
    }

    /// `value` by way of this type.
    fn take(&mut self, value: Value, quant: &QuantType) -> Value {
        if source_type(self.ir, value) == Some(quant) {
            return value;
        }
        let key = (value, quant.clone().ty());
        let round = || volatile_round_trip(&mut self.ir.builder_after(value), value, quant);
        *self.rounded.entry(key).or_insert_with(round)
    }

    fn state(&mut self, op: Op) -> Option<()> {
        if self.ir.is(op, LSTM) {
            return self.state_lstm(op);
        }
        let role = role(self.ir, op).filter(|_| !real_operands(self.ir, op).is_empty())?;
        let first = self.trained_width(op).or(self.plan.bits(op))?;
        let wider = (first == 8 && self.plan.scheme.allows(Precision::Int16)).then_some(16);
        let mut complaint = None;
        for bits in [first].into_iter().chain(wider) {
            match self.attempt(op, role, bits) {
                Ok(()) => {
                    let reason = Reason::Limit(complaint?);
                    self.plan.settle(op, Precision::Int16, reason);
                    return Some(());
                }
                Err(Obstacle::Limit(text)) => complaint = complaint.or(Some(text)),
                Err(Obstacle::NoKernel | Obstacle::NoRange) => break,
            }
        }
        self.plan.fall_to_float(op, complaint.map(Reason::Limit));
        Some(())
    }

    /// The width that training chose for the result, or without samples for an operand.
    fn trained_width(&self, op: Op) -> Option<u32> {
        let (ir, scheme) = (&*self.ir, &self.plan.scheme);
        tfmill_ir::require!(self.plan.precision(op) <= scheme.base().max(Precision::Int8));
        let results = real_results(ir, op);
        let targets =
            results.iter().filter_map(|&result| crate::round_trip::target_type(ir, result));
        let is_sampled = results.iter().any(|&result| self.statistics.of(result).is_some());
        let mut operands = real_operands(ir, op);
        operands.retain(|it| !is_sampled && crate::constants::real_constant(ir, it.1).is_none());
        let sources = operands.iter().filter_map(|it| source_type(ir, it.1));
        let bits = targets.chain(sources).map(|quant| quant.bits).max();
        bits.filter(|&bits| bits == 8 || (bits == 16 && scheme.allows(Precision::Int16)))
    }

    /// Gives a layer the codes that the samples have chosen for it, on activations of this width.
    fn adopt_codes(&mut self, op: Op, bits: u32) -> Option<()> {
        tfmill_ir::require!(!self.plan.evens_out(op));
        self.weight_types.remove(&op);
        let rounded = match bits {
            8 => self.plan.rounded(op, self.roundings)?,
            _ => self.roundings.get(op, 8)?,
        };
        let Scales::Typed(quant) = &rounded.scales else { return None };
        self.installer.as_floats(self.ir, op, rounded)?;
        self.weight_types.insert(op, quant.clone());
        Some(())
    }

    /// Leaves the op as it was if it fails.
    fn attempt(&mut self, op: Op, role: Role, bits: u32) -> Result<(), Obstacle> {
        let exact = self.ir.operands(op).to_vec();
        self.adopt_codes(op, bits);
        self.round(op, role, bits).inspect_err(|_| self.ir.set_operands(op, &exact))
    }

    fn round(&mut self, op: Op, role: Role, bits: u32) -> Result<(), Obstacle> {
        let chosen = self.choose(op, role, bits)?;
        if chosen.operands.iter().any(|operand| self.overflows(operand.value, &operand.quant)) {
            return Err(Obstacle::Limit(
                "an input lies too far beyond its grid to be rounded".into(),
            ));
        }
        let before = self.ir.operands(op).to_vec();
        for operand in &chosen.operands {
            let value = match &operand.numbers {
                Some(numbers) if self.ir.constant_attr(operand.value).is_none() => {
                    Builder::before(self.ir, op).constant(numbers.clone())
                }
                _ => operand.value,
            };
            let rounded = self.take(value, &operand.quant);
            self.ir.set_operand(op, operand.index, rounded);
        }
        role.layer().and_then(|layer| biases::quantize(self.ir, op, layer));
        self.try_kernel(op, &before, &chosen.results)?;
        for (result, quant) in real_results(self.ir, op).into_iter().zip(&chosen.results) {
            if self.ir.is_used(result) && !self.plan.scheme.only_layers {
                self.give(result, quant);
            }
        }
        Ok(())
    }

    /// `tfl-quantize-lstm` does the rest.
    fn state_lstm(&mut self, op: Op) -> Option<()> {
        tfmill_ir::require!(
            self.plan.bits(op) == Some(8) && !crate::keep_float::is_kept(self.ir, op)
        );
        let (input, result) = (self.ir.operand(op, 0)?, self.ir.result(op)?);
        let taken = self.given(input, 8).cloned().or_else(|| self.grid(input, 8))?;
        let given = self.grid(result, 8)?;
        let rounded = self.take(input, &taken);
        self.ir.set_operand(op, 0, rounded);
        self.give(result, &given);
        Some(())
    }
}
