//! Internal to tfmill: lowers `stablehlo`, `mhlo` and `chlo` ops to `tf` ops, from where the
//! converter takes over.

/// As [`tfmill_tf::formulas`], for the ops with these names in `stablehlo` and `mhlo`. A `chlo` op
/// is named in full.
macro_rules! lowerings {
    ($($($root:literal)|+ => $rule:expr),* $(,)?) => {
        &[$(tfmill_rewrite::Rule {
            name: stringify!($rule),
            file: file!(),
            roots: &[$($root, concat!("stablehlo.", $root), concat!("mhlo.", $root)),+],
            apply: |rw, op| {
                tfmill_ir::require!($crate::site::is_lowerable(rw, op));
                tfmill_tf::expr::expand(rw, op, |site| {
                    Some(tfmill_tf::expr::Results::values($rule(site)?))
                })
            },
        }),*]
    };
}

mod bits;
mod body;
mod calls;
mod control;
mod convolution;
mod dot;
mod elementwise;
mod idioms;
mod indexing;
mod layout;
mod linear_algebra;
mod patches;
mod pattern;
mod pooling;
mod reductions;
mod site;
mod slices;
mod sorting;
mod windows;

pub use calls::EXPAND_CALLS;

use tfmill_hlo_passes::normalize;
use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{AnyPass, Greedy, Pass, Rule, options};
use tfmill_tf_passes::shape_inference::infer_shapes;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[&LEGALIZE_HLO, &EXPAND_CALLS];

options! {
    pub struct LegalizeHloOptions {
        /// Also lower the ops that take many tf ops, and keep XLA's results for indices out of range
        complete: bool = false,
    }
}

pub static LEGALIZE_HLO: Pass<LegalizeHloOptions> = Pass::on_module(
    "tf-legalize-hlo",
    "Lowers StableHLO, MHLO and CHLO to tf ops",
    |ir, module, run| {
        if run.options.complete { lower_all(ir, module) } else { lower(ir, module, DIRECT) }
    },
);

/// The ops that have a close counterpart.
static DIRECT: &[&[Rule]] = &[
    idioms::RULES,
    pooling::RULES,
    elementwise::RULES,
    layout::RULES,
    slices::RULES,
    indexing::RULES,
    dot::RULES,
    convolution::RULES,
    reductions::RULES,
    sorting::RULES,
    control::RULES,
    normalize::ANNOTATIONS,
];

/// These are tried first.
static COMPLETING: &[&[Rule]] = &[
    bits::COMPLETING,
    elementwise::COMPLETING,
    idioms::COMPLETING,
    indexing::COMPLETING,
    linear_algebra::COMPLETING,
    patches::COMPLETING,
    reductions::COMPLETING,
    slices::COMPLETING,
    sorting::COMPLETING,
    windows::COMPLETING,
];

/// These take any body, and many ops to compute it.
static LAST_RESORTS: &[&[Rule]] = &[
    body::LAST_RESORTS,
    pooling::LAST_RESORTS,
    reductions::LAST_RESORTS,
    sorting::LAST_RESORTS,
    windows::LAST_RESORTS,
];

/// Goes from the last op to the first, so that a rule sees its operands as they were written.
fn lower(ir: &mut Ir, module: Op, rules: &[&[Rule]]) -> Result {
    Greedy { top_down: false, erase_dead: false, ..Greedy::conversion(rules) }.run(ir, module)
}

/// An op with open sizes may get known ones once the ops before it are lowered and folded.
fn lower_all(ir: &mut Ir, module: Op) -> Result {
    let rules = [normalize::RULES, COMPLETING, DIRECT, LAST_RESORTS].concat();
    let mut before = usize::MAX;
    loop {
        lower(ir, module, &rules)?;
        tfmill_rewrite::erase_dead_ops(ir, module);
        let left = hlo_ops(ir, module).count();
        if left == 0 || left >= before {
            return Ok(());
        }
        before = left;
        infer_shapes(ir, module);
        Greedy::canonical(&[]).run(ir, module)?;
        infer_shapes(ir, module);
    }
}

fn hlo_ops(ir: &Ir, module: Op) -> impl Iterator<Item = Op> {
    ir.descendants(module).into_iter().filter(|&op| tfmill_hlo::is_hlo(ir, op))
}

/// Whether the module has anything for these passes.
pub fn has_hlo(ir: &Ir) -> bool {
    hlo_ops(ir, ir.module()).next().is_some()
}
