//! Masks: huge numbers that are added to scores, or put in their place, so that an exponential
//! makes zeros of them. No grid holds both the scores and the huge number.
//!
//! They are found in the graph, since the samples may well have nothing to mask.

use crate::ranges::{Range, faint};
use crate::roles::{Role, real_operands, real_results, role};
use crate::statistics::{ROOM, Statistics};
use rustc_hash::FxHashSet;
use tfmill_ir::{Builder, Ir, Op, Tensor, Value, View};
use tfmill_tfl::{self as tfl, Property};

/// No score comes near this magnitude, and the mildest common filler, -10000, is above it.
pub const HUGE: f32 = 1e3;

pub struct Mask {
    /// The exponential.
    pub sink: Op,
    /// The ops on the way there whose results hold the huge number.
    pub ops: Vec<Op>,
}

pub fn all(ir: &Ir, statistics: &Statistics) -> Vec<Mask> {
    let ops = ir.descendants(ir.module());
    let is_sink = |&op: &Op| Property::Exponentiates.holds(ir, op);
    if !ops.iter().any(is_sink) {
        return Vec::new();
    }
    // A caller may bring the filler, though its samples had nothing to mask.
    let is_additive_mask = |input: &Value| {
        let ends = statistics.of(*input).map(|seen| seen.histogram.extremes());
        ends.is_some_and(|(min, max)| max == 0.0 && (min == 0.0 || min <= -HUGE))
    };
    let inputs = crate::boundary::entries(ir).into_iter().flat_map(|it| ir.function_args(it));
    let mut tainted: FxHashSet<Value> = inputs.copied().filter(is_additive_mask).collect();
    for &op in ops.iter().filter(|&&op| passes_on(ir, op)) {
        let holds_filler = |&(_, it): &(usize, Value)| tainted.contains(&it) || is_huge(ir, op, it);
        if real_operands(ir, op).iter().any(holds_filler) {
            tainted.extend(real_results(ir, op));
        }
    }
    // One mask often serves all layers of a model, and belongs to the first.
    let mask = |sink: Op| {
        let (mut pending, mut ops) = (vec![sink], Vec::new());
        while let Some(user) = pending.pop() {
            let operands = real_operands(ir, user).into_iter().map(|(_, value)| value);
            let found = operands.filter(|value| tainted.remove(value));
            pending.extend(found.filter_map(|it| ir.defining_op(it)).inspect(|&op| ops.push(op)));
        }
        (!ops.is_empty()).then_some(Mask { sink, ops })
    };
    ops.iter().copied().filter(is_sink).filter_map(mask).collect()
}

impl Mask {
    /// The ops that make the zeros and ones by which the filler is multiplied. The least rounding
    /// of those would mask everything.
    pub fn switches(&self, ir: &Ir, statistics: &Statistics) -> Vec<Op> {
        let (mut pending, mut found) = (self.ops.clone(), FxHashSet::default());
        while let Some(user) = pending.pop() {
            let operands = real_operands(ir, user).into_iter().map(|(_, value)| value);
            let whole = operands.filter(|&it| statistics.of(it).is_some_and(|seen| seen.is_whole));
            let origins = whole.filter_map(|value| ir.defining_op(value));
            pending.extend(origins.filter(|&op| passes_on(ir, op) && found.insert(op)));
        }
        found.into_iter().collect()
    }
}

fn passes_on(ir: &Ir, op: Op) -> bool {
    matches!(ir.name(op), tfl::Add::NAME | tfl::Sub::NAME | tfl::Mul::NAME)
        || (Role::of(ir, op) == Some(Role::Picks) && !is_large_table(ir, op))
}

/// Reading an embedding table through for a filler would cost much, and find none.
fn is_large_table(ir: &Ir, op: Op) -> bool {
    let table = ir.operand(op, 0).filter(|_| ir.is(op, tfl::Gather::NAME));
    table.and_then(|it| ir.const_tensor(it)).is_some_and(|it| it.len() > 1 << 22)
}

/// Whether a constant operand brings a filler into the result. The bounds of a clamp do not.
fn is_huge(ir: &Ir, op: Op, operand: Value) -> bool {
    let ends = ir.const_tensor(operand).and_then(|constant| constant.extremes(None).ok());
    !Property::TakesExtremeOperand.holds(ir, op)
        && ends.is_some_and(|ends| ends.iter().any(|&(min, max)| max.max(-min) >= HUGE))
}

/// For the masks whose softmax must compute in integers: makes each filler just large enough to
/// lose against every score. Gives the ranges that the values on their way then have.
pub fn tame(ir: &mut Ir, statistics: &Statistics, bits: u32) -> Vec<(Value, Range)> {
    let with_scores = |mask: Mask| {
        let scores = ir.operand(mask.sink, 0).filter(|_| role(ir, mask.sink).is_some())?;
        let seen = statistics.of(scores)?;
        let low = (seen.lowest_open_peak? - 3.0 * faint(bits)).min(0.0);
        let high = seen.histogram.extremes().1 * if bits > 8 { ROOM } else { 1.0 };
        (high - low > 0.0 && high - low < HUGE).then_some((mask.ops, (scores, (low, high))))
    };
    let (ops, of_scores): (Vec<_>, Vec<_>) =
        all(ir, statistics).into_iter().filter_map(with_scores).unzip();
    let depth = of_scores.iter().map(|(_, (low, high))| high - low).fold(0.0, f32::max);
    let mut ranges = Vec::new();
    for op in ops.concat() {
        for (index, operand) in real_operands(ir, op) {
            if let Some(huge) = ir.const_tensor(operand).filter(|_| is_huge(ir, op, operand)) {
                let mild = huge.to_vec::<f32>().into_iter().map(|it| it.clamp(-depth, depth));
                let mild = Tensor::from_vec(huge.shape(), mild.collect());
                let mild = Builder::before(ir, op).constant(mild);
                ir.set_operand(op, index, mild);
            }
        }
        ranges.extend(real_results(ir, op).into_iter().map(|it| (it, (-depth, depth))));
    }
    ranges.into_iter().chain(of_scores).collect()
}
