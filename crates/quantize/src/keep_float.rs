//! The ops that stay in float: by the user's wish, or for want of a kernel.

use regex_lite::Regex;
use tfmill_ir::{Attr, Ir, Op, Result, Traits, Type, View, ensure};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tfl::{self as tfl, Property};

const KEPT: &str = "_tfl_keep_float";
/// On an op that the plan leaves in float.
const SPARED: &str = "_tfl_spared";

options! {
    pub struct KeepFloatOptions {
        /// A regular expression for their nodes' names
        nodes: String = String::new(),
    }
}

pub static KEEP_FLOAT: Pass<KeepFloatOptions> =
    Pass::on_module("tfl-keep-float", "Marks the ops that quantization must leave alone", mark);

fn mark(ir: &mut Ir, module: Op, run: &mut Run<KeepFloatOptions>) -> Result {
    let text = run.options.nodes.as_str();
    let pattern =
        Regex::new(text).map_err(|error| format!("cannot keep '{text}' in float: {error}"))?;
    let mut ops = ir.descendants(module);
    ops.retain(|&op| {
        let mut names = ir.loc(op).node_name().into_iter().chain(output_name(ir, op));
        is_operator(ir, op) && names.any(|name| pattern.is_match(name))
    });
    ensure!(!ops.is_empty(), "has no node like '{text}' to keep in float");
    ops.into_iter().for_each(|op| ir.set_attr(op, KEPT, Attr::Unit));
    Ok(())
}

/// In a file, an op that gives an output goes by that output's name.
fn output_name(ir: &Ir, op: Op) -> Option<&str> {
    let (function, result) = (ir.parent(op)?, ir.result(op)?);
    let index = ir.returned(function).iter().position(|&output| output == result)?;
    let entry = ir.attr(function, "tf.entry_function")?.as_dict()?;
    entry.get("outputs")?.as_str()?.split(',').nth(index)
}

pub fn is_kept(ir: &Ir, op: Op) -> bool {
    ir.flag(op, KEPT) || is_spared(ir, op)
}

pub fn spare(ir: &mut Ir, op: Op) {
    ir.set_attr(op, SPARED, Attr::Unit);
}

pub fn is_spared(ir: &Ir, op: Op) -> bool {
    ir.flag(op, SPARED)
}

fn is_operator(ir: &Ir, op: Op) -> bool {
    ir.dialect_name(op) == "tfl"
        && !ir.has(op, Traits::CONSTANT.and(Traits::TERMINATOR))
        && !Property::Stored.holds(ir, op)
}

/// The operators that compute with floats, though nobody asked for that.
pub fn float_ops(ir: &Ir) -> Vec<Op> {
    let computes = |&op: &Op| {
        let mut values = ir.operands(op).iter().chain(ir.results(op));
        is_operator(ir, op)
            && !Property::ChangesGrid.holds(ir, op)
            && !ir.is(op, tfl::ControlNode::NAME)
            && !ir.flag(op, KEPT)
            && values.any(|&value| ir.element(value) == Type::F32)
    };
    ir.descendants(ir.module()).into_iter().filter(computes).collect()
}
