//! The ops whose result only holds elements of their operands, and so can share their grid.
//!
//! Rounding to a grid keeps the order of numbers, so it may as well come before such an op as after.

use crate::casts::{self, DCAST, QCAST};
use std::ops::Range;
use tfmill_ir::{Ir, Op, QuantType, Type, Value, require};

/// The operands whose elements an op without regions moves into its result.
pub fn moved_operands(ir: &Ir, op: Op) -> Option<Range<usize>> {
    Some(match ir.name(op).strip_prefix("stablehlo.")? {
        "broadcast_in_dim"
        | "dynamic_broadcast_in_dim"
        | "dynamic_reshape"
        | "dynamic_slice"
        | "gather"
        | "reshape"
        | "reverse"
        | "slice"
        | "transpose" => 0..1,
        "dynamic_update_slice" | "pad" => 0..2,
        "select" => 1..3,
        "concatenate" => 0..ir.operands(op).len(),
        _ => return None,
    })
}

/// If `op` reduces by a maximum or a minimum: the number that never wins.
fn loser(ir: &Ir, op: Op) -> Option<f64> {
    require!(matches!(ir.name(op), "stablehlo.reduce" | "stablehlo.reduce_window"));
    let body = ir.body(op).filter(|&body| ir.args(body).len() == 2 && ir.ops(body).count() == 2)?;
    let pick = ir.first(body).filter(|&pick| ir.results(pick) == ir.yielded(body))?;
    require!(ir.operands(pick).iter().all(|operand| ir.args(body).contains(operand)));
    match ir.name(pick) {
        "stablehlo.maximum" => Some(f64::NEG_INFINITY),
        "stablehlo.minimum" => Some(f64::INFINITY),
        _ => None,
    }
}

fn picked_operands(ir: &Ir, op: Op) -> Option<(Range<usize>, Vec<Value>)> {
    require!(ir.result_type(op)?.element() == Type::F32);
    let range = moved_operands(ir, op).or_else(|| loser(ir, op).map(|_| 0..2))?;
    Some((range.clone(), ir.operands(op).get(range)?.to_vec()))
}

/// Offers one grid for all that `op` picks from and for its result: that of an operand if it holds
/// the others, or else the one that was measured on the result.
pub fn offer_around(ir: &mut Ir, op: Op) -> Option<()> {
    let (positions, operands) = picked_operands(ir, op)?;
    let first = operands.iter().find_map(|&it| casts::grid_of(ir, it))?;
    require!(first.axis().is_none());
    let quant = match operands.iter().all(|&operand| lies_on(ir, op, operand, first)) {
        true => first,
        false => casts::grid_after(ir, op)?,
    };
    casts::offer_result(ir, op, quant)?;
    positions.for_each(|index| _ = casts::offer_operand(ir, op, index, quant));
    Some(())
}

/// Whether `quant` is the grid of an operand of `op`, or clips nothing of it that matters.
fn lies_on(ir: &Ir, op: Op, operand: Value, quant: &QuantType) -> bool {
    let Some(constant) = casts::real_constant(ir, operand) else {
        return casts::grid_of(ir, operand) == Some(quant);
    };
    let ends = casts::range_of(&constant).zip(casts::span(quant));
    ends.is_some_and(|((min, max), (low, high))| low <= min && max <= high)
        || loser(ir, op).is_some_and(|loser| ir.const_splat(operand) == Some(loser))
}

/// Lets `op` work on integers, if it stands between casts of one grid and next to an op that does.
pub fn quantize(ir: &mut Ir, op: Op) -> Option<()> {
    let ((positions, operands), cast) = (picked_operands(ir, op)?, casts::cast_after(ir, op)?);
    let (quant, result) = (casts::grid_after(ir, op)?, ir.result(op)?);
    require!(operands.iter().all(|&operand| casts::grid_of(ir, operand) == Some(quant)));
    let codes: Vec<Value> = operands.iter().filter_map(|&it| casts::codes_behind(ir, it)).collect();
    require!(
        codes.iter().any(|&codes| ir.defined_by(codes, QCAST).is_none())
            || ir.users(ir.result(cast)?).any(|user| !ir.is(user, DCAST))
    );
    positions.zip(codes).for_each(|(index, codes)| ir.set_operand(op, index, codes));
    let inner = ir.body(op).map(|body| [ir.args(body), ir.yielded(body)].concat());
    for value in inner.into_iter().flatten().chain([result]) {
        ir.set_type(value, ir.ty(value).with_element(quant.clone().ty()));
    }
    ir.replace(cast, &[result]);
    Some(())
}
