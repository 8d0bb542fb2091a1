//! The types that kernels dictate: a fixed one, or the same on both sides.
//!
//! Fixed grids are set first. Shared ones then spread in sweeps over the ops that keep a grid,
//! forwards and backwards in turn. An op is settled once any of its values has a type, and two
//! sweeps that settle nothing end it.

use super::Scheme;
use crate::constants::reshaped_axis;
use crate::roles::{Role, fixed_type, real_operands, real_results, role};
use crate::round_trip::volatile_round_trip;
use crate::round_trip::{annotate, dequantize, quantize, source, source_type, target_type};
use tfmill_ir::{Builder, Ir, Op, QuantType, View, require};
use tfmill_tfl as tfl;

pub fn fixed_grids(ir: &mut Ir, function: Op, scheme: &Scheme) {
    for op in ir.descendants(function) {
        let Some(Role::Fixed(grid)) = role(ir, op) else { continue };
        let input = ir.operand(op, 0).and_then(|input| source_type(ir, input));
        let fixed = fixed_type(grid, input.unwrap_or(&scheme.activations));
        for result in real_results(ir, op) {
            if target_type(ir, result) != Some(&fixed) {
                annotate(ir, result, &fixed);
            }
        }
    }
}

/// Spreads types through the ops that keep a grid, forwards and backwards.
pub fn shared_grids(ir: &mut Ir, function: Op) {
    let mut pending = ir.descendants(function);
    pending.retain(|&op| role(ir, op).is_some_and(Role::keeps_grid));
    let mut idle_sweeps = 0;
    while idle_sweeps < 2 {
        let before = pending.len();
        pending.retain(|&op| settle(ir, op).is_none());
        idle_sweeps = if pending.len() == before { idle_sweeps + 1 } else { 0 };
        pending.reverse();
    }
}

/// Gives all operands and results one type, if any of them has one.
fn settle(ir: &mut Ir, op: Op) -> Option<()> {
    let (operands, results) = (real_operands(ir, op), real_results(ir, op));
    let taken = operands.iter().find_map(|&(_, value)| source_type(ir, value));
    let given = results.iter().find_map(|&value| target_type(ir, value));
    let quant = if operands.len() == 1 { taken.or(given) } else { given.or(taken) }?;
    if quant.axis().is_some() {
        return follow_axis(ir, op, quant).filter(|()| taken.is_some());
    }
    // The kernel that joins unsigned bytes rescales them.
    let rescales = ir.is(op, tfl::Concatenation::NAME) && !quant.signed;
    for (index, _) in operands {
        let value = ir.operand(op, index)?;
        let replacement = match source(ir, value) {
            Some(stored) if rescales || ir.ty(stored).quant() == Some(quant) => continue,
            Some(stored) => {
                let b = &mut Builder::before(ir, op);
                let rescaled = quantize(b, stored, quant);
                dequantize(b, rescaled)
            }
            None if ir.constant_attr(value).is_some() => {
                volatile_round_trip(&mut ir.builder_after(value), value, quant)
            }
            None => {
                annotate(ir, value, quant);
                continue;
            }
        };
        ir.set_operand(op, index, replacement);
    }
    for result in results {
        if target_type(ir, result) != Some(quant) {
            annotate(ir, result, quant);
        }
    }
    Some(())
}

/// Grids along an axis only pass through the ops that keep the axis whole.
fn follow_axis(ir: &mut Ir, op: Op, quant: &QuantType) -> Option<()> {
    let ([input, how], result, axis) = (ir.inputs(op)?, ir.result(op)?, quant.axis()?);
    require!(target_type(ir, result).is_none());
    let moved = match ir.name(op) {
        tfl::Transpose::NAME => ir.const_ints(how)?.iter().position(|&from| from == axis as i64)?,
        tfl::Reshape::NAME => {
            reshaped_axis(&ir.ty(input).static_shape()?, axis, &ir.ty(result).static_shape()?)?
        }
        _ => return None,
    };
    require!(ir.ty(result).dim(moved as i64)? == quant.grids().len() as i64);
    ir.intercept(result, |b| {
        let stored = quantize(b, result, &quant.with_grids(Some(moved), &quant.grids()));
        dequantize(b, stored)
    });
    Some(())
}
