//! From clusters and launches to functions.

use crate::wrappers::{self, CLUSTER, CLUSTER_FUNC, LAUNCH};
use tfmill_ir::{Attr, Builder, Ir, Name, Op, OpState, Result, Type, Value};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::control::outline_region;

/// On a cluster: the name that its function should get.
pub(super) const FUNCTION_NAME: Name = "_cluster_outlined_function_name";

pub(crate) static OUTLINE_CLUSTERS: Pass = Pass::on_module(
    "tf-device-cluster-outlining",
    "Turns each tf_device.cluster into a function and a tf_device.cluster_func",
    |ir, module, _| outline_all(ir, module, CLUSTER, CLUSTER_FUNC),
);

pub(crate) static OUTLINE_LAUNCHES: Pass = Pass::on_module(
    "tf-device-launch-outlining",
    "Turns each tf_device.launch into a function and a tf_device.launch_func",
    |ir, module, _| outline_all(ir, module, LAUNCH, "tf_device.launch_func"),
);

pub(crate) static LAUNCH_FUNC_TO_CALL: Pass = Pass::on_module(
    "tf-device-convert-launch-func-to-tf-call",
    "Turns each tf_device.launch_func into a tf.PartitionedCall on its device",
    |ir, module, _| {
        for launch in ir.find_all(module, "tf_device.launch_func") {
            let callee = ir.remove_attr(launch, "func").ok_or("has no function")?;
            let call = partitioned_call(callee, &[], &[]).attrs;
            ir.edit_attrs(launch, |attrs| attrs.extend(call));
            ir.rename(launch, "tf.PartitionedCall");
        }
        Ok(())
    },
);

pub(crate) fn partitioned_call(callee: Attr, inputs: &[Value], results: &[Type]) -> OpState {
    let call = OpState::of("tf.PartitionedCall", inputs).results(results).attr("f", callee);
    call.attr("config", "").attr("config_proto", "").attr("executor_type", "")
}

fn outline_all(ir: &mut Ir, module: Op, wrapper: Name, call: Name) -> Result {
    for op in ir.descendants_post_order(module) {
        if !ir.is(op, wrapper) {
            continue;
        }
        let inputs = ir.captures(ir.regions(op));
        let base = ir.str_attr(op, FUNCTION_NAME).unwrap_or("_func").to_string();
        let function = outline_region(ir, ir.regions(op)[0], &inputs, &base);
        let name = ir.add_symbol(op, function.ok_or_else(|| ir.error(op, "has no body"))?);
        let state =
            OpState::of(call, &inputs).results(&ir.result_types(op)).attrs(ir.attrs(op).clone());
        let call = Builder::before(ir, op).build(state.attr("func", Attr::Symbol(name)));
        wrappers::replace_by(ir, op, call);
    }
    Ok(())
}
