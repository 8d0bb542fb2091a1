//! The range that each value's grid is to span, under a plan.
//!
//! A grid is a scale and a zero point: the numbers that a tensor's integers can stand for. Ops that
//! only move values need one grid on both sides, so the values that such ops connect form a group,
//! whose samples are pooled. A value adds only the part of its range that its users can tell apart.

mod relevance;

pub use relevance::faint;

use crate::carriers::Carrier;
use crate::constants::constant_ranges;
use crate::groups::Groups;
use crate::plan::Plan;
use crate::roles::{Role, is_activation_type, real_operands, real_results, role};
use crate::round_trip::{source_type, trained_target};
use crate::statistics::{Histogram, Statistics};
use relevance::Relevance;
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Ir, Op, QuantType, Value, View};
use tfmill_tfl as tfl;

/// The smallest and the largest number. It holds zero.
pub type Range = (f32, f32);

/// For the ops of one width.
pub struct Ranges {
    bits: u32,
    groups: Groups,
    /// By the root of each group.
    measured: FxHashMap<Value, Range>,
    trained: FxHashMap<Value, QuantType>,
    /// The groups that serve a layer as its weights, which can have no zero point.
    symmetric: FxHashSet<Value>,
    /// By value: what overrules the range of its group.
    dictated: FxHashMap<Value, Range>,
}

/// What a value's grid follows from.
pub enum Basis {
    Grid(QuantType),
    /// It was zero in every sample, so that any grid will do.
    Zeros,
}

impl Ranges {
    pub fn new(ir: &Ir, statistics: &Statistics, plan: &Plan, bits: u32) -> Ranges {
        let role_at = |op: Op| role(ir, op).filter(|_| plan.bits(op) == Some(bits));
        let (mut carriers, mut dictated) = (Carrier::all(ir), FxHashMap::default());
        carriers.retain(|carrier| {
            let Some(range) = carrier.fixed_range(ir, bits) else { return true };
            dictated.extend(carrier.outlets.iter().map(|&outlet| (outlet, range)));
            false
        });
        let ops = ir.descendants(ir.module());
        let mut groups = shared_grids(ir, &ops, &carriers, &role_at);
        let relevance = Relevance { ir, statistics, bits, role: &role_at };
        let mut pooled = FxHashMap::<Value, Histogram>::default();
        for value in statistics.values() {
            if let Some(own) = relevance.histogram(value) {
                pooled.entry(groups.root(value)).or_default().merge(&own);
            }
        }
        for carrier in &carriers {
            let root = carrier.outlets.first().map(|&outlet| groups.root(outlet));
            if let Some(all) = root.and_then(|root| pooled.get_mut(&root)) {
                all.cover(constant_ranges(ir, carrier.written(ir)));
            }
        }
        let best = |(&root, all): (&Value, &Histogram)| Some((root, all.best_range(bits)?));
        let weights = ops.iter().filter_map(|&op| ir.operand(op, role(ir, op)?.layer()?.weights));
        Ranges {
            bits,
            measured: pooled.iter().filter_map(best).collect(),
            trained: trained_types(ir, &ops, bits, &mut groups),
            symmetric: weights.map(|value| groups.root(value)).collect(),
            dictated,
            groups,
        }
    }

    /// Overrules the samples for the group of `value`.
    pub fn set(&mut self, value: Value, range: Range) {
        self.measured.insert(self.groups.root(value), range);
    }

    /// `None` if neither samples nor training give the value a finite range.
    pub fn basis(&mut self, value: Value) -> Option<Basis> {
        let root = self.groups.root(value);
        match self.dictated.get(&value).or(self.measured.get(&root)) {
            Some(&range) => {
                let grid = spanning(range, self.bits, self.symmetric.contains(&root));
                Some(grid.map_or(Basis::Zeros, Basis::Grid))
            }
            None => self.trained.get(&root).map(|quant| Basis::Grid(quant.clone())),
        }
    }

    /// The grid on which `value` would be rounded if it shared none with larger values.
    pub fn own_grid(
        &mut self,
        ir: &Ir,
        statistics: &Statistics,
        value: Value,
    ) -> Option<QuantType> {
        let relevance = Relevance { ir, statistics, bits: self.bits, role: &|op| role(ir, op) };
        let range = match relevance.histogram(value) {
            Some(own) => own.best_range(self.bits)?,
            None => *self.measured.get(&self.groups.root(value))?,
        };
        spanning(range, self.bits, false)
    }
}

/// The signed type of a range, unless that is too narrow for a float to hold its step. Kernels of
/// 16 bits have no zero points.
pub fn spanning((min, max): Range, bits: u32, symmetric: bool) -> Option<QuantType> {
    let storage = QuantType::storage(true, bits, symmetric && bits == 8);
    let (min, max) = (f64::from(min.min(0.0)), f64::from(max.max(0.0)));
    let (low, high) = (storage.range.0 as f64, storage.range.1 as f64);
    let grid = if symmetric || bits > 8 {
        (max.max(-min) / high, 0)
    } else {
        let scale = (max - min) / (high - low);
        (scale, (low - min / scale).round() as i64)
    };
    (grid.0 as f32).is_normal().then(|| storage.with_grids(None, &[grid]))
}

/// The sets of values that must share a grid.
fn shared_grids(
    ir: &Ir,
    ops: &[Op],
    carriers: &[Carrier],
    role: &dyn Fn(Op) -> Option<Role>,
) -> Groups {
    let (mut groups, is_computed) =
        (Groups::default(), |it: &Value| ir.constant_attr(*it).is_none());
    for &op in ops.iter().filter(|&&op| role(op).is_some_and(Role::keeps_grid)) {
        let operands = real_operands(ir, op).into_iter().map(|(_, value)| value);
        groups.join(operands.filter(is_computed).chain(real_results(ir, op)));
    }
    carriers.iter().for_each(|carrier| groups.join(carrier.members(ir).filter(is_computed)));
    groups
}

/// For each group, the last type that training gave one of its values, at this width.
fn trained_types(
    ir: &Ir,
    ops: &[Op],
    bits: u32,
    groups: &mut Groups,
) -> FxHashMap<Value, QuantType> {
    let ends = |&op: &Op| match ir.name(op) {
        tfl::Quantize::NAME => ir.operand(op, 0).map(|input| (input, trained_target(ir, op))),
        _ => ir.result(op).map(|result| (result, source_type(ir, result))),
    };
    let typed = ops.iter().filter_map(ends).filter_map(|(value, quant)| Some((value, quant?)));
    let refitted = |(value, quant): (Value, &QuantType)| {
        let [(scale, zero_point)] = quant.grids()[..] else { return None };
        let real = |stored: i64| ((stored - zero_point) as f64 * scale) as f32;
        let own = is_activation_type(quant, bits).then(|| quant.clone());
        let quant =
            own.or_else(|| spanning((real(quant.range.0), real(quant.range.1)), bits, false))?;
        Some((groups.root(value), quant))
    };
    typed.filter_map(refitted).collect()
}
