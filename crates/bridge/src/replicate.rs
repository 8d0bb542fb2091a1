//! Building `tf_device.replicate` ops, and moving what all replicas share out of them.

mod hoist;

pub(crate) use hoist::{HOIST_BROADCAST_READ, HOIST_INVARIANT_OPS, HOIST_INVARIANT_WRITES};

use crate::marks;
use crate::wrappers::{self, REPLICATE};
use tfmill_ir::{Attr, Attrs, Block, Ir, Loc, Op, OpState, Origin, Position, Type, Value};
use tfmill_rewrite::AnyPass;
use tfmill_tf::device::Replicate;

pub(crate) static PASSES: &[&dyn AnyPass] =
    &[&HOIST_BROADCAST_READ, &HOIST_INVARIANT_OPS, &HOIST_INVARIANT_WRITES];

/// The number of replicas.
pub(crate) fn count(ir: &Ir, replicate: Op) -> usize {
    ir.get(replicate, "n").unwrap_or(1)
}

/// A replicate with no inputs, an empty body and no results.
pub(crate) fn new(ir: &mut Ir, at: Position, replicas: i32, attrs: Attrs, loc: Loc) -> (Op, Block) {
    let body = wrappers::new_block(ir, &[], &[], loc);
    let state = OpState::new(REPLICATE).attrs(attrs).attr("n", replicas);
    let state = state.attr("operandSegmentSizes", Attr::dense_i32_array([0, 0]));
    (wrappers::build(ir, at, state, &[body]), body)
}

/// Adds an argument that stands for one value in each replica, or for one packed value.
pub(crate) fn add_input(ir: &mut Ir, replicate: Op, inputs: &[Value], ty: Type) -> Option<Value> {
    let (mut view, body) = (ir.view::<Replicate>(replicate)?, ir.body(replicate)?);
    let arg = ir.add_arg(body, ty);
    if let [packed] = inputs {
        view.packed_inputs.push(*packed);
    } else {
        let index = view.replicated_inputs.len() / count(ir, replicate);
        view.replicated_inputs.extend(inputs);
        let mut args = ir.args(body).to_vec();
        args[index..].rotate_right(1);
        ir.set_args(body, args);
        if let Some(mirrored) = ir.get::<Vec<usize>>(replicate, marks::MIRRORED) {
            let shifted = mirrored.into_iter().map(|old| old + usize::from(old >= index));
            ir.set_attr(replicate, marks::MIRRORED, shifted.collect::<Vec<_>>());
        }
    }
    let sizes = [&view.replicated_inputs, &view.packed_inputs].map(|inputs| inputs.len() as i32);
    ir.set_attr(replicate, "operandSegmentSizes", Attr::dense_i32_array(sizes));
    ir.set_operands(replicate, &[view.replicated_inputs, view.packed_inputs].concat());
    Some(arg)
}

/// Returns `value` from the body too, and gives its copy from each replica.
pub(crate) fn add_result(ir: &mut Ir, replicate: Op, value: Value) -> Vec<Value> {
    if let Some(terminator) = ir.body(replicate).and_then(|body| ir.last(body)) {
        ir.add_operand(terminator, value);
    }
    (0..count(ir, replicate)).map(|_| ir.add_result(replicate, ir.ty(value))).collect()
}

/// The replicate that has `value` for an argument.
pub(crate) fn owner(ir: &Ir, value: Value) -> Option<Op> {
    let Origin::Argument(block, _) = ir.origin(value) else { return None };
    ir.block_owner(block).filter(|&op| ir.is(op, REPLICATE))
}

/// What an argument of a replicate stands for: a value for each replica, or one packed value.
pub(crate) fn inputs(ir: &Ir, arg: Value) -> Option<Vec<Value>> {
    let view: Replicate = ir.view(owner(ir, arg)?)?;
    view.inputs().nth(ir.position(arg)).map(<[Value]>::to_vec)
}

/// Makes an argument of a replicate stand for as many other values.
pub(crate) fn set_inputs(ir: &mut Ir, arg: Value, values: &[Value]) -> Option<()> {
    let replicate = owner(ir, arg)?;
    let view: Replicate = ir.view(replicate)?;
    let start: usize = view.inputs().take(ir.position(arg)).map(<[Value]>::len).sum();
    (start..).zip(values).for_each(|(at, &value)| ir.set_operand(replicate, at, value));
    Some(())
}

/// Whether `op`, or an op in it, is placed on another device in each replica.
pub(crate) fn is_placed_by_replica(ir: &Ir, replicate: Op, op: Op) -> bool {
    let mut placed =
        ir.descendants(op).into_iter().chain([op]).filter_map(|op| marks::device(ir, op));
    placed.any(|name| marks::is_alias(name) || devices(ir, replicate, name).is_some())
}

pub(crate) fn is_mirrored(ir: &Ir, arg: Value) -> bool {
    let mirrored = owner(ir, arg).and_then(|op| ir.get::<Vec<usize>>(op, marks::MIRRORED));
    mirrored.is_some_and(|mirrored| mirrored.contains(&ir.position(arg)))
}

/// The device that `alias` means in each replica.
pub(crate) fn devices(ir: &Ir, replicate: Op, alias: &str) -> Option<Vec<String>> {
    ir.attr(replicate, "devices")?.as_dict()?.get(alias)?.get()
}
