//! From `device` attributes to launches.

use crate::marks;
use crate::schedule::Dependencies;
use crate::wrappers::{self, ISLAND, block_ops, bodies, launch};
use tfmill_ir::{Block, Ir, Op};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::analysis::ModuleAccesses;

pub(crate) static FORM_LAUNCHES: Pass = Pass::on_module(
    "tf-device-cluster-formation",
    "Gathers the ops that are placed on one device in as few launches as possible",
    |ir, module, _| {
        let accesses = ModuleAccesses::of(ir, module);
        for function in ir.functions(module) {
            let order = Dependencies::of(ir, function, &accesses);
            for owner in [vec![function], ir.find_all(function, ISLAND)].concat() {
                bodies(ir, owner).into_iter().for_each(|block| form_launches(ir, block, &order));
            }
        }
        Ok(())
    },
);

pub(crate) static ATTRIBUTE_TO_LAUNCH: Pass = Pass::on_functions(
    "tf-device-attribute-to-launch",
    "Puts each op that has a device in a launch of its own",
    |ir, function, _| {
        for op in ir.descendants(function) {
            if let Some(state) = placement(ir, op).map(launch) {
                ir.remove_attr(op, "device");
                wrappers::enclose(ir, state, op);
            }
        }
        Ok(())
    },
);

fn placement(ir: &Ir, op: Op) -> Option<&str> {
    marks::device(ir, op).filter(|_| ir.dialect_name(op) == "tf" && ir.next(op).is_some())
}

fn form_launches(ir: &mut Ir, block: Block, order: &Dependencies) {
    let first_device = |ir: &Ir| ir.ops(block).find_map(|op| placement(ir, op).map(String::from));
    while let Some(device) = first_device(ir) {
        let mut placed = block_ops(ir, block);
        placed.retain(|&op| placement(ir, op) == Some(&device));
        let group = order.take_group(ir, &mut placed);
        group.iter().for_each(|&op| _ = ir.remove_attr(op, "device"));
        order.enclose(ir, launch(&device), &group);
    }
}
