//! Centring a value's channels on zero. The constant that is added last gives up the offsets, and
//! the biases of the next layers take them over.

use super::spans::{Constant, Span};
use super::survey::Survey;
use tfmill_ir::{Ir, Op, Tensor, Value, View, require};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::{self as tfl, ACTIVATION, Activation, LayerKind, Padding};

/// The grid must become finer by this factor.
const LEAST_GAIN: f64 = 1.5;
/// The middle of fewer elements says little of the next ones.
const FEWEST_ELEMENTS: usize = 16;

pub fn centre(ir: &mut Ir, span: &Span, value: Value, survey: &mut Survey) -> Option<()> {
    let seen = survey.of(value).filter(|seen| seen.count >= FEWEST_ELEMENTS)?;
    let ends = || seen.lows.iter().zip(&seen.highs);
    let widest = ends().map(|(low, high)| f64::from(high - low)).fold(0.0, f64::max);
    require!(widest > 0.0 && seen.range(&vec![1.0; span.channels]) >= LEAST_GAIN * widest);
    let offsets: Vec<_> = ends().map(|(low, high)| low / 2.0 + high / 2.0).collect();

    let (term, how) = added_constant(ir, span, value)?;
    let taken = ir.uses(value).iter().map(|used| take_over(ir, span, used.op, &offsets));
    let mut changes = taken.collect::<Option<Vec<_>>>()?;
    changes.push((term, term.numbers(ir)?.zip(how, &Tensor::vector(offsets.clone())).ok()?));
    changes.into_iter().for_each(|(constant, numbers)| constant.replace(ir, numbers));
    survey.subtract(value, &offsets);
    Some(())
}

/// A constant that is a term of `value` and of nothing else, and the op that takes an offset from it.
fn added_constant(ir: &Ir, span: &Span, value: Value) -> Option<(Constant, BinaryOp)> {
    let is_linear = |op: &Op| ir.get(*op, ACTIVATION) == Some(Activation::None);
    let own = |op: Op| {
        let is_sum = matches!(ir.name(op), tfl::Add::NAME | tfl::Sub::NAME);
        let is_bias =
            |it: &Constant| tfl::Layer::of(ir, op).is_some_and(|layer| layer.bias == it.index);
        let term = *span.sources.iter().find(|it| it.op == op && (is_sum || is_bias(it)))?;
        let is_negated = ir.is(op, tfl::Sub::NAME) && term.index == 1;
        Some((term, if is_negated { BinaryOp::Add } else { BinaryOp::Sub }))
    };
    let op = ir.defining_op(value).filter(is_linear)?;
    // A norm may add its offset to another term first.
    let terms =
        ir.operands(op).iter().filter(|&&it| ir.is(op, tfl::Add::NAME) && ir.has_one_use(it));
    own(op).or_else(|| terms.filter_map(|&it| ir.defining_op(it)).filter(is_linear).find_map(own))
}

/// The bias of `op`, and what it must be if the input lacks `offsets`. Padding would lack none.
fn take_over(ir: &Ir, span: &Span, op: Op, offsets: &[f32]) -> Option<(Constant, Tensor)> {
    let sink = span.sinks.iter().find(|sink| sink.op == op)?;
    let (layer, weights) = (sink.layer(ir)?, sink.numbers(ir)?);
    let (outputs, taps) = (weights.shape()[0], weights.len() / weights.shape()[0] / offsets.len());
    require!(matches!(layer.kind, LayerKind::Dense | LayerKind::Convolution));
    require!(taps == 1 || ir.get(op, "padding") == Some(Padding::Valid));
    let bias = Constant { op, index: layer.bias, axis: 0 };
    let own = bias.numbers(ir).filter(|own| own.shape() == [outputs])?.to_vec::<f32>();
    let matrix = weights.reshape(&[outputs, taps * offsets.len()]).ok()?;
    let sums = matrix.times_vector(&offsets.repeat(taps)).ok()?.into_iter().zip(own);
    let sums: Vec<_> = sums.map(|(more, own)| (more + f64::from(own)) as f32).collect();
    sums.iter().all(|sum| sum.is_finite()).then(|| (bias, Tensor::vector(sums)))
}
