//! `tfl-spread-stated-grids`: prepares a model that states its own quantization for integer kernels,
//! without rounding any value that the model does not round.

use super::biases;
use crate::roles::{Role, real_operands, real_results, role};
use crate::round_trip::{annotate, source_type, target_type, volatile_round_trip};
use tfmill_ir::{Builder, Ir, Op, View, require};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tfl::{MaxPool2d, PadV2};

pub static SPREAD_STATED_GRIDS: Pass = Pass::on_functions(
    "tfl-spread-stated-grids",
    "Carries stated grids through the ops that only pick elements, and on to biases",
    |ir, function, _| {
        let mut pickers = ir.descendants(function);
        pickers.retain(|&op| role(ir, op) == Some(Role::Picks));
        pickers.iter().for_each(|&op| _ = forwards(ir, op));
        pickers.iter().rev().for_each(|&op| _ = backwards(ir, op));
        biases::quantize_all(ir, function);
        erase_dead_ops(ir, function);
        Ok(())
    },
);

/// What is picked from one grid lies on it.
fn forwards(ir: &mut Ir, op: Op) -> Option<()> {
    let (mut operands, results) = (real_operands(ir, op), real_results(ir, op));
    let quant = source_type(ir, operands.first()?.1).filter(|quant| quant.axis().is_none())?;
    // Beside a maximum, the lowest number of the grid does as well as the lowest float.
    let is_pooled = |&result| ir.users(result).all(|user| ir.is(user, MaxPool2d::NAME));
    let is_lowest =
        |it: &mut (usize, _)| ir.const_splat(it.1).is_some_and(|it| it <= f32::MIN.into());
    let filler = operands
        .pop_if(|it| ir.is(op, PadV2::NAME) && is_lowest(it) && results.iter().all(is_pooled));
    require!(operands.iter().all(|&(_, value)| source_type(ir, value) == Some(quant)));
    if let Some((position, value)) = filler {
        let rounded = volatile_round_trip(&mut Builder::before(ir, op), value, quant);
        ir.set_operand(op, position, rounded);
    }
    for result in results {
        if ir.is_used(result) && target_type(ir, result) != Some(quant) {
            annotate(ir, result, quant);
        }
    }
    Some(())
}

/// Rounding what is picked is the same as picking what is rounded.
fn backwards(ir: &mut Ir, op: Op) -> Option<()> {
    let quant = target_type(ir, ir.result(op).filter(|_| ir.results(op).len() == 1)?)?;
    let [(_, input)] = real_operands(ir, op)[..] else { return None };
    require!(quant.axis().is_none() && ir.has_one_use(input) && source_type(ir, input).is_none());
    ir.constant_attr(input).is_none().then(|| annotate(ir, input, quant))
}
