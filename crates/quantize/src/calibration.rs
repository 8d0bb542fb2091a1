//! What samples show of each value, and the ranges that follow from that.

mod histogram;
mod in_float;

use crate::bias_correction::INPUT_MEANS;
use crate::carriers::Carrier;
use crate::constants::constant_ranges;
use crate::groups::Groups;
use crate::prepare::STATS;
use crate::recurrent::{CELL_PEAK, LSTM};
use crate::roles::{Role, SAFE_DIVISOR, is_real, real_operands, real_results, role};
use crate::round_trip::{intercept, source};
use histogram::Histogram;
use rustc_hash::FxHashMap;
use std::iter::successors;
use tfmill_ir::{Ir, Op, OpState, Tensor, Value};
use tfmill_nn::Fold;
use tfmill_tfl::Activation;

/// Takes the same memory however many samples it has seen.
#[derive(Default)]
pub struct Calibration {
    histograms: FxHashMap<Value, Histogram>,
    /// For the inputs of layers: the sum of each channel, and the number of pixels.
    sums: FxHashMap<Value, (Vec<f64>, usize)>,
    /// For the inputs of softmax: the smallest of the rows' largest elements.
    lowest_peaks: FxHashMap<Value, f32>,
    /// For divisors: the smallest and the largest element.
    divisors: FxHashMap<Value, (f32, f32)>,
    /// For fused LSTMs: the largest magnitude of the cell state.
    cell_peaks: FxHashMap<Op, f32>,
}

impl Calibration {
    /// `width` is the size of the last axis.
    pub fn observe(&mut self, ir: &Ir, value: Value, elements: &[f32], width: usize) {
        if elements.is_empty() {
            return;
        }
        self.histograms.entry(value).or_default().add(elements);
        if let Some(channels) =
            ir.users(value).find_map(|user| input_channels(ir, user, value, width))
        {
            let pixels = elements.len() / channels;
            let (sums, count) = self.sums.entry(value).or_insert_with(|| (vec![0.0; channels], 0));
            let more = tfmill_nn::fold(Fold::Sum, elements, [1, pixels, channels]);
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += f64::from(more));
            *count += pixels;
        }
        if ir.uses(value).iter().any(|used| ir.is(used.op, "tfl.div") && used.index() == 1) {
            let (min, max) = self.divisors.entry(value).or_insert((elements[0], elements[0]));
            let (low, high) = tfmill_nn::extremes(elements);
            (*min, *max) = (min.min(low), max.max(high));
        }
        if only_feeds_softmax(ir, value) {
            let peaks = tfmill_nn::fold(Fold::Max, elements, [elements.len() / width, width, 1]);
            let lowest = self.lowest_peaks.entry(value).or_insert(f32::INFINITY);
            *lowest = peaks.into_iter().fold(*lowest, f32::min);
        }
    }

    pub fn observe_cell(&mut self, lstm: Op, peak: f32) {
        let largest = self.cell_peaks.entry(lstm).or_default();
        *largest = largest.max(peak);
    }

    /// Records a range after each value that training gave none, for activations of `bits` bits,
    /// and the mean input on each layer.
    pub fn annotate(mut self, ir: &mut Ir, bits: u32) {
        let ops = ir.descendants(ir.module());
        for &op in &ops {
            if let Some(Role::Layer(layer)) = role(ir, op)
                && let Some((sums, count)) =
                    ir.operand(op, layer.input).and_then(|it| self.sums.get(&it))
            {
                let means = sums.iter().map(|sum| (sum / *count as f64) as f32).collect();
                ir.set_attr(op, INPUT_MEANS, Tensor::vector(means));
            }
        }
        for op in ir.find_all(ir.module(), "tfl.div").into_iter().filter(|_| bits == 8) {
            let divisor = ir.operand(op, 1).and_then(|divisor| self.divisors.get(&divisor));
            if divisor.is_some_and(|&(min, max)| min > max / 16.0) {
                ir.set_attr(op, SAFE_DIVISOR, true);
            }
        }
        self.cell_peaks.iter().for_each(|(&op, &peak)| ir.set_attr(op, CELL_PEAK, peak));
        let (mut carriers, mut dictated) = (Carrier::all(ir), FxHashMap::default());
        carriers.retain(|carrier| {
            let Some(range) = carrier.fixed_range(ir, bits) else { return true };
            dictated.extend(carrier.outlets.iter().map(|&outlet| (outlet, range)));
            false
        });
        let mut groups = shared_grids(ir, &ops, &carriers);
        let mut values: Vec<Value> = self.histograms.keys().copied().collect();
        values.sort_unstable();
        let mut merged = FxHashMap::<Value, Histogram>::default();
        for &value in &values {
            let Some(mut own) = self.histograms.remove(&value) else { continue };
            if ir.defined_by(value, LSTM).is_some() {
                // It reads all of its own results again, whatever its users make of them.
                merged.entry(groups.root(value)).or_default().merge(&own);
            } else if !is_only_picked_from(ir, value) && !has_losing_filler(ir, value) {
                own.clamp(self.range_that_matters(ir, value, bits));
                own.cover(table_behind(ir, value));
                merged.entry(groups.root(value)).or_default().merge(&own);
            }
        }
        for carrier in &carriers {
            let root = carrier.outlets.first().map(|&outlet| groups.root(outlet));
            if let Some(all) = root.and_then(|root| merged.get_mut(&root)) {
                all.cover(constant_ranges(ir, carrier.written(ir)));
            }
        }
        let ranges: FxHashMap<_, _> =
            merged.iter().map(|(&root, all)| (root, all.best_range(bits))).collect();
        let mut in_float = in_float::integer_arithmetic(ir, &ops);
        if bits == 16 {
            in_float.extend(in_float::variances(ir, &ops));
        }
        values
            .retain(|&it| is_real(ir, it) && !has_trained_range(ir, it) && !in_float.contains(&it));
        for value in values {
            let measured = ranges.get(&groups.root(value)).copied().flatten();
            if let Some((min, max)) = dictated.get(&value).copied().or(measured) {
                let state =
                    OpState::of(STATS, &[value]).attr("layerStats", Tensor::vector(vec![min, max]));
                intercept(ir, value, |b| b.emit(state));
            }
        }
    }

    /// Beyond this range, the value's only user gives the same result to within its own rounding.
    fn range_that_matters(&self, ir: &Ir, value: Value, bits: u32) -> (f32, f32) {
        const OPEN: f32 = f32::INFINITY;
        // The logarithm of a quarter of a step of a result between 0 and 1.
        let faint = (bits + 2) as f32 * std::f32::consts::LN_2;
        let Some(user) = ir.single_user(value) else { return (-OPEN, OPEN) };
        match ir.name(user) {
            "tfl.relu" => (0.0, OPEN),
            "tfl.relu6" => (0.0, 6.0),
            "tfl.hard_swish" => (-3.0, OPEN),
            "tfl.gelu" => (-4.5, OPEN),
            "tfl.logistic" => (-faint, faint),
            "tfl.tanh" => (-faint / 2.0, faint / 2.0),
            // A mask adds huge negative numbers, of which only their being small matters.
            _ => (self.lowest_peaks.get(&value).map_or(-OPEN, |peak| peak - 3.0 * faint), OPEN),
        }
    }
}

fn input_channels(ir: &Ir, user: Op, value: Value, width: usize) -> Option<usize> {
    let Role::Layer(layer) = role(ir, user)? else { return None };
    let depth = ir.ty(ir.operand(user, 1)?).dim(1).filter(|_| ir.is(user, "tfl.fully_connected"));
    let channels = depth.map_or(width, |depth| depth as usize);
    (ir.operand(user, layer.input) == Some(value) && channels > 0).then_some(channels)
}

/// Directly, or after the same number has been added to every element.
fn only_feeds_softmax(ir: &Ir, value: Value) -> bool {
    let is_plain = |op: Op| ir.get(op, "fused_activation_function") == Some(Activation::None);
    let shifts = |&op: &Op| {
        ir.is(op, "tfl.add")
            && is_plain(op)
            && ir.operand(op, 1).and_then(|it| ir.const_splat(it)).is_some()
    };
    let shifted = ir.single_user(value).filter(shifts).and_then(|op| ir.result(op));
    let user = ir.single_user(shifted.unwrap_or(value));
    user.is_some_and(|user| ir.is(user, "tfl.softmax") && ir.get(user, "beta") == Some(1.0f32))
}

fn has_trained_range(ir: &Ir, value: Value) -> bool {
    source(ir, value).is_some() || ir.users(value).any(|user| ir.is(user, "tfl.quantize"))
}

/// Whether its users pick the same elements for any input, or clamp them, so that the range of
/// their results will do.
fn is_only_picked_from(ir: &Ir, value: Value) -> bool {
    let picks = |user: Op| {
        let compares = ir.name(user).contains("max") || ir.name(user).contains("min");
        let clamps = real_operands(ir, user).iter().any(|&(_, it)| ir.constant_attr(it).is_some());
        role(ir, user) == Some(Role::Picks)
            && !depends_on_indices(ir, user)
            && (clamps || !compares)
            && !ir.result(user).is_some_and(|picked| has_losing_filler(ir, picked))
    };
    ir.is_used(value) && ir.users(value).all(picks)
}

/// Whether `value` is padded or masked for users that take its extremes. The filler is often huge,
/// so that it loses, and it does that as well from the end of the grid.
fn has_losing_filler(ir: &Ir, value: Value) -> bool {
    let rearranges = |op: &Op| matches!(ir.name(*op), "tfl.reshape" | "tfl.transpose");
    let fills = |op: Op| {
        matches!(ir.name(op), "tfl.padv2" | "tfl.select" | "tfl.select_v2")
            && real_operands(ir, op).iter().any(|&(_, it)| ir.const_splat(it).is_some())
    };
    let takes_extreme =
        |op: Op| matches!(ir.name(op), "tfl.max_pool_2d" | "tfl.reduce_max" | "tfl.reduce_min");
    let before = |it: &Value| ir.operand(ir.defining_op(*it).filter(rearranges)?, 0);
    let after = |it: &Value| ir.result(ir.single_user(*it).filter(rearranges)?);
    let first = successors(Some(value), before).last().and_then(|it| ir.defining_op(it));
    first.is_some_and(fills)
        && successors(Some(value), after).last().is_some_and(|it| ir.users(it).all(takes_extreme))
}

/// Other inputs may pick elements that the samples never did.
fn depends_on_indices(ir: &Ir, op: Op) -> bool {
    let is_index = |&value: &Value| !is_real(ir, value) && ir.constant_attr(value).is_none();
    !ir.is(op, "tfl.reshape") && ir.operands(op).iter().any(is_index)
}

/// The range of the constants that `value` is looked up in.
fn table_behind(ir: &Ir, value: Value) -> Vec<(f32, f32)> {
    let lookup = ir
        .defining_op(value)
        .filter(|&op| role(ir, op) == Some(Role::Picks) && depends_on_indices(ir, op));
    let operands = lookup.map(|op| real_operands(ir, op)).unwrap_or_default();
    let is_table = |it: &Value| ir.const_tensor(*it).is_some_and(|it| it.len() > 1);
    constant_ranges(ir, operands.into_iter().map(|(_, it)| it).filter(is_table))
}

/// The sets of values that must share a grid.
fn shared_grids(ir: &Ir, ops: &[Op], carriers: &[Carrier]) -> Groups {
    let (mut groups, is_computed) =
        (Groups::default(), |it: &Value| ir.constant_attr(*it).is_none());
    for &op in ops.iter().filter(|&&op| role(ir, op).is_some_and(Role::keeps_grid)) {
        let operands = real_operands(ir, op).into_iter().map(|(_, value)| value);
        groups.join(operands.filter(is_computed).chain(real_results(ir, op)));
    }
    carriers.iter().for_each(|carrier| groups.join(carrier.members(ir).filter(is_computed)));
    groups
}
