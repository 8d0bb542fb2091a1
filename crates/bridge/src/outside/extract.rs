//! Running the host ops of a cluster beside it.
//!
//! The host gets a copy of each branch and loop that holds such ops, and follows the device through
//! them by the predicates that it is sent.

use super::transfer::Link;
use super::{inputs, is_marked, is_on_host, is_transferable, unmark_within};
use crate::marks::{self, OUTSIDE};
use crate::topology::Host;
use crate::wrappers::{
    self, CLUSTER, PARALLEL, block_ops, bodies, end_of, is_within, launch, returned,
};
use tfmill_ir::{Block, Builder, Ir, Mapping, Op, OpState, Position, Result, Value};
use tfmill_rewrite::{Pass, Run};

pub(crate) static EXTRACT: Pass = Pass::on_module(
    "tf-extract-outside-compilation",
    "Runs the host ops of a cluster in parallel with it, and sends values back and forth",
    extract_all,
);

fn extract_all(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    for cluster in ir.find_all(module, CLUSTER) {
        let marked: Vec<Op> =
            ir.descendants(cluster).into_iter().filter(|&op| is_marked(ir, op)).collect();
        if let Some(&op) =
            marked.iter().find(|&&op| ir.parent(op).is_some_and(|outer| is_on_host(ir, outer)))
        {
            return Err(ir.error(op, "is marked for the host within an op that is marked too"));
        }
        if !marked.is_empty() {
            extract(ir, cluster, &marked)?;
        }
        if let Some(ty) = ir.result_types(cluster).into_iter().find(|&ty| !is_transferable(ty)) {
            return Err(ir.error(cluster, format!("cannot give a {ty}, which XLA does not have")));
        }
    }
    unmark_within(ir, module);
    Ok(())
}

fn extract(ir: &mut Ir, cluster: Op, marked: &[Op]) -> Result {
    let per_core =
        marked.iter().filter(|&&op| ir.attr(op, super::transfer::PER_CORE).is_some()).count();
    if per_core != 0 && per_core != marked.len() {
        return Err(ir.error(cluster, "cannot have host ops both for each core and for all"));
    }
    let cores = ir.get::<usize>(cluster, marks::CORES).filter(|_| per_core > 0);
    if cores.is_some_and(|cores| !(1..1 << 16).contains(&cores)) {
        return Err(ir.error(cluster, format!("has a bad '{}'", marks::CORES)));
    }
    let hosts = (0..cores.unwrap_or(1))
        .map(|core| Host::of(ir, cluster, core))
        .collect::<Result<Vec<_>>>()?;
    let loc = ir.loc(cluster).clone();
    let host_body = wrappers::new_block(ir, &[], &[], loc.clone());
    let on_host =
        wrappers::build(ir, Position::Before(cluster), launch(&hosts[0].device), &[host_body]);
    let mut link = Link::new(ir, cluster, host_body, &hosts[0], cores);
    for body in bodies(ir, cluster) {
        mirror_all(ir, &mut link, body)?;
        move_to_host(ir, &mut link, body, end_of(ir, host_body))?;
    }
    link.finish(ir);
    ir.descendants(on_host)
        .into_iter()
        .for_each(|op| _ = ir.remove_attr(op, super::transfer::PER_CORE));

    let (from_device, mut from_host): (Vec<Value>, Vec<Value>) =
        returned(ir, cluster).into_iter().partition(|&value| !is_within(ir, value, on_host));
    let order: Vec<Op> = ir.ops(host_body).collect();
    from_host.sort_by_key(|&value| {
        (order.iter().position(|&op| Some(op) == ir.defining_op(value)), ir.position(value))
    });
    let old: Vec<(Value, Value)> =
        ir.results(cluster).iter().copied().zip(returned(ir, cluster)).collect();
    let mut launches = vec![on_host];
    launches.extend((1..hosts.len()).map(|core| copy_for_core(ir, on_host, core, &hosts[core])));

    // Each result keeps its own slot, also where two give one value.
    let mut slots = Vec::new();
    let mut branches = Vec::new();
    let at = wrappers::place_after(ir, cluster);
    for (wrapper, values) in launches
        .into_iter()
        .map(|op| (op, if op == on_host { &from_host[..] } else { &[] }))
        .chain([(cluster, &from_device[..])])
    {
        bodies(ir, wrapper).into_iter().for_each(|body| wrappers::set_returned(ir, body, values));
        let results: Vec<Value> =
            values.iter().map(|&value| ir.add_result(wrapper, ir.ty(value))).collect();
        slots.extend(values.iter().copied().map(Some));
        branches.push(wrappers::new_block(ir, &[wrapper], &results, loc.clone()));
    }
    let parallel = wrappers::build(ir, at, OpState::new(PARALLEL), &branches);
    for &(result, value) in &old {
        if let Some(slot) = slots.iter().position(|&slot| slot == Some(value)) {
            slots[slot] = None;
            ir.replace_uses(result, ir.results(parallel)[slot]);
        }
    }
    ir.retain_results(cluster, |index| index >= old.len());
    Ok(())
}

fn copy_for_core(ir: &mut Ir, on_host: Op, core: usize, host: &Host) -> Op {
    let copy = ir.clone_op(on_host, &mut Mapping::default());
    ir.set_attr(copy, "device", host.device.as_str());
    for op in ir.descendants(copy) {
        match (ir.name(op), host.ordinal) {
            ("tf._TPUDeviceOrdinalPlaceholder", _) => ir.set_attr(op, "logical_core", core),
            ("tf._XlaRecvAtHost" | "tf._XlaSendFromHost", Some(ordinal)) => {
                ir.set_attr(op, "device_ordinal", ordinal)
            }
            _ => {}
        }
    }
    copy
}

/// Afterwards, each host op under a device's `block` is directly in it, or in such an op.
fn mirror_all(ir: &mut Ir, link: &mut Link, block: Block) -> Result {
    for op in block_ops(ir, block) {
        if !is_marked(ir, op) && ir.descendants(op).into_iter().any(|inner| is_marked(ir, inner)) {
            mirror(ir, link, op)?;
        }
    }
    Ok(())
}

fn move_to_host(ir: &mut Ir, link: &mut Link, block: Block, host: Position) -> Result {
    // Ops go together for as long as the device could not tell the shapes between them.
    let mut group = Vec::new();
    for op in block_ops(ir, block) {
        if !is_marked(ir, op) {
            continue;
        }
        if !group.is_empty() && inputs(ir, op).iter().all(|&value| ir.ty(value).is_static()) {
            link.transfer(ir, &std::mem::take(&mut group), host)?;
        }
        group.push(op);
        if !link.can_wait(ir, &group) {
            link.transfer(ir, &std::mem::take(&mut group), host)?;
        }
    }
    link.transfer(ir, &group, host)
}

/// Puts a host op before the branch or loop `op`, which takes over the host ops in it.
fn mirror(ir: &mut Ir, link: &mut Link, op: Op) -> Result {
    let is_loop = ir.is(op, "tf.WhileRegion");
    if !is_loop && !matches!(ir.name(op), "tf.IfRegion" | "tf.CaseRegion") {
        return Err(ir.error(op, "cannot hold ops that are marked for the host"));
    }
    ir.set_attr(op, "is_stateless", false);
    bodies(ir, op).into_iter().try_for_each(|body| mirror_all(ir, link, body))?;
    let attrs =
        ir.attrs(op).filtered(|name| ir.def(op).is_inherent(name) || name.ends_with("_func_name"));
    let operands = if is_loop { &[] } else { ir.operands(op) };
    let mut state = OpState::of(ir.name(op), operands).results(&[]).attrs(attrs).attr(OUTSIDE, "");
    for _ in 0..ir.regions(op).len() {
        let (region, block) = ir.new_body(&[]);
        let terminator = ir.create(OpState::new("tf.Yield").results(&[]), ir.loc(op).clone());
        ir.place(terminator, Position::End(block));
        state = state.region(region);
    }
    let copy = Builder::before(ir, op).build(state);
    for (index, (device, host)) in bodies(ir, op).into_iter().zip(bodies(ir, copy)).enumerate() {
        let end = if is_loop && index == 0 { link.send_condition(ir, device, host) } else { None };
        move_to_host(ir, link, device, end.unwrap_or(end_of(ir, host)))?;
    }
    Ok(())
}
