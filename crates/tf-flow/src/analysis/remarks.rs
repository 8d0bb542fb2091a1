//! Passes that print an analysis as remarks.

use super::{Aliases, EffectOrder, ModuleAccesses, Passthrough, variables_written};
use crate::support::resources;
use rustc_hash::FxHashMap;
use tfmill_ir::display::List;
use tfmill_ir::{Ir, Op, Value};
use tfmill_rewrite::{Pass, Run};

pub(super) static SHOW_ALIASES: Pass = Pass::on_module(
    "tf-test-resource-alias-analysis",
    "Numbers the resource handles of each function and remarks on which may alias",
    |ir, module, run| {
        let passthrough = Passthrough::of_module(ir, module);
        for function in ir.functions(module) {
            show_aliases(ir, function, &Aliases::new(ir, function, &passthrough), run);
        }
        Ok(())
    },
);

fn show_aliases(ir: &Ir, function: Op, aliases: &Aliases, run: &mut Run) {
    let mut handles: Vec<(Op, String, Value)> = Vec::new();
    for op in ir.descendants_post_order(function).into_iter().chain([function]) {
        for (index, &region) in ir.regions(op).iter().enumerate() {
            for arg in ir.entry(region).map_or(Vec::new(), |block| resources(ir, ir.args(block))) {
                handles.push((op, format!("Region #{index}, Arg #{}", ir.position(arg)), arg));
            }
        }
        for result in resources(ir, ir.results(op)) {
            handles.push((op, format!("Result #{}", ir.position(result)), result));
        }
    }
    for (id, (op, place, handle)) in handles.iter().enumerate() {
        let listed = aliases.local_resources(*handle).map_or("Unknown".to_string(), |own| {
            let overlaps = |&other: &usize| {
                aliases.local_resources(handles[other].2).is_none_or(|ids| !ids.is_disjoint(own))
            };
            List(&(0..handles.len()).filter(overlaps).collect::<Vec<_>>()).to_string()
        });
        run.report(ir.remark(*op, format!("{place}, ID {id} : {listed}")));
    }
}

pub(super) static SHOW_EFFECT_ORDER: Pass = Pass::on_module(
    "tf-test-side-effect-analysis",
    "Numbers the ops of each function and remarks on the order that their effects must keep",
    |ir, module, run| {
        let accesses = ModuleAccesses::of(ir, module);
        for function in ir.functions(module) {
            show_order(ir, function, &EffectOrder::of(ir, function, &accesses), run);
        }
        Ok(())
    },
);

fn show_order(ir: &Ir, function: Op, order: &EffectOrder, run: &mut Run) {
    let mut ops = ir.descendants_post_order(function);
    ops.push(function);
    let ids: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
    let listed =
        |ops: &[Op]| ops.iter().map(|op| ids[op].to_string()).collect::<Vec<_>>().join(",");
    for &op in &ops {
        run.report(ir.remark(op, format!("ID: {}", ids[&op])));
        let neighbours =
            [("Predecessors", order.predecessors(op)), ("Successors", order.successors(op))];
        for (title, others) in neighbours.into_iter().filter(|(_, others)| !others.is_empty()) {
            run.report(ir.remark(op, format!("{title}: {{{}}}", listed(others))));
        }
        if let Some(block) = ir.block(op).filter(|_| ir.is(op, "func.return")) {
            run.report(ir.remark(op, format!("Sinks: {{{}}}", listed(&order.sinks(ir, block)))));
        }
    }
}

pub(super) static SHOW_WRITTEN_VARIABLES: Pass = Pass::on_module(
    "tf-resource-analyzer-test",
    "Remarks on whether each variable may be written to",
    |ir, module, run| {
        for (handle, is_written) in variables_written(ir, module) {
            let [device, container, name] = ["device", "container", "shared_name"]
                .map(|attr| format!("{attr}: {:?}", ir.str_attr(handle, attr).unwrap_or_default()));
            let text =
                format!("{device}, {container}, {name}, is_potentially_written: {is_written}");
            run.report(ir.remark(handle, text));
        }
        Ok(())
    },
);
