//! The constants that must not be rounded unchecked, as their own numbers show.

use super::is_large;
use tfmill_ir::{Ir, Op, Origin, Tensor, Value, View};
use tfmill_tensor::Span;
use tfmill_tfl::{self as tfl, Layer};

/// The rows of a matrix that are looked at.
const ROWS: usize = 256;
/// A column is faint if it spans less than this share of the largest magnitude: four steps.
const FAINT: f32 = 1.0 / 32.0;

/// Why the table or the weights of `op` should not become integers, if they should not.
pub fn of_rounding(ir: &Ir, op: Op) -> Option<&'static str> {
    let large = |value: Value| ir.const_tensor(value).filter(is_large);
    if let Some(tfl::Gather { params, .. }) = ir.view(op) {
        return holds_whole_numbers(&large(params)?)
            .then_some("it holds whole numbers, which must stay exact");
    }
    let tfl::FullyConnected { input, filter, .. } = ir.view(op)?;
    // Further in, faint weights are dead ones. Here they may well make up for large inputs.
    (is_input(ir, input) && has_faint_columns(&large(filter)?, |min, max| max.max(-min)))
        .then_some("it takes inputs of unlike units, and rounding would drop some")
}

/// Whether half precision would spoil the table or the weights of `op`. A channel below its range is
/// a dead one, unless the layer is the last: there it may be an output with a small unit.
pub fn of_halving(ir: &Ir, op: Op) -> bool {
    let is_returned = |value: Value| ir.users(value).any(|user| ir.is(user, "func.return"));
    let last = Layer::of(ir, op).filter(|_| ir.result(op).is_some_and(is_returned));
    let channels = last
        .and_then(|it| ir.const_tensor(ir.operand(op, it.weights)?)?.extremes(Some(it.axis)).ok());
    let underflows = |(min, max): (f32, f32)| {
        (f32::MIN_POSITIVE..tfmill_tensor::f16::MIN_POSITIVE.to_f32()).contains(&max.max(-min))
    };
    channels.into_iter().flatten().any(underflows)
        || (ir.is(op, tfl::Gather::NAME) && of_rounding(ir, op).is_some())
}

fn is_input(ir: &Ir, value: Value) -> bool {
    let Origin::Argument(block, _) = ir.origin(value) else { return false };
    ir.block_owner(block).is_some_and(|owner| ir.functions(ir.module()).contains(&owner))
}

/// Such a table maps numbers to others, and is no embedding. Any embedding shows it at once.
pub fn holds_whole_numbers(table: &Tensor) -> bool {
    let is_whole = |number: tfmill_ir::Scalar| number.as_f64().is_some_and(|it| it.fract() == 0.0);
    table.as_splat().is_none() && table.iter().all(is_whole)
}

/// Whether an eighth of the columns or more are faint, by the given measure of their extent.
pub fn has_faint_columns(matrix: &Tensor, extent: fn(f32, f32) -> f32) -> bool {
    let &[rows, columns] = matrix.shape() else { return false };
    let first = matrix.slice_axis(0, Span::new(0, rows.min(ROWS)));
    let ends = first.and_then(|first| first.extremes(Some(1))).unwrap_or_default();
    let largest = ends.iter().map(|&(min, max)| max.max(-min)).fold(0.0, f32::max);
    let is_faint = |own: &f32| *own > 0.0 && *own < FAINT * largest;
    8 * ends.iter().map(|&(min, max)| extent(min, max)).filter(is_faint).count() >= columns
}

/// Whether a constant that is no weight may lose its last digits. The mean of a column of years
/// may not: what is left after taking it away is no larger than its rounding. So only large tables
/// of small numbers do, such as the embeddings of positions.
pub fn bears_halving(ir: &Ir, constant: Value) -> bool {
    const SMALL: f32 = 16.0;
    let is_small = |ends: Vec<(f32, f32)>| ends.iter().all(|&(min, max)| max.max(-min) <= SMALL);
    ir.const_tensor(constant)
        .is_some_and(|it| is_large(&it) && it.extremes(None).is_ok_and(is_small))
}
