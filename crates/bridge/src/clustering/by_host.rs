//! Splitting a function into one for each host.

use crate::devices::Device;
use crate::marks;
use crate::schedule::Dependencies;
use crate::wrappers::{self, CLUSTER, inner_ops, returned};
use tfmill_ir::{Attr, Attrs, Builder, Ir, Op, OpState, Position, Result, Value};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::control::outline_region;

pub(super) static CLUSTER_BY_HOST: Pass = Pass::on_module(
    "cluster-tf-ops-by-host",
    "Moves the ops of each remote host into a function that tf_device.remote_run calls",
    |ir, module, _| ir.functions(module).into_iter().try_for_each(|function| split(ir, function)),
);

/// `None` is the local host.
fn remote_host(ir: &Ir, op: Op) -> Result<Option<String>> {
    let Some(name) = marks::device(ir, op) else { return Ok(None) };
    let malformed = || ir.error(op, format!("has the malformed device name '{name}'"));
    let task = Device::parse(name).ok_or_else(malformed)?.task_name();
    let is_local =
        task.job.as_deref().is_none_or(|job| job == "localhost") && task.task.unwrap_or(0) == 0;
    Ok((!is_local).then(|| task.to_string()))
}

fn split(ir: &mut Ir, function: Op) -> Result {
    let mut hosts: Vec<(String, Vec<Op>)> = Vec::new();
    for op in inner_ops(ir, function) {
        let Some(host) = remote_host(ir, op)? else { continue };
        match hosts.iter_mut().find(|(known, _)| *known == host) {
            Some((_, ops)) => ops.push(op),
            None => hosts.push((host, vec![op])),
        }
    }
    let (order, mut anchor) = (Dependencies::default(), function);
    for (host, mut ops) in hosts {
        while !ops.is_empty() {
            let group = order.take_group(ir, &mut ops);
            let cluster = order.enclose(ir, OpState::new(CLUSTER), &group);
            if let Some(part) =
                cluster.and_then(|cluster| run_remotely(ir, function, cluster, &host))
            {
                ir.place(part, Position::After(anchor));
                anchor = part;
            }
        }
    }
    Ok(())
}

/// Replaces `cluster` by a remote call, and returns the function that it calls.
fn run_remotely(ir: &mut Ir, function: Op, cluster: Op, host: &str) -> Option<Op> {
    let placements = |ir: &Ir, values: &[Value]| -> Vec<Attrs> {
        let entry = |&value| marks::device_of(ir, value).map(|device| ("tf.device", device.into()));
        values.iter().map(|value| entry(value).into_iter().collect()).collect()
    };
    let inputs = ir.captures(ir.regions(cluster));
    let (arg_attrs, result_attrs) =
        (placements(ir, &inputs), placements(ir, &returned(ir, cluster)));
    let base = format!("{}{}", ir.symbol_name(function)?, host.replace([':', '/'], "_"));
    let name = ir.unique_symbol_name(function, &base);
    let part = outline_region(ir, ir.regions(cluster)[0], &inputs, name)?;
    ir.set_public(part, true);
    ir.set_attr(part, "host", host);
    arg_attrs
        .into_iter()
        .enumerate()
        .for_each(|(index, attrs)| ir.set_arg_attrs(part, index, attrs));
    for (index, attrs) in result_attrs.into_iter().enumerate() {
        ir.set_result_attrs(part, index, attrs);
    }
    let call = OpState::of("tf_device.remote_run", &inputs).results(&ir.result_types(cluster));
    let call = Builder::before(ir, cluster)
        .build(call.attr("host", host).attr("callee", Attr::Symbol(name)));
    wrappers::replace_by(ir, cluster, call);
    Some(part)
}
