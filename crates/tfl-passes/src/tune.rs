//! `tfl-tune`: the forms of float ops that run fastest on LiteRT with XNNPACK.
//!
//! `tfl-optimize` makes a graph simpler for any consumer. The rewrites here were each kept because
//! they were measured to be faster on this one, and a few of them add an op. None raises the
//! release that a file needs, and none multiplies by a zero that the model does not have, which
//! would make NaN of an infinity.

mod convolutions;
mod copies;
mod cut;
mod normalization;
mod scales;
mod siblings;
mod unit_axes;
mod unused_rows;

use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{Greedy, Pass, Run, options};
use tfmill_tfl::{Release, required_version};

use crate::optimize::layer_inputs;

options! {
    pub struct TuneOptions {
        /// Leave each layer its weights, as they are to be rounded
        keep_weights: bool = false,
        /// Let layers compute the rows that no result needs, as rounding is to learn from them
        keep_rows: bool = false,
    }
}

pub static TUNE: Pass<TuneOptions> =
    Pass::on_functions("tfl-tune", "Gives float ops the forms that XNNPACK runs fastest", tune);

/// Moving and broadcasting tensors of more axes takes newer kernels.
const MOST_AXES: usize = 4;
/// From this release on, LiteRT has the transposes and dilations that two of the rewrites add.
const HAS_ADDED_OPS: Release = [1, 12, 0];

fn tune(ir: &mut Ir, function: Op, run: &mut Run<TuneOptions>) -> Result {
    let mut rules = vec![normalization::RULES, unit_axes::RULES, copies::RULES];
    let is_recent = |op| required_version(ir, op).is_some_and(|it| it.1 >= HAS_ADDED_OPS);
    let may_add_ops = ir.descendants(function).into_iter().any(is_recent);
    if may_add_ops {
        rules.push(unit_axes::STACKING);
    }
    if !run.options.keep_rows {
        rules.push(unused_rows::RULES);
    }
    if !run.options.keep_weights {
        rules.extend([scales::RULES, siblings::RULES, layer_inputs::SCALING]);
    }
    Greedy::canonical(&rules).run(ir, function)?;
    // Last, since joining siblings may have widened a narrow convolution already.
    if may_add_ops && !run.options.keep_weights {
        convolutions::widen_those_that_matter(ir, function);
    }
    Ok(())
}
