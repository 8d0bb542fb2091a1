//! Merging branches on one predicate, so that the host has to be sent it only once.

use crate::schedule::Dependencies;
use crate::wrappers::{CLUSTER, block_ops, bodies, end_of, unique};
use tfmill_ir::{Block, Ir, Op, Position};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::analysis::ModuleAccesses;

const IF: &str = "tf.IfRegion";

pub(crate) static MERGE_CONTROL_FLOW: Pass = Pass::on_module(
    "tf-merge-control-flow",
    "Merges the tf.IfRegion ops of a cluster that have one predicate",
    |ir, module, _| {
        let accesses = ModuleAccesses::of(ir, module);
        for function in ir.functions(module) {
            let clusters = ir.find_all(function, CLUSTER).into_iter();
            let mut pending: Vec<Block> =
                clusters.flat_map(|cluster| bodies(ir, cluster)).collect();
            while let Some(block) = pending.pop() {
                merge_in_block(ir, function, block, &accesses);
                pending.extend(ir.ops(block).flat_map(|op| bodies(ir, op)));
            }
        }
        Ok(())
    },
);

fn merge_in_block(ir: &mut Ir, function: Op, block: Block, accesses: &ModuleAccesses) {
    let key = |ir: &Ir, op| {
        Some((ir.operand(op, 0)?, super::is_marked(ir, op))).filter(|_| ir.is(op, IF))
    };
    for wanted in unique(ir.ops(block).filter_map(|op| key(ir, op))) {
        let mut branches = block_ops(ir, block);
        branches.retain(|&op| key(ir, op) == Some(wanted));
        while branches.len() > 1 {
            // Each merge changes which ops have the effects.
            let order = Dependencies::of(ir, function, accesses);
            let group = order.take_group(ir, &mut branches);
            if let Some(at) = order.make_room(ir, &group).filter(|_| group.len() > 1) {
                merge(ir, &group, at);
            }
        }
    }
}

fn merge(ir: &mut Ir, group: &[Op], at: Position) {
    let first = group[0];
    ir.place(first, at);
    for &later in &group[1..] {
        for (target, source) in bodies(ir, first).into_iter().zip(bodies(ir, later)) {
            for (result, value) in
                ir.results(first).to_vec().into_iter().zip(ir.yielded(target).to_vec())
            {
                ir.replace_uses_if(result, value, |ir, used| {
                    ir.ancestor_in(source, used.op).is_some()
                });
            }
            block_ops(ir, source).into_iter().for_each(|op| ir.place(op, end_of(ir, target)));
            let values = [ir.yielded(target), ir.yielded(source)].concat();
            crate::wrappers::set_returned(ir, target, &values);
        }
        let results: Vec<_> =
            ir.result_types(later).into_iter().map(|ty| ir.add_result(first, ty)).collect();
        ir.set_attr(
            first,
            "is_stateless",
            ir.flag(first, "is_stateless") && ir.flag(later, "is_stateless"),
        );
        ir.replace(later, &results);
    }
    let used: Vec<bool> = ir.results(first).iter().map(|&result| ir.is_used(result)).collect();
    for terminator in
        bodies(ir, first).into_iter().filter_map(|body| ir.last(body)).collect::<Vec<_>>()
    {
        ir.retain_operands(terminator, |index| used.get(index) == Some(&true));
    }
    ir.retain_results(first, |index| used[index]);
}
