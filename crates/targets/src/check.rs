//! `tfl-check-target`: names the ops that the consumer cannot run.

use crate::consumer::Consumer;
use crate::table::{Floats, is_operator};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Diagnostic, Ir, Op, Result, Severity, View};
use tfmill_rewrite::{Pass, Run};
use tfmill_tfl::{ArgMax, ArgMin, While};

pub static CHECK: Pass<Consumer> = Pass::on_module(
    "tfl-check-target",
    "Reports the ops that a target or an older runtime cannot run",
    check,
);

fn check(ir: &mut Ir, module: Op, run: &mut Run<Consumer>) -> Result {
    let consumer = run.options;
    let mut groups: Vec<(Diagnostic, Vec<&str>)> = Vec::new();
    let (mut by_message, mut named) = (FxHashMap::default(), FxHashSet::default());
    for op in ir.descendants(module).into_iter().filter(|&op| is_operator(ir, op)) {
        let Some(fault) = fault(ir, op, &consumer) else { continue };
        let at = *by_message.entry(fault.message.clone()).or_insert(groups.len());
        let node = ir.loc(op).node_name().filter(|&node| named.insert((at, node)));
        match groups.get_mut(at) {
            Some((_, others)) => others.extend(node),
            None => groups.push((fault, Vec::new())),
        }
    }
    for (mut fault, others) in groups {
        if !others.is_empty() {
            fault.message += &format!(" (also at '{}')", others.join("', '"));
        }
        run.report(fault);
    }
    Ok(())
}

fn fault(ir: &Ir, op: Op, consumer: &Consumer) -> Option<Diagnostic> {
    if let Some([major, minor, patch]) = consumer.newer_runtime(ir, op) {
        let why = format!("needs runtime {major}.{minor}.{patch}, above --max-runtime-version");
        return Some(ir.error(op, why + advice(ir, op)));
    }
    if let Some(fault) = consumer.integer_fault(ir, op) {
        return Some(fault);
    }
    let target = consumer.target?;
    let (severity, fate) = match target.falls_back {
        true => (Severity::Warning, "is left to the CPU"),
        false => (Severity::Error, "cannot run"),
    };
    let why = target.obstacle(ir, op, Floats::Stay)?;
    let message = format!("{fate}: {} {why}{}", target.title, advice(ir, op));
    Some(Diagnostic { severity, ..ir.error(op, message) })
}

fn advice(ir: &Ir, op: Op) -> &'static str {
    match ir.name(op) {
        While::NAME => "; see --rnn",
        ArgMax::NAME | ArgMin::NAME if ir.result_type(op).is_some_and(is_long) => {
            "; export it with output_type=tf.int32, or end before it with --outputs"
        }
        _ => "",
    }
}

fn is_long(ty: tfmill_ir::Type) -> bool {
    ty.element() == tfmill_ir::Type::I64
}
