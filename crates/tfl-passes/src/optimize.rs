//! `tfl-optimize`: fusions and simplifications, in three rounds.

mod algebra;
pub(crate) mod bounds;
mod clamps;
mod formulas;
mod indexing;
pub(crate) mod layer;
pub(crate) mod layer_inputs;
mod layer_outputs;
pub(crate) mod matmul;
mod reshapes;
mod transposes;

use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{Greedy, Pass, Rule, Run, options};

options! {
    pub struct OptimizeOptions {
        /// Also apply each op's own simplifications
        enable_canonicalization: bool = true,
        /// Keep a product in front of a layer
        disable_fuse_mul_and_fc: bool = false,
        /// Move transposes and reshapes behind other ops, which tfl-layout does too
        move_transposes: bool = true,
    }
}

pub static OPTIMIZE: Pass<OptimizeOptions> = Pass::on_functions(
    "tfl-optimize",
    "Recognizes activations, fuses ops into layers, and removes what changes nothing",
    optimize,
);

fn optimize(ir: &mut Ir, function: Op, run: &mut Run<OptimizeOptions>) -> Result {
    let canonicalize = run.options.enable_canonicalization;
    let mut apply =
        |rules: &[&[Rule]]| Greedy { canonicalize, ..Greedy::new(rules) }.run(ir, function);

    // A formula must be whole to be recognized, so no part of it may be fused away before.
    let mut rules = vec![formulas::RULES, clamps::RULES];
    apply(&rules)?;

    rules.extend([layer_outputs::RULES, algebra::RULES, indexing::RULES]);
    if run.options.move_transposes {
        rules.push(transposes::MOVING);
    }
    rules.extend([transposes::RULES, matmul::RULES, reshapes::RULES]);
    apply(&rules)?;

    // An op between two layers had better join the first, which needs no weights read.
    rules.extend([layer_inputs::RULES, matmul::LAST]);
    if !run.options.disable_fuse_mul_and_fc {
        rules.push(layer_inputs::SCALING);
    }
    apply(&rules)
}
