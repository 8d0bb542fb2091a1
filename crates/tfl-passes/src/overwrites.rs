//! `tfl-avoid-overwrites`: keeps LiteRT from computing in the place of a tensor that it still needs.
//!
//! Since 2.14 some kernels share a buffer with an operand. Before it lets one write there, the
//! runtime counts the readers of that operand and of the buffer's first tensor, but of none between.

use tfmill_ir::{Builder, Ir, Op, Value, View, require};
use tfmill_rewrite::Pass;
use tfmill_tfl::*;

pub static AVOID_OVERWRITES: Pass = Pass::on_functions(
    "tfl-avoid-overwrites",
    "Copies a tensor that LiteRT would overwrite, through a reshape, before its last reader",
    |ir, function, _| {
        for op in ir.descendants(function) {
            for index in 0..overwritten(ir, op).len() {
                protect(ir, op, index);
            }
        }
        Ok(())
    },
);

/// The operands in whose place `op` may compute.
fn overwritten(ir: &Ir, op: Op) -> &[Value] {
    let count = match ir.name(op) {
        Add::NAME | Sub::NAME | Mul::NAME | Div::NAME => 2,
        Softmax::NAME | DynamicUpdateSlice::NAME => 1,
        _ => 0,
    };
    ir.operands(op).get(..count).unwrap_or_default()
}

/// What `value` is another view of.
fn viewed(ir: &Ir, value: Value) -> Option<Value> {
    let op = ir.defining_op(value)?;
    ir.operand(op, 0).filter(|_| family(ir, op) == Family::Reshape || ir.is(op, Bitcast::NAME))
}

/// Whether an op with this operand and result may put the one in the place of the other.
fn gives_way(ir: &Ir, operand: Value, result: Value) -> bool {
    let [before, after] = [operand, result].map(|it| ir.ty(it).num_elements());
    let is_computed = ir.defining_op(operand).is_some_and(|op| !ir.operands(op).is_empty());
    is_computed && ir.has_one_use(operand) && before.zip(after).is_none_or(|(a, b)| a == b)
}

fn shares_a_buffer(ir: &Ir, value: Value) -> bool {
    let operands = ir.defining_op(value).map_or(&[][..], |op| overwritten(ir, op));
    viewed(ir, value).is_some() || operands.iter().any(|&it| gives_way(ir, it, value))
}

fn protect(ir: &mut Ir, op: Op, index: usize) -> Option<()> {
    let operand = ir.operand(op, index)?;
    require!(gives_way(ir, operand, ir.result(op)?));
    let readers = |value| ir.users(value).filter(|&user| !ir.is(user, Shape::NAME)).count();
    let mut sources = std::iter::successors(viewed(ir, operand), |&view| viewed(ir, view));
    require!(sources.any(|source| readers(source) > 1 && shares_a_buffer(ir, source)));
    let b = &mut Builder::before(ir, op);
    let shape = build::shape_of(b, operand);
    let copy = b.emit_as(b.ty(operand), BroadcastTo { input: operand, shape });
    ir.set_operand(op, index, copy);
    Some(())
}
