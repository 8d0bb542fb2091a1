//! What LiteRT's kernels get wrong or lack, put in terms of what they do well.

mod digits;
pub(crate) mod elements;
mod faults;
mod integers;
pub(crate) mod ranks;
mod ratios;
mod transposed;

use crate::legalize::{self, convolution};
use crate::pass_through;
use crate::prepare;
use tfmill_ir::{Ir, Op};
use tfmill_rewrite::{Greedy, Pass, Rule, options, rules};
use tfmill_tf_passes::{decompose, einsum, lower_tf};

/// The kernels that slice, pad and multiply all take this many axes.
pub(crate) const SUPPORTED_RANK: usize = 5;

options! {
    pub struct Precision {
        /// Activations will be quantized, so spend no ops on the digits of small results
        coarse: bool = false,
    }
}

pub static AVOID_KERNEL_FAULTS: Pass<Precision> = Pass::on_any_op(
    "tfl-avoid-kernel-faults",
    "Rewrites the TensorFlow ops whose builtin would load but fail or go wrong",
    |ir, root, run| Greedy::conversion(&faults(run.options.coarse)).run(ir, root),
);

pub static DECOMPOSE_TF: Pass<Precision> = Pass::on_any_op(
    "tfl-decompose-tf",
    "Spells out in builtins the TensorFlow ops that have none for their types or ranks",
    |ir, root, run| {
        if remaining(ir, root).is_empty() {
            return Ok(());
        }
        let rules = all_rules(run.options.coarse);
        Greedy { is_legal: legalize::runs, ..Greedy::canonical(&rules) }.run(ir, root)?;
        for op in remaining(ir, root) {
            if let Some(why) = legalize::obstacle(ir, op).or_else(|| lacks_sizes(ir, op, &rules)) {
                ir.set_attr(op, "_tfl_refusal", why);
            }
        }
        Ok(())
    },
);

/// Formulas are for numbers, and many need to know sizes.
fn lacks_sizes(ir: &Ir, op: Op, rules: &[&[Rule]]) -> Option<String> {
    let types = ir.operand_types(op);
    let has_formula = rules.iter().copied().flatten().any(|it| it.roots.contains(&ir.name(op)));
    let is_numeric = types.iter().all(|ty| ty.is_float() || ty.is_int() || ty.is_complex());
    (has_formula && is_numeric && types.iter().any(|ty| !ty.is_static()))
        .then(|| "its formula needs sizes or parameters that only the run tells".into())
}

fn faults(is_coarse: bool) -> [&'static [Rule]; 4] {
    [ratios::RULES, faults::RULES, elements::FAULTS, if is_coarse { &[] } else { digits::RULES }]
}

/// From the cheapest way to lower an op to the dearest.
pub(crate) fn all_rules(is_coarse: bool) -> Vec<&'static [Rule]> {
    let lenient = [pass_through::WHATEVER_THE_TYPES, CONVOLUTIONS, einsum::RULES];
    let limits = [elements::RULES, integers::RULES, ranks::RULES, transposed::RULES];
    let faults = faults(is_coarse);
    [prepare::RULES, &faults, legalize::RULES, &lenient, &limits, decompose::RULES, lower_tf::RULES]
        .concat()
}

fn remaining(ir: &Ir, root: Op) -> Vec<Op> {
    ir.descendants(root).into_iter().filter(|&op| ir.dialect_name(op) == "tf").collect()
}

/// `tfl-prepare-tf` leaves these in the hope that their channels become known.
static CONVOLUTIONS: &[Rule] =
    rules!["tf.Conv2D" | "tf.DepthwiseConv2dNative" => convolution::conv_2d];
