//! Putting the tensors of a [`Layout`] in the place of a list, wherever that goes.

use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, Origin, Type, Value};
use tfmill_rewrite::replace_op;
use tfmill_tf::expr::{Expr, Results, Site};

use super::List;
use super::access::{Access, Action};
use super::layout::Layout;
use super::storage::Storage;
use tfmill_tf_flow::wiring::{Wiring, is_identity};

/// The tensors for each state of a list.
type States = FxHashMap<Value, Vec<Value>>;

pub fn lower(ir: &mut Ir, wiring: &Wiring, lists: &[(List, Layout)]) {
    // One list may store what is read from another, so no op goes before all are expanded.
    let mut replacements = FxHashMap::default();
    for (list, layout) in lists {
        let mut states = widen_outlets(ir, wiring, list, layout);
        for access in &list.accesses {
            let inputs =
                access.inputs().into_iter().filter_map(|it| parts(ir, wiring, &states, it));
            let inputs: Vec<Vec<Value>> = inputs.collect();
            let (output, read) =
                Site::at(ir, access.op, |site| expand(site, access, *layout, &inputs));
            states.extend(access.output.zip(output));
            let results = ir.results(access.op).iter().filter(|&&it| Some(it) != access.output);
            replacements.extend(results.copied().zip(read));
        }
        connect_inlets(ir, wiring, list, &states);
    }
    let latest = |value| {
        let chain = std::iter::successors(Some(value), |value| replacements.get(value).copied());
        chain.last().unwrap_or(value)
    };
    for (list, _) in lists {
        list.closers.iter().for_each(|&closer| ir.erase(closer));
        for &Access { op, .. } in list.accesses.iter().rev() {
            // The handle of an array may still go round a loop, until that is simplified.
            if ir.is(op, "tf.TensorArrayV3") && !ir.is_unused(op) {
                continue;
            }
            let values: Vec<Value> = ir.results(op).iter().map(|&result| latest(result)).collect();
            replace_op(ir, op, &values);
        }
    }
    ir.functions(ir.module()).into_iter().for_each(|function| ir.sync_signature(function));
}

/// Gives the list's place in each branch, loop and call to its buffer, and adds places for the
/// other parts.
fn widen_outlets(ir: &mut Ir, wiring: &Wiring, list: &List, layout: &Layout) -> States {
    let (types, mut states) = (layout.parts(), States::default());
    for channel in list.family.channels.iter().map(|&index| &wiring.channels[index]) {
        for &outlet in &channel.outlets {
            ir.set_type(outlet, types[0]);
        }
        for stale in ["T", "Tin", "Tout", "output_shapes", "_output_shapes"] {
            ir.remove_attr(channel.op, stale);
        }
        if is_identity(ir, channel.op) {
            continue;
        }
        for &outlet in &channel.outlets {
            let add = |&ty: &Type| match ir.origin(outlet) {
                Origin::Result(op, _) => ir.add_result(op, ty),
                Origin::Argument(block, _) => ir.add_arg(block, ty),
            };
            states.insert(outlet, [outlet].into_iter().chain(types[1..].iter().map(add)).collect());
        }
    }
    states
}

/// The tensors for a state. Identities hand on the buffer, and the rest goes past them.
fn parts(ir: &Ir, wiring: &Wiring, states: &States, state: Value) -> Option<Vec<Value>> {
    let before = |&value: &Value| {
        let (op, at) = wiring.channels[wiring.channel_of(value)?].inlets[0];
        ir.operand(op, at)
    };
    let mut earlier = std::iter::successors(Some(state), before).take(ir.value_capacity());
    let mut parts = earlier.find_map(|value| states.get(&value))?.clone();
    if wiring.channel_of(state).is_some() {
        parts[0] = state;
    }
    Some(parts)
}

fn connect_inlets(ir: &mut Ir, wiring: &Wiring, list: &List, states: &States) {
    let inlets = list.family.channels.iter().flat_map(|&index| &wiring.channels[index].inlets);
    let feed =
        |&(op, at): &(Op, usize)| Some((op, at, parts(ir, wiring, states, ir.operand(op, at)?)?));
    for (op, at, parts) in inlets.filter_map(feed).collect::<Vec<_>>() {
        ir.set_operand(op, at, parts[0]);
        if !is_identity(ir, op) {
            parts[1..].iter().for_each(|&part| ir.add_operand(op, part));
        }
    }
}

/// The tensors for the list after `access`, and for its other results.
fn expand(
    site: Site,
    access: &Access,
    layout: Layout,
    inputs: &[Vec<Value>],
) -> (Option<Vec<Value>>, Vec<Value>) {
    let g = site.graph;
    let written = |list: Storage| (Some(list.parts().values()), Vec::new());
    let read = |value: Expr| (None, vec![value.value]);
    let input = |at: usize| {
        let parts: Vec<Expr> = inputs.get(at)?.iter().map(|&part| g.expr(part)).collect();
        Some(Storage::new(layout, &parts))
    };
    match (access.action, input(0)) {
        (Action::Reserve(length), _) => {
            let length = length.map_or_else(|| g.int(0), |length| g.expr(length));
            written(Storage::reserve(layout, length, access.computed_shape.map(|it| g.expr(it))))
        }
        (Action::Unstack(items), _) => written(Storage::unstack(layout, g.expr(items))),
        (Action::Discard, _) | (_, None) => (None, Vec::new()),
        (Action::Set { index, item }, Some(list)) => {
            // Of a tensor array, only the op that makes it says whether it grows.
            let grows = access.grows || (layout.grows && site.name().starts_with("tf.TensorArray"));
            let index = if grows { g.expr(index) } else { list.existing(g.expr(index)) };
            written(list.set(index, g.expr(item)))
        }
        (Action::Push(item), Some(list)) => written(list.push(g.expr(item))),
        (Action::Scatter { indices, items }, Some(list)) => {
            written(list.scatter(g.expr(indices), g.expr(items)))
        }
        (Action::Resize(length), Some(list)) => written(list.resize(g.expr(length))),
        (Action::Clear, Some(list)) => written(list.clear()),
        (Action::Add(_), Some(list)) => written(input(1).map_or(list, |other| list.sum(other))),
        (Action::Pop, Some(list)) => {
            let (rest, item) = list.pop();
            (Some(rest.parts().values()), item.values())
        }
        // Without spare rows, the op that reads fails by itself.
        (Action::Get(index), Some(list)) if layout.is_counted => {
            read(list.get(list.existing(g.expr(index))))
        }
        (Action::Get(index), Some(list)) => read(list.get(g.expr(index))),
        (Action::Gather(indices), Some(list)) => read(list.gather(g.expr(indices))),
        (Action::Stack, Some(list)) => read(list.stack()),
        (Action::Concat, Some(list)) => (None, list.concat().values()),
        (Action::Length, Some(list)) => read(list.length()),
        (Action::ItemShape, Some(list)) => read(list.item_shape().cast(site.ty().element())),
    }
}
