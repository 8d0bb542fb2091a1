//! Single steps of preparation as passes of their own, for models that state all their types.

use super::{biases, given, propagate};
use crate::roles::is_real;
use crate::round_trip::VOLATILE;
use tfmill_ir::{Attr, Ir, Op, Result};
use tfmill_rewrite::{Greedy, Pass, erase_dead_ops};
use tfmill_tfl::Quantize;

pub static PROPAGATE_TYPES: Pass = Pass::on_functions(
    "tfl-propagate-qsv",
    "Spreads quantized types through the ops that keep them",
    |ir, function, _| {
        Greedy::canonical(&[crate::tidy::RESCALE_DIRECTLY]).run(ir, function)?;
        binding(ir, function, |ir, function| {
            given::share_all(ir, function);
            propagate::shared_grids(ir, function);
        })
    },
);

pub static QUANTIZE_BIASES: Pass = Pass::on_functions(
    "tfl-bias-quantizer",
    "Gives each bias the type that follows from its layer's input and weights",
    |ir, function, _| {
        Greedy::canonical(&[]).run(ir, function)?;
        binding(ir, function, biases::quantize_all)?;
        Greedy::canonical(&[]).run(ir, function)
    },
);

/// Runs a step whose round trips are to stay, even where no integer kernel comes to need them.
fn binding(ir: &mut Ir, function: Op, step: fn(&mut Ir, Op)) -> Result {
    let first_new = ir.op_capacity();
    step(ir, function);
    erase_dead_ops(ir, function);
    for op in ir.descendants(function).into_iter().filter(|op| op.index() >= first_new) {
        let rounds = ir.view(op).is_some_and(|it: Quantize| is_real(ir, it.input));
        if ir.remove_attr(op, VOLATILE).is_some() || rounds {
            ir.set_attr(op, "propagated", Attr::Unit);
        }
    }
    Ok(())
}
