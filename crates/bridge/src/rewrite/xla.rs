//! Replacing each CPU or GPU cluster by a `tf.XlaLaunch`.

use crate::marks;
use crate::wrappers::{self, CLUSTER_FUNC};
use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Builder, Ir, Op, OpState, Result, Value};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_flow::calls::symbol;
use tfmill_tf_flow::support::is_resource;

pub(crate) static REWRITE: Pass = Pass::on_module(
    "tf-xla-rewrite",
    "Replaces each CPU or GPU cluster by a tf.XlaLaunch",
    rewrite,
);

fn rewrite(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let mut reordered = FxHashSet::default();
    for cluster in ir.find_all(module, CLUSTER_FUNC) {
        let function =
            ir.resolve(cluster, "func").ok_or_else(|| ir.error(cluster, "has no function"))?;
        if reordered.insert(function) {
            take_resources_last(ir, function);
        }
        let (resources, args): (Vec<Value>, Vec<Value>) =
            ir.operands(cluster).iter().partition(|&&value| is_resource(ir, value));
        let sizes = Attr::dense_i32_array([0, args.len() as i32, resources.len() as i32]);
        let mut launch = OpState::of("tf.XlaLaunch", &[args, resources].concat())
            .results(&ir.result_types(cluster))
            .attr("function", symbol(ir, function))
            .attr("operandSegmentSizes", sizes);
        if let Some(device) = marks::device(ir, cluster) {
            launch = launch.attr("device", device);
        }
        let launch = Builder::before(ir, cluster).build(launch);
        wrappers::replace_by(ir, cluster, launch);
    }
    Ok(())
}

fn take_resources_last(ir: &mut Ir, function: Op) {
    let Some(body) = ir.body(function) else { return };
    let mut args = ir.args(body).to_vec();
    args.sort_by_key(|&arg| is_resource(ir, arg));
    let attrs: Vec<_> =
        args.iter().map(|&arg| ir.arg_attrs(function, ir.position(arg)).clone()).collect();
    ir.set_args(body, args);
    ir.sync_signature(function);
    attrs
        .into_iter()
        .enumerate()
        .for_each(|(index, attrs)| ir.set_arg_attrs(function, index, attrs));
}
