//! Passes that print an analysis as remarks.

use super::{Aliases, Passthrough};
use crate::support::resources;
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
