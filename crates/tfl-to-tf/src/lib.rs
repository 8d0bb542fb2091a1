//! Internal to tfmill: `tfl` ops back into `tf` ops.
//!
//! The quantizer knows layers as `tfl` ops, with their norms folded in and their channels last. A
//! model for a server takes that form only while it is quantized. [`RAISE_LAYERS`] then gives it
//! TensorFlow's layers, each with the method that its types tell, and [`RAISE_TO_TF`] all other ops.
//! Between the two, the transposes of quantized weights can be folded.

mod casts;
mod direct;
mod formulas;
mod layers;

use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{AnyPass, Greedy, Pass, Run};

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[&RAISE_LAYERS, &RAISE_TO_TF];

pub static RAISE_LAYERS: Pass = Pass::on_functions(
    "tfl-raise-layers-to-tf",
    "Makes every op compute in float between casts, and each layer one of TensorFlow's",
    |ir, function, _| {
        unfuse_all(ir, function);
        Greedy::conversion(&[layers::RULES]).run(ir, function)
    },
);

pub static RAISE_TO_TF: Pass = Pass::on_functions(
    "tfl-raise-to-tf",
    "Replaces LiteRT's builtins by the TensorFlow ops that they stand for",
    raise,
);

fn unfuse_all(ir: &mut Ir, function: Op) {
    for op in ir.descendants(function) {
        casts::unfuse(ir, op);
    }
}

fn raise(ir: &mut Ir, function: Op, run: &mut Run) -> Result {
    unfuse_all(ir, function);
    let rules = [casts::RULES, layers::RULES, formulas::RULES, direct::RULES];
    Greedy::conversion(&rules).run(ir, function)?;
    for op in ir.descendants(function).into_iter().filter(|&op| ir.dialect_name(op) == "tfl") {
        run.report(ir.error(op, "has no counterpart among TensorFlow's ops"));
    }
    Ok(())
}
