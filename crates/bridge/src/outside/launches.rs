//! A host op's mark is lost when a rule rewrites it, but a launch around it stays.

use super::is_marked;
use crate::marks::{self, OUTSIDE};
use crate::topology::Host;
use crate::wrappers::{self, CLUSTER, LAUNCH, inner_ops, launch};
use tfmill_rewrite::Pass;

pub(crate) static TO_LAUNCHES: Pass = Pass::on_module(
    "tf-outside-compiled-to-host-launch",
    "Puts each op of a cluster that is marked for the host in a launch on that host",
    |ir, module, _| {
        for cluster in ir.find_all(module, CLUSTER) {
            for op in ir.descendants(cluster) {
                if is_marked(ir, op) {
                    let host = Host::of(ir, cluster, 0)?;
                    super::unmark_within(ir, op);
                    ir.remove_attr(op, OUTSIDE);
                    wrappers::enclose(ir, launch(&host.device), op);
                }
            }
        }
        Ok(())
    },
);

pub(crate) static FROM_LAUNCHES: Pass = Pass::on_module(
    "tf-device-host-launch-to-outside-compiled",
    "Replaces each launch on a cluster's host by its ops, marked for the host",
    |ir, module, _| {
        for cluster in ir.find_all(module, CLUSTER) {
            for launch in ir.find_all(cluster, LAUNCH) {
                if marks::device(ir, launch) == Some(&Host::of(ir, cluster, 0)?.device) {
                    inner_ops(ir, launch)
                        .into_iter()
                        .for_each(|op| ir.set_attr(op, OUTSIDE, "from_launch"));
                    wrappers::dissolve(ir, launch);
                }
            }
        }
        Ok(())
    },
);
