//! A norm whose input is in float stays in float up to the next layer.
//!
//! Probing would raise only those of its ops that do much harm alone. The others would each add a
//! little, and need a conversion on either side, which takes longer than they do.

use super::{Plan, Precision, Reason, is_layer};
use crate::roles::real_operands;
use crate::statistics::pole;
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, View};
use tfmill_tfl as tfl;

pub fn spare(ir: &Ir, ops: &[Op], plan: &mut Plan) {
    let origins = |op: Op| {
        let computed =
            real_operands(ir, op).into_iter().filter(|it| ir.constant_attr(it.1).is_none());
        computed.map(|(_, value)| ir.defining_op(value)).collect::<Vec<_>>()
    };
    // What no integers reach, of the ops that follow one which was raised to float.
    let (mut on_floats, mut in_norms) = (FxHashSet::default(), FxHashSet::default());
    for &op in ops.iter().filter(|&&op| !is_layer(ir, op) && !ir.is(op, tfl::BatchMatMul::NAME)) {
        let origins = origins(op);
        let is_in =
            |set: &FxHashSet<Op>, origin: &Option<Op>| origin.is_some_and(|it| set.contains(&it));
        let follows = !origins.is_empty() && origins.iter().all(|it| is_in(&on_floats, it));
        if follows && (pole(ir, op).is_some() || origins.iter().any(|it| is_in(&in_norms, it))) {
            in_norms.insert(op);
        }
        if follows || plan.precision(op) == Precision::Float {
            on_floats.insert(op);
        }
    }
    for &op in ops.iter().rev() {
        if in_norms.contains(&op) {
            plan.raise(ir, op, Precision::Float, Reason::Norm);
            in_norms.extend(origins(op).into_iter().flatten().filter(|it| on_floats.contains(it)));
        }
    }
}
