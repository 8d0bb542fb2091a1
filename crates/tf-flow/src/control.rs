//! Passes over branches, loops and calls.

mod hoist;
mod one_use;
mod outline;
mod to_branches;
mod to_functional;
mod to_regions;
mod unused_arguments;
mod unused_loop_values;

pub use hoist::{HOIST_LOOP_INVARIANT, LOOP_INVARIANT_CODE_MOTION};
pub use one_use::GUARANTEE_ALL_FUNCS_ONE_USE;
pub use outline::{outline_region, sink_constants};
pub use to_branches::{FUNCTIONAL_TO_CFG, REGIONS_TO_SCF};
pub use to_functional::REGIONS_TO_FUNCTIONAL;
pub use to_regions::FUNCTIONAL_TO_REGIONS;
pub use unused_arguments::REMOVE_UNUSED_ARGUMENTS;
pub use unused_loop_values::REMOVE_UNUSED_WHILE_RESULTS;

use tfmill_ir::{Ir, Op};
use tfmill_rewrite::{AnyPass, Pass};

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &DROP_WHILE_SHAPE_INVARIANT,
    &DROP_WHILE_SHAPE_INVARIANT_IN_CLUSTERS,
    &FUNCTIONAL_TO_CFG,
    &FUNCTIONAL_TO_REGIONS,
    &GUARANTEE_ALL_FUNCS_ONE_USE,
    &HOIST_LOOP_INVARIANT,
    &LOOP_INVARIANT_CODE_MOTION,
    &REGIONS_TO_FUNCTIONAL,
    &REGIONS_TO_SCF,
    &REMOVE_UNUSED_ARGUMENTS,
    &REMOVE_UNUSED_WHILE_RESULTS,
];

pub static DROP_WHILE_SHAPE_INVARIANT: Pass = Pass::on_functions(
    "tf-drop-while-shape-invariant",
    "Removes the shape_invariant mark from loops, so that shape inference may refine them",
    |ir, function, _| {
        drop_shape_invariants(ir, function);
        Ok(())
    },
);

pub static DROP_WHILE_SHAPE_INVARIANT_IN_CLUSTERS: Pass = Pass::on_functions(
    "tf-drop-while-shape-invariant-in-device-cluster",
    "Removes the shape_invariant mark from the loops in device clusters",
    |ir, function, _| {
        for cluster in ir.find_all(function, "tf_device.cluster") {
            drop_shape_invariants(ir, cluster);
        }
        Ok(())
    },
);

fn drop_shape_invariants(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root) {
        if matches!(ir.name(op), "tf.While" | "tf.WhileRegion")
            && let Some(mark) = ir.remove_attr(op, "shape_invariant")
        {
            // A loop whose types say that its shapes do change is only valid with the mark.
            let mut checks = [ir.def(op).verify, ir.def(op).verify_regions].into_iter().flatten();
            if checks.any(|check| check(ir, op).is_err()) {
                ir.set_attr(op, "shape_invariant", mark);
            }
        }
    }
}
