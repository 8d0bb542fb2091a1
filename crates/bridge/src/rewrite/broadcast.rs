//! Sending a weight to one replica, which passes it on over the TPUs' own, faster links.

use crate::topology::Placement;
use crate::wrappers::{self, CLUSTER, REPLICATE, constant, is_within, launch};
use crate::{marks, replicate};
use tfmill_ir::{Attr, Attrs, Builder, Ir, Op, OpState, Tensor, Type, Value};
use tfmill_rewrite::Pass;

pub(crate) static XLA_BROADCAST: Pass = Pass::on_functions(
    "tf-xla-broadcast",
    "Gives a value that all replicas share to the first one only, and sums it across them",
    |ir, function, _| {
        for cluster in ir.find_all(function, CLUSTER) {
            let Some(replicate) = ir.parent(cluster).filter(|&op| ir.is(op, REPLICATE)) else {
                continue;
            };
            // With few replicas, sending to each is no slower.
            if replicate::count(ir, replicate) < 4 {
                continue;
            }
            let placement = Placement::of(ir, cluster)?;
            for value in ir.captures(ir.regions(cluster)) {
                let ty = ir.ty(value);
                let can_be_dummy =
                    ty.is_static() && [Type::F32, Type::BF16].contains(&ty.element());
                if can_be_dummy
                    && !is_within(ir, value, replicate)
                    && ir.constant_attr(value).is_none()
                {
                    broadcast(ir, replicate, cluster, value, &placement);
                }
            }
        }
        Ok(())
    },
);

fn broadcast(
    ir: &mut Ir,
    replicate: Op,
    cluster: Op,
    value: Value,
    placement: &Placement,
) -> Option<()> {
    let ty = ir.ty(value);
    let (mut inputs, mut zeros) = (vec![value], Vec::new());
    for replica in &placement.tpus[1..] {
        let host = replica[0].host();
        if !zeros.iter().any(|(known, _)| *known == host) {
            let dummy = OpState::new("tf.TPUDummyInput").attr("shape", Attr::shape(ty.shape()));
            zeros.push((
                host.clone(),
                Builder::before(ir, replicate).emit_as(ty, dummy.attr(marks::BROADCAST, true)),
            ));
        }
        inputs.push(zeros.iter().find(|(known, _)| *known == host)?.1);
    }
    let arg = replicate::add_input(ir, replicate, &inputs, ty)?;
    let copy = OpState::of("tf.Identity", &[arg]).result(ty).attr(marks::BROADCAST, true);
    let copy = Builder::before(ir, cluster).build(copy);
    let on_host =
        wrappers::enclose(ir, launch(&marks::host_alias(0)).attr(marks::BROADCAST, true), copy);

    let (sent, body) = (ir.result(on_host)?, ir.body(cluster)?);
    let b = &mut Builder::at_start(ir, body);
    let replicas = Tensor::from_vec(&[1, inputs.len()], (0..inputs.len() as i32).collect());
    let group = constant(b, replicas, Attrs::new());
    let sum = OpState::of("tf.XlaAllReduce", &[sent, group]).attr("mode", "CrossReplica");
    let sum = b.emit_as(ty, sum.attr("reduce_op", "Add"));
    ir.replace_uses_if(value, sum, |ir, used| ir.contains(cluster, used.op));
    Some(())
}
