//! The large weights that a quantized module still holds as floats, and why.

use crate::keep_float::{is_kept, is_spared};
use crate::roles::Role;
use crate::weights::{hazards, is_large, tables, weighted};
use tfmill_ir::{Ir, Op, Traits, View};
use tfmill_tfl::Mul;

pub struct FloatWeight {
    /// The first op that takes it.
    pub user: Op,
    pub shape: Vec<usize>,
    pub reason: &'static str,
}

/// A bias is no weight, and neither is a list of scales, or one number that is repeated.
pub fn float_weights(ir: &Ir, are_halves: bool) -> Vec<FloatWeight> {
    let weight = |op: Op| {
        let value = ir.result(op).filter(|_| ir.has(op, Traits::CONSTANT))?;
        let numbers = ir.const_tensor(value).filter(is_large)?;
        let is_bias = |used: &&tfmill_ir::Use| {
            Role::of(ir, used.op).and_then(Role::layer).is_some_and(|it| it.bias == used.index())
        };
        let user = ir.uses(value).iter().filter(|used| !is_bias(used)).map(|used| used.op).min()?;
        let is_vector = numbers.shape().contains(&numbers.len());
        let is_scale = is_vector && (ir.is(user, Mul::NAME) || tables::is_by_rows(ir, user));
        tfmill_ir::require!(numbers.as_splat().is_none() && !is_scale);
        let is_finite = || {
            numbers.extremes(None).is_ok_and(|ends| ends.iter().all(|it| (it.1 - it.0).is_finite()))
        };
        let reason = if is_spared(ir, user) {
            "its op needs the precision"
        } else if is_kept(ir, user) {
            "--keep-float names its node"
        } else if !is_finite() {
            "not all of it is finite"
        } else if are_halves {
            "half precision would lose its range or its digits"
        } else if weighted(ir, user).is_some() {
            hazards::of_rounding(ir, user)
                .unwrap_or("its op takes no integer weights on floats here")
        } else {
            "its op has no kernel for integer weights"
        };
        Some(FloatWeight { user, shape: numbers.shape().to_vec(), reason })
    };
    ir.descendants(ir.module()).into_iter().filter_map(weight).collect()
}
