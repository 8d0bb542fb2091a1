//! Saying in each node's attributes where it runs.

use super::{BRANCHES, Mode, REPLICA_ID};
use crate::wrappers::{self, ISLAND, LAUNCH, inner_ops};
use crate::{devices, marks};
use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Mapping, Op, Position, Result, Value};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::executor::{only_graph, sink_of, split_controls, wrapped};
use tfmill_tf_flow::islands::split_island;

pub(crate) static LAUNCH_TO_ATTRIBUTE: Pass<Mode> = Pass::on_functions(
    "tf-launch-to-device-attribute",
    "Replaces each launch by its ops, with its device in their attributes",
    dissolve_launches,
);

pub(crate) static REPLICA_TO_ORDINAL: Pass = Pass::on_functions(
    "tf-replica-id-to-device-ordinal",
    "Tells each enqueue op which of its host's TPUs belongs to its replica",
    |ir, function, _| {
        let mut tpus = devices::available(ir, function)?;
        tpus.retain(|device| device.is("TPU"));
        let per_host = tpus.iter().filter(|tpu| tpu.host() == tpus[0].host()).count();
        for op in ir.descendants(function) {
            if let Some(ordinal) =
                ir.get::<usize>(op, REPLICA_ID).and_then(|id| id.checked_rem(per_host))
            {
                ir.set_attr(op, "device_ordinal", ordinal);
            }
        }
        Ok(())
    },
);

pub(crate) static COLOCATE_SPLITS: Pass = Pass::on_functions(
    "tf-tpu-colocate-splits",
    "Colocates each tf.Split that has no place yet with its input",
    |ir, function, _| {
        for split in ir.find_all(function, "tf.Split") {
            let is_free = marks::device(ir, split).is_none() && ir.attr(split, "_class").is_none();
            let source = ir.operand(split, 1).and_then(|input| wrapped(ir, ir.defining_op(input)?));
            if let Some(class) =
                source.and_then(|op| ir.attr(op, "_class")).filter(|_| is_free).cloned()
            {
                ir.set_attr(split, "_class", class);
            }
        }
        Ok(())
    },
);

pub(crate) static COPY_LIST_INITIALIZERS: Pass = Pass::on_functions(
    "tf-replicate-tensor-list-init-ops",
    "Gives each use of a new tensor list a list of its own, whose shape can then be inferred",
    |ir, function, _| {
        for op in ["tf.TensorListReserve", "tf.EmptyTensorList"]
            .map(|name| ir.find_all(function, name))
            .concat()
        {
            let mut uses = ir.result(op).map_or(Vec::new(), |list| ir.uses(list).to_vec());
            uses.sort_by_key(|used| std::cmp::Reverse((used.op.index(), used.index())));
            for used in uses {
                let copy = ir.clone_op(op, &mut Mapping::default());
                ir.place(copy, Position::Before(op));
                ir.set_operand(used.op, used.index(), ir.results(copy)[0]);
            }
        }
        Ok(())
    },
);

pub(crate) static PROPAGATE_DEVICES: Pass = Pass::on_functions(
    "tf-tpu-device-propagation",
    "Places the ops that only pass on or measure a TPU's values on that TPU",
    |ir, function, _| {
        let graph =
            only_graph(ir, function).filter(|&graph| ir.results(graph) == ir.returned(function));
        graph.into_iter().for_each(|graph| propagate(ir, function, graph));
        Ok(())
    },
);

fn dissolve_launches(ir: &mut Ir, function: Op, run: &mut Run<Mode>) -> Result {
    for launch in ir.descendants_post_order(function) {
        if ir.is(launch, LAUNCH) {
            ir.descendants(launch).into_iter().try_for_each(|op| place(ir, op, launch))?;
            wrappers::dissolve(ir, launch);
        }
    }
    if !run.options.is_legacy {
        ir.find_all(function, ISLAND).into_iter().for_each(|island| split_island(ir, island));
    }
    Ok(())
}

fn place(ir: &mut Ir, op: Op, launch: Op) -> Result {
    if ir.dialect_name(op) != "tf" || ir.is(op, "tf.Yield") {
        return Ok(());
    }
    let wanted = ir.str_attr(launch, "device").unwrap_or_default();
    if let Some(own) = ir
        .attr(op, "device")
        .filter(|own| !own.as_str().is_some_and(|own| own.is_empty() || own == wanted))
    {
        return Err(
            ir.error(launch, format!("is on '{wanted}' but holds an op with the device {own}"))
        );
    }
    let inherited = ir.attrs(launch).filtered(|name| name == "device" || name == BRANCHES);
    ir.edit_attrs(op, |attrs| attrs.extend(inherited));
    Ok(())
}

/// The values whose place decides that of a node, or `None` if the node computes something.
fn followed(ir: &Ir, op: Op) -> Option<&[Value]> {
    let data = split_controls(ir, ir.operands(op)).0;
    match ir.name(op) {
        "tf_executor.Switch" if ir.defined_by(*data.get(1)?, "tf_executor.LoopCond").is_some() => {
            data.get(..1)
        }
        "tf_executor.NextIteration.Sink" => data.get(1..),
        "tf.Identity"
        | "tf.IdentityN"
        | "tf.Shape"
        | "tf_executor.Enter"
        | "tf_executor.Exit"
        | "tf_executor.Merge"
        | "tf_executor.Switch"
        | "tf_executor._SwitchN" => Some(data),
        _ => None,
    }
}

fn propagate(ir: &mut Ir, function: Op, graph: Op) {
    let on_tpu = |device: Option<&str>| {
        device.filter(|name| devices::is_kind(name, "TPU")).map(String::from)
    };
    let args = ir.function_args(function).iter();
    let mut places: FxHashMap<Value, String> =
        args.filter_map(|&arg| Some((arg, on_tpu(marks::device_of(ir, arg))?))).collect();
    let mut known = usize::MAX;
    while std::mem::replace(&mut known, places.len()) != places.len() {
        for node in inner_ops(ir, graph) {
            let op = wrapped(ir, node).unwrap_or(node);
            let sink =
                ir.is(op, "tf_executor.NextIteration.Source").then(|| sink_of(ir, op)).flatten();
            let inputs = followed(ir, sink.unwrap_or(op)).unwrap_or_default();
            let shared = inputs.first().and_then(|first| places.get(first));
            let shared = shared
                .filter(|&shared| inputs.iter().all(|input| places.get(input) == Some(shared)))
                .cloned();
            let ends = [Some(op), sink].into_iter().flatten();
            let is_free = ends.clone().all(|end| marks::device(ir, end).is_none());
            if let Some(device) =
                shared.filter(|_| is_free && !ir.is(op, "tf_executor.NextIteration.Sink"))
            {
                ends.for_each(|end| ir.set_attr(end, "device", device.as_str()));
            }
            let is_split =
                sink.is_some_and(|sink| marks::device(ir, sink) != marks::device(ir, op));
            if let Some(device) = on_tpu(marks::device(ir, op)).filter(|_| !is_split) {
                places.extend(ir.results(node).iter().map(|&result| (result, device.clone())));
            }
        }
    }
    for (index, value) in
        wrappers::returned(ir, graph).into_iter().enumerate().take(ir.results(graph).len())
    {
        let attrs = ir.result_attrs(function, index).clone();
        let is_free = attrs.get("tf.device").is_none_or(|device| device.as_str() == Some(""));
        if let Some(device) = places.get(&value).filter(|_| is_free) {
            ir.set_result_attrs(function, index, attrs.with("tf.device", device.as_str()));
        }
    }
}
