//! What LiteRT's kernels get wrong or lack, put in terms of what they do well.

pub(crate) mod elements;
mod integers;
pub(crate) mod ranks;
mod transposed;

use crate::legalize::{self, convolution};
use crate::pass_through;
use crate::prepare::{self, slices};
use tfmill_ir::{Ir, Op, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Greedy, Pass, Rule, rules};
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;
use tfmill_tf_passes::{decompose, einsum, lower_tf};

/// The kernels that slice, pad and multiply all take this many axes.
pub(crate) const SUPPORTED_RANK: usize = 5;

pub static AVOID_KERNEL_FAULTS: Pass = Pass::on_any_op(
    "tfl-avoid-kernel-faults",
    "Rewrites the TensorFlow ops whose builtin would load but fail or go wrong",
    |ir, root, _| Greedy::conversion(&[FAULTS, elements::FAULTS]).run(ir, root),
);

pub static DECOMPOSE_TF: Pass = Pass::on_any_op(
    "tfl-decompose-tf",
    "Spells out in builtins the TensorFlow ops that have none for their types or ranks",
    |ir, root, _| {
        if remaining(ir, root).is_empty() {
            return Ok(());
        }
        Greedy { is_legal: legalize::runs, ..Greedy::canonical(&all_rules()) }.run(ir, root)?;
        for op in remaining(ir, root) {
            legalize::obstacle(ir, op)
                .into_iter()
                .for_each(|why| ir.set_attr(op, "_tfl_refusal", why));
        }
        Ok(())
    },
);

/// From the cheapest way to lower an op to the dearest.
pub(crate) fn all_rules() -> Vec<&'static [Rule]> {
    let lenient = [pass_through::WHATEVER_THE_TYPES, CONVOLUTIONS, einsum::RULES];
    let limits = [elements::RULES, integers::RULES, ranks::RULES, transposed::RULES];
    let faults = [FAULTS, elements::FAULTS];
    [prepare::RULES, &faults, legalize::RULES, &lenient, &limits, decompose::RULES, lower_tf::RULES]
        .concat()
}

fn remaining(ir: &Ir, root: Op) -> Vec<Op> {
    ir.descendants(root).into_iter().filter(|&op| ir.dialect_name(op) == "tf").collect()
}

static FAULTS: &[Rule] = formulas![
    "tf.ReverseV2" => reverse_adjacent_axes,
    "tf.StridedSlice" => slices::add_axes_afterwards,
];

/// `tfl-prepare-tf` leaves these in the hope that their channels become known.
static CONVOLUTIONS: &[Rule] =
    rules!["tf.Conv2D" | "tf.DepthwiseConv2dNative" => convolution::conv_2d];

/// The kernel reverses one run of neighbouring axes.
fn reverse_adjacent_axes(site: Site) -> Option<Expr> {
    let [x, axes] = site.inputs()?;
    let given = axes.as_ints()?;
    let sorted: Vec<i64> =
        shape::axes(&given, x.rank()?).ok()?.into_iter().map(|axis| axis as i64).collect();
    let runs: Vec<&[i64]> = sorted.chunk_by(|a, b| a + 1 == *b).collect();
    require!(runs != [&given]);
    Some(runs.into_iter().fold(x, |x, run| x.apply("tf.ReverseV2", &[site.graph.ints(run)])))
}
